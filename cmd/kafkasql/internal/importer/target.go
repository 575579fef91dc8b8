package importer

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// target is the topic as it was before the import, so that all parts of a file go alike.
type target struct {
	engine.Destination
	// json is set if any JSON value is fit for it.
	json    *serialization.Codec
	columns []schema.Column
	keyName string

	// The rest is for the goroutine that writes. takes says that the file's metadata is taken as such.
	takes   bool
	encoder serialization.Encoder
	// lastKeyed is the last partition that a message with a key has kept, or -1.
	lastKeyed int
	oldest    time.Time // of the timestamps taken
}

func (im *Import) describeTopic(ctx context.Context) (t *target, err error) {
	t = &target{keyName: im.Session.Config().MessageKeyColumn, lastKeyed: -1}
	if folded(im.Key) == t.keyName {
		im.Key = t.keyName
	}
	if t.Destination, err = im.Session.Destination(ctx, im.Topic); err != nil {
		return nil, err
	}
	if t.Raw && (im.Metadata == PlainData || im.Key != "" && im.Key != t.keyName) {
		return nil, sqlerr.InvalidArgument.New("a raw table has no fields, so --key and --metadata data do not apply").WithHint("leave them out")
	}
	if t.json, err = im.Session.JSONCodec(ctx, im.Topic); err != nil {
		return nil, err
	}
	t.columns, err = im.Session.Columns(ctx, im.Topic)
	return t, err
}

// isTyped reports that rows are of Parquet, which has values and no spellings.
func isTyped(rows *serialization.Rows) bool { return rows.JSON == nil && rows.Spelled == nil }

// takesWhole reports that the rows are made into messages here, and not by INSERT.
func (t *target) takesWhole(rows *serialization.Rows) bool {
	return t.Raw || t.json != nil && rows.Spelled == nil
}

// typeOf returns the type of the topic's column, or Unknown if it has none yet.
func (t *target) typeOf(name string) batch.Type {
	i, err := schema.Find(t.columns, name, false)
	if err != nil || t.columns[i].Untyped {
		return batch.Unknown
	}
	return t.columns[i].Type
}

// hasText reports that the topic has a field of that name as TEXT.
func (t *target) hasText(name string) bool {
	return slices.ContainsFunc(t.columns, func(c schema.Column) bool {
		return c.Type == batch.Text && !c.Untyped && len(c.Path) > 0 && strings.EqualFold(c.Name, name)
	})
}

// flattens reports that the fields of a struct are to be columns, since the topic cannot take it as JSON.
func (t *target) flattens(name string) bool {
	isColumn := func(c schema.Column) bool { return !c.Whole && strings.EqualFold(c.Name, name) }
	return t.json == nil && !t.isMetadata(folded(name)) && !slices.ContainsFunc(t.columns, isColumn)
}

// field returns a column of the file as JSON in its own spelling, if the topic takes that.
func (t *target) field(rows *serialization.Rows, i int) batch.Vector {
	name := rows.Columns[i].Name
	if t.json != nil && rows.Spelled != nil && !needsConverting(rows.Columns[i].Type, t.typeOf(name)) {
		return rows.Spelled[i]
	}
	if to := t.typeOf(name); rows.Columns[i].Type == batch.Bytea && to != batch.Bytea && to != batch.UUID {
		return inBase64(&rows.Batch.Cols[i])
	}
	return t.values(name, rows, i)
}

// inBase64 writes bytes as a new column of any format would have them.
func inBase64(from *batch.Vector) batch.Vector {
	texts := batch.Vector{Type: batch.Text}
	for row := range from.Len() {
		texts.Data = base64.StdEncoding.AppendEncode(texts.Data, from.Bytes(row))
		texts.EndBytes()
	}
	texts.Nulls = from.Nulls
	return texts
}

// needsConverting reports a value that would, as it is, change the kind of the topic's
// column: a number among strings, a date among timestamps, or JSON within a string.
func needsConverting(from, to batch.Type) bool {
	if from == batch.Text {
		return to == batch.JSON
	}
	return to != batch.Unknown && to != from && (!from.IsNumber() || !to.IsNumber())
}

// values returns a column of the file for the topic's column of a name. One that is
// TEXT or DECIMAL gets the digits that the file has: 1.10, and not 1.1.
func (t *target) values(name string, rows *serialization.Rows, i int) batch.Vector {
	from, to := rows.Batch.Cols[i], t.typeOf(name)
	keepsSpelling := to == batch.Text && from.Type != batch.Text || to == batch.Decimal && from.Type == batch.Double
	if rows.Spelled == nil || !keepsSpelling {
		return from
	}
	texts := batch.Vector{Type: batch.Text}
	for row := range rows.Batch.Len {
		if from.Nulls[row] {
			texts.AppendNull()
		} else {
			texts.AppendBytes(jsonwalk.Unquote(rows.Spelled[i].Bytes(row)))
		}
	}
	return texts
}
