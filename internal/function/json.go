package function

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var jsonTable = []row{
	{"->(json, text) json", pickJSON},
	{"->(json, bigint) json", pickJSON},
	{"->>(json, text) text", pickText},
	{"->>(json, bigint) text", pickText},
	{"json_array_length jsonb_array_length(json) bigint", arrayLength},
	{"json_typeof jsonb_typeof(json) text", jsonType},
	{"header(json, text) text", header},
}

func pick(doc []byte, key value) []byte {
	if key.Type == batch.Text {
		return jsonwalk.Field(doc, key.Bytes)
	}
	index := key.Int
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

func pickJSON(_ *Call, a []value) (value, error) {
	member := pick(a[0].Bytes, a[1])
	return value{Type: batch.JSON, Null: member == nil, Bytes: member}, nil
}

func pickText(_ *Call, a []value) (value, error) { return memberText(pick(a[0].Bytes, a[1])) }

func memberText(member []byte) (value, error) {
	if member == nil || string(member) == "null" {
		return batch.NullOf(batch.Text), nil
	}
	return text(jsonwalk.Unquote(member))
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
		return memberText(encoded)
	}
	return memberText(jsonwalk.Field(last, []byte("value")))
}
