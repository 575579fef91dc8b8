package scan_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// The topic has several chunks of messages with two rows each, whose n counts up
// from 0. Then comes a bad message.
const (
	messages = 12_000
	rows     = 2 * messages
	workers  = 3
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, onBadMessage string) (*scan.Scan, scan.Options) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	var values []string
	for i := range messages {
		values = append(values, fmt.Sprintf(`[{"n":%d},{"n":%d}]`, 2*i, 2*i+1))
	}
	for some := range slices.Chunk(append(values, `[{"n":`), 2000) {
		kit.Send(topic, 0, some...)
	}
	cfg, err := config.Parse(kit.DSN("SerializationFormat=JSON", "OnBadMessage="+onBadMessage))
	must(t, err)
	client, err := kafka.NewClient(&cfg, kafka.Extras{})
	must(t, err)
	t.Cleanup(client.Close)
	catalog, err := table.NewCatalog(&cfg, client)
	must(t, err)
	t.Cleanup(catalog.Close)
	tab, err := catalog.View(&cfg, func(string) bool { return true }).Named(t.Context(), topic, table.Decoded, false)
	must(t, err)
	o := scan.Options{
		Cache:  cache.New(cache.Options{}),
		Client: client, Table: tab, Progress: &scan.Progress{},
		Read: fetch.ReadSpec{Topics: tab.Topics, Window: fetch.WindowOf(&cfg), Bounds: narrow.All()},
		Want: table.Want{Columns: []int{0}, Memory: memory.Alone(0)},
	}
	s, err := scan.Open(t.Context(), o)
	must(t, err)
	t.Cleanup(s.Close)
	return s, o
}

// inSteps passes every row, an odd number at a time, so that batches end inside messages.
func inSteps() scan.Projection {
	return scan.Projection{Passes: []int{-1}, Step: func(in *batch.Batch, from int) (*batch.Batch, []int32, int, error) {
		out, next := batch.New([]batch.Column{{Type: batch.Bigint}}), min(from+999, in.Len)
		var picked []int32
		for row := from; row < next; row++ {
			out.AppendRow(in.Cols[0].Value(row))
			picked = append(picked, int32(row))
		}
		return out, picked, next, nil
	}}
}

func TestAStreamGivesRowsInOrderAndThenItsError(t *testing.T) {
	s, o := open(t, "Fail")
	stream := s.Stream(t.Context(), workers, &scan.Task{Table: o.Table, Want: o.Want, Project: inSteps})
	defer stream.Close()
	var taken int64
	check := func(at kafka.Commit) {
		t.Helper()
		if at.Offset != taken/2 || at.Resume.Row != taken%2 {
			t.Fatalf("after %d rows the position is %+v", taken, at)
		}
	}
	for {
		b, err := stream.Next(t.Context())
		must(t, err)
		check(b.Start)
		for row := range b.Len() {
			if n := b.Rows.Cols[0].Ints[row]; n != taken {
				t.Fatalf("row %d is %d", taken, n)
			}
			taken++
			check(b.After(row + 1))
		}
		if b.Err != nil {
			if !errors.Is(b.Err, sqlerr.BadMessage) || taken != rows {
				t.Errorf("%d rows, and then %v", taken, b.Err)
			}
			return
		}
		check(b.End)
	}
}

// tally adds up the rows of any number of goroutines.
type tally struct {
	mu         sync.Mutex
	count, sum int64
}

func (c *tally) Consume(b *batch.Batch) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range b.Cols[0].Ints[:b.Len] {
		c.count++
		c.sum += n
	}
	return b.Len, nil
}

func (c *tally) wantAll(t *testing.T, o scan.Options) {
	t.Helper()
	skipped, read, held := o.Progress.Skipped.Load(), o.Progress.Stats().Messages, o.Want.Memory.Held()
	if c.count != rows || c.sum != rows*(rows-1)/2 || skipped != 1 || read != messages+1 || held != 0 {
		t.Errorf("%d rows add up to %d; %d of %d messages were skipped, and %d bytes are held", c.count, c.sum, skipped, read, held)
	}
}

func TestConsumersGetEachRowOnce(t *testing.T) {
	s, o := open(t, "Skip")
	var all tally
	var reached int64
	must(t, s.Consume(t.Context(), slices.Repeat([]scan.Consumer{&all}, workers), func(start, end kafka.Commit) {
		if start.Offset != reached {
			t.Errorf("a chunk starts at %d, after %d", start.Offset, reached)
		}
		reached = end.Offset
	}))
	all.wantAll(t, o)
}

func TestAScannerGivesEachRowOnce(t *testing.T) {
	s, o := open(t, "Skip")
	scanner := s.Scanner()
	var all tally
	must(t, table.InParallel(t.Context(), workers, func(ctx context.Context, _ int) error {
		var b batch.Batch
		for {
			err := scanner.Next(ctx, &b)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			_, _ = all.Consume(&b)
		}
	}))
	scanner.Close()
	all.wantAll(t, o)
}

func TestTailsReadNoMoreThanTheyNeed(t *testing.T) {
	_, o := open(t, "Skip")
	tails, err := scan.OpenTails(t.Context(), o, 10)
	must(t, err)
	var last tally
	must(t, tails.Consume(t.Context(), []scan.Consumer{&last}))
	// The first span has eleven offsets: ten messages, and the bad one.
	if want := int64(20*rows - 210); last.count != 20 || last.sum != want {
		t.Errorf("%d rows add up to %d, want 20 and %d", last.count, last.sum, want)
	}
}
