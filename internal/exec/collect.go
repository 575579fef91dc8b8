package exec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// collector holds result rows for ORDER BY and DISTINCT. With a LIMIT it holds only
// those that may still be in the result.
type collector struct {
	plan *Plan
	// want is Offset+Limit.
	want  int
	meter memory.Meter
	// set has each row under a key: its sort keys, and with DISTINCT then all its
	// values. Only DISTINCT uses the hash table.
	set keySet
	// pruned is the size of the set after it was last cut down to want rows.
	pruned int64
	// Once want rows are known, no key from cutoff on can be in the result.
	full   bool
	cutoff []byte

	sortBy, outputs []operand
	key, row        []byte
	live            rowList
	repeated        repeats
}

func newCollector(p *Plan) *collector {
	c := &collector{
		plan: p, want: math.MaxInt, meter: p.env.Memory.Keeping(grouping),
		sortBy: make([]operand, len(p.query.OrderBy)), outputs: make([]operand, len(p.outputs)),
	}
	c.set = newKeySet(&c.meter)
	if p.Limit >= 0 && max(p.Limit, p.Offset) < math.MaxInt32/2 {
		c.want = int(p.Limit + p.Offset)
	}
	c.full = c.want == 0
	return c
}

func (c *collector) add(f *frame) (err error) {
	skip := f.skip
	for k, key := range c.plan.query.OrderBy {
		if c.sortBy[k], err = f.eval(key.Expr, skip); err != nil {
			return err
		}
	}
	for k, n := range c.plan.outputs {
		// Sharing a sort key's result keeps a volatile one in step with its order.
		if at := slices.IndexFunc(c.plan.query.OrderBy, func(key plan.Order) bool { return key.Expr == n }); at >= 0 {
			c.outputs[k] = c.sortBy[at]
		} else if c.outputs[k], err = f.eval(n, skip); err != nil {
			return err
		}
	}
	if err := f.needCopies(c.sortBy, c.outputs); err != nil {
		return err
	}
	rows, err := c.candidates(f)
	if err != nil {
		return err
	}
	for _, row := range rows {
		i := int(row)
		c.key = c.key[:0]
		for k, key := range c.plan.query.OrderBy {
			c.key = c.sortBy[k].AppendSortKey(c.key, i&c.sortBy[k].mask, key.Desc, key.NullsFirst)
		}
		if c.plan.query.Distinct {
			for _, x := range c.outputs {
				c.key = x.AppendKey(c.key, i&x.mask)
			}
		}
		hash, wanted := c.wants(c.key)
		if !wanted {
			continue
		}
		c.row = packRow(c.row[:0], c.outputs, i)
		if err := c.offer(hash, c.key, c.row); err != nil {
			return err
		}
	}
	return nil
}

// candidates lists the step's rows, without most of those that cannot be in the result.
func (c *collector) candidates(f *frame) ([]int32, error) {
	rows := c.live.unskipped(f.skip)
	switch {
	case c.want == 0:
		return nil, nil
	case c.plan.query.Distinct:
		cols := make([]coded, len(c.outputs))
		for k, x := range c.outputs {
			cols[k].operand = x
		}
		return c.repeated.drop(f, cols, rows), nil
	case len(c.sortBy) > 0:
		return f.contenders(c.plan.query.OrderBy[0], c.sortBy[0], rows, c.want)
	}
	return rows, nil
}

// wants reports whether a row with this key can be in the result. The hash is for offer.
func (c *collector) wants(key []byte) (hash uint64, wanted bool) {
	if c.full && bytes.Compare(key, c.cutoff) >= 0 {
		return 0, false
	}
	if !c.plan.query.Distinct {
		return 0, true
	}
	id, hash := c.set.find(key)
	return hash, id < 0
}

// offer takes a wanted row.
func (c *collector) offer(hash uint64, key, row []byte) error {
	// Between prunings this much gathers beyond twice what is wanted.
	const slackRows, slackBytes = 256, 1 << 20
	if err := c.keep(hash, key, row); err != nil {
		return err
	}
	n := c.set.len()
	if n/2 > c.want && ((n-slackRows)/2 > c.want || c.meter.Size() > 2*c.pruned+slackBytes) {
		return c.prune()
	}
	return nil
}

func (c *collector) keep(hash uint64, key, row []byte) error {
	if !c.plan.query.Distinct {
		return c.set.add(key, row)
	}
	_, err := c.set.insert(hash, key, row)
	return err
}

// prune drops all but the first want rows, of which there are more.
func (c *collector) prune() error {
	c.set.seal()
	order, err := c.sorted()
	if err != nil {
		return err
	}
	all := c.set
	c.set, c.full = newKeySet(&c.meter), false
	for _, entry := range order[:c.want] {
		key, row := all.get(int(entry.row))
		hash, _ := c.wants(key)
		if err := c.keep(hash, key, row); err != nil {
			return err
		}
	}
	all.free()
	c.meter.Free(memory.SizeOf(order))
	c.full, c.cutoff, c.pruned = true, append(c.cutoff[:0], c.set.key(c.want-1)...), c.meter.Size()
	return nil
}

// take empties the collector.
func (c *collector) take() *Partial {
	if c.set.len() > c.want {
		best := pile{meter: new(memory.Meter)}
		for _, entry := range sortRows(&c.set.pile, make([]sortEntry, c.set.len()))[:c.want] {
			_ = best.add(c.set.get(int(entry.row))) // a meter without an account refuses nothing
		}
		c.set.free()
		return c.partialOf(&best)
	}
	return c.partialOf(&c.set.pile)
}

func (c *collector) partialOf(rows *pile) *Partial {
	p := &Partial{rows: rows.detach()}
	p.size = p.rows.size() + memory.SizeOf(p.rows.blocks)
	clear(c.set.buckets)
	c.full, c.pruned = c.want == 0, 0
	return p
}

// merge takes so many records of another collector, in order.
func (c *collector) merge(count int, record func(int) (key, row []byte)) error {
	for i := range count {
		key, row := record(i)
		hash, wanted := c.wants(key)
		if !wanted {
			continue
		}
		if err := c.offer(hash, key, row); err != nil {
			return err
		}
	}
	return nil
}

// sortEntry carries the start of its key, which settles most comparisons without
// a look at memory elsewhere.
type sortEntry struct {
	high, low uint64
	row       int32
}

// sorted returns the rows in the order of their keys, and then of their arrival.
func (c *collector) sorted() ([]sortEntry, error) {
	entries, err := memory.Make[sortEntry](&c.meter, c.set.len())
	if err != nil {
		return nil, err
	}
	return sortRows(&c.set.pile, entries), nil
}

// sortRows fills in an entry for each row.
func sortRows(rows *pile, entries []sortEntry) []sortEntry {
	for i := range entries {
		var start [16]byte
		copy(start[:], rows.key(i))
		entries[i] = sortEntry{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), int32(i)}
	}
	slices.SortFunc(entries, func(x, y sortEntry) int {
		switch {
		case x.high != y.high:
			return cmp.Compare(x.high, y.high)
		case x.low != y.low:
			return cmp.Compare(x.low, y.low)
		}
		return cmp.Or(bytes.Compare(rows.key(int(x.row)), rows.key(int(y.row))), cmp.Compare(x.row, y.row))
	})
	return entries
}
