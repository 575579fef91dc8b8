package schema

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// avroExtension ends the name of the Avro schema that is made for a new table.
const avroExtension = ".table.avsc"

type avroType = map[string]any

var avroTypes = map[batch.Type]any{
	batch.Boolean: "boolean", batch.Bigint: "long", batch.Double: "double", batch.Text: "string", batch.Bytea: "bytes",
	batch.Decimal:     avroType{"type": "bytes", "logicalType": "big-decimal"},
	batch.Date:        avroType{"type": "int", "logicalType": "date"},
	batch.Time:        avroType{"type": "long", "logicalType": "time-micros"},
	batch.Timestamp:   avroType{"type": "long", "logicalType": "local-timestamp-micros"},
	batch.TimestampTZ: avroType{"type": "long", "logicalType": "timestamp-micros"},
	batch.UUID:        avroType{"type": "string", "logicalType": "uuid"},
	batch.JSON:        avroType{"type": "string", "connect.name": "io.debezium.data.Json"},
}

var notInAvroName = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

// LayOutAvro gives each column a field, under a name that Avro allows.
func (p *Part) LayOutAvro(table string) {
	p.Schema = table + avroExtension
	taken := map[string]bool{}
	for i := range p.Columns {
		field := notInAvroName.ReplaceAllString(p.Columns[i].Name, "_")
		for taken[field] {
			field += fmt.Sprint("_", i+1)
		}
		p.Columns[i].Path, taken[field] = []string{field}, true
	}
}

func (f *File) ownsAvroSchema() bool { return f.Value.Schema == f.Table+avroExtension }

func (f *File) writeAvroSchema(w io.Writer) error {
	var fields []avroType
	for _, c := range f.Value.Columns {
		field := avroType{"name": c.Path[0], "type": avroTypes[c.Type]}
		if c.Type == batch.Decimal && c.Precision > 0 {
			field["type"] = avroType{"type": "bytes", "logicalType": "decimal", "precision": c.Precision, "scale": c.Scale}
		}
		if !c.NotNull {
			field["type"], field["default"] = []any{"null", field["type"]}, nil
		}
		fields = append(fields, field)
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(avroType{"type": "record", "name": "Row", "fields": fields})
}
