package avro

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

type op uint8

const (
	opSkip       op = iota
	opSkipFixed     // of width bytes
	opSkipVarint    // which cannot overflow within width bytes
	opSkipBoolean
	opSkipBytes
	opLong // these three go straight into one vector of their own type
	opDouble
	opString
	opScalar // any other scalar
	opJSON   // a composite whole, and then again by its steps if it has any
	opRecord // its steps in turn
	opUnion  // one of its steps
	opName   // a record's name, which is in fill, and then its one step
	opFill   // its steps, on a default in place of the message
)

// step is what to do with one value of a message.
type step struct {
	op        op
	showsName bool // as the union says whose branch this is
	width     int
	slot      int
	node      *node
	steps     []step
	targets   typed.Targets
	fill      []byte
}

// planner turns a schema and what is wanted of it into steps. It remembers its
// records, or unions of records within unions would multiply.
type planner map[planned][]step

type planned struct {
	record *node
	place  *typed.Place
}

func (p planner) plan(n *node, at *typed.Place, showsName bool) step {
	s := step{node: n, showsName: showsName}
	switch {
	case n.kind == kindUnion:
		s.op = opUnion
		for _, c := range n.choices {
			s.steps = append(s.steps, p.plan(c, at, n.showsName))
		}
	case at == nil || n.kind == kindNull:
	case n.flattens():
		if len(at.Children) > 0 {
			s.op, s.steps = opRecord, p.fields(n, at)
		}
		s.targets = at.RecordTargets()
		if len(s.targets) > 0 {
			s.op = opJSON
		}
	default:
		s.targets = at.ValueTargets(n.sql)
		if len(s.targets) == 0 {
			break
		}
		s.op, s.slot = opScalar, s.targets[0].Slot
		if n.composite() {
			s.op = opJSON
		}
		if direct, ok := directOps[n.kind]; ok && n.form == plain && len(s.targets) == 1 && s.targets[0].Column.Type == n.sql {
			s.op = direct
		}
	}
	if s.op == opSkip {
		s.op, s.width = skips[n.kind].op, skips[n.kind].width+n.size
	}
	if at != nil && at.Names != nil && n.isRecord() {
		return step{op: opName, node: n, targets: at.Names, fill: []byte(n.name), steps: []step{s}}
	}
	return s
}

var (
	directOps = map[kind]op{kindLong: opLong, kindDouble: opDouble, kindString: opString}
	skips     = map[kind]step{
		kindNull: {op: opSkipFixed}, kindFixed: {op: opSkipFixed},
		kindFloat: {op: opSkipFixed, width: 4}, kindDouble: {op: opSkipFixed, width: 8},
		kindInt: {op: opSkipVarint, width: 4}, kindLong: {op: opSkipVarint, width: 9},
		kindBoolean: {op: opSkipBoolean}, kindString: {op: opSkipBytes}, kindBytes: {op: opSkipBytes},
	}
)

func (p planner) fields(n *node, at *typed.Place) []step {
	steps, known := p[planned{n, at}]
	if known {
		return steps
	}
	for _, f := range n.fields {
		switch child := at.Children[f.name]; {
		case !f.absent:
			steps = append(steps, p.plan(f.typ, child, false))
		case child != nil:
			steps = append(steps, step{op: opFill, fill: f.fill, steps: []step{p.plan(f.typ, child, false)}})
		}
	}
	p[planned{n, at}] = steps
	return steps
}

// decoder reads records of one schema.
type decoder struct {
	reader
	schema             *Schema
	steps              []step
	wholeRow, namesRow bool
	rendered           []byte
	prefixed           []byte
}

// NewDecoder implements typed.Shape. The decoder takes one bare record.
func (s *Schema) NewDecoder(p *typed.Projection) format.Decoder {
	steps := []step{planner{}.plan(s.root, p.Root, false)}
	return &decoder{reader: reader{limit: p.Limit}, schema: s, steps: steps, wholeRow: p.Want.JSON, namesRow: p.NamesRow}
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	if d.schema.unprefixed {
		// With its length put back, the message is Avro.
		d.prefixed = appendBytes(d.prefixed[:0], message)
		message = d.prefixed
	}
	d.reset(message)
	d.row(out)
	return 1, d.finish()
}

// row reads the next record.
func (d *decoder) row(out []batch.Vector) {
	start, rows := d.at, format.Len(out)
	d.run(d.steps, out, 0)
	if d.wholeRow && d.err == nil {
		whole := &out[len(out)-1]
		d.at = start
		whole.Data = d.json(whole.Data, d.schema.root, d.namesRow, 0, len(whole.Data)+d.limit)
		whole.EndBytes()
	}
	format.Pad(out, rows+1)
}

// pass goes through the steps from i on that only skip, for as long as their
// values are short and well formed, and returns the first that is left. Most of a
// projected record is spent here, with the position in a register.
func (d *decoder) pass(steps []step, i int) int {
	data, at := d.data, d.at
	for ; i < len(steps) && at < len(data); i++ {
		s, next := &steps[i], at
		if s.op == opUnion {
			choice := int(data[at] >> 1)
			next++
			if data[at]&0x81 != 0 || choice >= len(s.steps) {
				break
			}
			s = &s.steps[choice]
		}
		ok := false
		switch s.op {
		case opSkipFixed:
			next, ok = next+s.width, s.width <= len(data)-next
		case opSkipBoolean:
			next, ok = next+1, next < len(data) && data[next] <= 1
		case opSkipVarint:
			for end := min(next+s.width, len(data)); next < end && !ok; next++ {
				ok = data[next] < 0x80
			}
		case opSkipBytes:
			if ok = next < len(data) && data[next]&0x81 == 0; ok {
				next += 1 + int(data[next]>>1)
				ok = next <= len(data)
			}
		}
		if !ok {
			break
		}
		at = next
	}
	d.at = at
	return i
}

func (d *decoder) run(steps []step, out []batch.Vector, depth int) {
	for i := d.pass(steps, 0); i < len(steps) && d.err == nil; i = d.pass(steps, i+1) {
		s := &steps[i]
		if s.op == opUnion {
			s = &s.steps[d.index(len(s.steps))]
		}
		switch s.op {
		default:
			d.skip(s.node, depth)
		case opLong:
			out[s.slot].AppendInt(d.long())
		case opDouble:
			out[s.slot].AppendFloat(d.double())
		case opString:
			out[s.slot].AppendBytes(d.text())
		case opScalar:
			d.put(s, out, d.scalar(s.node))
		case opJSON:
			start := d.at
			d.rendered = d.json(d.rendered[:0], s.node, s.showsName, depth, d.limit)
			d.put(s, out, batch.Value{Type: batch.JSON, Bytes: d.rendered})
			if s.steps != nil && d.err == nil {
				d.at = start
				d.run(s.steps, out, depth+1)
			}
		case opRecord:
			if d.enter(s.node, depth) {
				d.run(s.steps, out, depth+1)
			}
		case opName:
			d.put(s, out, batch.Value{Type: batch.Text, Bytes: s.fill})
			d.run(s.steps, out, depth)
			continue // an error within the record is not the name's
		case opFill:
			data, at := d.data, d.at
			d.data, d.at = s.fill, 0
			d.run(s.steps, out, depth)
			d.data, d.at = data, at
		}
		if d.err != nil && len(s.targets) > 0 {
			d.err = s.targets.Blame(d.err)
		}
	}
}

func (d *decoder) put(s *step, out []batch.Vector, v batch.Value) {
	if d.err == nil {
		d.err = s.targets.Put(out, v)
	}
}
