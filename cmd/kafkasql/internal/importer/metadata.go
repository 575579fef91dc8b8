package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Metadata says what becomes of a file's columns that have names such as _key and _offset.
type Metadata string

// The choices. Any other takes them from a file that has both _partition and _offset, as
// one from SELECT * does, and from any file for a raw table.
const (
	TakeMetadata Metadata = "take" // they are set on the message, or left out
	PlainData    Metadata = "data" // they are fields like any other
)

// fieldOf returns the file's own name for a column, or for the object that it lies in.
// The column itself may not be called _key.
func fieldOf(c schema.Column) string {
	if len(c.Path) == 0 {
		return ""
	}
	return folded(c.Path[0])
}

// folded gives a name of the metadata in lower case, as SQL would, and any other as it is.
func folded(name string) string {
	if strings.HasPrefix(name, "_") && slices.Contains(schema.MetaNames, strings.ToLower(name)) {
		return strings.ToLower(name)
	}
	return name
}

func indexOfField(columns []schema.Column, field string) int {
	return slices.IndexFunc(columns, func(c schema.Column) bool { return fieldOf(c) == field })
}

func hasField(columns []schema.Column, field string) bool { return indexOfField(columns, field) >= 0 }

// isMetadata reports a name that SELECT gives to a part of a message other than its fields.
func (t *target) isMetadata(field string) bool {
	rest, inKey := strings.CutPrefix(field, t.keyName)
	return inKey && (rest == "" || rest[0] == '.') || strings.HasPrefix(field, "_") && slices.Contains(schema.MetaNames, field)
}

func fieldsOf(columns []schema.Column) (fields []string) {
	for _, c := range columns {
		fields = append(fields, fieldOf(c))
	}
	return fields
}

// takesMetadata decides for a file that starts with these fields.
func (im *Import) takesMetadata(fields []string, to *target) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return folded(field) == name })
	}
	isExport := has(schema.Partition) && has(schema.Offset)
	return to.Raw || im.Metadata == TakeMetadata || im.Metadata != PlainData && (isExport || im.Key == to.keyName)
}

// keyField returns the name under which a file has the keys.
func (t *target) keyField(columns []schema.Column) string {
	if hasField(columns, t.keyName) {
		return t.keyName
	}
	return schema.Key
}

// split returns the columns that make up the payload, by index, and the names of the others.
func (t *target) split(columns []schema.Column) (payload []int, metadata []string) {
	for i, c := range columns {
		switch field := fieldOf(c); {
		case !t.takes || !t.isMetadata(field):
			payload = append(payload, i)
		case !slices.Contains(metadata, field):
			metadata = append(metadata, field)
		}
	}
	return payload, metadata
}

// isDump reports that a file's columns are those of a raw table.
func (t *target) isDump(columns []schema.Column) bool {
	return hasField(columns, schema.Value) && !slices.ContainsFunc(columns, func(c schema.Column) bool { return !t.isMetadata(fieldOf(c)) })
}

// checkColumns refuses a file of which the table would lose the substance.
func (t *target) checkColumns(columns []schema.Column) error {
	payload, metadata := t.split(columns)
	for _, c := range columns {
		if field := fieldOf(c); slices.Contains(metadata, field) && c.Path[0] != columns[indexOfField(columns, field)].Path[0] {
			return sqlerr.InvalidValue.New("the file spells %s in two ways", field).WithHint("rename one, or give --metadata data")
		}
	}
	dumpIt := fmt.Sprintf(`a dump comes from "SELECT *, _headers FROM raw.TOPIC"; to write rows, import into %s`, t.Topic)
	isKeyField := func(field string) bool { return strings.HasPrefix(field, t.keyName+".") }
	switch {
	case t.Raw && len(payload) > 0:
		return sqlerr.UnknownColumn.New("a raw table takes whole messages in _value, and the file has the column %q", columns[payload[0]].Name).
			WithHint("%s", dumpIt)
	case t.Raw && !hasField(columns, schema.Value):
		return sqlerr.UnknownColumn.New("a raw table takes whole messages in _value, and the file has no such column").WithHint("%s", dumpIt)
	case !t.Raw && t.takes && t.isDump(columns):
		return sqlerr.Unsupported.New("the file is a dump, with whole messages in _value").WithHint("import it into raw.%s", t.Topic)
	case len(payload) == 0 && slices.Contains(metadata, schema.JSON):
		return sqlerr.Unsupported.New("the file has its rows only in _json, which cannot be written").WithHint("export SELECT *, or give --metadata data")
	case slices.ContainsFunc(metadata, isKeyField) && !hasField(columns, t.keyName):
		return sqlerr.Unsupported.New("the file has fields of the key, and not the whole").WithHint("export %s too, or give --metadata data", t.keyName)
	}
	return nil
}

// metadataNotice tells what has become of the metadata's columns, or is "".
func (im *Import) metadataNotice(columns []schema.Column, to *target) string {
	var set, others []string
	for _, c := range columns {
		field := fieldOf(c)
		isSet := field == to.keyField(columns) && !im.keysByColumn(to) || field == schema.Timestamp || field == schema.Headers ||
			field == schema.Partition && im.keepsPartitions(to)
		switch {
		case !to.isMetadata(field), slices.Contains(set, field), slices.Contains(others, field):
		case isSet:
			set = append(set, field)
		default:
			others = append(others, field)
		}
	}
	all := strings.Join(slices.Concat(set, others), ", ")
	switch {
	case to.Raw && hasField(columns, schema.Offset) && !hasField(columns, schema.Headers):
		return `the dump has no _headers, so the messages have none; "SELECT *, _headers" dumps them too`
	case all == "" || to.Raw || im.Metadata == PlainData:
		return ""
	case !to.takes:
		return all + " went into the payload as plain data; --metadata take sets the key, timestamp and headers from such columns, and leaves the rest out"
	case others == nil && im.Metadata == TakeMetadata:
		return ""
	}
	var parts []string
	if set != nil {
		parts = append(parts, "set on each message: "+strings.Join(set, ", "))
	}
	if others != nil {
		parts = append(parts, "left out: "+strings.Join(others, ", "))
	}
	return strings.Join(parts, "; ") + "; --metadata data keeps them in the payload instead"
}

// nestingNotice tells of an export in JSON whose dotted names may have been objects, or is "".
// Such rows go as they are, while those of other formats nest.
func (t *target) nestingNotice(rows *serialization.Rows) string {
	if rows.JSON == nil || t.json == nil || !t.takes {
		return ""
	}
	payload, _ := t.split(rows.Columns)
	for _, i := range payload {
		c := rows.Columns[i]
		isFlatInTopic := slices.ContainsFunc(t.columns, func(other schema.Column) bool { return slices.Equal(other.Path, c.Path) })
		if strings.Contains(fieldOf(c), ".") && !isFlatInTopic {
			return fmt.Sprintf("names such as %q went into the messages as they are, and not as objects; an export in Parquet nests them", fieldOf(c))
		}
	}
	return ""
}
