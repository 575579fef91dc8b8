package parquetfile

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Bytes in JSON are in base64. This file has the columns whose bytes mean something else.
// Its methods must be called before Next.

// ReadAsJSON takes a column of bytes for the text of JSON, which is how polars writes JSON
// back. It leaves any other column as it is.
func (r *Reader) ReadAsJSON(column int) {
	if f := r.fields[column]; f.typ == batch.Bytea {
		f.typ, f.decode = batch.JSON, parsing(batch.JSON, "the column is JSON in the table, so its bytes must be the text of JSON")
		r.columns[column].Type = batch.JSON
	}
}

// ReadAsHeaders gives a column the form of _headers, in which bytes go by names of their own.
// Spark has Kafka's headers as a list of keys and binary values, and others as a map.
func (r *Reader) ReadAsHeaders(column int) error {
	r.ReadAsJSON(column)
	f := r.fields[column]
	if !f.hasBytes() {
		return nil
	}
	if f.kind == dictionary {
		f.members[0].name, f.members[1].name = "key", "value"
		entry := &field{kind: structure, defined: f.defined + 1, members: f.members, cursors: f.cursors}
		f.kind, f.members = list, []*field{entry}
	}
	refusal := sqlerr.Unsupported.New("its bytes cannot be taken for headers").OnColumn(f.name).
		WithHint("write it as a map, or as a list of structs with a key and a value")
	if f.kind != list || f.members[0].kind != structure {
		return refusal
	}
	for _, member := range f.members[0].members {
		name := member.name
		if member.typ == batch.Bytea {
			name = map[string]string{"key": "key_base64", "value": "base64"}[name]
		}
		if name == "" || member.kind != leaf {
			return refusal
		}
		member.key = keyOf(name)
	}
	return nil
}

func (f *field) hasBytes() bool {
	return f.typ == batch.Bytea || slices.ContainsFunc(f.members, (*field).hasBytes)
}
