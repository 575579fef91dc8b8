package parquetfile

import (
	"errors"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type kind uint8

const (
	leaf kind = iota
	structure
	list
	dictionary // a map
)

// field is a part of the file's schema. Any but a leaf is read as JSON.
//
// Parquet keeps only the leaves, each value with two levels. That of definition says how
// many optional and repeated fields above it are there, and that of repetition which list it goes on.
type field struct {
	name string
	key  []byte // the name in JSON, with its colon
	kind kind
	typ  batch.Type
	// defined is the level of definition from which the field is not NULL.
	defined int
	// repeats is the level of repetition of a list's or a map's items, but for the first.
	repeats int
	// members are a struct's fields, a list's item, or a map's key and value.
	members []*field
	// cursors are those of all the leaves within.
	cursors []*cursor
	decode  decoder
}

// builder makes fields of the library's columns, in the file's order.
type builder struct {
	// elements has the annotations that the library does not pass on, for the columns to come.
	elements []format.SchemaElement
	cursors  []*cursor
	// infiniteNanos says that the writer means infinity by the last nanosecond, which for pandas is in 2262.
	infiniteNanos bool
}

func (b *builder) field(column *parquet.Column) (*field, error) {
	f, err := b.item(column)
	if err != nil || !column.Repeated() {
		return f, err
	}
	return &field{
		name: f.name, key: f.key, kind: list, typ: batch.JSON, defined: f.defined - 1, repeats: column.MaxRepetitionLevel(),
		members: []*field{f}, cursors: f.cursors,
	}, nil
}

// item is field for one occurrence of a column that may be repeated.
func (b *builder) item(column *parquet.Column) (f *field, err error) {
	element, first := &b.elements[0], len(b.cursors)
	b.elements = b.elements[1:]
	name := strings.ToValidUTF8(column.Name(), "\uFFFD")
	f = &field{
		name: name, key: keyOf(name),
		kind: structure, typ: batch.JSON, defined: column.MaxDefinitionLevel(),
	}
	if column.Leaf() {
		b.cursors = append(b.cursors, &cursor{})
		f.kind = leaf
		f.typ, f.decode = b.decoderOf(column, element)
	}
	for _, child := range column.Columns() {
		member, err := b.field(child)
		if err != nil {
			return nil, err
		}
		f.members = append(f.members, member)
	}
	f.cursors = b.cursors[first:]
	_, isVariant := element.LogicalType.Value.(*format.VariantType)
	if isVariant || f.typ == batch.Unknown || len(f.cursors) == 0 {
		return nil, sqlerr.Unsupported.New("its Parquet type %s cannot be read", typeName(element)).OnColumn(strings.Join(column.Path(), ".")).
			WithHint("write the file again with it as JSON or text")
	}
	f.unwrap(element)
	return f, nil
}

func keyOf(name string) []byte { return append(batch.AppendJSONString(nil, []byte(name)), ':') }

func typeName(element *format.SchemaElement) string {
	switch {
	case element.LogicalType.Value != nil:
		return element.LogicalType.String()
	case element.Type.Valid:
		return element.Type.V.String()
	}
	return "of an empty group"
}

// unwrap turns a group that is marked as a list or a map into one. It holds a repeated
// field, which in old files is the item itself, and otherwise a group around the item.
func (f *field) unwrap(element *format.SchemaElement) {
	_, isList := element.LogicalType.Value.(*format.ListType)
	_, isMap := element.LogicalType.Value.(*format.MapType)
	isList = isList || hasConverted(element, deprecated.List)
	isMap = isMap || hasConverted(element, deprecated.Map) || hasConverted(element, deprecated.MapKeyValue)
	if !isList && !isMap || len(f.members) != 1 || f.members[0].kind != list {
		return
	}
	item := f.members[0].members[0]
	f.kind, f.repeats, f.members = list, f.members[0].repeats, []*field{item}
	switch {
	case item.kind != structure:
	case isMap && len(item.members) == 2:
		f.kind, f.members = dictionary, item.members
	case len(item.members) == 1 && item.name != "array" && item.name != f.name+"_tuple":
		f.members = item.members
	}
}

func hasConverted(element *format.SchemaElement, converted deprecated.ConvertedType) bool {
	return element.ConvertedType.Valid && element.ConvertedType.V == converted
}

// appendTo adds the field's value in the next row.
func (f *field) appendTo(v *batch.Vector, limit int64) error {
	for _, c := range f.cursors {
		if c.peek().RepetitionLevel() != 0 {
			fail(errors.New("its columns disagree on where a row starts"))
		}
	}
	switch {
	case f.passesBelow(f.defined):
		v.AppendNull()
	case f.kind == leaf:
		x, err := f.decode(f.cursors[0].take())
		if err != nil {
			return err
		}
		v.Append(x)
	default:
		w := jsonWriter{text: v.Data, start: len(v.Data), limit: limit}
		if err := w.write(f); err != nil {
			return err
		}
		v.Data = w.text
		v.EndBytes()
	}
	return nil
}

// passesBelow passes the field if less than a level of it is defined. Each leaf then has one value.
func (f *field) passesBelow(level int) bool {
	if f.cursors[0].peek().DefinitionLevel() >= level {
		return false
	}
	for _, c := range f.cursors {
		if c.take().DefinitionLevel() >= level {
			fail(errors.New("its columns disagree on what is NULL"))
		}
	}
	return true
}

// jsonWriter puts a nested value together.
type jsonWriter struct {
	text  []byte
	start int
	limit int64
}

func (w *jsonWriter) write(f *field) error {
	switch {
	case w.limit > 0 && int64(len(w.text)-w.start) > w.limit:
		return sqlerr.Limit.New("the value is longer than %d bytes", w.limit).WithHint("raise MaxMessageBytes")
	case f.passesBelow(f.defined):
		w.text = append(w.text, "null"...)
		return nil
	case f.kind == structure:
		return w.writeStruct(f)
	case f.kind == list:
		return w.writeItems(f, '[', ']')
	case f.kind == dictionary:
		return w.writeItems(f, '{', '}')
	}
	x, err := f.decode(f.cursors[0].take())
	w.text = x.AppendJSON(w.text)
	return err
}

func (w *jsonWriter) writeStruct(f *field) error {
	before := byte('{')
	for _, member := range f.members {
		w.text, before = append(append(w.text, before), member.key...), ','
		if err := w.write(member); err != nil {
			return err
		}
	}
	w.text = append(w.text, '}')
	return nil
}

func (w *jsonWriter) writeItems(f *field, opening, closing byte) error {
	w.text = append(w.text, opening)
	for more := !f.passesBelow(f.defined + 1); more; {
		if f.kind == dictionary {
			if err := w.writeKey(f.members[0]); err != nil {
				return err
			}
		}
		if err := w.write(f.members[len(f.members)-1]); err != nil {
			return err
		}
		first := f.cursors[0]
		if more = first.more() && first.peek().RepetitionLevel() == f.repeats; more {
			w.text = append(w.text, ',')
		}
	}
	w.text = append(w.text, closing)
	return nil
}

// writeKey quotes a key that is no string, such as a number.
func (w *jsonWriter) writeKey(f *field) error {
	start := len(w.text)
	if err := w.write(f); err != nil {
		return err
	}
	if w.text[start] != '"' {
		w.text = append(w.text[:start], batch.AppendJSONString(nil, w.text[start:])...)
	}
	w.text = append(w.text, ':')
	return nil
}
