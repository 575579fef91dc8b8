package latest

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/schema"
)

// A batch ends with the message that reaches one of these.
const batchMessages, batchBytes = 2048, 256 << 10

// Rows is what Pick has kept. It may be scanned any number of times.
type Rows struct {
	columns  []schema.Column
	kept     []int // the columns that a packed row has
	messages [][]byte
}

func newRows(scan *plan.Scan, places []int, messages [][]byte) *Rows {
	r := &Rows{columns: scan.Source.Columns(), messages: messages}
	for _, i := range places {
		r.kept = append(r.kept, scan.Used[i])
	}
	return r
}

// Keys counts the keys that have rows.
func (r *Rows) Keys() int64 { return int64(len(r.messages)) }

// Scan starts a read of some columns. One that the result does not depend on is NULL.
func (r *Rows) Scan(_ context.Context, columns []int) (bridge.Scanner, error) {
	return &scanner{rows: r, columns: columns, left: r.messages}, nil
}

type scanner struct {
	rows    *Rows
	columns []int

	mu   sync.Mutex
	left [][]byte
}

func (s *scanner) take() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for size := 0; n < min(len(s.left), batchMessages) && size < batchBytes; n++ {
		size += len(s.left[n])
	}
	taken := s.left[:n]
	s.left = s.left[n:]
	return taken
}

func (s *scanner) Next(_ context.Context, b *batch.Batch) error {
	messages := s.take()
	if len(messages) == 0 {
		return io.EOF
	}
	b.Len, b.Cols = 0, slices.Grow(b.Cols[:0], len(s.columns))[:len(s.columns)]
	for i, c := range s.columns {
		b.Cols[i].Reset(s.rows.columns[c].Type)
	}
	targets := make([]*batch.Vector, len(s.rows.kept))
	for k, c := range s.rows.kept {
		if i := slices.Index(s.columns, c); i >= 0 {
			targets[k] = &b.Cols[i]
		} else {
			targets[k] = &batch.Vector{Type: s.rows.columns[c].Type}
		}
	}
	for _, packed := range messages {
		for ; len(packed) > 0; b.Len++ {
			packed = packed[1:] // rowMark
			for _, v := range targets {
				packed = v.Unpack(packed)
			}
		}
	}
	for i := range b.Cols {
		for b.Cols[i].Len() < b.Len {
			b.Cols[i].AppendNull()
		}
	}
	return nil
}

func (*scanner) Close() {}
