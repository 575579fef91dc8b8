package avro

import (
	"encoding/json"
	"fmt"
	"hash/crc64"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/linkedin/goavro/v2"
)

// newCodec gives goavro the structure of a type and nothing else. It would refuse
// names and defaults that other writers accept, and would round logical types.
// An enum is a record of its index, and a map a record of a list of pairs: the
// bytes are the same, and the pairs keep their order.
func newCodec(n *node) (*goavro.Codec, error) {
	text, err := json.Marshal(structureOf(n, map[*node]bool{}))
	if err != nil {
		return nil, err
	}
	return goavro.NewCodec(string(text))
}

type object = map[string]any

func structureOf(n *node, defined map[*node]bool) any {
	if n.kind < kindFixed || defined[n] {
		return n.label
	}
	switch n.kind {
	case kindArray:
		return object{"type": "array", "items": structureOf(n.items, defined)}
	case kindUnion:
		choices := []any{}
		for _, c := range n.choices {
			choices = append(choices, structureOf(c, defined))
		}
		return choices
	}
	defined[n] = true
	switch {
	case n.kind == kindFixed && n.size > 0:
		return object{"type": "fixed", "name": n.label, "size": n.size}
	case n.kind == kindEnum:
		return recordStructure(n.label, "int")
	case n.kind == kindMap:
		return recordStructure(n.label, object{"type": "array", "items": recordStructure(n.label+"pair", "string", structureOf(n.items, defined))})
	}
	var types []any
	for _, f := range n.fields {
		types = append(types, structureOf(f.typ, defined))
	}
	return recordStructure(n.label, types...)
}

func recordStructure(name string, types ...any) object {
	fields := []any{}
	for i, t := range types {
		fields = append(fields, object{"name": fieldLabel(i), "type": t})
	}
	return object{"type": "record", "name": name, "fields": fields}
}

// fieldLabel is the name by which goavro knows a record's field.
func fieldLabel(i int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if i < len(letters) {
		return letters[i : i+1] // with no allocation
	}
	return "f" + strconv.Itoa(i)
}

// nativeRecord is goavro's form of a record with these field values.
func nativeRecord(values ...any) any {
	record := make(object, len(values))
	for i, v := range values {
		record[fieldLabel(i)] = v
	}
	return record
}

func nativeFixed(raw []byte) any {
	if len(raw) == 0 {
		return nativeRecord()
	}
	return raw
}

// defaultBudget counts the values in a default, whose records may draw on their
// own defaults without end.
type defaultBudget int

const maxDefaultValues = 10_000

// nativeDefault returns goavro's form of the field's default. One that does not
// fit the type counts as none.
func (f *field) nativeDefault(spent *defaultBudget) (any, bool) {
	if !f.hasDefault {
		return nil, false
	}
	return f.typ.nativeOfJSON(f.fallback, spent)
}

func (n *node) nativeOfJSON(v any, spent *defaultBudget) (native any, ok bool) {
	*spent++
	if *spent > maxDefaultValues {
		return nil, false
	}
	text, isText := v.(string)
	number, _ := v.(json.Number)
	switch n.kind {
	case kindNull:
		return nil, v == nil
	case kindBoolean:
		native, ok = v.(bool)
	case kindInt, kindLong:
		i, err := number.Int64()
		native, ok = i, err == nil && (n.kind == kindLong || int64(int32(i)) == i)
	case kindFloat, kindDouble:
		f, err := strconv.ParseFloat(string(number)+text, 64) // NaN can only be a string
		native, ok = f, err == nil
		if n.kind == kindFloat {
			native = float32(f)
		}
	case kindString:
		return text, isText
	case kindBytes, kindFixed:
		raw := []byte{}
		for _, r := range text {
			raw, isText = append(raw, byte(r)), isText && r <= math.MaxUint8
		}
		if n.kind == kindFixed {
			return nativeFixed(raw), isText && len(raw) == n.size
		}
		return raw, isText
	case kindEnum:
		i, known := n.byName[text]
		return nativeRecord(i), isText && known
	case kindUnion:
		for _, c := range n.choices {
			if native, ok = c.nativeOfJSON(v, spent); ok {
				return goavro.Union(c.label, native), true
			}
		}
	default:
		return n.nativeOfComposite(v, spent)
	}
	return native, ok
}

func (n *node) nativeOfComposite(v any, spent *defaultBudget) (any, bool) {
	members, ok := v.(object)
	parts := []any{}
	add := func(native any, fits bool) any {
		ok = ok && fits
		return native
	}
	switch n.kind {
	case kindArray:
		var items []any
		items, ok = v.([]any)
		for _, item := range items {
			parts = append(parts, add(n.items.nativeOfJSON(item, spent)))
		}
		return parts, ok
	case kindMap:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			parts = append(parts, nativeRecord(key, add(n.items.nativeOfJSON(members[key], spent))))
		}
		return nativeRecord(parts), ok
	}
	for i := 0; ok && i < len(n.fields); i++ {
		if member, given := members[n.fields[i].name]; given {
			parts = append(parts, add(n.fields[i].typ.nativeOfJSON(member, spent)))
		} else {
			parts = append(parts, add(n.fields[i].nativeDefault(spent)))
		}
	}
	return nativeRecord(parts...), ok
}

// fingerprint is the CRC-64-AVRO of a type's Parsing Canonical Form.
func fingerprint(n *node) uint64 {
	const empty uint64 = 0xc15d213aa4d7a795
	return ^crc64.Update(^empty, crc64.MakeTable(empty), appendCanonical(nil, n, map[*node]bool{}))
}

func appendCanonical(dst []byte, n *node, defined map[*node]bool) []byte {
	list := func(open string, size int, item func(i int)) {
		dst = append(dst, open...)
		for i := range size {
			if i > 0 {
				dst = append(dst, ',')
			}
			item(i)
		}
		dst = append(dst, ']')
	}
	switch {
	case n.kind < kindFixed:
		return strconv.AppendQuote(dst, kindNames[n.kind])
	case defined[n]:
		return strconv.AppendQuote(dst, n.name)
	case n.kind == kindUnion:
		list("[", len(n.choices), func(i int) { dst = appendCanonical(dst, n.choices[i], defined) })
		return dst
	case n.kind == kindArray:
		return append(appendCanonical(append(dst, `{"type":"array","items":`...), n.items, defined), '}')
	case n.kind == kindMap:
		return append(appendCanonical(append(dst, `{"type":"map","values":`...), n.items, defined), '}')
	}
	defined[n] = true
	dst = fmt.Appendf(dst, `{"name":%q,"type":%q,`, n.name, kindNames[n.kind])
	switch n.kind {
	case kindFixed:
		dst = fmt.Appendf(dst, `"size":%d`, n.size)
	case kindEnum:
		list(`"symbols":[`, len(n.symbols), func(i int) { dst = strconv.AppendQuote(dst, string(n.symbols[i])) })
	default:
		list(`"fields":[`, len(n.fields), func(i int) {
			dst = fmt.Appendf(dst, `{"name":%q,"type":`, n.fields[i].name)
			dst = append(appendCanonical(dst, n.fields[i].typ, defined), '}')
		})
	}
	return append(dst, '}')
}
