package exec

import (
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
	// table has the keys of the groups.
	table  keyTable
	states []accumulator
	// outside is what the table and the states hold off the meter, as last charged.
	outside int64

	keys           []coded
	operands, args []operand
	// repeated is for the keys, and then for the argument of each aggregate.
	repeated []repeats
	// classIDs has the group of each class of rows.
	classIDs []int32
	// ids has the group of each row.
	ids           []int32
	live, counted rowList
	// skips has, for each aggregate with a FILTER, the rows that it leaves out.
	skips [][]bool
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
		keys: make([]coded, len(p.query.GroupBy)), repeated: make([]repeats, 1+len(p.query.Aggregates)),
		skips: make([][]bool, len(p.query.Aggregates)),
	}
	g.table = keyTable{meter: &g.meter, keys: vectorsFor(p.query.GroupBy)}
	for _, n := range p.query.Aggregates {
		g.states = append(g.states, newAccumulator(n, len(g.operands) > 0, &g.meter))
	}
	return g
}

// assign finds or makes the groups of some rows. Without GROUP BY all ids stay 0.
func (g *groups) assign(keys []operand, rows, ids []int32) error {
	if len(keys) == 0 {
		return nil
	}
	return g.table.assign(keys, rows, ids)
}

// growStates gives every group its entries. Without GROUP BY there is one group,
// even of no rows.
func (g *groups) growStates() error {
	if len(g.operands) == 0 {
		g.table.count = 1
	}
	for _, state := range g.states {
		if err := state.grow(&g.meter, g.table.count); err != nil {
			return err
		}
	}
	return nil
}

// add evaluates all that it needs before it changes anything, as the step may be
// tried again.
func (g *groups) add(f *frame) (err error) {
	for k, n := range g.plan.query.GroupBy {
		if g.keys[k], err = f.evalKey(n); err != nil {
			return err
		}
	}
	if err := g.evalArguments(f); err != nil {
		return err
	}
	live := g.live.unskipped(f.skip)
	if err := g.findGroups(f, live); err != nil {
		return err
	}
	if err := g.growStates(); err != nil {
		return err
	}
	for i, n := range g.plan.query.Aggregates {
		rows := live
		if n.More.Filter != nil {
			rows = g.counted.unskipped(g.skips[i])
		}
		rows = g.counted.notNull(g.args[i], rows)
		if n.More.Distinct {
			cols := []coded{{operand: g.args[i]}}
			if len(g.keys) > 0 {
				cols = append(cols, coded{operand: g.args[i], classes: g.ids, count: g.table.count})
			}
			rows = g.repeated[1+i].drop(f, cols, rows)
		}
		if err := g.states[i].add(g.args[i], rows, g.ids); err != nil {
			return placed(err, int(n.Pos))
		}
	}
	return g.chargeOutside()
}

// evalKey leaves a key in the form that is quickest to classify.
func (f *frame) evalKey(n *plan.Expr) (key coded, err error) {
	if key, err = f.evalByClass(n, f.skip, false); key.classes != nil || err != nil {
		return key, err
	}
	if choosesConstant(n) {
		return f.evalBranchTaken(n)
	}
	if key.operand, err = f.evalNode(n, f.skip, false); err == nil && key.Type == flagged {
		key.operand, err = f.plain(key.operand)
	}
	return key, err
}

func (g *groups) evalArguments(f *frame) (err error) {
	aggregates := g.plan.query.Aggregates
	for i, n := range aggregates {
		skip, arg := f.skip, argumentOf(n)
		if n.More.Filter != nil {
			g.skips[i] = append(g.skips[i][:0], skip...)
			skip = g.skips[i]
			if err := f.filter(n.More.Filter, skip); err != nil {
				return err
			}
		}
		// The sum, the average and the greatest of one thing mostly stand together.
		const near = 8
		from := max(i-near, 0)
		same := slices.IndexFunc(aggregates[from:i], func(e *plan.Expr) bool {
			return e.More.Filter == nil && takesScaled(e) == takesScaled(n) && argumentOf(e).Equal(arg)
		})
		if same >= 0 {
			g.args[i] = g.args[from+same]
		} else if g.args[i], err = f.evalAs(arg, skip, takesScaled(n)); err != nil {
			return err
		}
	}
	return nil
}

func takesScaled(aggregate *plan.Expr) bool {
	return aggregate.Type.Is(batch.Decimal) && argumentOf(aggregate).Type.Is(batch.Decimal) && !aggregate.More.Distinct
}

// findGroups sets the ids of some rows. Where keys repeat, it looks each up once.
func (g *groups) findGroups(f *frame, rows []int32) (err error) {
	g.ids = resize(g.ids, len(f.skip))
	if len(g.keys) == 1 && g.keys[0].classes != nil && g.keys[0].count <= len(firstRows) {
		g.operands[0] = g.keys[0].operand
		return g.assignClasses(rows, g.keys[0].classes, g.keys[0].count)
	}
	firsts := g.repeated[0].classify(f, g.keys, rows)
	for k, key := range g.keys {
		if firsts != nil {
			g.operands[k], err = f.pick(key, firsts)
		} else {
			g.operands[k], err = f.expand(key)
		}
		if err != nil {
			return err
		}
	}
	if err := f.plainAll(g.operands); err != nil {
		return err
	}
	if firsts != nil {
		return g.assignClasses(rows, f.classes, len(firsts))
	}
	if err := f.needCopies(g.operands); err != nil {
		return err
	}
	return g.assign(g.operands, rows, g.ids)
}

// assignClasses is assign for when g.operands have a row for each class.
func (g *groups) assignClasses(rows, classes []int32, count int) error {
	g.classIDs = resize(g.classIDs, count)
	err := g.assign(g.operands, firstRows[:count], g.classIDs)
	ids, classIDs := g.ids, g.classIDs
	for _, i := range rows {
		ids[i] = classIDs[classes[i]]
	}
	return err
}

func (g *groups) chargeOutside() error {
	size := g.table.scratchBytes()
	for _, state := range g.states {
		size += state.outside()
	}
	if err := g.meter.Add(size - g.outside); err != nil {
		return err
	}
	g.outside = size
	return nil
}

// take empties the groups.
func (g *groups) take() *Partial {
	p := &Partial{count: g.table.count, states: make([]any, len(g.states))}
	p.keys = g.table.take()
	p.size = batch.Capacity(p.keys) + memory.SizeOf(p.states)
	for i, state := range g.states {
		var size int64
		p.states[i], size = state.take()
		p.size += size
	}
	_ = g.chargeOutside() // it only frees
	return p
}

// lend is take without a copy, for the last use of the groups.
func (g *groups) lend() *Partial {
	g.table.buckets.free(&g.meter)
	p := &Partial{count: g.table.count, keys: g.table.keys}
	for _, state := range g.states {
		p.states = append(p.states, state.lend())
	}
	return p
}

func (g *groups) merge(p *Partial) error {
	ids, err := memory.Make[int32](&g.meter, p.count)
	if err != nil {
		return err
	}
	defer g.meter.Free(memory.SizeOf(ids))
	err = inBatches(p.keys, p.count, func(keys []operand, from, to int) error {
		return g.assign(keys, firstRows[:to-from], ids[from:to])
	})
	if err != nil {
		return err
	}
	if err := g.growStates(); err != nil {
		return err
	}
	for i, state := range g.states {
		if err := state.merge(p.states[i], ids); err != nil {
			return err
		}
	}
	return g.chargeOutside()
}

// expectLast says that one more merge is all that is to come.
func (g *groups) expectLast() {
	for _, state := range g.states {
		if distinct, ok := state.(*distinctValues); ok {
			distinct.ending = true
		}
	}
}

// seal readies the groups for results.
func (g *groups) seal() error {
	g.table.buckets.free(&g.meter)
	return g.growStates()
}

// results returns the keys and then the aggregates of a batch of groups.
func (g *groups) results(from int) (*batch.Batch, error) {
	out := &batch.Batch{Cols: vectorsFor(slices.Concat(g.plan.query.GroupBy, g.plan.query.Aggregates))}
	keys, values := out.Cols[:len(g.operands)], out.Cols[len(g.operands):]
	call, room := function.Call{Now: g.plan.env.Now, Zone: g.plan.env.Zone}, g.plan.env.Memory.BatchBytes()
	const shortBytes = 32 // a cell with the digits of an int64
	most := min(g.table.count-from, rowsPerBatch, room/shortBytes/max(len(values), 1)+1)
	var byRow []int
	for k, state := range g.states {
		values[k].Grow(most)
		if short, ok := state.(shortResults); !ok || !short.appendResults(&values[k], from, from+most) {
			values[k].Truncate(0)
			byRow = append(byRow, k)
		}
	}
	for ; out.Len < most && room > 0; out.Len++ {
		for _, k := range byRow {
			v, err := g.states[k].result(&call, from+out.Len)
			if err != nil {
				return nil, err
			}
			values[k].Append(v)
			room -= batch.CellBytes + len(v.Bytes)
		}
	}
	for k := range values {
		values[k].Truncate(out.Len)
	}
	for k := range keys {
		keys[k] = g.table.keys[k].Slice(from, from+out.Len)
	}
	return out, nil
}
