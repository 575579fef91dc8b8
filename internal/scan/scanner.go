package scan

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Scanner decodes in whichever goroutines call Next, and keeps no order.
type Scanner struct {
	scan *Scan
	want table.Want
	keys *keyCount // nil unless the table is a latest one

	mu       sync.Mutex
	returned sync.Cond // signals that a worker has become idle
	workers  int
	idle     []*pooledWorker
	drained  bool // the scan has no more chunks
}

// pooledWorker may be idle in the middle of a chunk, which any goroutine then goes on with.
type pooledWorker struct {
	worker *Worker
	batch  Batch
	// swapped counts the caller's vectors, which change places with the batch's.
	swapped memory.Meter
}

// Scanner returns the scan's batches on demand. Closing it closes the scan.
func (s *Scan) Scanner() *Scanner {
	scanner := &Scanner{scan: s, want: s.options.wanted()}
	scanner.returned.L = &scanner.mu
	if t := s.options.Table; t.Kind == table.Latest {
		scanner.keys = newKeyCount(t, scanner.want.Columns)
	}
	return scanner
}

// Next fills b with at least one row, or returns io.EOF.
func (s *Scanner) Next(ctx context.Context, b *batch.Batch) (err error) {
	defer sqlerr.Recover(&err)
	b.Len = 0
	for b.Len == 0 {
		w := s.take()
		if w == nil {
			return s.end()
		}
		if err := s.fill(ctx, w, b); err != nil {
			return err
		}
	}
	return nil
}

// take returns a worker, or nil once every chunk has been decoded to its end.
func (s *Scanner) take() *pooledWorker {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		i := slices.IndexFunc(s.idle, func(w *pooledWorker) bool { return w.worker.More() })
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
			return &pooledWorker{worker: NewWorker(s.scan.options.Table, s.want, Projection{}), swapped: s.want.Memory.Working(holdingRows)}
		case len(s.idle) == s.workers:
			return nil
		}
		s.returned.Wait()
	}
}

func (s *Scanner) put(w *pooledWorker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, w)
	s.returned.Broadcast()
}

// fill gives b the worker's next rows, if it has any, and makes the worker idle.
func (s *Scanner) fill(ctx context.Context, w *pooledWorker, b *batch.Batch) error {
	defer s.put(w)
	if !w.worker.More() {
		s.scan.turn.Lock()
		chunk, err := s.scan.nextChunk(ctx)
		s.scan.turn.Unlock()
		if err != nil {
			return err
		}
		if chunk == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.drained = true
			return nil
		}
		w.worker.Open(chunk)
	}
	w.worker.Fill(ctx, &w.batch)
	if w.batch.Err != nil {
		return w.batch.Err
	}
	s.scan.options.Progress.Skipped.Add(int64(w.batch.Skipped()))
	if s.keys != nil {
		s.keys.add(w.batch.Start.Topic, &w.batch.decoded)
	}
	if err := w.swapped.Set(batch.Capacity(b.Cols)); err != nil {
		return err
	}
	*b, *w.batch.Rows = *w.batch.Rows, *b
	return nil
}

func (s *Scanner) end() error {
	if s.keys != nil && s.want.Survey.Change() == nil {
		if err := s.keys.check(s.scan.options.Read.Notice); err != nil {
			return err
		}
	}
	return io.EOF
}

// Close ends the scan, and gives the workers' memory back.
func (s *Scanner) Close() {
	s.scan.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.idle {
		w.worker.Close()
		w.batch.release()
		w.swapped.Note(0)
	}
}

// keyCount finds the messages that a latest table leaves out for having no key. Only
// a whole scan can tell that a topic has no keys at all, and a sample cannot.
type keyCount struct {
	columns []int // of the key, in a batch

	mu     sync.Mutex
	topics map[string]keyed
}

// keyed counts a topic's messages with a key and without.
type keyed struct{ with, without int }

func newKeyCount(t *table.Table, scanned []int) *keyCount {
	k := &keyCount{topics: map[string]keyed{}}
	keys := t.KeyColumns()
	for i, column := range scanned {
		if slices.Contains(keys, column) {
			k.columns = append(k.columns, i)
		}
	}
	return k
}

func (k *keyCount) add(topic string, rows *table.Rows) {
	k.mu.Lock()
	defer k.mu.Unlock()
	count := k.topics[topic]
	for row := range rows.Len {
		switch {
		case rows.Indexes[row] > 0: // its message has been counted
		case slices.ContainsFunc(k.columns, func(c int) bool { return !rows.Cols[c].Nulls[row] }):
			count.with++
		default:
			count.without++
		}
	}
	k.topics[topic] = count
}

// check is called after the last message.
func (k *keyCount) check(notice func(string)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(k.topics)) {
		switch count := k.topics[topic]; {
		case count.without == 0:
		case count.with == 0:
			return sqlerr.InvalidArgument.New("topic %q has no keys, so it has no latest table", topic).
				WithHint("for the last row of each id, write SELECT DISTINCT ON (id) * FROM t ORDER BY id, _timestamp DESC")
		default:
			notice(fmt.Sprintf("the latest table leaves out the messages of %q that have no key: %d of %d", topic, count.without, count.with+count.without))
		}
	}
	return nil
}
