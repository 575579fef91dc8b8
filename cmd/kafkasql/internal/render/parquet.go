package render

import (
	"io"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/parquetfile"
	"github.com/kafkasql/kafkasql/internal/batch"
)

// parquetWriter is Flexible, and a Discarder.
type parquetWriter struct{ *parquetfile.Writer }

func newParquet(out io.Writer, columns []batch.Column) (Writer, error) {
	w, err := parquetfile.NewWriter(out, distinct(columns))
	return parquetWriter{w}, err
}

func (w parquetWriter) SetColumns(columns []batch.Column) error {
	return w.Writer.SetColumns(distinct(columns))
}

// Flush shows nothing, as no row can be read without the footer.
func (parquetWriter) Flush() error { return nil }
