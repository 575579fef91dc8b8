package jsonfmt

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type encoder struct {
	*mapping
	columns []schema.Column
	root    *format.Tree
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
	return &encoder{mapping: m, columns: columns, root: format.Nest(columns)}, err
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	start := len(dst)
	for _, name := range e.path {
		dst = format.AppendKey(append(dst, '{'), []byte(name))
	}
	// An array on its own would be read as many rows.
	bare := e.root.Column
	inArray := len(e.path) > 0 || bare >= 0 && !e.wholeArrays && row[bare].Type == batch.JSON && peek(scalar.Trim(row[bare].Bytes), 0) == '['
	if inArray {
		dst = append(dst, '[')
	}
	dst, err := e.write(dst, e.root, row, len(e.path))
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

// write appends a field's value. Where there is a schema NULL fields are left out,
// since it may not allow null. An inner object of only NULLs always is.
func (e *encoder) write(dst []byte, t *format.Tree, row []batch.Value, depth int) ([]byte, error) {
	if t.Column >= 0 && (t.Children == nil || !row[t.Column].Null) {
		return e.writeValue(dst, t, row, depth)
	}
	dst = append(dst, '{')
	empty := len(dst)
	for _, field := range t.Children {
		if field.Column >= 0 {
			if err := scalar.Check(&e.columns[field.Column], &row[field.Column]); err != nil {
				return nil, err
			}
		}
		absent := field.Column >= 0 && e.columns[field.Column].Spelled
		if allNull(field, row) && (absent || field.Children != nil || e.found.Declared || e.found.Wrapped) {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = e.write(append(dst, field.Key...), field, row, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// allNull reports whether the row has only NULLs at and below a field.
func allNull(t *format.Tree, row []batch.Value) bool {
	for _, child := range t.Children {
		if !allNull(child, row) {
			return false
		}
	}
	return t.Column < 0 || row[t.Column].Null
}

func (e *encoder) writeValue(dst []byte, t *format.Tree, row []batch.Value, depth int) ([]byte, error) {
	v, name := &row[t.Column], e.columns[t.Column].Name
	for _, child := range t.Children {
		if !e.repeats(child, row, v.Bytes) {
			return nil, sqlerr.InvalidValue.New("a row cannot have both this column and columns within it").OnColumn(name)
		}
	}
	// A decoder has checked it, and a short one cannot nest too deeply.
	if e.columns[t.Column].Spelled && !v.Null && depth+len(v.Bytes)/2 < format.MaxDepth {
		return append(dst, v.Bytes...), nil
	}
	if v.Type != batch.JSON || v.Null {
		return appendValue(dst, v), nil
	}
	var check scanner
	if check.value(v.Bytes, check.space(v.Bytes, 0), depth) == failed {
		return nil, sqlerr.InvalidValue.New("%s", sqlerr.From(check.failure(v.Bytes), sqlerr.InvalidValue).Message).OnColumn(name)
	}
	return squeeze(dst, scalar.Trim(v.Bytes)), nil
}

// repeats reports that the row has nothing at and below a field but what the text of its
// object has too, as when both are copied from one message.
func (e *encoder) repeats(t *format.Tree, row []batch.Value, object []byte) bool {
	if t.Column >= 0 && !row[t.Column].Null {
		return e.columns[t.Column].Spelled && bytes.Contains(object, row[t.Column].Bytes)
	}
	return !slices.ContainsFunc(t.Children, func(child *format.Tree) bool { return !e.repeats(child, row, object) })
}

// appendValue is AppendJSON, but a whole double keeps its point.
func appendValue(dst []byte, v *batch.Value) []byte {
	if v.Type == batch.Double && !v.Null && !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) {
		return scalar.AppendText(dst, *v)
	}
	return v.AppendJSON(dst)
}
