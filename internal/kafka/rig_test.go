package kafka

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
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// rig is a Client on a test cluster, with shorthands for reading.
type rig struct {
	*Client
	kit *testkit.Kit
	t   testing.TB
	ctx context.Context

	mu      sync.Mutex
	notices []string
}

func newRig(t testing.TB, kit *testkit.Kit, properties ...string) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*testkit.Patience)
	t.Cleanup(cancel)
	r := &rig{kit: kit, t: t, ctx: ctx}
	var err error
	r.Client, err = NewClient(r.with(properties...), Extras{})
	r.check(err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) with(properties ...string) *config.Config {
	r.t.Helper()
	cfg, err := config.Parse(r.kit.DSN(properties...))
	r.check(err)
	return &cfg
}

func (r *rig) spec(topic string, properties ...string) ReadSpec {
	r.t.Helper()
	return ReadSpec{Topics: []string{topic}, Window: WindowOf(r.with(properties...)), Bounds: narrow.All(), Notice: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, text)
	}}
}

// told returns the notices since the last call.
func (r *rig) told() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.Join(r.notices, "\n")
	r.notices = nil
	return text
}

func (r *rig) wantNotice(part string) {
	r.t.Helper()
	if text := r.told(); !strings.Contains(text, part) || part == "" && text != "" {
		r.t.Errorf("notices = %q, want %q", text, part)
	}
}

func (r *rig) wantError(err, kind error, part string) {
	r.t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		r.t.Fatalf("error = %v, want %q with %q", err, kind, part)
	}
}

// reading is a Reader that checks the order of its chunks.
type reading struct {
	*Reader
	rig    *rig
	next   map[TP]Commit
	values []string
	buf    Buffer
}

func (r *rig) open(spec ReadSpec) *reading {
	r.t.Helper()
	reader, err := r.Read(r.ctx, spec)
	r.check(err)
	r.t.Cleanup(reader.Close)
	return &reading{Reader: reader, rig: r, next: map[TP]Commit{}}
}

func (g *reading) step() error {
	c, err := g.Next(g.rig.ctx)
	if err != nil {
		return err
	}
	if at, seen := g.next[c.TP]; seen && at.Lease == c.Lease && at.Offset != c.From || (!seen || at.Lease != c.Lease) && c.From != c.Next {
		g.rig.t.Errorf("chunk [%d, %d) of %v follows %+v", c.From, c.Next, c.TP, at)
	}
	g.next[c.TP] = Commit{TP: c.TP, Offset: c.Next, Lease: c.Lease}
	messages, err := c.Messages(&g.buf)
	for _, m := range messages {
		g.values = append(g.values, string(m.Value))
	}
	c.Release()
	return err
}

// until reads until there are n values.
func (g *reading) until(n int) {
	g.rig.t.Helper()
	for len(g.values) < n {
		g.rig.check(g.step())
	}
}

// rest reads to the end, and returns the error if that is not io.EOF.
func (g *reading) rest() error {
	for {
		if err := g.step(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// want reads to the end. The values may come in any order.
func (g *reading) want(values string) *reading {
	g.rig.t.Helper()
	g.rig.check(g.rest())
	if got := strings.Join(slices.Sorted(slices.Values(g.values)), " "); got != values {
		g.rig.t.Errorf("read %q, want %q", got, values)
	}
	return g
}

func (g *reading) wantEnded(why string) {
	g.rig.t.Helper()
	if got := g.Stats().Ended; got != why {
		g.rig.t.Errorf("ended by %q, want %q", got, why)
	}
}

func (g *reading) commits() (commits []Commit) {
	for _, tp := range sortedTPs(g.next) {
		commits = append(commits, g.next[tp])
	}
	return commits
}

// begin writes values to partition 0 in a transaction, which it leaves open.
func (r *rig) begin(topic string, values ...string) (end func(commit bool)) {
	r.t.Helper()
	kc := r.kit.NewClient(kgo.TransactionalID(r.kit.Name("tx")), kgo.TransactionTimeout(5*time.Minute))
	r.check(kc.BeginTransaction())
	for _, v := range values {
		r.check(kc.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Value: []byte(v), Timestamp: time.UnixMilli(1000)}).FirstErr())
	}
	return func(commit bool) {
		r.t.Helper()
		before := r.high(topic)
		r.check(kc.EndTransaction(r.ctx, kgo.TransactionEndTry(commit)))
		testkit.Eventually(r.t, "the marker", func() bool { return r.high(topic) > before })
	}
}

func (r *rig) high(topic string) int64 {
	r.t.Helper()
	ends, err := r.kit.Admin.ListEndOffsets(r.ctx, topic)
	r.check(err)
	return ends[topic][0].Offset
}

func (r *rig) deleteBefore(topic string, offset int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	resp, err := r.kit.Admin.DeleteRecords(r.ctx, offsets)
	r.check(err)
	r.check(resp.Error())
}

// fill writes n values of size bytes, uncompressed and in small batches. Each
// starts with its number.
func (r *rig) fill(topic string, partitions, n, size int) {
	r.t.Helper()
	kc := r.kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(32<<10, 2*size))))
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: fmt.Appendf(nil, "%-*d", size, i)}
	}
	r.check(kc.ProduceSync(r.ctx, records...).FirstErr())
}

func (r *rig) join(group, topic string, properties ...string) *Member {
	r.t.Helper()
	m, err := r.Join(r.ctx, JoinSpec{Group: group, Topics: []string{topic}, Config: r.with(append(properties, "ConsumerGroupId="+group)...)})
	r.check(err)
	r.t.Cleanup(m.Close)
	return m
}

func (r *rig) specFor(m *Member, topic string, properties ...string) ReadSpec {
	spec := r.spec(topic, properties...)
	spec.Group, spec.Member = m.group, m
	return spec
}

// awaitShares waits until the members, in one generation, own these numbers of partitions.
func (r *rig) awaitShares(members []*Member, shares ...int) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprint("shares of ", shares), func() bool {
		for i, m := range members {
			if a := m.assignment(); !a.settled || len(a.leases) != shares[i] || a.generation != members[0].assignment().generation {
				return false
			}
		}
		return true
	})
}
