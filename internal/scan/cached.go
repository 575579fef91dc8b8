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
		if err := chunk.Absorb(part); err != nil {
			return err
		}
	}
	chunk.Note = nil
	s.options.Progress.Add(fetch.Stats{Messages: chunk.Count(), Bytes: int64(chunk.Bytes), Known: -chunk.Known})
	return nil
}

// joinOutdated makes one chunk of a known one and those at hand after it, since each would
// take a round trip of its own to refetch. s.turn is held.
func (s *Scan) joinOutdated(ctx context.Context, chunk *records.Chunk) error {
	const mostBytes = 4 << 20
	for bytes := cache.TicketOf(chunk).Bytes(); chunk.Followed && bytes < mostBytes; {
		next, err := s.reader.Next(ctx)
		if err != nil {
			return err
		}
		s.cached.Take(next)
		bytes += max(cache.TicketOf(next).Bytes(), int64(next.Bytes))
		chunk.Next, chunk.Epoch, chunk.Followed = next.Next, max(chunk.Epoch, next.Epoch), next.Followed
		chunk.Known += next.Known
	}
	return nil
}

// forOthers decodes a worker's chunks once more, with the columns that other statements wait for.
type forOthers struct {
	decoders map[*table.Table]*otherDecoder
	rows     table.Rows
}

type otherDecoder struct {
	*table.Decoder
	columns []int
}

// decode leaves any fault to the statements that want the column, which then read it themselves.
func (f *forOthers) decode(ctx context.Context, o *Options, chunk *records.Chunk) {
	for _, other := range cache.TicketOf(chunk).Others {
		d := f.decoders[other.Table]
		if d == nil || !slices.Equal(d.columns, other.Columns) {
			d.close()
			want := table.Want{Columns: other.Columns, Follows: o.Want.Follows, Identified: true, Memory: o.Want.Memory}
			d = &otherDecoder{other.Table.NewDecoder(want), other.Columns}
			f.decoders[other.Table] = d
		}
		var err error
		for d.Open(chunk, chunk.From); d.More(); {
			err = d.Next(ctx, &f.rows)
			other.Piece.Add(&f.rows)
		}
		other.Piece.Done(err == nil)
	}
}

func (d *otherDecoder) close() {
	if d != nil {
		d.Close()
	}
}

func (f *forOthers) close() {
	for _, d := range f.decoders {
		d.close()
	}
}
