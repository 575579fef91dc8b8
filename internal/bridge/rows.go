package bridge

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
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

// ReadAll returns as one batch what a query uses of a small table: a VALUES, a
// scan, or for nil the one row of a SELECT without FROM.
func ReadAll(ctx context.Context, t *plan.Table) (*batch.Batch, error) {
	switch {
	case t == nil:
		return &batch.Batch{Len: 1}, nil
	case t.Rows != nil:
		return t.Rows, nil
	}
	scanner, err := t.Scan.Source.(Source).Scan(ctx, t.Scan.Used, t.Scan.Bounds, t.Scan.Star)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	all := &batch.Batch{Cols: make([]batch.Vector, len(t.Scan.Used))}
	for k, c := range t.Scan.Used {
		all.Cols[k].Type = t.Columns[c].Type.Held()
	}
	for next := new(batch.Batch); ; {
		if err := scanner.Next(ctx, next); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all.AppendBatch(next)
	}
}
