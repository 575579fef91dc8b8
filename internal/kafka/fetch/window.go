package fetch

import (
	"context"
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// planner works out a read's window: where it starts and ends in each partition.
type planner struct {
	ReadSpec
	c     *kafka.Client
	first kafka.Leaders // when the read began
	// listed has the extents that came with first, if any did.
	listed map[kafka.TP]kafka.Extent
}

func newPlanner(ctx context.Context, c *kafka.Client, spec ReadSpec) (*planner, error) {
	w := &planner{ReadSpec: spec, c: c}
	w.Topics = slices.DeleteFunc(kafka.Union(spec.Topics), func(t string) bool { return !spec.Bounds.KeepsTopic(t) })
	if err := w.list(ctx); err != nil {
		return nil, err
	}
	if len(w.first) == 0 {
		return w, nil
	}
	if err := w.checkTopics(); err != nil {
		return nil, err
	}
	for _, p := range w.Window.Partitions {
		if !slices.ContainsFunc(w.Topics, func(t string) bool { _, ok := w.first[kafka.TP{Topic: t, Partition: p}]; return ok }) {
			return nil, sqlerr.InvalidArgument.New("Partitions names partition %d, which %q does not have", p, w.Topics[0]).
				WithHint("sys_partitions lists them")
		}
	}
	return w, nil
}

// list finds the leaders. The extents come with them, unless they must follow commits.
func (w *planner) list(ctx context.Context) (err error) {
	order := kafka.ListOrder{Topics: w.Topics, Optional: w.MoreTopics != nil, Stable: w.stable()}
	if w.Window.ReadDuration == 0 {
		order.Since = w.Since
	}
	fromGroup := w.Group != "" && w.Window.StartFrom.Kind == config.Unset
	if w.Member == nil && w.Starts == nil && w.Spans == nil && !fromGroup {
		order.Wants = func(tp kafka.TP) bool { return w.Hold != nil || w.MayCover(tp) }
	}
	w.first, w.listed, err = w.c.List(ctx, order)
	if err == nil && w.Confirm != nil {
		return w.Confirm()
	}
	return err
}

// checkTopics refuses a topic that is not the one which was planned for.
func (w *planner) checkTopics() error {
	for tp, l := range w.first {
		switch {
		case !l.TopicID.Differs(w.TopicIDs[tp.Topic]):
		case w.Ends == nil && w.Spans == nil:
			return kafka.StalePlan(tp.Topic)
		default:
			return deletedTopic(tp)
		}
	}
	return nil
}

func (w *planner) notice(format string, args ...any) {
	if w.Notice != nil {
		w.Notice(fmt.Sprintf(format, args...))
	}
}

func (w *planner) stable() bool { return !w.Window.ReadUncommitted }

// waits reports whether the read goes on past the messages that exist.
func (w *planner) waits() bool { return w.Window.ReadDuration > 0 && w.Ends == nil && w.Spans == nil }

// pick returns the partitions that the read covers, given a Member's leases.
func (w *planner) pick(leaders kafka.Leaders, leases map[kafka.TP]kafka.Lease) []kafka.TP {
	return slices.DeleteFunc(kafka.SortedTPs(leaders), func(tp kafka.TP) bool {
		return !w.MayCover(tp) || w.Member != nil && leases[tp] == 0
	})
}

// open returns a cursor for each partition. late says that the read has already
// begun, so that they were gained in a rebalance or newly created.
func (w *planner) open(ctx context.Context, leaders kafka.Leaders, tps []kafka.TP, leases map[kafka.TP]kafka.Lease, late bool) ([]*cursor, error) {
	cursors := make([]*cursor, len(tps))
	for i, tp := range tps {
		cursors[i] = newCursor(tp, leaders[tp], w.Spans[tp])
		cursors[i].lease = leases[tp]
	}
	if len(tps) == 0 {
		return nil, nil
	}
	// Commits come first: the ends listed after them cannot be behind them.
	commits, err := w.commits(ctx, tps, leases, late)
	if err != nil {
		return nil, err
	}
	if w.Spans != nil {
		for _, cur := range cursors {
			if commit, ok := commits[cur.TP]; ok && commit.Offset == cur.pos {
				cur.resume = commit.Resume
			}
		}
		return cursors, nil
	}
	origins, err := w.origins(ctx, leaders, tps, commits)
	if err != nil {
		return nil, err
	}
	for _, cur := range cursors {
		cur.origin = origins[cur.Topic]
	}
	logs, err := w.logsOf(ctx, leaders, tps, late || len(commits) > 0)
	if err != nil {
		return nil, err
	}
	if err := w.place(ctx, leaders, cursors, logs, commits); err != nil {
		return nil, err
	}
	if err := w.narrow(ctx, leaders, cursors); err != nil {
		return nil, err
	}
	return cursors, w.checkHeld(logs, cursors)
}

// place sets each cursor's start, end and stop from the properties.
func (w *planner) place(ctx context.Context, leaders kafka.Leaders, cursors []*cursor, logs logs, commits map[kafka.TP]kafka.Commit) error {
	from, extents := w.Window.StartFrom, logs.visible
	if from.Kind == config.Unset && w.Window.ResetToLatest {
		from.Kind = config.Latest
	}
	starts, err := locate(ctx, w.c, w.Window, leaders, logs.forStart(from), from)
	if err != nil {
		return err
	}
	cuts, err := w.c.Cuts(ctx, leaders, reachesOf(commits, leaders))
	if err != nil {
		return err
	}
	var gone, resumed []kafka.TP
	for _, cur := range cursors {
		e := extents[cur.TP]
		cur.pos, cur.end, cur.known, cur.stop = starts[cur.TP], e.End, e.End, kafka.Unbounded
		cur.epoch, cur.knownEpoch = e.Epoch, e.Epoch
		if w.Bounds.MaxOffset != kafka.Unbounded {
			cur.stop = max(w.Bounds.MaxOffset+1, 0)
		}
		if w.Window.EndAt.Kind == config.AtOffset {
			cur.stop = min(cur.stop, w.Window.EndAt.N)
		}
		commit, committed := commits[cur.TP]
		switch {
		case committed:
			if err := w.resume(cur, commit, e, cuts); err != nil {
				return err
			}
			if cur.pos > max(e.Start, w.Bounds.MinOffset) || cur.resume.Row > 0 {
				resumed = append(resumed, cur.TP)
			}
		case w.added(cur):
			cur.pos = e.Start
		case from.Kind == config.AtOffset:
			cur.first = from.N
			if from.N < e.Start {
				gone = append(gone, cur.TP)
			}
		}
	}
	if len(gone) > 0 {
		w.notice("offset %d is no longer in %s; the read starts at the oldest message there", from.N, kafka.NamePartitions(gone...))
	}
	if len(resumed) > 0 && w.Complete && w.Starts == nil {
		w.notice("the answer leaves out the messages before the committed offset of %s; StartFrom = Earliest takes them in", kafka.NamePartitions(resumed...))
	}
	return w.placeEnds(ctx, leaders, cursors, extents)
}

func lostRange(tp kafka.TP, from, to int64) *sqlerr.Error {
	return sqlerr.DataLoss.New("offsets %d to %d were deleted before they were read", from, to-1).In(tp.Topic, tp.Partition, -1)
}

// lose applies OnDataLoss.
func (w *planner) lose(err *sqlerr.Error) error {
	if !w.Window.ContinueOnDataLoss {
		return err.WithHint("set OnDataLoss=Continue to go on with the messages that are left")
	}
	w.notice("%s", err.Detail())
	return nil
}

// placeEnds applies an EndAt that takes a look at the log.
func (w *planner) placeEnds(ctx context.Context, leaders kafka.Leaders, cursors []*cursor, extents map[kafka.TP]kafka.Extent) error {
	at := w.Window.EndAt
	if at.Kind == config.Unset || at.Kind == config.AtOffset {
		return nil
	}
	if at.Kind == config.AtTime {
		for _, cur := range cursors {
			extents[cur.TP] = kafka.Extent{Start: cur.pos, End: max(cur.pos, cur.end)}
		}
	}
	stops, err := locate(ctx, w.c, w.Window, leaders, extents, at)
	for _, cur := range cursors {
		if at.Kind == config.AtTime && stops[cur.TP] >= cur.end {
			cur.stopTime = at.N // that message is yet to come
		} else {
			cur.stop = min(cur.stop, stops[cur.TP])
		}
	}
	return err
}

// narrow moves the starts past what the conditions rule out. A start never
// passes the window's end, as it may be committed.
func (w *planner) narrow(ctx context.Context, leaders kafka.Leaders, cursors []*cursor) (err error) {
	var timed map[kafka.TP]int64
	if w.Bounds.MinTime > 0 {
		var unread []kafka.TP
		for _, cur := range cursors {
			if cur.pos < cur.limit(false) {
				unread = append(unread, cur.TP)
			}
		}
		if timed, err = w.c.OffsetsSince(ctx, leaders, unread, w.Bounds.MinTime); err != nil {
			return err
		}
	}
	for _, cur := range cursors {
		if from := min(max(w.Bounds.MinOffset, timed[cur.TP]), cur.end, cur.stop); from > cur.pos {
			cur.pos, cur.resume, cur.epoch = from, kafka.Resume{}, cur.knownEpoch
		}
	}
	return nil
}
