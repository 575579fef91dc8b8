package jsonschema

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonfmt"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

var (
	plainTypes  = map[string]batch.Type{"boolean": batch.Boolean, "integer": batch.Bigint, "number": batch.Double, "string": batch.Text}
	formatTypes = map[string]batch.Type{"date": batch.Date, "date-time": batch.TimestampTZ, "uuid": batch.UUID}
)

// Name implements typed.Shape.
func (*Schema) Name() string { return "JSON Schema" }

// row outlines a row, which is an item if the message is an array.
func (s *Schema) row() (o *outline, bulk bool) {
	o = s.outlineOf(s.root)
	if o.only("array") {
		return s.outlineOf(o.items...), true
	}
	return o, false
}

// Outline implements typed.Shape. It adds none for a schema that says nothing
// of its fields: see Complete.
func (s *Schema) Outline(to typed.Outliner) error {
	switch row, _ := s.row(); {
	case row.flattens():
		return s.addProperties(to, row, nil, nil)
	case len(row.types) == 0 || row.types["object"]:
		return to.Enter(nil, namesOf(s.branches(row))...)
	default:
		return to.Add(row.column(nil))
	}
}

// addProperties flattens an object. open holds the schemas that it is within.
func (s *Schema) addProperties(to typed.Outliner, o *outline, path []string, open []*validator.Schema) error {
	err := to.Enter(path, namesOf(s.branches(o))...)
	open = append(open, o.seen...)
	for i := 0; i < len(o.names) && err == nil; i++ {
		inner, at := s.outlineOf(o.properties[o.names[i]]...), append(path, o.names[i])
		recursive := slices.ContainsFunc(inner.seen, func(one *validator.Schema) bool {
			return len(one.Properties) > 0 && slices.Contains(open, one)
		})
		if inner.only("object") && inner.flattens() && !recursive {
			err = s.addProperties(to, inner, at, open)
		} else {
			err = to.Add(inner.column(at))
		}
	}
	return err
}

func (o *outline) flattens() bool { return len(o.names) > 0 && o.note().logical.Wire == 0 }

func (o *outline) column(path []string) schema.Column {
	if note := o.note(); note.logical.Wire != 0 {
		return schema.Column{Path: path, Type: note.logical.Type, Scale: max(note.scale, 0)}
	}
	return schema.Column{Path: path, Type: o.sqlType()}
}

func (o *outline) sqlType() batch.Type {
	if len(o.types) == 0 || o.types["object"] || o.types["array"] {
		return batch.JSON
	}
	if t := o.note().text; o.only("string") && t != batch.Unknown {
		return t
	}
	t := batch.Unknown
	for name := range o.types {
		t = batch.Widen(t, plainTypes[name])
	}
	return t
}

// Complete adds what the sampled payloads show and a schema does not: the fields
// that it leaves open, and numbers too long for a BIGINT or DOUBLE.
func Complete(ctx context.Context, src format.Source, columns []schema.Column) ([]schema.Column, error) {
	if len(src.Sample) == 0 {
		return columns, nil
	}
	inferred, err := jsonfmt.Open(ctx, src)
	if err != nil {
		return nil, err
	}
	if src.RowPath != "" && !src.Key {
		return inferred.Describe().Columns, nil
	}
	declared := format.Nest(columns)
	for _, c := range schema.WithoutWholes(inferred.Describe().Columns) {
		at := declared
		for i := 0; i < len(c.Path) && at != nil && at.Column < 0; i++ {
			at = at.Child(c.Path[i])
		}
		switch {
		case at == nil || len(declared.Children) == 0 && declared.Column < 0:
			c.Name = ""
			columns = append(columns, c)
		case at.Column >= 0 && c.Type == batch.Decimal && columns[at.Column].Type.IsNumber():
			columns[at.Column].Type, columns[at.Column].Scale = c.Type, c.Scale
		}
	}
	return columns, nil
}

// NewDecoder implements typed.Shape.
func (s *Schema) NewDecoder(p *typed.Projection) format.Decoder {
	src := p.Source
	src.Exact = src.Columns == nil
	// Marked as declared even when there is no column.
	src.Columns = append([]schema.Column{}, typed.NamesApart(p.Columns)...)
	return s.withNames(p, func(w format.Want) format.Decoder { return s.named.Decoder(jsonfmt.NewDecoder(src, w)) })
}

// Plain returns a payload with Connect's named types as their columns read them.
func (s *Schema) Plain(payload []byte) []byte { return s.named.Plain(payload) }

// Encode implements typed.Shape.
func (s *Schema) Encode(dst []byte, d *typed.Datum) ([]byte, error) {
	if s.invalid != nil {
		return nil, sqlerr.Registry.New("the JSON Schema is not valid: %.300s", oneLine(s.invalid))
	}
	start := len(dst)
	row, bulk := s.row()
	if bulk {
		dst = append(s.appendJSON(append(dst, '['), row, d), ']')
	} else {
		dst = s.appendJSON(dst, row, d)
	}
	dst, err := s.named.Wire(dst, start)
	if err != nil {
		return nil, err
	}
	written, err := validator.UnmarshalJSON(bytes.NewReader(dst[start:]))
	if err == nil {
		err = s.root.Validate(written)
	}
	if err != nil {
		return nil, sqlerr.InvalidValue.New("the row does not match the JSON Schema: %.300s", causeOf(err))
	}
	if rows, ok := written.([]any); ok && bulk {
		written = rows[0]
	}
	return dst, s.checkNames(row, d, written)
}

// causeOf leaves out the heading of a validator's error.
func causeOf(err error) string {
	_, causes, _ := strings.Cut(oneLine(err), "- ")
	return cmp.Or(causes, oneLine(err))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// appendJSON leaves a NULL out, unless the schema requires its field.
func (s *Schema) appendJSON(dst []byte, o *outline, d *typed.Datum) []byte {
	if d.Kind == typed.Scalar {
		return appendScalar(dst, d.Value)
	}
	o = s.narrow(o, d.RecordName())
	dst = append(dst, '{')
	for i := range d.Members {
		m := &d.Members[i]
		if m.Value.Null && !slices.Contains(o.required, m.Name) {
			continue
		}
		dst = format.AppendKey(dst, []byte(m.Name))
		if m.Kind == typed.Scalar {
			dst = appendScalar(dst, m.Value)
		} else if inner := s.outlineOf(o.properties[m.Name]...); m.Value.Null && inner.nullable {
			dst = append(dst, "null"...)
		} else {
			dst = s.appendJSON(dst, inner, m)
		}
		dst = append(dst, ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}')
}

// appendScalar gives a large double its exponent. As an integer it would make its column a DECIMAL.
func appendScalar(dst []byte, v batch.Value) []byte {
	if v.Type == batch.Double && !v.Null && math.Abs(v.Float) > 1<<53 && !math.IsInf(v.Float, 0) {
		return scalar.AppendText(dst, v)
	}
	return v.AppendJSON(dst)
}
