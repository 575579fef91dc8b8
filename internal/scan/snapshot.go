package scan

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Snapshot is a window that is fixed once, so that all the scans of a statement
// see the same messages however late they start.
type Snapshot struct {
	starts  map[kafka.TP]kafka.Commit // set if they are counted from the log's end
	commits map[kafka.TP]kafka.Commit // set if the scans start from the group's
	ends    map[kafka.TP]int64
	spans   map[kafka.TP]kafka.Span // set if they name the very offsets
}

// SnapshotOf returns the window of exactly these messages.
func SnapshotOf(stretches map[kafka.TP]fetch.Stretch) *Snapshot {
	s := &Snapshot{starts: map[kafka.TP]kafka.Commit{}, spans: map[kafka.TP]kafka.Span{}}
	for tp, stretch := range stretches {
		s.starts[tp], s.spans[tp] = stretch.Start, kafka.Span{From: stretch.Start.Offset, To: stretch.End.Offset}
	}
	return s
}

// FixStarts settles the starts that depend on when they are asked for.
func (s *Snapshot) FixStarts(ctx context.Context, client *kafka.Client, read fetch.ReadSpec) (err error) {
	read.Complete = true
	switch from := read.Window.StartFrom.Kind; {
	case len(read.Topics) == 0:
	case from == config.Latest, from == config.FromEnd, from == config.Unset && read.Window.ResetToLatest:
		reader, err := fetch.Read(ctx, client, read)
		if err != nil {
			return err
		}
		defer reader.Close()
		s.starts = map[kafka.TP]kafka.Commit{}
		for _, start := range reader.Starts() {
			s.starts[start.TP] = start
		}
	case from == config.Unset:
		s.commits, err = fetch.Commits(ctx, client, read)
	}
	return err
}

// FixEnds ends some windows where the logs end now.
func FixEnds(ctx context.Context, client *kafka.Client, read fetch.ReadSpec, snapshots []*Snapshot) error {
	whole := fetch.ReadSpec{Topics: read.Topics, TopicIDs: read.TopicIDs, Window: read.Window, Bounds: narrow.All(), Notice: read.Notice}
	whole.Window.StartFrom, whole.Window.EndAt = config.Point{Kind: config.Latest}, config.Point{}
	whole.Confirm, whole.Hold = read.Confirm, read.Hold
	hasStarts := func(s *Snapshot) bool { return len(s.commits) > 0 || len(s.starts) > 0 }
	if !slices.ContainsFunc(snapshots, hasStarts) { // or else the ends must be listed after them
		whole.Since = read.Since
	}
	ranges, err := fetch.Plan(ctx, client, whole)
	ends := make(map[kafka.TP]int64, len(ranges))
	for _, r := range ranges {
		ends[r.TP] = r.LogEnd
	}
	for _, s := range snapshots {
		s.ends = ends
	}
	return err
}

// Confine returns a read of a table that keeps within the snapshot.
func (s *Snapshot) Confine(read fetch.ReadSpec, kind table.Kind) fetch.ReadSpec {
	read.Ends, read.Complete = s.ends, true
	read.MoreTopics, read.Window.ReadDuration = nil, 0
	if s.spans != nil {
		read.Spans, read.Window.MaxMessages = s.spans, 0
	}
	if s.commits != nil {
		read.Kept = func(context.Context) (map[kafka.TP]kafka.Commit, error) { return s.commits, nil }
	}
	switch {
	case kind == table.Latest: // any message may be the last of its key
		read.Window.StartFrom, read.Bounds = config.Point{Kind: config.Earliest}, narrow.All()
		read.Group, read.Staged = "", nil
	case s.starts != nil:
		read.Starts = s.starts
		read.Window.StartFrom, read.Window.ResetToLatest = config.Point{}, false
	}
	return read
}
