package jsonfmt

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/connect"
)

// connectType is a schema as Kafka Connect's JSON converter writes it.
type connectType struct {
	Type, Name, Field string
	Optional          bool
	Default           json.RawMessage
	Parameters        map[string]any
	Fields            []*connectType
	Items, Values     *connectType

	logical connect.Logical
	scale   int
	// numeric says that a decimal is written as a number, not in base64.
	numeric bool
	// named says that the type, or one within it, has a logical name.
	named  bool
	byName map[string]*connectType
}

var connectTypes = map[string]batch.Type{
	"int8": batch.Bigint, "int16": batch.Bigint, "int32": batch.Bigint, "int64": batch.Bigint,
	"float": batch.Double, "double": batch.Double, "float32": batch.Double, "float64": batch.Double,
	"boolean": batch.Boolean, "string": batch.Text, "bytes": batch.Bytea,
	"array": batch.JSON, "map": batch.JSON, "struct": batch.Unknown,
}

// resolve fills in the rest of a parsed type, and reports whether it is Connect's.
func (t *connectType) resolve() bool {
	if t == nil {
		return false
	}
	if _, ok := connectTypes[t.Type]; !ok {
		return false
	}
	t.logical, t.named = connect.Types[t.Name]
	switch scale := t.Parameters[connect.ScaleParameter].(type) {
	case string:
		t.scale, _ = strconv.Atoi(scale)
	case float64:
		t.scale = int(scale)
	}
	inner := slices.Clone(t.Fields)
	for _, item := range []*connectType{t.Items, t.Values} {
		if item != nil {
			inner = append(inner, item)
		}
	}
	for _, f := range inner {
		if !f.resolve() {
			return false
		}
		t.named = t.named || f.named
	}
	t.byName = make(map[string]*connectType, len(t.Fields))
	for _, f := range t.Fields {
		t.byName[f.Field] = f
	}
	return true
}

// sqlType is Unknown for a struct that is to be flattened.
func (t *connectType) sqlType() batch.Type {
	if t.logical.Wire != 0 {
		return t.logical.Type
	}
	return connectTypes[t.Type]
}

// rowsAt returns the type of the rows at a path, or nil.
func (t *connectType) rowsAt(path []string) *connectType {
	if t.Items != nil {
		t = t.Items
	}
	if len(path) == 0 {
		return t
	}
	if f := t.byName[path[0]]; f != nil {
		return f.rowsAt(path[1:])
	}
	return nil
}

// envelope is the schema half of {"schema": ..., "payload": ...}.
type envelope struct {
	text []byte
	root *connectType // nil when the schema is null
}

// envelopes opens envelopes, each by its own schema, which it parses only once.
type envelopes struct {
	known map[string]*envelope // nil for a schema that is not Connect's
	size  int                  // of its keys
	// newest is the schema last met for the first time.
	newest, last *envelope
	// opened is the schema of payload, which is the last one returned.
	opened  *envelope
	payload []byte
	rewriter
}

// maxSchemaBytes bounds the schemas that one decoder remembers.
const maxSchemaBytes = 4 << 20

func mayBeEnvelope(members []byte) bool {
	return len(members) > 9 && (string(members[:8]) == `"schema"` || string(members[:9]) == `"payload"`)
}

// open returns the payload of the object at b[i] as plain JSON, and the end of the
// object, which is failed if it is no envelope.
func (e *envelopes) open(b []byte, i int) (payload []byte, end int, err error) {
	var s scanner
	var found *envelope
	end = s.members(b, i, 0, func(name []byte, i int) int {
		switch {
		case string(name) == "payload" && payload == nil:
			end := s.value(b, i, 1)
			payload = b[i:max(i, end)]
			return end
		case string(name) != "schema" || found != nil:
			return failed
		case e.last != nil && bytes.HasPrefix(b[i:], e.last.text):
			found = e.last
			return i + len(found.text)
		}
		end := s.value(b, i, 1)
		if end != failed {
			found = e.lookup(b[i:end])
		}
		if found == nil {
			return failed
		}
		return end
	})
	if end == failed || found == nil || payload == nil {
		return nil, failed, nil
	}
	if found.root != nil && found.root.named {
		if payload, err = e.rewrite(found.root, payload); err != nil {
			return nil, failed, err
		}
	}
	e.last, e.opened, e.payload = found, found, payload
	return payload, end, nil
}

// holds reports whether b is the payload last opened.
func (e *envelopes) holds(b []byte) bool { return len(e.payload) > 0 && &b[0] == &e.payload[0] }

func (e *envelopes) lookup(text []byte) *envelope {
	found, ok := e.known[string(text)]
	if ok {
		return found
	}
	found = &envelope{text: bytes.Clone(text)}
	if json.Unmarshal(text, &found.root) != nil || found.root != nil && !found.root.resolve() {
		found = nil
	} else if e.newest == nil || found.root != nil {
		e.newest = found
	}
	e.size += len(text)
	if e.known == nil || e.size > maxSchemaBytes {
		e.known, e.size = map[string]*envelope{}, len(text)
	}
	e.known[string(text)] = found
	return found
}

// wrap appends an envelope around a plain payload.
func (e *envelope) wrap(dst, payload []byte) ([]byte, error) {
	dst = append(compact(append(dst, `{"schema":`...), e.text), `,"payload":`...)
	if e.root == nil {
		return append(append(dst, payload...), '}'), nil
	}
	r := rewriter{out: dst, toWire: true}
	if r.copy(e.root, payload, 0) == failed {
		return nil, r.err
	}
	return append(r.out, '}'), nil
}
