package xmlfmt

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// tag is an element or attribute to write.
type tag struct {
	name      string   // with its prefix
	local     string   // without it
	needs     *binding // must be in force for the name, if it is set
	attribute bool
	// column is the index of its value in a row, or -1. A tag made from a JSON
	// value has its text instead, which may be nil.
	column int
	text   []byte
	within []*tag
	// always is set for the tags that are written even with nothing in them.
	always bool
	shape  *shape.Shape
}

type encoder struct {
	*mapping
	columns []schema.Column
	top     *tag
	row     []batch.Value
	scratch []byte
	inForce scope
}

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	table := m.found.Columns
	var err error
	if m.found.Declared {
		err = format.RefuseNewColumns(table, columns, "a schema declares its columns")
	} else {
		columns, err = format.AssignPaths(table, columns)
	}
	if err != nil {
		return nil, err
	}
	e := &encoder{mapping: m, columns: columns}
	// Elements keep the table's order, which a consumer's XML schema may require.
	names := append([]string{"", cmp.Or(m.root, defaultRoot)}, m.path...)
	last := len(names) - 1
	e.top = e.spell(&tag{column: -1, always: true, shape: &m.seen.Shape}, names[last-1], names[last])
	if err := e.fill(e.top, format.Nest(slices.Concat(table, columns)), nil); err != nil {
		return nil, err
	}
	for at := last - 1; at > 0; at-- {
		holder := e.spell(&tag{column: -1, always: true}, names[at-1], names[at])
		if i := slices.IndexFunc(e.top.within, func(t *tag) bool { return t.name == parentStep }); i >= 0 {
			for _, t := range e.top.within[i].within {
				holder.within = append(holder.within, e.spell(t, holder.local, t.key()))
			}
			e.top.within = slices.Delete(e.top.within, i, i+1)
		}
		holder.within, e.top = append(holder.within, e.top), holder
	}
	return e, nil
}

func (t *tag) key() string {
	if t.attribute {
		return attributeMark + t.local
	}
	return t.local
}

// newTag takes a key as an attribute if it is marked, or was one in the sample.
func (e *encoder) newTag(key string, within *tag) (*tag, error) {
	parent := within.shape
	if parent.Field(key) == nil && parent.Field(attributeMark+key) != nil {
		key = attributeMark + key
	}
	name := strings.TrimPrefix(key, attributeMark)
	for i, r := range cmp.Or(name, " ") {
		if !isNameRune(r, i == 0) && name != parentStep || name == "xmlns" {
			return nil, sqlerr.InvalidValue.New("%q cannot be the name of an XML element", name).
				WithHint("use letters, digits, _ and -, and start with a letter")
		}
	}
	return e.spell(&tag{column: -1, shape: parent.Field(key)}, within.local, key), nil
}

func (e *encoder) fill(own *tag, t *format.Tree, path []string) error {
	if t.Column >= 0 {
		own.column = slices.IndexFunc(e.columns, func(c schema.Column) bool { return slices.Equal(c.Path, path) })
	}
	for _, child := range t.Children {
		inner, err := e.newTag(child.Name, own)
		if err != nil {
			return err
		}
		if err := e.fill(inner, child, append(path, child.Name)); err != nil {
			return err
		}
		if inner.column >= 0 || inner.within != nil {
			own.within = append(own.within, inner)
		}
	}
	return nil
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	e.row, e.inForce = append(e.row[:0], row...), e.inForce[:0]
	for i := range e.row {
		v := &e.row[i]
		if v.Type == batch.JSON && !v.Null {
			*v = unwrap(*v)
		}
		if err := scalar.Check(&e.columns[i], v); err != nil {
			return nil, err
		}
	}
	start := len(dst)
	if name := e.set.Foreign(); name != "" {
		dst = append(append(append(dst, `<?xml version="1.0" encoding="`...), name...), `"?>`...)
	}
	dst, err := e.write(dst, e.top)
	if err != nil {
		return nil, err
	}
	return e.set.Encode(dst, start)
}

// unwrap turns JSON that is no array or object into its text, which can stand in an
// attribute or beside fields.
func unwrap(v batch.Value) batch.Value {
	value := bytes.TrimSpace(v.Bytes)
	switch jsonwalk.Kind(value) {
	case "array", "object":
		return v
	case "null":
		return batch.NullOf(batch.Text)
	}
	return batch.Value{Type: batch.Text, Bytes: jsonwalk.Unquote(value)}
}

func (e *encoder) absent(t *tag) bool {
	for _, inner := range t.within {
		if !e.absent(inner) {
			return false
		}
	}
	return !t.always && (t.column < 0 || e.row[t.column].Null)
}

// textOf returns a tag's text, which is valid until the next call, or nil.
func (e *encoder) textOf(t *tag) ([]byte, error) {
	text, name := t.text, t.name
	if t.column >= 0 && !e.row[t.column].Null {
		e.scratch = scalar.AppendText(slices.Grow(e.scratch[:0], 1), e.row[t.column])
		text, name = e.scratch, e.columns[t.column].Name
	}
	if i := bytes.IndexFunc(text, func(r rune) bool { return !isChar(r) }); i >= 0 {
		return nil, sqlerr.InvalidValue.New("XML cannot hold the character %.1q", text[i:]).OnColumn(name)
	}
	return text, nil
}

func (e *encoder) write(dst []byte, t *tag) ([]byte, error) {
	if t.column >= 0 && e.row[t.column].Type == batch.JSON && !e.row[t.column].Null {
		return e.writeJSON(dst, t)
	}
	dst = append(append(dst, '<'), t.name...)
	outside := len(e.inForce)
	dst = e.declare(dst, t)
	hasFields := false
	for _, inner := range t.within {
		if e.absent(inner) {
			continue
		}
		hasFields = true
		if inner.attribute {
			text, err := e.textOf(inner)
			if err != nil {
				return nil, err
			}
			dst = append(append(append(dst, ' '), inner.name...), `="`...)
			dst = append(appendEscaped(dst, text), '"')
		}
	}
	text, err := e.textOf(t)
	if err != nil {
		return nil, err
	}
	dst = append(dst, '>')
	if hasFields && text != nil && len(scalar.Trim(text)) == 0 {
		// Beside fields, plain white space would be read back as NULL.
		dst = append(appendReferences(dst, text), "<![CDATA[]]>"...)
	} else {
		dst = appendEscaped(dst, text)
	}
	for _, inner := range t.within {
		if !inner.attribute && !e.absent(inner) {
			if dst, err = e.write(dst, inner); err != nil {
				return nil, err
			}
		}
	}
	e.inForce = e.inForce[:outside]
	return append(append(append(dst, "</"...), t.name...), '>'), nil
}

// declare appends the namespace declarations that an element and its attributes
// need, and on the root those of the sample.
func (e *encoder) declare(dst []byte, t *tag) []byte {
	outside := len(e.inForce)
	if t == e.top {
		e.inForce = append(e.inForce, e.outer...)
	}
	for _, inner := range t.within {
		if inner.attribute && !e.absent(inner) {
			e.bind(inner.needs, outside)
		}
	}
	e.bind(t.needs, outside)
	for _, b := range e.inForce[outside:] {
		dst = b.appendTo(dst)
	}
	return dst
}

// bind puts a binding in force, among an element's own, which start at from.
func (e *encoder) bind(b *binding, from int) {
	if b == nil {
		return
	}
	if uri, ok := e.inForce.lookup(b.prefix); !ok || uri != b.uri {
		own := slices.DeleteFunc(e.inForce[from:], func(o binding) bool { return o.prefix == b.prefix })
		e.inForce = append(e.inForce[:from+len(own)], *b)
	}
}

func appendEscaped(dst, text []byte) []byte {
	for i, c := range text {
		switch {
		case c == '<':
			dst = append(dst, "&lt;"...)
		case c == '>':
			dst = append(dst, "&gt;"...)
		case c == '&':
			dst = append(dst, "&amp;"...)
		case c == '"':
			dst = append(dst, "&quot;"...)
		case c < ' ':
			dst = appendReferences(dst, text[i:i+1])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func appendReferences(dst, ascii []byte) []byte {
	for _, c := range ascii {
		dst = append(strconv.AppendInt(append(dst, "&#"...), int64(c), 10), ';')
	}
	return dst
}

// writeJSON writes an element for a JSON value, or for each item of an array.
func (e *encoder) writeJSON(dst []byte, t *tag) ([]byte, error) {
	if slices.ContainsFunc(t.within, func(inner *tag) bool { return !e.absent(inner) }) {
		return nil, sqlerr.InvalidValue.New("a row cannot have both this column and columns within it").OnColumn(e.columns[t.column].Name)
	}
	value := bytes.TrimSpace(e.row[t.column].Bytes)
	tags, err := e.fromJSON(value, tag{name: t.name, local: t.local, needs: t.needs, shape: t.shape, column: -1}, 0, true)
	for i := 0; err == nil && i < len(tags); i++ {
		dst, err = e.write(dst, tags[i])
	}
	if err != nil {
		return nil, sqlerr.From(err, sqlerr.InvalidValue).OnColumn(e.columns[t.column].Name)
	}
	return dst, nil
}

// fromJSON returns the copies of a tag that hold a JSON value: none for null, and
// one for each item of an array.
func (e *encoder) fromJSON(value []byte, t tag, depth int, mayRepeat bool) ([]*tag, error) {
	t.always = true
	kind := jsonwalk.Kind(value)
	nested := kind == "array" || kind == "object"
	switch {
	case kind == "null" && mayRepeat:
		return nil, nil
	case kind == "null", nested && (t.attribute || depth >= format.MaxDepth), kind == "array" && !mayRepeat:
		return nil, sqlerr.InvalidValue.New("XML has no form for this JSON within %q", t.name).
			WithHint("an array may hold neither null nor arrays, and an attribute only text")
	case kind == "array":
		var tags []*tag
		for _, item := range jsonwalk.Members(value, '[') {
			one, err := e.fromJSON(item, t, depth, false)
			if err != nil {
				return nil, err
			}
			tags = append(tags, one...)
		}
		return tags, nil
	case kind == "object":
		for key, member := range jsonwalk.Members(value, '{') {
			if err := e.addMember(&t, string(jsonwalk.Unquote(key)), member, depth+1); err != nil {
				return nil, err
			}
		}
	default:
		t.text = jsonwalk.Unquote(value)
	}
	return []*tag{&t}, nil
}

// addMember gives a tag its text, an attribute or an element from a member of an object.
func (e *encoder) addMember(t *tag, key string, value []byte, depth int) (err error) {
	inner := &tag{name: textKey, attribute: true}
	if key != textKey {
		if inner, err = e.newTag(key, t); err != nil {
			return err
		}
	}
	tags, err := e.fromJSON(value, *inner, depth, true)
	if key == textKey && len(tags) > 0 {
		t.text = tags[0].text
	} else {
		t.within = append(t.within, tags...)
	}
	return err
}
