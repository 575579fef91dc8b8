// Package scan reads a window of a table's topics, and decodes it into batches.
//
// Every chunk comes through Scan.nextChunk, from the broker or in the cache's name,
// and every row through Worker.Fill. A scan is used in one of three ways, which differ only
// in the goroutines that run its workers: Stream keeps the order of the rows,
// Consume pushes them to an aggregate, and Scanner lets an executor pull them.
package scan

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Options say what to scan.
type Options struct {
	Client   *kafka.Client
	Read     fetch.ReadSpec // which messages
	Table    *table.Table
	Want     table.Want // which columns
	Progress *Progress
	// Cache is used if Want is Identified.
	Cache *cache.Cache
	// Question is set if the scan is to be consumed by Aggregators.
	Question *narrow.Question
}

func (o *Options) wanted() table.Want {
	want := o.Want
	// A message without rows still replaces the one before it.
	want.RowForEmpty = want.RowForEmpty || o.Table.Kind == table.Latest
	return want
}

// Scan is an open read of a table.
type Scan struct {
	options Options
	reader  *fetch.Reader
	cached  *cache.Read // may be nil
	counted sync.Once
	// replanned says that a Stream has gone on by another task.
	replanned atomic.Bool
	// turn is held to take a chunk, and for whatever must keep the chunks' order.
	turn sync.Mutex
}

// Open starts a scan and fixes its ends. The scan outlives ctx and must be closed.
func Open(ctx context.Context, o Options) (*Scan, error) {
	var cached *cache.Read
	if o.Want.Identified {
		cached = o.Cache.Read(o.need())
		o.Read.Guide = cached
	}
	reader, err := fetch.Read(ctx, o.Client, o.Read)
	if err != nil {
		cached.Close()
		return nil, err
	}
	o.Progress.watch(reader)
	return &Scan{options: o, reader: reader, cached: cached}, nil
}

// Starts returns where the scan began in each of its first partitions.
func (s *Scan) Starts() []kafka.Commit { return s.reader.Starts() }

// Ends returns where the logs of those partitions ended then.
func (s *Scan) Ends() map[kafka.TP]int64 { return s.reader.Ends() }

// Close ends the scan. It may be called more than once.
func (s *Scan) Close() {
	s.options.Progress.retire(s.reader)
	s.reader.Close()
	s.cached.Close()
	s.counted.Do(func() { s.options.Cache.Count(s.reader.Stats()) })
}

// nextChunk returns nil at the end of the window. s.turn is held.
func (s *Scan) nextChunk(ctx context.Context) (_ *records.Chunk, err error) {
	defer sqlerr.Recover(&err)
	chunk, err := s.reader.Next(ctx)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.cached.Take(chunk)
	if s.replanned.Load() && cache.TicketOf(chunk).Known() {
		if err := s.joinOutdated(ctx, chunk); err != nil {
			return nil, err
		}
	}
	return chunk, nil
}

// Workers returns how many workers a statement has the cores and the memory for.
func Workers(account *memory.Account) int {
	const (
		maxWorkers  = 8 // keeps a statement's memory small on a machine with many cores
		workerBytes = 16 << 20
	)
	if account.Tight() {
		return 1
	}
	return int(min(int64(runtime.GOMAXPROCS(0)), maxWorkers, max(2, account.Limit()/workerBytes)))
}
