package exec

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// groups is one worker's part of a GROUP BY.
type groups struct {
	plan  *Plan
	meter memory.Meter
	// set has a record for each group, whose row is the values of its keys.
	set    keySet
	states []accumulator
	// outside is what the states hold beyond their entries, as last charged.
	outside int64

	operands, args []operand
	key, row       []byte
	ids, filtered  []int32
	// skips has, for each aggregate with a FILTER, the rows that it leaves out.
	skips [][]bool
	// recent spares a lone key of up to 16 bytes the encoding and the hash table.
	recent [1 << recentBits]recentKey
}

const recentBits = 10

type recentKey struct {
	head, tail uint64
	size, id   int32 // a size of 0 is an empty entry
}

func vectorsFor(nodes []*plan.Expr) []batch.Vector {
	vectors := make([]batch.Vector, len(nodes))
	for i, n := range nodes {
		vectors[i].Type = n.Type.Held()
	}
	return vectors
}

func newGroups(p *Plan) *groups {
	g := &groups{
		plan: p, meter: p.env.Memory.Keeping(grouping),
		operands: make([]operand, len(p.query.GroupBy)), args: make([]operand, len(p.query.Aggregates)),
		skips: make([][]bool, len(p.query.Aggregates)),
	}
	g.set = newKeySet(&g.meter)
	for _, n := range p.query.Aggregates {
		g.states = append(g.states, newAccumulator(n, &g.meter))
	}
	return g
}

// assign finds or makes the group of each row of g.operands.
func (g *groups) assign(skip []bool) (err error) {
	g.ids = resize(g.ids, len(skip))
	for i, skipped := range skip {
		switch {
		case skipped:
			g.ids[i] = -1
		case len(g.operands) == 0:
			g.ids[i] = 0
		case len(g.operands) == 1:
			g.ids[i], err = g.findRecent(i)
		default:
			g.ids[i], err = g.find(i)
		}
		if err != nil {
			return err
		}
	}
	return g.growStates()
}

// growStates gives every group its entries. Without GROUP BY there is one group,
// even of no rows.
func (g *groups) growStates() error {
	if len(g.operands) == 0 && g.set.len() == 0 {
		if _, err := g.find(0); err != nil {
			return err
		}
	}
	for _, state := range g.states {
		if err := state.grow(&g.meter, g.set.len()); err != nil {
			return err
		}
	}
	return nil
}

func (g *groups) findRecent(row int) (int32, error) {
	x := &g.operands[0]
	i, size := row&x.mask, 1
	var head, tail uint64
	switch storage := x.Type.Storage(); {
	case x.Nulls[i]:
		size++
	case storage == batch.InInt:
		head = uint64(x.Ints[i])
	case storage == batch.InFloat:
		head = math.Float64bits(x.Floats[i])
	case storage == batch.InIntAndNanos:
		head, tail = uint64(x.Ints[i]), uint64(x.Nanos[i])
	default:
		text := x.Bytes(i)
		switch n := len(text); {
		case n > 16:
			return g.find(row)
		case n >= 8:
			head, tail = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
		case n >= 4:
			head, tail = uint64(binary.LittleEndian.Uint32(text)), uint64(binary.LittleEndian.Uint32(text[n-4:]))
		case n > 0:
			head = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
		}
		size += 2 + len(text)
	}
	const mixer = 0x9e3779b97f4a7c15
	entry := &g.recent[(head*mixer+tail+tail>>32)*mixer>>(64-recentBits)]
	if entry.head != head || entry.tail != tail || entry.size != int32(size) {
		id, err := g.find(row)
		if err != nil {
			return 0, err
		}
		*entry = recentKey{head, tail, int32(size), id}
	}
	return entry.id, nil
}

func (g *groups) find(i int) (_ int32, err error) {
	g.key = g.key[:0]
	for _, x := range g.operands {
		g.key = x.AppendKey(g.key, i&x.mask)
	}
	id, hash := g.set.find(g.key)
	if id < 0 {
		g.row = packRow(g.row[:0], g.operands, i)
		id, err = g.set.insert(hash, g.key, g.row)
	}
	return int32(id), err
}

// add evaluates all that it needs before it changes anything, as the step may be
// tried again.
func (g *groups) add(f *frame) (err error) {
	if err := f.evalAll(g.plan.query.GroupBy, f.skip, g.operands); err != nil {
		return err
	}
	for i, n := range g.plan.query.Aggregates {
		skip := f.skip
		if n.More.Filter != nil {
			g.skips[i] = append(g.skips[i][:0], skip...)
			skip = g.skips[i]
			if err := f.filter(n.More.Filter, skip); err != nil {
				return err
			}
		}
		if g.args[i], err = f.eval(argumentOf(n), skip); err != nil {
			return err
		}
	}
	if err := f.needCopies(g.operands); err != nil {
		return err
	}
	if err := g.assign(f.skip); err != nil {
		return err
	}
	for i, n := range g.plan.query.Aggregates {
		if err := g.states[i].add(g.args[i], g.idsWithout(g.skips[i])); err != nil {
			return placed(err, int(n.Pos))
		}
	}
	return g.chargeOutside()
}

// idsWithout returns the group of each row, and -1 for the skipped ones.
func (g *groups) idsWithout(skip []bool) []int32 {
	if skip == nil {
		return g.ids
	}
	g.filtered = append(g.filtered[:0], g.ids...)
	for i, skipped := range skip {
		if skipped {
			g.filtered[i] = -1
		}
	}
	return g.filtered
}

func (g *groups) chargeOutside() error {
	var size int64
	for _, state := range g.states {
		size += state.outside()
	}
	if err := g.meter.Add(size - g.outside); err != nil {
		return err
	}
	g.outside = size
	return nil
}

func (g *groups) merge(other *groups) error {
	other.set.seal()
	ids, err := memory.Make[int32](&other.meter, other.set.len())
	if err != nil {
		return err
	}
	for i := range ids {
		key, row := other.set.take(i)
		id, hash := g.set.find(key)
		if id < 0 {
			if id, err = g.set.insert(hash, key, row); err != nil {
				return err
			}
		}
		ids[i] = int32(id)
	}
	other.set.free()
	if err := g.growStates(); err != nil {
		return err
	}
	for i, state := range g.states {
		if err := state.merge(other.states[i], ids); err != nil {
			return err
		}
	}
	return g.chargeOutside()
}

// seal readies the groups for results.
func (g *groups) seal() error {
	err := g.growStates()
	g.set.seal()
	return err
}

// results returns the keys and then the aggregates of a batch of groups, which
// must be the next in order.
func (g *groups) results(from int) (*batch.Batch, error) {
	out := &batch.Batch{Cols: vectorsFor(slices.Concat(g.plan.query.GroupBy, g.plan.query.Aggregates))}
	keys, values := out.Cols[:len(g.operands)], out.Cols[len(g.operands):]
	call, room := function.Call{Now: g.plan.env.Now, Zone: g.plan.env.Zone}, g.plan.env.Memory.BatchBytes()
	for id := from; id < g.set.len() && out.Len < rowsPerBatch && room > 0; id++ {
		_, row := g.set.take(id)
		room -= unpackRow(keys, row)
		for k, state := range g.states {
			v, err := state.result(&call, id)
			if err != nil {
				return nil, err
			}
			values[k].Append(v)
			room -= batch.CellBytes + len(v.Bytes)
		}
		out.Len++
	}
	return out, nil
}
