package importer

import (
	"bytes"
	"encoding/base64"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// envelope is the metadata of a part's rows, with NULL where the file has none.
type envelope struct {
	key, timestamp, headers, partition batch.Vector
	// value is filled only for a raw table.
	value batch.Vector
	// rest has the rows of a JSON file without their metadata.
	rest batch.Vector
}

// envelopeField is one of the envelope's vectors, and the file's name for it.
type envelopeField struct {
	name   string
	vector *batch.Vector
}

// envelopeOf may fail with an *engine.RowError.
func (t *target) envelopeOf(rows *serialization.Rows) (*envelope, error) {
	e := &envelope{
		key: batch.Vector{Type: batch.Text}, timestamp: batch.Vector{Type: batch.Text}, headers: batch.Vector{Type: batch.Text},
		partition: batch.Vector{Type: batch.Text}, value: batch.Vector{Type: batch.Bytea}, rest: batch.Vector{Type: batch.JSON},
	}
	if t.typeOf(t.keyName) == batch.Bytea {
		e.key.Type = batch.Bytea
	}
	fields := []envelopeField{
		{t.keyField(rows.Columns), &e.key}, {schema.Timestamp, &e.timestamp}, {schema.Headers, &e.headers}, {schema.Partition, &e.partition},
	}
	if t.Raw {
		fields = append(fields, envelopeField{schema.Value, &e.value})
	}
	if rows.JSON == nil {
		return e, takeColumns(rows, fields)
	}
	for row := range rows.Batch.Len {
		if err := t.takeMembers(e, rows.JSON.Bytes(row), fields); err != nil {
			return nil, &engine.RowError{Row: row, Err: err}
		}
	}
	return e, nil
}

func takeColumns(rows *serialization.Rows, fields []envelopeField) error {
	for _, f := range fields {
		i := indexOfField(rows.Columns, f.name)
		switch {
		case i < 0:
			for range rows.Batch.Len {
				f.vector.AppendNull()
			}
		case f.vector.Type == batch.Bytea && rows.Spelled != nil:
			if err := appendCellBytes(f.vector, &rows.Batch.Cols[i], rows.Batch.Len, f.name); err != nil {
				return err
			}
		default:
			*f.vector = rows.Batch.Cols[i].Slice(0, rows.Batch.Len)
		}
	}
	return nil
}

// appendCellBytes takes CSV cells, in hex as -o csv writes them, or else as their text.
func appendCellBytes(to, cells *batch.Vector, rows int, name string) error {
	for row := range rows {
		x := cells.Value(row)
		if bytes.HasPrefix(x.Bytes, []byte(`\x`)) {
			var err error
			if x, err = batch.Parse(batch.Bytea, x.Bytes); err != nil {
				return &engine.RowError{Row: row, Err: sqlerr.From(err, sqlerr.InvalidValue).OnColumn(name)}
			}
		}
		to.Append(x)
	}
	return nil
}

// takeMembers adds a row of JSON to the envelope.
func (t *target) takeMembers(e *envelope, row []byte, fields []envelopeField) error {
	var room [5][]byte
	members := room[:len(fields)]
	before := byte('{')
	for key, member := range jsonwalk.Members(row, '{') {
		name := folded(string(jsonwalk.Unquote(key)))
		if !t.isMetadata(name) {
			e.rest.Data = append(append(append(append(e.rest.Data, before), key...), ':'), member...)
			before = ','
			continue
		}
		for i, f := range fields {
			if f.name == name {
				members[i] = member
			}
		}
	}
	switch {
	case row[0] != '{':
		e.rest.AppendBytes(row)
	case before == '{':
		e.rest.AppendString("{}")
	default:
		e.rest.AppendString("}")
	}
	for i, f := range fields {
		if members[i] == nil && f.name == schema.Value {
			return sqlerr.InvalidValue.New("the row has no _value").WithHint("a tombstone has null there")
		}
		if !appendMember(f.vector, members[i]) {
			return sqlerr.InvalidValue.New("%.40s is not a string in base64", members[i]).OnColumn(f.name).
				WithHint("bytes in JSON are in base64, as -o jsonl writes BYTEA")
		}
	}
	return nil
}

// appendMember adds a string's text and any other value's JSON, or to BYTEA what base64 stands for.
func appendMember(v *batch.Vector, member []byte) (ok bool) {
	switch {
	case member == nil || string(member) == "null":
		v.AppendNull()
	case v.Type == batch.Bytea:
		data, err := base64.StdEncoding.AppendDecode(v.Data, jsonwalk.Unquote(member))
		v.Data = data
		v.EndBytes()
		return err == nil && member[0] == '"'
	default:
		v.AppendBytes(jsonwalk.Unquote(member))
	}
	return true
}
