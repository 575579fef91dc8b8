package fetch

import (
	"context"
	"errors"
	"io"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Plan returns what a Read without a Member would cover of the messages that exist now.
func Plan(ctx context.Context, c *kafka.Client, spec ReadSpec) ([]Range, error) {
	cursors, err := planCursors(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	ranges := make([]Range, len(cursors))
	for i, cur := range cursors {
		ranges[i] = cur.rest()
	}
	return ranges, nil
}

// Size returns how many offsets the ranges of Plan hold together.
func Size(ctx context.Context, c *kafka.Client, spec ReadSpec) (size int64, err error) {
	ranges, err := Plan(ctx, c, spec)
	for _, r := range ranges {
		size += r.To - r.From
	}
	return size, err
}

func planCursors(ctx context.Context, c *kafka.Client, spec ReadSpec) ([]*cursor, error) {
	spec.Member = nil
	w, err := newPlanner(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	return w.open(ctx, w.first, w.pick(w.first, nil), nil, false)
}

// Stretch is where a read begins and ends in one partition, as positions that can be committed.
type Stretch struct{ Start, End kafka.Commit }

// Stretches is Plan for a read that is to be committed. With MaxMessages it has to fetch
// them, since only that tells where each partition ends.
func Stretches(ctx context.Context, c *kafka.Client, spec ReadSpec) (map[kafka.TP]Stretch, error) {
	if spec.Window.MaxMessages > 0 {
		return fetchStretches(ctx, c, spec)
	}
	cursors, err := planCursors(ctx, c, spec)
	stretches := make(map[kafka.TP]Stretch, len(cursors))
	for _, cur := range cursors {
		start := cur.here().Start()
		end := start
		if to := cur.rest().To; to > start.Offset {
			end.Offset, end.Resume, end.Epoch = to, kafka.Resume{}, cur.knownEpoch
		}
		stretches[cur.TP] = Stretch{start, end}
	}
	return stretches, err
}

func fetchStretches(ctx context.Context, c *kafka.Client, spec ReadSpec) (map[kafka.TP]Stretch, error) {
	reader, err := Read(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	stretches := map[kafka.TP]Stretch{}
	for _, start := range reader.Starts() {
		stretches[start.TP] = Stretch{start, start}
	}
	for {
		chunk, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			return stretches, nil
		}
		if err != nil {
			return nil, err
		}
		if chunk.Next > chunk.From {
			end := chunk.Start()
			end.Offset, end.Resume = chunk.Next, kafka.Resume{}
			stretches[chunk.TP] = Stretch{stretches[chunk.TP].Start, end}
		}
	}
}
