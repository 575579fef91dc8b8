package scan

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/table"
)

func (o *Options) need() cache.Need {
	return cache.Need{Client: o.Client, Spec: o.Read, Table: o.Table, Want: o.wanted(), Question: o.Question}
}

// Foresee tells what a scan of a window would get from the cache now.
func Foresee(ctx context.Context, o Options, window []fetch.Range) (cache.Outlook, error) {
	return o.Cache.Foresee(ctx, o.need(), window)
}

// refetch gives a chunk that the cache stood in for its messages after all, for a task
// that wants other columns or rows of it.
func (s *Scan) refetch(ctx context.Context, chunk *records.Chunk) error {
	read := s.options.Read
	spec := fetch.ReadSpec{
		Topics: []string{chunk.Topic}, TopicIDs: read.TopicIDs, Window: read.Window, Memory: read.Memory, Notice: read.Notice,
		Bounds: narrow.All(), Spans: map[kafka.TP]kafka.Span{chunk.TP: {From: chunk.From, To: chunk.Next}},
	}
	spec.Window.Window = config.Window{ReadUncommitted: read.Window.ReadUncommitted, ContinueOnDataLoss: read.Window.ContinueOnDataLoss}
	reader, err := fetch.Read(ctx, s.options.Client, spec)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		part, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		chunk.Absorb(part)
	}
	chunk.Note = nil
	s.options.Progress.Add(fetch.Stats{Messages: chunk.Count(), Bytes: int64(chunk.Bytes), Known: -chunk.Known})
	return nil
}

// forOthers decodes a worker's chunks once more, with the columns that other statements wait for.
type forOthers struct {
	columns []int
	decoder *table.Decoder
	rows    table.Rows
}

// decode leaves any fault to the statements that want the column, which then read it themselves.
func (f *forOthers) decode(ctx context.Context, o *Options, chunk *records.Chunk) {
	ticket := cache.TicketOf(chunk)
	if ticket == nil || ticket.ForOthers == nil {
		return
	}
	if f.decoder == nil || !slices.Equal(f.columns, ticket.OthersWant) {
		f.close()
		f.columns = ticket.OthersWant
		f.decoder = o.Table.NewDecoder(table.Want{Columns: f.columns, Follows: o.Want.Follows, Identified: true, Memory: o.Want.Memory})
	}
	var err error
	for f.decoder.Open(chunk, chunk.From); f.decoder.More(); {
		err = f.decoder.Next(ctx, &f.rows)
		ticket.ForOthers.Add(&f.rows)
	}
	ticket.ForOthers.Done(err == nil)
}

func (f *forOthers) close() {
	if f.decoder != nil {
		f.decoder.Close()
	}
}
