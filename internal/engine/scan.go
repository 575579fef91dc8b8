package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sys"
)

// topicSource feeds a table of topics to analytics.
type topicSource struct {
	st    *statement
	query *analytic
	table *table.Table
}

func (s *topicSource) Name() string             { return s.table.Name }
func (s *topicSource) Columns() []schema.Column { return s.table.Columns }
func (s *topicSource) Latest() bool             { return s.table.Kind == table.Latest }
func (s *topicSource) KeyColumns() []int        { return s.table.KeyColumns() }

func (s *topicSource) spec(bounds narrow.Bounds) fetch.ReadSpec {
	spec := s.st.readSpec(s.table, bounds)
	spec.Window.ReadDuration, spec.MoreTopics, spec.Ends, spec.Complete = 0, nil, s.query.ends, true
	if s.query.kept != nil {
		spec.Kept = func(context.Context) (map[kafka.TP]kafka.Commit, error) { return s.query.kept, nil }
	}
	switch {
	case s.Latest():
		spec.Window.StartFrom, spec.Group, spec.Staged, spec.Bounds = config.Point{Kind: config.Earliest}, "", nil, narrow.All()
	case s.query.starts != nil:
		spec.Window.StartFrom, spec.Window.ResetToLatest, spec.Starts = config.Point{}, false, s.query.starts
	}
	return spec
}

func (s *topicSource) Size(ctx context.Context, bounds narrow.Bounds) (size int64, err error) {
	ranges, err := fetch.Plan(ctx, s.st.db.client, s.spec(bounds))
	for _, r := range ranges {
		size += r.To - r.From
	}
	return size, err
}

func (s *topicSource) Scan(ctx context.Context, columns []int, bounds narrow.Bounds, star bool) (bridge.Scanner, error) {
	reader, err := s.st.openReader(ctx, s.spec(bounds))
	if err != nil {
		return nil, err
	}
	scanner := &topicScanner{source: s, reader: reader, want: s.st.want(s.table, columns, star)}
	scanner.returned.L = &scanner.mu
	if s.Latest() {
		scanner.want.RowForEmpty, scanner.keys = true, newKeyCount(s.table, columns)
	}
	return scanner, nil
}

// topicScanner decodes in whichever goroutines call Next.
type topicScanner struct {
	source *topicSource
	reader *fetch.Reader
	want   table.Want
	keys   *keyCount // nil unless the table is a latest one

	reading sync.Mutex

	mu       sync.Mutex
	returned sync.Cond // signals that a worker has become idle
	workers  int
	idle     []*scanWorker
	drained  bool // the reader has no more chunks
}

// scanWorker may be idle in the middle of a chunk, which any goroutine then goes on with.
type scanWorker struct {
	decoder *table.Decoder
	topic   string
	rows    table.Rows
	meter   memory.Meter
}

func (w *scanWorker) hasMore() bool { return w.decoder.More() }

// take returns a worker, or nil once every chunk has been decoded to its end.
func (s *topicScanner) take() *scanWorker {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		i := slices.IndexFunc(s.idle, (*scanWorker).hasMore)
		if i < 0 && !s.drained {
			i = len(s.idle) - 1
		}
		switch {
		case i >= 0:
			w := s.idle[i]
			s.idle = slices.Delete(s.idle, i, i+1)
			return w
		case !s.drained:
			s.workers++
			return &scanWorker{decoder: s.source.table.NewDecoder(s.want), meter: s.source.st.memory.Working(holdingRows)}
		case len(s.idle) == s.workers:
			return nil
		}
		s.returned.Wait()
	}
}

func (s *topicScanner) put(w *scanWorker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, w)
	s.returned.Broadcast()
}

func (s *topicScanner) Next(ctx context.Context, b *batch.Batch) (err error) {
	defer sqlerr.Recover(&err)
	for b.Len = 0; b.Len == 0; {
		w := s.take()
		if w == nil {
			return s.end()
		}
		if err := s.decode(ctx, w, b); err != nil {
			return err
		}
	}
	return nil
}

// decode fills b with the worker's next batch, which may be empty.
func (s *topicScanner) decode(ctx context.Context, w *scanWorker, b *batch.Batch) error {
	defer s.put(w)
	if !w.hasMore() {
		chunk, err := s.nextChunk(ctx)
		if chunk == nil {
			return err
		}
		w.topic = chunk.Topic
		w.decoder.Open(chunk)
	}
	if err := w.decoder.Next(ctx, &w.rows); err != nil {
		return err
	}
	s.source.st.record.skipped.Add(int64(w.rows.Skipped))
	if s.keys != nil {
		s.keys.add(w.topic, &w.rows)
	}
	// The caller's batch and the worker's change places each time.
	if err := w.meter.Set(w.rows.Capacity() + batch.Capacity(b.Cols)); err != nil {
		return err
	}
	*b, w.rows.Batch = w.rows.Batch, *b
	return nil
}

// nextChunk returns nil at the end.
func (s *topicScanner) nextChunk(ctx context.Context) (*records.Chunk, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	chunk, err := s.reader.Next(ctx)
	if !errors.Is(err, io.EOF) {
		return chunk, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drained = true
	return nil, nil
}

func (s *topicScanner) end() error {
	if s.keys != nil {
		if err := s.keys.check(s.source.st.notify); err != nil {
			return err
		}
	}
	return io.EOF
}

func (s *topicScanner) Close() {
	s.source.st.record.closeReader(s.reader)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.idle {
		w.decoder.Close()
		w.meter.Note(0)
	}
}

// systemSource feeds a system table to analytics.
type systemSource struct {
	st    *statement
	table *sys.Table

	mu   sync.Mutex
	rows *batch.Batch
}

func (s *systemSource) Name() string             { return s.table.Name }
func (s *systemSource) Columns() []schema.Column { return s.table.Columns }
func (s *systemSource) Latest() bool             { return false }
func (s *systemSource) KeyColumns() []int        { return nil }

func (s *systemSource) Scan(ctx context.Context, columns []int, _ narrow.Bounds, _ bool) (bridge.Scanner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// An error is not kept, since a small query that was stopped starts again.
	if s.rows == nil {
		rows, err := s.table.Rows(ctx, s.st, nil)
		if err != nil {
			return nil, err
		}
		s.rows = rows
	}
	return bridge.ScanRows(s.rows, columns), nil
}
