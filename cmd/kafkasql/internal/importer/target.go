package importer

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// target is the topic as it was before the import, so that all parts of a file go alike.
type target struct {
	// json is set if any JSON value is fit for it.
	json    *serialization.Codec
	columns []schema.Column
}

func (im *Import) describeTopic(ctx context.Context) (*target, error) {
	codec, err := im.Session.JSONCodec(ctx, im.Topic)
	if err != nil {
		return nil, err
	}
	columns, err := im.Session.Columns(ctx, im.Topic)
	return &target{json: codec, columns: columns}, err
}

func (t *target) takesVerbatim(rows *serialization.Rows) bool {
	return t.json != nil && rows.JSON != nil
}

// typeOf returns the type of the topic's column, or Unknown if it has none yet.
func (t *target) typeOf(name string) batch.Type {
	i, err := schema.Find(t.columns, name, false)
	if err != nil || t.columns[i].Untyped {
		return batch.Unknown
	}
	return t.columns[i].Type
}

func (t *target) textColumns() (names []string) {
	for _, c := range t.columns {
		if c.Type == batch.Text && !c.Untyped && len(c.Path) > 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// field returns a column of the file as JSON in its own spelling, if the topic takes that.
func (t *target) field(rows *serialization.Rows, i int) batch.Vector {
	name := rows.Columns[i].Name
	if t.json != nil && rows.Spelled != nil && !needsConverting(rows.Columns[i].Type, t.typeOf(name)) {
		return rows.Spelled[i]
	}
	return t.values(name, rows, i)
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
