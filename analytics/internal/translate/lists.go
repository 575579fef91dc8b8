package translate

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Long lists of constants reach DuckDB as data and not as SQL: see longList.

// keyedTypes are those whose values are equal only if they are kept alike.
var keyedTypes = []batch.Type{batch.Bigint, batch.Text, batch.Bytea, batch.UUID, batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ}

// constantSet is the constants of an IN that have the type of its operand.
type constantSet struct {
	keys    map[string]struct{}
	hasNull bool
}

func appendKey(key []byte, x batch.Value) []byte {
	if x.Type.Storage() == batch.InBytes {
		return append(key, x.Bytes...)
	}
	return binary.AppendVarint(binary.AppendVarint(key, x.Int), int64(x.Nanos))
}

func (s *constantSet) search(in *batch.Batch, use func(*batch.Vector) error) error {
	out := results.Get().(*batch.Vector)
	defer results.Put(out)
	out.Reset(batch.Boolean)
	var key []byte
	for i := range in.Len {
		x := in.Cols[0].Value(i)
		key = appendKey(key[:0], x)
		if _, found := s.keys[string(key)]; x.Null || !found && s.hasNull {
			out.AppendNull()
		} else {
			out.Append(batch.OfBool(found))
		}
	}
	return use(out)
}

// longIn translates an IN of so many entries, which it asks for one at a time.
func (t *translator) longIn(operand value, count int, entry func(int) value, pos int) value {
	const keyBytes = 64 // in a map that is growing
	set, f := &constantSet{keys: map[string]struct{}{}}, newFormula(pos)
	f.note("IN", operand.typ.Held())
	keyed := !isConstant(operand) && operand.typ.Scalar() && slices.Contains(keyedTypes, operand.typ.Base)
	var rest []value
	var bounds, recent []limits
	add := func(v value, fits bool) {
		if !keyed || !fits {
			rest = append(rest, v)
			t.hold(valueBytes)
			return
		}
		x := t.constantOf(v, operand.typ, pos)
		f.noteConstant(x)
		if x.Null {
			set.hasNull = true
			return
		}
		set.keys[string(appendKey(nil, x))] = struct{}{}
		t.keep(keyBytes + len(x.Bytes))
		if operand.origins != nil {
			recent = append(recent, limitsOf(operand, "=", value{constant: &x}))
		}
		if len(recent) == longList {
			bounds, recent = append(bounds, anyOf(recent)), recent[:0]
		}
	}
	// A string takes the widest type in the list, so the strings come last.
	var untyped []int
	widened := false
	for i := range count {
		v := entry(i)
		if v.untyped {
			untyped = append(untyped, i)
			continue
		}
		widened = widened || !widens(v.typ.Base, operand.typ.Base)
		add(v, isConstant(v) && v.typ.Is(operand.typ.Base))
	}
	for _, i := range untyped {
		add(entry(i), !widened)
	}
	var parts []value
	if len(rest) < count {
		found := t.invoke(f, sqltype.Boolean, []value{operand}, set.search)
		found.bounds = anyOf(append(bounds, recent...))
		parts = append(parts, found)
	}
	if rest != nil {
		parts = append(parts, t.mixedIn(operand, rest, pos))
	}
	return logic("OR", parts)
}

// constantOf converts a constant, and keeps nothing of the work.
func (t *translator) constantOf(v value, typ sqltype.Type, pos int) batch.Value {
	if v.typ.Is(typ.Base) && v.param == 0 {
		return *v.constant
	}
	before := t.held
	x := *t.coerce(v, typ, pos).constant
	t.held = before
	return x
}

// mixedIn translates an IN whose entries need converting, or are not constant.
func (t *translator) mixedIn(operand value, list []value, pos int) value {
	if len(list) <= longList || isSpecial(operand) || slices.ContainsFunc(list, isSpecial) {
		return t.inList(operand, mapped(list, t.written), pos)
	}
	// The pure-Go executor gives each string the operand's type.
	typed := slices.DeleteFunc(append([]value{operand}, list...), func(v value) bool { return v.untyped })
	if widest := t.common(typed, toCompare, "IN", pos).Base; operand.untyped || widest != operand.typ.Base {
		operand = t.coerce(operand, sqltype.Type{Base: widest}, pos)
	}
	v, err := t.delegate(pos, "IN", append([]value{operand}, list...), func(x []sqlparse.Expr) sqlparse.Expr {
		return &sqlparse.In{At: sqlparse.At{Pos: pos}, X: x[0], List: x[1:]}
	})
	if err != nil {
		failAt(err, pos)
	}
	return v
}

// textualTypes are those that DuckDB reads exactly from our text of them.
var textualTypes = []batch.Type{batch.Bigint, batch.Decimal, batch.Text, batch.UUID, batch.JSON}

// arraySQL writes an array's elements, which have one type.
func (t *translator) arraySQL(elements []value) string {
	if len(elements) <= longList || !allConstant(elements) || !slices.Contains(textualTypes, elements[0].typ.Base) {
		return "[" + joined(elements, ", ") + "]"
	}
	texts := mapped(elements, func(v value) batch.Value {
		return batch.Value{Null: v.isNull(), Bytes: v.constant.AppendText(nil)}
	})
	return "from_json(" + t.constant(pgfunc.Array(texts)).sql + `, '["VARCHAR"]')`
}

// constantRows returns the query of a long VALUES whose cells are all constant, or "".
func (t *translator) constantRows(rows [][]value) string {
	isPlain := func(v value) bool { return isConstant(v) && v.typ.Scalar() }
	if len(rows) <= longList || slices.ContainsFunc(rows, func(row []value) bool { return !all(row, isPlain) }) {
		return ""
	}
	source, scan := &constantTable{}, &Scan{}
	source.rows.Len = len(rows)
	for i, first := range rows[0] {
		cells := batch.Vector{Type: first.typ.Held()}
		for _, row := range rows {
			cells.Append(*row[i].constant)
		}
		t.keep(int(cells.Capacity()))
		source.rows.Cols = append(source.rows.Cols, cells)
		source.columns = append(source.columns, schema.Column{Name: "column" + strconv.Itoa(i+1), Type: cells.Type})
		scan.Types = append(scan.Types, first.typ)
	}
	scan.Source = source
	tab := t.scan(scan)
	return "SELECT " + selectList(mapped(tab.columns, func(c *column) value { return c.value })) + " FROM " + tab.sql
}

// constantTable is the rows of a VALUES as a bridge.Source.
type constantTable struct {
	columns []schema.Column
	rows    batch.Batch
}

func (*constantTable) Name() string               { return "VALUES" }
func (c *constantTable) Columns() []schema.Column { return c.columns }
func (*constantTable) Latest() bool               { return false }
func (*constantTable) KeyColumns() []int          { return nil }

func (c *constantTable) Size(context.Context, narrow.Bounds) (int64, error) {
	return int64(c.rows.Len), nil
}

func (c *constantTable) Scan(_ context.Context, columns []int, _ narrow.Bounds, _ bool) (bridge.Scanner, error) {
	return bridge.ScanRows(&c.rows, columns), nil
}
