package bridge

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// ScanRows returns a scanner of some columns of rows that are at hand.
func ScanRows(rows *batch.Batch, columns []int) Scanner {
	return &rowScanner{rows: rows, columns: columns}
}

type rowScanner struct {
	rows    *batch.Batch
	columns []int
	taken   atomic.Bool
}

// Next copies the rows, since the caller may write over b's vectors.
func (s *rowScanner) Next(_ context.Context, b *batch.Batch) error {
	if s.taken.Swap(true) || s.rows.Len == 0 {
		return io.EOF
	}
	*b = batch.Batch{Len: s.rows.Len, Cols: make([]batch.Vector, len(s.columns))}
	for i, c := range s.columns {
		b.Cols[i].Type = s.rows.Cols[c].Type
		for row := range b.Len {
			b.Cols[i].Append(s.rows.Cols[c].Value(row))
		}
	}
	return nil
}

func (*rowScanner) Close() {}
