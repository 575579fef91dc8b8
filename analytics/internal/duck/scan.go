//go:build cgo

package duck

import (
	"context"
	"errors"
	"io"
	"sync"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var vectorSize = int(api.VectorSize())

// scan is one pass over a table, which DuckDB's threads share. It opens at the
// first call for rows, so that a table that the plan never reaches is not fetched.
type scan struct {
	table   *Table
	columns []int      // of the table
	outputs []api.IdxT // where each goes in a chunk

	mu      sync.Mutex
	scanner bridge.Scanner
	readers int
	ended   bool
}

// cursor is one thread's place in the batch that it decoded.
type cursor struct {
	batch batch.Batch
	row   int
}

func (s *scan) fill(ctx context.Context, c *cursor, out api.DataChunk) error {
	for c.row >= c.batch.Len {
		c.row, c.batch.Len = 0, 0
		if err := s.next(ctx, &c.batch); errors.Is(err, io.EOF) {
			c.batch.Len = 0
			api.DataChunkSetSize(out, 0)
			return nil
		} else if err != nil {
			return err
		}
	}
	to := min(c.row+vectorSize, c.batch.Len)
	// The batch may have further columns, which were read only to check them.
	for i, column := range s.columns {
		dst := place{vector: api.DataChunkGetVector(out, s.outputs[i])}
		err := write(dst, s.table.Types[column], &c.batch.Cols[i], c.row, to)
		if errors.Is(err, errNoRoom) {
			return err
		} else if err != nil {
			return sqlerr.From(err, sqlerr.Internal).OnColumn(s.table.Names[column])
		}
	}
	api.DataChunkSetSize(out, api.IdxT(to-c.row))
	c.row = to
	return nil
}

// next reads a batch. The last thread to meet the end closes the scanner, as a
// statement may go on to read many more.
func (s *scan) next(ctx context.Context, b *batch.Batch) error {
	scanner, err := s.enter(ctx)
	if err != nil {
		return err
	}
	err = scanner.Next(ctx, b)
	s.mu.Lock()
	s.readers--
	s.ended = s.ended || errors.Is(err, io.EOF)
	last := s.ended && s.readers == 0
	s.mu.Unlock()
	if last {
		s.close()
	}
	return err
}

func (s *scan) enter(ctx context.Context) (bridge.Scanner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, io.EOF
	}
	if s.scanner == nil {
		scanner, err := s.table.Open(ctx, s.columns)
		if err != nil {
			return nil, err
		}
		s.scanner = scanner
	}
	s.readers++
	return s.scanner, nil
}

func (s *scan) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scanner != nil {
		s.scanner.Close()
	}
	s.scanner, s.ended = nil, true
}
