package kafka

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// unbounded is the offset or time of a limit that is not set.
const unbounded = math.MaxInt64

// Span is the offsets [From, To).
type Span struct{ From, To int64 }

// Range is what a read covers of one partition.
type Range struct {
	TP
	Span
	LogEnd int64 // the end before EndAt and Bounds
}

// Window holds the options that say where a read starts and ends, and what it puts up with.
type Window struct {
	config.Window
	ResetToLatest   bool // start at the end where there is no commit
	Timeout         time.Duration
	MaxMessageBytes int64
}

// WindowOf returns the Window that a statement's properties ask for.
func WindowOf(cfg *config.Config) Window {
	return Window{Window: cfg.Window, ResetToLatest: cfg.ResetToLatest, Timeout: cfg.Timeout, MaxMessageBytes: cfg.MaxMessageBytes}
}

// ReadSpec says what to read.
type ReadSpec struct {
	Topics []string
	// TopicIDs are those of the topics that the statement was planned for.
	TopicIDs map[string]TopicID
	// MoreTopics, if set, is polled during a live read. Topics that are new in
	// its answer are read from their beginning.
	MoreTopics func(context.Context) ([]string, error)
	Window     Window
	Memory     *memory.Account // charged for what is fetched ahead; may be nil

	Group string // whose commits to start from, or ""
	// Kept, if set, returns the commits, and the broker is not asked for them.
	Kept   func(context.Context) (map[TP]Commit, error)
	Member *Member       // nil reads every partition
	Staged map[TP]Commit // these count in place of the group's commits
	Bounds narrow.Bounds // narrow.All() for none

	// Starts, from an earlier Reader, goes before StartFrom and all commits.
	Starts map[TP]Commit
	// Ends, the LogEnds of an earlier Plan, limits the read to those partitions
	// and ends. Spans names the very offsets. With either, nothing is waited for.
	Ends  map[TP]int64
	Spans map[TP]Span

	WantRows int64 // a LIMIT, to size the first fetches, or 0
	Complete bool  // a part of the messages would give a wrong answer
	Notice   func(string)
}

// window works out where a read starts and ends in each partition.
type window struct {
	ReadSpec
	c     *Client
	first layout // when the read began
}

func (c *Client) newWindow(ctx context.Context, spec ReadSpec) (*window, error) {
	w := &window{ReadSpec: spec, c: c}
	w.Topics = slices.DeleteFunc(union(spec.Topics, nil), func(t string) bool { return !spec.Bounds.KeepsTopic(t) })
	var err error
	if w.first, err = c.layoutOf(ctx, w.Topics, spec.MoreTopics != nil); err != nil {
		return nil, err
	}
	if len(w.first) == 0 {
		return w, nil
	}
	if err := w.checkTopics(); err != nil {
		return nil, err
	}
	for _, p := range w.Window.Partitions {
		if !slices.ContainsFunc(w.Topics, func(t string) bool { _, ok := w.first[TP{t, p}]; return ok }) {
			return nil, sqlerr.InvalidArgument.New("Partitions names partition %d, which %q does not have", p, w.Topics[0]).
				WithHint("sys_partitions lists them")
		}
	}
	return w, nil
}

// checkTopics refuses a topic that is not the one which was planned for.
func (w *window) checkTopics() error {
	for tp, l := range w.first {
		switch {
		case !l.topicID.Differs(w.TopicIDs[tp.Topic]):
		case w.Ends == nil && w.Spans == nil:
			return StalePlan(tp.Topic)
		default:
			return deletedTopic(tp)
		}
	}
	return nil
}

func (w *window) notice(format string, args ...any) {
	if w.Notice != nil {
		w.Notice(fmt.Sprintf(format, args...))
	}
}

func (w *window) stable() bool { return !w.Window.ReadUncommitted }

// waits reports whether the read goes on past the messages that exist.
func (w *window) waits() bool { return w.Window.ReadDuration > 0 && w.Ends == nil && w.Spans == nil }

// pick returns the partitions that the read covers, given a Member's leases.
func (w *window) pick(where layout, leases map[TP]Lease) []TP {
	return slices.DeleteFunc(sortedTPs(where), func(tp TP) bool {
		_, ended := w.Ends[tp]
		_, spanned := w.Spans[tp]
		return !w.Bounds.Keeps(tp.Topic, tp.Partition) ||
			w.Window.Partitions != nil && !slices.Contains(w.Window.Partitions, tp.Partition) ||
			w.Ends != nil && !ended || w.Spans != nil && !spanned || w.Member != nil && leases[tp] == 0
	})
}

// open returns a cursor for each partition. late says that the read has already
// begun, so that they were gained in a rebalance or newly created.
func (w *window) open(ctx context.Context, where layout, tps []TP, leases map[TP]Lease, late bool) ([]*cursor, error) {
	cursors := make([]*cursor, len(tps))
	for i, tp := range tps {
		cursors[i] = newCursor(tp, where[tp], w.Spans[tp])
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
	origins, err := w.origins(ctx, where, tps, commits)
	if err != nil {
		return nil, err
	}
	for _, cur := range cursors {
		cur.origin = origins[cur.Topic]
	}
	extents, err := w.c.extents(ctx, where, tps, w.stable())
	if err != nil {
		return nil, err
	}
	for tp, e := range extents {
		if end, ok := w.Ends[tp]; ok {
			extents[tp] = extent{e.start, max(end, e.start), max(end, e.high), e.epoch}
		}
	}
	if !w.waits() && w.Ends == nil {
		w.noteOpen(extents)
	}
	if err := w.place(ctx, where, cursors, extents, commits); err != nil {
		return nil, err
	}
	return cursors, w.narrow(ctx, where, cursors)
}

func (w *window) noteOpen(extents map[TP]extent) {
	open := slices.DeleteFunc(sortedTPs(extents), func(tp TP) bool { return extents[tp].end == extents[tp].high })
	if len(open) > 0 {
		w.notice("an open transaction in %s hides the messages after its start; read again once it ends, or set IsolationLevel=ReadUncommitted", nameAll(open))
	}
}

// place sets each cursor's start, end and stop from the properties.
func (w *window) place(ctx context.Context, where layout, cursors []*cursor, extents map[TP]extent, commits map[TP]Commit) error {
	from := w.Window.StartFrom
	if from.Kind == config.Unset && w.Window.ResetToLatest {
		from.Kind = config.Latest
	}
	starts, err := w.c.locate(ctx, w.Window, where, extents, from)
	if err != nil {
		return err
	}
	cuts, err := w.c.cuts(ctx, where, reachesOf(commits, where))
	if err != nil {
		return err
	}
	var gone, resumed []TP
	for _, cur := range cursors {
		e := extents[cur.TP]
		cur.pos, cur.end, cur.known, cur.stop = starts[cur.TP], e.end, e.end, unbounded
		cur.epoch, cur.knownEpoch = e.epoch, e.epoch
		if w.Bounds.MaxOffset != unbounded {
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
			if cur.pos > max(e.start, w.Bounds.MinOffset) || cur.resume.Row > 0 {
				resumed = append(resumed, cur.TP)
			}
		case w.added(cur):
			cur.pos = e.start
		case from.Kind == config.AtOffset:
			cur.first = from.N
			if from.N < e.start {
				gone = append(gone, cur.TP)
			}
		}
	}
	if len(gone) > 0 {
		w.notice("offset %d is no longer in %s; the read starts at the oldest message there", from.N, nameAll(gone))
	}
	if len(resumed) > 0 && w.Complete && w.Starts == nil {
		w.notice("the answer leaves out the messages before the committed offset of %s; StartFrom = Earliest takes them in", nameAll(resumed))
	}
	return w.placeEnds(ctx, where, cursors, extents)
}

func lostRange(tp TP, from, to int64) *sqlerr.Error {
	return sqlerr.DataLoss.New("offsets %d to %d were deleted before they were read", from, to-1).In(tp.Topic, tp.Partition, -1)
}

// lose applies OnDataLoss.
func (w *window) lose(err *sqlerr.Error) error {
	if !w.Window.ContinueOnDataLoss {
		return err.WithHint("set OnDataLoss=Continue to go on with the messages that are left")
	}
	w.notice("%s", err.Detail())
	return nil
}

// placeEnds applies an EndAt that takes a look at the log.
func (w *window) placeEnds(ctx context.Context, where layout, cursors []*cursor, extents map[TP]extent) error {
	at := w.Window.EndAt
	if at.Kind == config.Unset || at.Kind == config.AtOffset {
		return nil
	}
	if at.Kind == config.AtTime {
		for _, cur := range cursors {
			extents[cur.TP] = extent{start: cur.pos, end: max(cur.pos, cur.end)}
		}
	}
	stops, err := w.c.locate(ctx, w.Window, where, extents, at)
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
func (w *window) narrow(ctx context.Context, where layout, cursors []*cursor) (err error) {
	var timed map[TP]int64
	if w.Bounds.MinTime > 0 {
		var unread []TP
		for _, cur := range cursors {
			if cur.pos < cur.limit(false) {
				unread = append(unread, cur.TP)
			}
		}
		if timed, err = w.c.offsetsSince(ctx, where, unread, w.Bounds.MinTime); err != nil {
			return err
		}
	}
	for _, cur := range cursors {
		if from := min(max(w.Bounds.MinOffset, timed[cur.TP]), cur.end, cur.stop); from > cur.pos {
			cur.pos, cur.resume, cur.epoch = from, Resume{}, cur.knownEpoch
		}
	}
	return nil
}

// locate returns the offset of a point within each extent.
func (c *Client) locate(ctx context.Context, win Window, where layout, extents map[TP]extent, p config.Point) (map[TP]int64, error) {
	if p.Kind == config.AtTime {
		return c.locateTime(ctx, win, where, extents, p.N)
	}
	offsets := make(map[TP]int64, len(extents))
	for tp, e := range extents {
		offset := e.start
		switch p.Kind {
		case config.Latest:
			offset = e.end
		case config.AtOffset:
			offset = p.N
		case config.FromEnd:
			offset = e.end - p.N
		}
		offsets[tp] = min(max(offset, e.start), e.end)
	}
	return offsets, nil
}

// Plan returns what Read would cover of the messages that exist now.
func (c *Client) Plan(ctx context.Context, spec ReadSpec) ([]Range, error) {
	w, err := c.newWindow(ctx, spec)
	if err != nil {
		return nil, err
	}
	var leases map[TP]Lease
	if w.Member != nil {
		assigned, err := w.Member.subscribeAll(ctx, spec.Topics, w.first)
		if err != nil {
			return nil, err
		}
		leases = assigned.leases
	}
	cursors, err := w.open(ctx, w.first, w.pick(w.first, leases), leases, false)
	if err != nil {
		return nil, err
	}
	ranges := make([]Range, len(cursors))
	for i, cur := range cursors {
		ranges[i] = Range{cur.TP, Span{cur.pos, max(cur.pos, cur.limit(false))}, cur.end}
	}
	return ranges, nil
}

// Resolve returns the offset of a point in the given partitions, or in all of
// them for nil. An offset that the log does not reach is an error.
func (c *Client) Resolve(ctx context.Context, topic string, partitions []int32, to config.Point) (map[TP]int64, error) {
	where, err := c.layoutOf(ctx, []string{topic}, false)
	if err != nil {
		return nil, err
	}
	var tps []TP
	for _, p := range partitions {
		if _, ok := where[TP{topic, p}]; !ok {
			return nil, sqlerr.InvalidArgument.New("topic %q has no partition %d", topic, p).
				WithHint("its partitions are 0 to %d", len(where)-1)
		}
		tps = append(tps, TP{topic, p})
	}
	if tps == nil {
		tps = sortedTPs(where)
	}
	tps = slices.Compact(slices.SortedFunc(slices.Values(tps), compareTPs))
	extents, err := c.extents(ctx, where, tps, !c.cfg.ReadUncommitted)
	if err != nil {
		return nil, err
	}
	offsets, err := c.locate(ctx, WindowOf(c.cfg), where, extents, to)
	if err != nil || to.Kind != config.AtOffset {
		return offsets, err
	}
	for _, tp := range tps {
		if e := extents[tp]; to.N < e.start || to.N > e.high {
			return nil, sqlerr.InvalidArgument.New("the offset is outside the log, which runs from %d to %d", e.start, e.high).
				WithHint("give an offset in that range, Earliest or Latest").In(topic, tp.Partition, to.N)
		}
		offsets[tp] = to.N
	}
	return offsets, nil
}
