package function

import (
	"bytes"
	"iter"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var jsonTable = []row{
	{"->(json, text) json", pickJSON},
	{"->(json, bigint) json", pickJSON},
	{"->>(json, text) text", pickText},
	{"->>(json, bigint) text", pickText},
	{"#>(json, text[]) json", atPath(asJSON)},
	{"#>>(json, text[]) text", copying(atPath(asText))},
	{"json_extract_path(json, text...) json", atKeys(asJSON)},
	{"json_extract_path_text(json, text...) text", copying(atKeys(asText))},
	{"'record field'(json, text) json", recordField},
	{"@>(json, json) boolean", copying(jsonContains)},
	{"<@(json, json) boolean", swapped(copying(jsonContains))},
	{"json_array_length(json) bigint", arrayLength},
	{"json_typeof(json) text", jsonType},
	{"header(json, text) text", header},
	{"to_json to_jsonb(any) json", toJSON},
	{"to_json to_jsonb array_to_json(T[]) json", arrayToJSON},
	{"json_build_array(any?...) json nulls", buildArray},
	{"json_build_object(any?...) json nulls", buildObject},
	{"'json_agg result'(json[]) json", func(c *Call, a []value) (value, error) { return c.jsonArray(a[0], batch.JSON, ", ") }},
	{"'json_object_agg result'(text[], json[]) json", zipObject},
}

// asJSON and asText take nil for a member that is not there.
func asJSON(member []byte) value { return value{Type: batch.JSON, Null: member == nil, Bytes: member} }

func asText(member []byte) value {
	if member == nil || string(member) == "null" {
		return batch.NullOf(batch.Text)
	}
	return value{Type: batch.Text, Bytes: jsonwalk.Unquote(member)}
}

// elementAt counts from 0, or back from -1.
func elementAt(doc []byte, index int64) []byte {
	if index < 0 {
		index += jsonwalk.Length(doc)
	}
	for _, member := range jsonwalk.Members(doc, '[') {
		if index == 0 {
			return member
		}
		index--
	}
	return nil
}

func pick(doc []byte, key value) []byte {
	if key.Type == batch.Text {
		return jsonwalk.Field(doc, key.Bytes)
	}
	return elementAt(doc, key.Int)
}

func pickJSON(_ *Call, a []value) (value, error) { return asJSON(pick(a[0].Bytes, a[1])), nil }
func pickText(_ *Call, a []value) (value, error) { return asText(pick(a[0].Bytes, a[1])), nil }

// follow walks down a path, whose steps are keys or the digits of indexes.
func follow(doc []byte, path []value) []byte {
	doc = bytes.TrimSpace(doc)
	for _, step := range path {
		if doc == nil || step.Null {
			return nil
		}
		if doc[0] == '[' {
			index, err := strconv.ParseInt(string(step.Bytes), 10, 64)
			if err != nil {
				return nil
			}
			step = batch.OfInt(index)
		}
		doc = pick(doc, step)
	}
	return doc
}

func atKeys(result func([]byte) value) Scalar {
	return func(_ *Call, a []value) (value, error) { return result(follow(a[0].Bytes, a[1:])), nil }
}

func atPath(result func([]byte) value) Scalar {
	return func(c *Call, a []value) (value, error) {
		path, err := c.rememberElements(0, a[1], batch.Text)
		return result(follow(a[0].Bytes, path)), err
	}
}

func recordField(_ *Call, a []value) (value, error) {
	if kind := jsonwalk.Kind(a[0].Bytes); kind != "object" {
		return value{}, sqlerr.InvalidArgument.New("cannot make a record of a JSON %s", kind).WithHint("give an array of objects")
	}
	field := asJSON(jsonwalk.Field(a[0].Bytes, a[1].Bytes))
	field.Null = field.Null || string(field.Bytes) == "null"
	return field, nil
}

// jsonContains is @>, by which an array also holds a single value.
func jsonContains(_ *Call, a []value) (value, error) {
	doc, part := bytes.TrimSpace(a[0].Bytes), bytes.TrimSpace(a[1].Bytes)
	if doc[0] == '[' && part[0] != '[' && part[0] != '{' {
		return truth(anyElementContains(doc, part))
	}
	return truth(contains(doc, part))
}

func anyElementContains(doc, part []byte) bool {
	for _, element := range jsonwalk.Members(doc, '[') {
		if contains(element, part) {
			return true
		}
	}
	return false
}

func contains(doc, part []byte) bool {
	switch kind := jsonwalk.Kind(part); {
	case doc == nil || jsonwalk.Kind(doc) != kind:
		return false
	case kind == "string":
		return bytes.Equal(jsonwalk.Unquote(doc), jsonwalk.Unquote(part))
	case kind == "number":
		var room [2][32]byte
		x, okX := batch.AppendPlainDecimal(room[0][:0], doc)
		y, okY := batch.AppendPlainDecimal(room[1][:0], part)
		return bytes.Equal(doc, part) || okX && okY && batch.CompareDecimals(x, y) == 0
	case kind != "object" && kind != "array":
		return bytes.Equal(doc, part)
	}
	for key, member := range jsonwalk.Members(part, part[0]) {
		if key == nil && !anyElementContains(doc, member) || key != nil && !contains(jsonwalk.Field(doc, jsonwalk.Unquote(key)), member) {
			return false
		}
	}
	return true
}

func jsonType(c *Call, a []value) (value, error) {
	return c.keep(batch.Text, append(c.buf[:0], jsonwalk.Kind(a[0].Bytes)...))
}

func arrayLength(_ *Call, a []value) (value, error) {
	if kind := jsonwalk.Kind(a[0].Bytes); kind != "array" {
		return value{}, sqlerr.InvalidArgument.New("cannot get the array length of a JSON %s", kind)
	}
	return batch.OfInt(jsonwalk.Length(a[0].Bytes)), nil
}

// header gives the last header of a name. One that is not UTF-8 comes in base64,
// since NULL would say that it is not there.
func header(_ *Call, a []value) (value, error) {
	var last []byte
	for _, entry := range jsonwalk.Members(a[0].Bytes, '[') {
		if key := jsonwalk.Field(entry, []byte("key")); key != nil && bytes.Equal(jsonwalk.Unquote(key), a[1].Bytes) {
			last = entry
		}
	}
	if encoded := jsonwalk.Field(last, []byte("base64")); encoded != nil {
		return asText(encoded), nil
	}
	return asText(jsonwalk.Field(last, []byte("value"))), nil
}

// addJSON adds a value as to_json gives it.
func (b *builder) addJSON(v value) {
	switch {
	case v.Null:
		b.add("null")
	case v.Type == batch.Text || v.Type == batch.Bytea:
		b.addString(v, nil)
	case !b.room(textSize(v) + len(`""`)):
	case v.Type == batch.TimestampTZ && v.Infinite() == 0:
		t, layout := v.Time().In(b.call.zone()), `"2006-01-02T15:04:05.999999999-07:00"`
		if _, offset := t.Zone(); offset%60 != 0 {
			layout = `"2006-01-02T15:04:05.999999999-07:00:00"`
		}
		b.out = t.AppendFormat(b.out, layout)
	default:
		b.out = v.AppendJSON(b.out)
	}
}

func (b *builder) addPair(key, member value) {
	if key.Null {
		b.ok(keyMissing())
	}
	b.separate(", ")
	b.addString(key, b.call.Zone)
	b.add(" : ")
	b.addJSON(member)
}

func keyMissing() error {
	return sqlerr.InvalidArgument.New("a JSON object needs a key that is not NULL before each value")
}

func toJSON(c *Call, a []value) (value, error) {
	b := c.build("")
	b.addJSON(a[0])
	return b.done(batch.JSON, "")
}

func arrayToJSON(c *Call, a []value) (value, error) { return c.jsonArray(a[0], c.element, ",") }

func (c *Call) jsonArray(array value, of batch.Type, separator string) (value, error) {
	b := c.build("[")
	for element := range b.elements(array, of) {
		b.separate(separator)
		b.addJSON(element)
	}
	return b.done(batch.JSON, "]")
}

func buildArray(c *Call, a []value) (value, error) {
	b := c.build("[")
	for _, v := range a {
		b.separate(", ")
		b.addJSON(v)
	}
	return b.done(batch.JSON, "]")
}

func buildObject(c *Call, a []value) (value, error) {
	if len(a)%2 != 0 {
		return value{}, keyMissing()
	}
	b := c.build("{")
	for pair := range slices.Chunk(a, 2) {
		b.addPair(pair[0], pair[1])
	}
	return b.done(batch.JSON, "}")
}

func zipObject(c *Call, a []value) (value, error) {
	nextMember, stop := iter.Pull(members(a[1]))
	defer stop()
	b := c.build("{ ")
	for key := range b.elements(a[0], batch.Text) {
		member, _ := nextMember()
		v, err := decodeMember(member, batch.JSON)
		b.ok(err)
		b.addPair(key, v)
	}
	return b.done(batch.JSON, " }")
}
