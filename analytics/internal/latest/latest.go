// Package latest picks the rows of the last message of each key in one pass, if they fit
// in memory. Otherwise DuckDB picks them by the same rule, with sorts that can spill.
//
// Within a partition the last is that of the highest offset, as for compaction,
// whatever the producers' clocks say. Only a key that is in several partitions
// needs the timestamps. A tie goes to the higher partition, where keys move to.
// If the last message is a tombstone or has no row, the scan gives it a _row of -1, and the key is gone.
package latest

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// ErrNoRoom says that the rows do not fit.
var ErrNoRoom = errors.New("the last messages do not fit in memory")

var seed = maphash.MakeSeed()

// Limits are what Pick may use.
type Limits struct {
	Threads int
	// Meter pays for the rows, and may reach Bytes.
	Meter *memory.Meter
	Bytes int64
}

// Pick reads a latest table, and keeps those of its used columns that are wanted.
func Pick(ctx context.Context, scan *plan.Scan, wanted []bool, limits Limits) (*Rows, error) {
	p := newPicker(scan, wanted, limits)
	scanner, err := scan.Source.(bridge.Source).Scan(ctx, scan.Used, scan.Bounds, scan.Star)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	group, ctx := errgroup.WithContext(ctx)
	for range limits.Threads {
		group.Go(func() error { return p.read(ctx, scanner) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return newRows(scan, p.kept, p.last.winners(p.logs)), nil
}

type picker struct {
	limits Limits
	before int64 // what the meter had at the start
	// These are places in a batch.
	keys, kept                               []int
	topic, partition, offset, timestamp, row int

	numbering sync.Mutex
	numbers   map[log]int32 // indexes in logs
	logs      []log

	mu   sync.Mutex
	last table
}

func newPicker(scan *plan.Scan, wanted []bool, limits Limits) *picker {
	columns := scan.Source.Columns()
	place := func(name string) int {
		return slices.IndexFunc(scan.Used, func(c int) bool { return columns[c].Name == name })
	}
	p := &picker{
		limits: limits, before: limits.Meter.Size(), numbers: map[log]int32{},
		topic: place(schema.Topic), partition: place(schema.Partition), offset: place(schema.Offset),
		timestamp: place(schema.Timestamp), row: place(schema.Row),
	}
	keys := scan.Source.KeyColumns()
	for i, c := range scan.Used {
		if slices.Contains(keys, c) {
			p.keys = append(p.keys, i)
		}
		if wanted[c] {
			p.kept = append(p.kept, i)
		}
	}
	return p
}

func (p *picker) read(ctx context.Context, scanner bridge.Scanner) (err error) {
	defer sqlerr.Recover(&err)
	var b batch.Batch
	var packed packedBatch
	for {
		if err := scanner.Next(ctx, &b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		p.pack(&b, &packed)
		if err := cmp.Or(p.add(&packed), ctx.Err()); err != nil {
			return err
		}
	}
}

// packedBatch is a batch as the table takes it, with the data of all its rows in bytes.
type packedBatch struct {
	rows  []message
	bytes []byte
}

func (p *picker) pack(b *batch.Batch, out *packedBatch) {
	out.rows, out.bytes = out.rows[:0], out.bytes[:0]
	topics, partitions, times := &b.Cols[p.topic], b.Cols[p.partition].Ints, &b.Cols[p.timestamp]
	from, number := log{partition: -1}, int32(0)
	for i := range b.Len {
		if !slices.ContainsFunc(p.keys, func(c int) bool { return !b.Cols[c].Nulls[i] }) {
			continue
		}
		if from.partition != partitions[i] || from.topic != string(topics.Bytes(i)) {
			from = log{topic: string(topics.Bytes(i)), partition: partitions[i]}
			number = p.number(from)
		}
		data, start := out.bytes, len(out.bytes)
		for _, c := range p.keys {
			data = b.Cols[c].AppendKey(data, i)
		}
		key := data[start:]
		if b.Cols[p.row].Ints[i] >= 0 {
			data = append(data, rowMark)
			for _, c := range p.kept {
				data = b.Cols[c].Pack(data, i)
			}
		}
		m := message{
			data: data[start:], hash: int(maphash.Bytes(seed, key)), keyBytes: len(key),
			log: number, offset: b.Cols[p.offset].Ints[i], seconds: noTime,
		}
		if !times.Nulls[i] {
			m.seconds, m.nanos = times.Ints[i], times.Nanos[i]
		}
		out.rows, out.bytes = append(out.rows, m), data
	}
}

func (p *picker) number(l log) int32 {
	p.numbering.Lock()
	defer p.numbering.Unlock()
	n, known := p.numbers[l]
	if !known {
		n = int32(len(p.logs))
		p.numbers[l], p.logs = n, append(p.logs, l)
	}
	return n
}

func (p *picker) add(b *packedBatch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	most := p.before + p.last.sizeWith(b)
	if most > p.limits.Bytes || p.limits.Meter.Set(max(most, p.limits.Meter.Size())) != nil {
		return ErrNoRoom
	}
	p.last.add(b.rows)
	return nil
}
