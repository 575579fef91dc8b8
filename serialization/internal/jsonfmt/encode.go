package jsonfmt

import (
	"context"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// slot is a key to write, with its column or the keys within it.
type slot struct {
	key    []byte // with its quotes and colon
	column int
	within []slot
}

func newSlot(t *format.Tree) slot {
	s := slot{key: append(batch.AppendJSONString(nil, []byte(t.Name)), ':'), column: t.Column}
	for _, child := range t.Children {
		s.within = append(s.within, newSlot(child))
	}
	return s
}

type encoder struct {
	*mapping
	columns []schema.Column
	root    slot
	scratch []byte
}

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	var err error
	switch {
	case m.found.Declared:
		err = format.RefuseNewColumns(m.found.Columns, columns, "a schema declares its columns")
	case m.envelope != nil && m.envelope.root != nil:
		err = format.RefuseNewColumns(m.found.Columns, columns, "the schema in its messages declares its columns")
	default:
		columns, err = format.AssignPaths(m.found.Columns, columns)
	}
	return &encoder{mapping: m, columns: columns, root: newSlot(format.Nest(columns))}, err
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	start := len(dst)
	for _, name := range e.path {
		dst = append(batch.AppendJSONString(append(dst, '{'), []byte(name)), ':')
	}
	// An array on its own would be read as many rows.
	bare := e.root.column
	inArray := len(e.path) > 0 || bare >= 0 && !e.wholeArrays && row[bare].Type == batch.JSON && peek(scalar.Trim(row[bare].Bytes), 0) == '['
	if inArray {
		dst = append(dst, '[')
	}
	dst, err := e.write(dst, &e.root, row, len(e.path))
	if err != nil {
		return nil, err
	}
	if inArray {
		dst = append(dst, ']')
	}
	for range e.path {
		dst = append(dst, '}')
	}
	if e.envelope != nil {
		e.scratch = append(e.scratch[:0], dst[start:]...)
		if dst, err = e.envelope.wrap(dst[:start], e.scratch); err != nil {
			return nil, err
		}
	}
	return e.set.Encode(dst, start)
}

// write appends a slot's value. Where there is a schema NULL fields are left out,
// since it may not allow null. An inner object of only NULLs always is.
func (e *encoder) write(dst []byte, s *slot, row []batch.Value, depth int) ([]byte, error) {
	if s.column >= 0 && (s.within == nil || !row[s.column].Null) {
		return e.writeValue(dst, s, row, depth)
	}
	dst = append(dst, '{')
	empty := len(dst)
	for i := range s.within {
		field := &s.within[i]
		if field.column >= 0 {
			if err := scalar.Check(&e.columns[field.column], &row[field.column]); err != nil {
				return nil, err
			}
		}
		if field.null(row) && (field.within != nil || e.found.Declared || e.found.Wrapped) {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = e.write(append(dst, field.key...), field, row, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func (s *slot) null(row []batch.Value) bool {
	for i := range s.within {
		if !s.within[i].null(row) {
			return false
		}
	}
	return s.column < 0 || row[s.column].Null
}

func (e *encoder) writeValue(dst []byte, s *slot, row []batch.Value, depth int) ([]byte, error) {
	v, name := &row[s.column], e.columns[s.column].Name
	for i := range s.within {
		if !s.within[i].null(row) {
			return nil, sqlerr.InvalidValue.New("a row cannot have both this column and columns within it").OnColumn(name)
		}
	}
	if v.Type != batch.JSON || v.Null {
		return appendValue(dst, v), nil
	}
	var check scanner
	if check.value(v.Bytes, check.space(v.Bytes, 0), depth) == failed {
		return nil, sqlerr.InvalidValue.New("%s", sqlerr.From(check.failure(v.Bytes), sqlerr.InvalidValue).Message).OnColumn(name)
	}
	return compact(dst, scalar.Trim(v.Bytes)), nil
}

func appendValue(dst []byte, v *batch.Value) []byte {
	switch {
	case v.Null:
		return append(dst, "null"...)
	case v.Type == batch.Text:
		return batch.AppendJSONString(dst, v.Bytes)
	case v.Type == batch.Bigint, v.Type == batch.Boolean, v.Type == batch.Decimal,
		v.Type == batch.Double && !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0):
		return scalar.AppendText(dst, *v)
	default:
		return append(scalar.AppendText(append(dst, '"'), *v), '"')
	}
}
