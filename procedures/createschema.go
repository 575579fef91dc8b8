package procedures

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
)

var createSchema = &Procedure{
	Name:        "CreateSchema",
	Description: "Writes a table's schema as an editable file in Location.",
	Effect:      Administers,
	Params: []Param{
		{Name: "TableName", Type: batch.Text, Required: true, Description: "The table."},
		{Name: "FileName", Type: batch.Text, Description: "The file within Location; named after the table when left out."},
	},
	Columns: []batch.Column{{Name: "FileName", Type: batch.Text}},
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		path, err := e.WriteSchema(ctx, a.text("TableName"), a.text("FileName"))
		out.AppendRow(batch.OfText(path))
		return err
	},
}
