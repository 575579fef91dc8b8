package table

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// checkRequired refuses rows that leave out a column which the schema file has as notNull.
func (w *Writer) checkRequired() error {
	if w.table.file == nil {
		return nil
	}
	for _, declared := range w.table.file.Value.Columns {
		gives := func(c schema.Column) bool {
			return c.Name == declared.Name || len(c.Path) < len(declared.Path) && slices.Equal(c.Path, declared.Path[:len(c.Path)])
		}
		// A format with a schema has its own rules, and defaults.
		if declared.NotNull && w.layout.value.Format() != "Avro" && w.layout.value.Format() != "Protobuf" && !slices.ContainsFunc(w.value.columns, gives) {
			return sqlerr.InvalidValue.New("the column is NOT NULL, and was given no value").WithCode("23502").OnColumn(declared.Name)
		}
	}
	return nil
}

// CheckWritable reports why the format of a table of one topic could not write its columns.
func (t *Table) CheckWritable(ctx context.Context) error {
	value := t.layouts[t.Topics[0]].value
	_, err := value.NewEncoder(ctx, schema.WithoutWholes(value.Columns()))
	return err
}
