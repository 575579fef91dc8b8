package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	_ "github.com/kafkasql/kafkasql"
	_ "github.com/kafkasql/kafkasql/analytics"
)

const noCache = "CacheSize=0"

// bench is one run: its clients, and what it has started.
type bench struct {
	options
	// db has no cache, and caching has the default one.
	db, caching *sql.DB
	admin       *kadm.Client
	registry    *srfake.Registry
	folder      string
	filled      map[string]bool
	eventTopics map[string]*events
	cleanUps    []func()

	// These are started when they are first needed.
	binaryPath   string
	gateways     map[string]string // addresses, by the gateway's properties
	gatewayDB    *sql.DB
	duck         *duckDB
	click        *clickHouse
	trinoStarted bool
}

func newBench(o options) (*bench, error) {
	b := &bench{options: o, registry: srfake.New(), filled: map[string]bool{}, eventTopics: map[string]*events{}, gateways: map[string]string{}}
	b.atClose(b.registry.Close)
	var err1, err2, err3 error
	b.folder, err1 = os.MkdirTemp("", "kafkasql-bench")
	b.atClose(func() { _ = os.RemoveAll(b.folder) })
	b.db, err2 = b.open("kafka", b.dsn(noCache+";RegistryUrl="+b.registry.URL()))
	b.caching, err3 = b.open("kafka", b.dsn(""))
	client, err := b.client()
	if err := errors.Join(err1, err2, err3, err); err != nil {
		b.close()
		return nil, err
	}
	b.atClose(client.Close)
	b.admin = kadm.NewClient(client)
	return b, nil
}

func (b *bench) dsn(properties string) string {
	return "BootstrapServers=" + b.brokers + ";" + properties
}

// open returns a database that is closed with the run.
func (b *bench) open(driver, dsn string) (*sql.DB, error) {
	db, err := sql.Open(driver, dsn)
	if err == nil {
		b.atClose(func() { _ = db.Close() })
	}
	return db, err
}

func (b *bench) atClose(cleanUp func()) { b.cleanUps = append(b.cleanUps, cleanUp) }

func (b *bench) close() {
	for _, cleanUp := range slices.Backward(b.cleanUps) {
		cleanUp()
	}
}

func (b *bench) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(strings.Split(b.brokers, ",")...))...)
}

// fill keeps a topic that has the right messages, and else makes it anew.
func (b *bench) fill(ctx context.Context, d *dataset) error {
	if b.filled[d.topic] {
		return nil
	}
	b.filled[d.topic] = true
	if d.schema != nil {
		b.registry.SeedSchema(d.topic+"-value", 1, d.schemaID, *d.schema)
	}
	found, err := b.count(ctx, d.topic)
	keep := found == d.messages
	if err == nil && d.current != nil {
		keep, err = d.current(ctx, b, found)
	}
	if keep || err != nil {
		return err
	}
	log.Printf("filling %s", d.topic)
	if err := b.remake(ctx, d.topic, d.partitions); err != nil {
		return err
	}
	return b.write(ctx, d, 0, d.messages)
}

func (b *bench) count(ctx context.Context, topic string) (messages int, err error) {
	ends, err := b.admin.ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { messages += int(max(end.Offset, 0)) })
	return messages, err
}

// remake leaves an empty topic, which keeps old timestamps.
func (b *bench) remake(ctx context.Context, topic string, partitions int) error {
	if _, err := b.admin.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	_, err := b.db.ExecContext(ctx, "CALL CreateTopic(?, ?, Config => 'retention.ms=-1')", topic, partitions)
	return err
}

func (b *bench) write(ctx context.Context, d *dataset, from, to int) error {
	partitioner := kgo.ManualPartitioner()
	if d.label != nil {
		partitioner = kgo.StickyKeyPartitioner(nil)
	}
	// The linger fills batches, so that the data does not depend on this machine's speed.
	client, err := b.client(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.RecordPartitioner(partitioner),
		kgo.ProducerBatchMaxBytes(d.batchBytes), kgo.ProducerLinger(time.Second), kgo.MaxBufferedRecords(200_000), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	defer client.Close()
	failure := kgo.AbortingFirstErrPromise(client)
	for n := from; n < to; n++ {
		value, err := d.message(n)
		if err != nil {
			return err
		}
		record := &kgo.Record{Topic: d.topic, Partition: int32(n % d.partitions), Value: value}
		if d.label != nil {
			d.label(n, record)
		}
		client.Produce(ctx, record, failure.Promise())
	}
	return errors.Join(client.Flush(ctx), failure.Err())
}
