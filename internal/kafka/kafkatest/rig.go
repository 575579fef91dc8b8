// Package kafkatest has what the tests of internal/kafka and its packages share.
package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// Rig is a Client on a test cluster, with shorthands for reading.
type Rig struct {
	*Clients
	Kit *testkit.Kit
	T   testing.TB
	Ctx context.Context

	mu      sync.Mutex
	notices []string
}

func NewRig(t testing.TB, kit *testkit.Kit, properties ...string) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*testkit.Patience)
	t.Cleanup(cancel)
	r := &Rig{Kit: kit, T: t, Ctx: ctx}
	r.Clients = OpenClients(t, r.With(properties...), kafka.Extras{})
	return r
}

func (r *Rig) Check(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

func (r *Rig) With(properties ...string) *config.Config {
	r.T.Helper()
	cfg, err := config.Parse(r.Kit.DSN(properties...))
	r.Check(err)
	return &cfg
}

func (r *Rig) Spec(topic string, properties ...string) fetch.ReadSpec {
	r.T.Helper()
	return fetch.ReadSpec{Topics: []string{topic}, Window: fetch.WindowOf(r.With(properties...)), Bounds: narrow.All(), Notice: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, text)
	}}
}

// told returns the notices since the last call.
func (r *Rig) told() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.Join(r.notices, "\n")
	r.notices = nil
	return text
}

func (r *Rig) WantNotice(part string) {
	r.T.Helper()
	if text := r.told(); !strings.Contains(text, part) || part == "" && text != "" {
		r.T.Errorf("notices = %q, want %q", text, part)
	}
}

func (r *Rig) WantError(err, kind error, part string) {
	r.T.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		r.T.Fatalf("error = %v, want %q with %q", err, kind, part)
	}
}

// Reading is a Reader that checks the order of its chunks.
type Reading struct {
	*fetch.Reader
	rig    *Rig
	next   map[kafka.TP]kafka.Commit
	Values []string
	buf    records.Buffer
}

func (r *Rig) Open(spec fetch.ReadSpec) *Reading {
	r.T.Helper()
	reader, err := fetch.Read(r.Ctx, r.Client, spec)
	r.Check(err)
	r.T.Cleanup(reader.Close)
	return &Reading{Reader: reader, rig: r, next: map[kafka.TP]kafka.Commit{}}
}

func (g *Reading) Step() error {
	c, err := g.Next(g.rig.Ctx)
	if err != nil {
		return err
	}
	if at, seen := g.next[c.TP]; seen && at.Lease == c.Lease && at.Offset != c.From || (!seen || at.Lease != c.Lease) && c.From != c.Next {
		g.rig.T.Errorf("chunk [%d, %d) of %v follows %+v", c.From, c.Next, c.TP, at)
	}
	g.next[c.TP] = kafka.Commit{TP: c.TP, Offset: c.Next, Lease: c.Lease}
	messages, err := c.Messages(&g.buf)
	for _, m := range messages {
		g.Values = append(g.Values, string(m.Value))
	}
	c.Release()
	return err
}

// Until reads until there are n values.
func (g *Reading) Until(n int) {
	g.rig.T.Helper()
	for len(g.Values) < n {
		g.rig.Check(g.Step())
	}
}

// Rest reads to the end, and returns the error if that is not io.EOF.
func (g *Reading) Rest() error {
	for {
		if err := g.Step(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Want reads to the end. The values may come in any order.
func (g *Reading) Want(values string) *Reading {
	g.rig.T.Helper()
	g.rig.Check(g.Rest())
	if got := strings.Join(slices.Sorted(slices.Values(g.Values)), " "); got != values {
		g.rig.T.Errorf("read %q, want %q", got, values)
	}
	return g
}

func (g *Reading) WantEnded(why string) {
	g.rig.T.Helper()
	if got := g.Stats().Ended; got != why {
		g.rig.T.Errorf("ended by %q, want %q", got, why)
	}
}

func (g *Reading) Commits() (commits []kafka.Commit) {
	for _, tp := range kafka.SortedTPs(g.next) {
		commits = append(commits, g.next[tp])
	}
	return commits
}

// OpenTx writes values to partition 0 in a transaction, which it leaves open.
func (r *Rig) OpenTx(topic string, values ...string) (end func(commit bool)) {
	r.T.Helper()
	kc := r.Kit.NewClient(kgo.TransactionalID(r.Kit.Name("tx")), kgo.TransactionTimeout(5*time.Minute))
	r.Check(kc.BeginTransaction())
	for _, v := range values {
		r.Check(kc.ProduceSync(r.Ctx, &kgo.Record{Topic: topic, Value: []byte(v), Timestamp: time.UnixMilli(1000)}).FirstErr())
	}
	return func(commit bool) {
		r.T.Helper()
		before := r.high(topic)
		r.Check(kc.EndTransaction(r.Ctx, kgo.TransactionEndTry(commit)))
		testkit.Eventually(r.T, "the marker", func() bool { return r.high(topic) > before })
	}
}

func (r *Rig) high(topic string) int64 {
	r.T.Helper()
	ends, err := r.Kit.Admin.ListEndOffsets(r.Ctx, topic)
	r.Check(err)
	return ends[topic][0].Offset
}

func (r *Rig) DeleteBefore(topic string, offset int64) {
	r.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	resp, err := r.Kit.Admin.DeleteRecords(r.Ctx, offsets)
	r.Check(err)
	r.Check(resp.Error())
}

// Fill writes n values of size bytes, uncompressed and in small batches. Each
// starts with its number.
func (r *Rig) Fill(topic string, partitions, n, size int) {
	r.T.Helper()
	kc := r.Kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(32<<10, 2*size))))
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: fmt.Appendf(nil, "%-*d", size, i)}
	}
	r.Check(kc.ProduceSync(r.Ctx, records...).FirstErr())
}

func (r *Rig) Join(group, topic string, properties ...string) *consumergroup.Member {
	r.T.Helper()
	m, err := consumergroup.Join(r.Ctx, r.Client, consumergroup.JoinSpec{Group: group, Topics: []string{topic}, Config: r.With(append(properties, "ConsumerGroupId="+group)...)})
	r.Check(err)
	r.T.Cleanup(m.Close)
	return m
}

func (r *Rig) SpecFor(m *consumergroup.Member, topic string, properties ...string) fetch.ReadSpec {
	spec := r.Spec(topic, properties...)
	spec.Group, spec.Member = m.Group(), m
	return spec
}

// AwaitShares waits until the members, in one generation, own these numbers of partitions.
func (r *Rig) AwaitShares(members []*consumergroup.Member, shares ...int) {
	r.T.Helper()
	testkit.Eventually(r.T, fmt.Sprint("shares of ", shares), func() bool {
		for i, m := range members {
			if a := m.Assignment(); !a.Settled || len(a.Leases) != shares[i] || a.Generation != members[0].Assignment().Generation {
				return false
			}
		}
		return true
	})
}

func (g *Reading) WantCount(n int) {
	g.rig.T.Helper()
	g.rig.Check(g.Rest())
	if len(g.Values) != n {
		g.rig.T.Errorf("read %d messages, want %d", len(g.Values), n)
	}
}
