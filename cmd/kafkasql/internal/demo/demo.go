// Package demo is an embedded cluster with the topics of a made-up wholesaler
// of coffee:
//
//	orders     nested JSON, keyed by id
//	customers  JSON, compacted, with updates and tombstones; id is orders' customer.id
//	payments   CSV, many rows a message; order_id is orders' id
//	shipments  Avro from the registry; order_id is orders' id
//	readings   XML from the warehouses that shipments name
//
// The data is the same on every run, except that its times end at the present.
package demo

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/kafkasqltest"
)

const loadTimeout = time.Minute

var topics = []struct {
	name       string
	partitions int
	cleanup    string
}{
	{"orders", 3, "delete"},
	{"customers", 1, "compact"},
	{"payments", 1, "delete"},
	{"shipments", 2, "delete"},
	{"readings", 2, "delete"},
}

// Demo is a running cluster with the sample topics.
type Demo struct {
	*kafkasqltest.Cluster
	location string // a temporary folder for tables and views
	producer *kgo.Client
	shop     *shop
	stop     context.CancelFunc
	arrivals sync.WaitGroup
}

// Start starts the cluster and fills it with the last two weeks. Nothing more
// arrives until KeepOrdering is called. The caller must close it.
func Start() (*Demo, error) {
	cluster, err := kafkasqltest.Start()
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.ProducerBatchMaxBytes(64<<10))
	if err != nil {
		cluster.Close()
		return nil, fmt.Errorf("connect to the demo: %w", err)
	}
	d := &Demo{Cluster: cluster, producer: producer, shop: newShop(time.Now()), stop: func() {}}
	if d.location, err = os.MkdirTemp("", "kafkasql-demo-"); err != nil {
		d.Close()
		return nil, fmt.Errorf("make the demo's Location: %w", err)
	}
	if err := d.load(); err != nil {
		d.Close()
		return nil, fmt.Errorf("fill the demo's topics: %w", err)
	}
	return d, nil
}

// DSN returns that of the cluster, with a Location that lasts as long.
func (d *Demo) DSN() string { return d.Cluster.DSN() + ";Location=" + d.location }

func (d *Demo) load() error {
	for _, t := range topics {
		if err := d.CreateTopic(t.name, t.partitions, "cleanup.policy="+t.cleanup, "retention.ms=-1"); err != nil {
			return err
		}
	}
	schemaID, _, err := d.FakeRegistry().RegisterSchema("shipments-value", sr.Schema{Schema: shipmentSchema, Type: sr.TypeAvro})
	if err != nil {
		return err
	}
	orders := d.shop.pastOrders()
	records, err := d.shop.shipmentRecords(orders, schemaID)
	if err != nil {
		return err
	}
	records = slices.Concat(records, d.shop.customerRecords(), d.shop.paymentRecords(orders), d.shop.readingRecords())
	for _, o := range orders {
		records = append(records, o.record())
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	return d.producer.ProduceSync(ctx, records...).FirstErr()
}

// KeepOrdering adds an order at each interval until Close. Call it at most once.
func (d *Demo) KeepOrdering(interval time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	d.stop = cancel
	d.arrivals.Go(func() {
		ticks := time.Tick(interval)
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				// It fails only if the user has deleted the topic, which is their right.
				d.producer.Produce(ctx, d.shop.newOrder(now).record(), nil)
			}
		}
	})
}

// Close stops the orders and the cluster.
func (d *Demo) Close() {
	d.stop()
	d.arrivals.Wait()
	d.producer.Close()
	d.Cluster.Close()
	_ = os.RemoveAll(d.location) // what is left is in the temporary folder
}
