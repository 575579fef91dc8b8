package engine

import (
	"context"
	"math"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// read is a SELECT from topics on the pure-Go executor.
type read struct {
	st       *statement
	bound    *boundQuery
	table    *table.Table
	compiled *exec.Plan
	key      offsets.QueryKey // set without a ConsumerGroupId

	// What an earlier pass has fixed of the window, for the next.
	starts map[kafka.TP]kafka.Commit
	ends   map[kafka.TP]int64
	spans  map[kafka.TP]kafka.Span
	tails  *scan.Tails
}

func (st *statement) planRead(b *boundQuery, t *table.Table) (*prepared, error) {
	// The window of a statement's one table is the statement's.
	st.cfg.Window = t.Config().Window
	rd := &read{st: st, bound: b, table: t, compiled: exec.New(b.tree, st.env)}
	if st.cfg.ConsumerGroupID == "" {
		rd.key = st.keyOf(b.query)
	}
	if err := rd.check(); err != nil {
		return nil, err
	}
	return &prepared{columns: b.tree.Columns, backEnd: rd, run: rd.run, explain: rd.explain}, nil
}

// announceWait tells the session's owner of a read that waits for messages.
func (st *statement) announceWait() {
	if tell := st.session.onLive; tell != nil && st.live() {
		tell(st.cfg.ReadDuration == config.Forever || st.cfg.Share)
	}
}

func (st *statement) live() bool { return isLive(&st.cfg) }

// checkRead refuses what neither executor may read.
func (st *statement) checkRead(t *table.Table) error {
	if st.views.checked != nil {
		return nil // CREATE VIEW only binds its query
	}
	if err := st.cfg.ValidateRead(); err != nil {
		return err
	}
	if err := st.checkWatchedRead(t); err != nil {
		return err
	}
	if err := st.session.tx.checkRead(t.Topics); err != nil {
		return err
	}
	if len(t.Topics) == 0 && t.Matches != nil && !isLive(t.Config()) {
		return sqlerr.UnknownTable.New("no topic matches the pattern").WithHint("it is a regular expression that must match a whole name")
	}
	if !st.cfg.AutoCommit && !st.cfg.Share {
		return nil
	}
	if st.session.client != nil && (st.cfg.AutoCommit || st.cfg.ImplicitAcks) {
		return sqlerr.Unsupported.New("the gateway cannot know which rows a client has used, so it refuses AutoCommit and Implicit acknowledgement").
			WithHint("call CommitOffset or Acknowledge")
	}
	return st.session.allow(Read, "a read that moves offsets")
}

func (rd *read) check() error {
	if rd.st.cfg.Share {
		return rd.checkShare()
	}
	switch {
	case rd.st.copying() != nil && rd.st.atomic() && rd.st.cfg.ReadDuration == config.Forever:
		return sqlerr.DueToTx(rd.st.refuseEndless("an INSERT in a transaction"))
	case rd.compiled.Blocking:
		return rd.st.refuseEndlessSummary("an aggregate or a sort")
	case rd.st.analyzing && rd.compiled.Limit < 0:
		return rd.st.refuseEndless("EXPLAIN ANALYZE")
	}
	return nil
}

func (st *statement) refuseEndless(what string) error {
	if st.cfg.ReadDuration != config.Forever {
		return nil
	}
	err := sqlerr.Unsupported.New("%s needs its read to end, and this one is endless", what)
	if st.listening() {
		return err.WithHint("select plain rows, and sum them up in the handler")
	}
	return err.WithHint("give ReadDuration a number of seconds")
}

// refuseEndlessSummary is refuseEndless for a query whose author may want a live figure.
func (st *statement) refuseEndlessSummary(what string) error {
	err := st.refuseEndless(what)
	if err == nil || st.consumer != nil {
		return err
	}
	e := sqlerr.From(err, sqlerr.Unsupported)
	return e.WithHint(`%s; for a live figure, leave ReadDuration out and repeat the statement with \watch in the kafkasql shell, or with kafkasql query --watch`, e.Hint)
}

// Live reports a read that waits for messages.
func (r *Result) Live() bool { return r.reads && r.st.live() }

// Endless reports a read that nothing in its statement, or in the properties of its table, will end.
func (r *Result) Endless() bool {
	cfg := &r.st.cfg
	return r.bound != nil && r.bound.tree.Root.Limit == nil && cfg.ReadDuration == config.Forever &&
		cfg.IdleTimeout == 0 && cfg.MaxReadTime == 0 && cfg.MaxMessages == 0 && cfg.EndAt.Kind == config.Unset
}

// readSpec describes a read of the table from outside any group.
func (st *statement) readSpec(t *table.Table, bounds narrow.Bounds) fetch.ReadSpec {
	return fetch.ReadSpec{
		Topics: t.Topics, TopicIDs: st.view.TopicIDs(), MoreTopics: t.Matches, Window: fetch.WindowOf(t.Config()), Bounds: bounds,
		Memory: st.memory, Group: st.cfg.ConsumerGroupID, Kept: st.ownCommits(t.Config(), offsets.QueryKey{}), Staged: st.staged[st.groupID()],
		Hold: st.window.held(), Since: st.view.Began(), Confirm: st.view.Confirm, Notice: func(text string) { st.notify("%s", text) },
	}
}

// ownCommits returns what finds a query's commits, or nil with a ConsumerGroupId.
func (st *statement) ownCommits(cfg *config.Config, key offsets.QueryKey) func(context.Context) (map[kafka.TP]kafka.Commit, error) {
	if st.cfg.ConsumerGroupID != "" {
		return nil
	}
	return st.own.Starts(key, cfg.IsSet("StartFrom"), st.window != nil)
}

func (rd *read) spec() fetch.ReadSpec {
	c := rd.compiled
	spec := rd.st.readSpec(rd.table, c.Bounds)
	spec.Kept, spec.Complete = rd.st.ownCommits(rd.table.Config(), rd.key), c.Blocking
	if !c.Blocking && c.Limit > 0 {
		spec.WantRows = rd.rowsWanted()
	}
	spec.Starts, spec.Ends, spec.Spans = rd.starts, rd.ends, rd.spans
	if rd.spans != nil {
		spec.Window.Window = config.Window{ReadUncommitted: spec.Window.ReadUncommitted, ContinueOnDataLoss: spec.Window.ContinueOnDataLoss}
		spec.Topics, spec.MoreTopics = nil, nil
		for tp := range rd.spans {
			spec.Topics = append(spec.Topics, tp.Topic)
		}
	}
	return spec
}

// rowsWanted is LIMIT plus OFFSET, without overflow.
func (rd *read) rowsWanted() int64 {
	return rd.compiled.Limit + min(rd.compiled.Offset, math.MaxInt64-rd.compiled.Limit)
}

func (rd *read) want() table.Want {
	want := rd.bound.tables.want(rd.table, rd.compiled.Used, rd.compiled.Star)
	if rd.compiled.Blocking {
		want.Survey = &rd.bound.tables.survey
	}
	return want
}

func (rd *read) task() *scan.Task {
	return &scan.Task{Table: rd.table, Want: rd.want(), Project: func() scan.Projection { return projectionOf(rd.compiled) }}
}

func (rd *read) scanOptions() scan.Options {
	o := rd.st.scanOptions(rd.table, rd.spec(), rd.want())
	if rd.compiled.Blocking && o.Want.Identified {
		o.Question = new(rd.bound.tree.Root.Question(&rd.st.env))
	}
	return o
}

func (st *statement) scanOptions(t *table.Table, spec fetch.ReadSpec, want table.Want) scan.Options {
	return scan.Options{Client: st.db.client, Read: spec, Table: t, Want: want, Progress: &st.record.progress, Cache: st.db.cache}
}

// joins reports that the read takes only the partitions that its group assigns it.
// Tools wrap the queries that they send, and count on seeing every partition.
func (rd *read) joins() bool {
	if rd.st.analyzing || rd.st.watched || rd.bound.tree.Flattened && !rd.st.live() {
		return false
	}
	return rd.st.cfg.ConsumerGroupID != "" && !rd.compiled.Blocking && rd.st.cfg.Partitions == nil
}

func (rd *read) run(ctx context.Context) (_ *Result, err error) {
	rd.st.setExecutor(pureGo)
	rd.st.announceWait()
	if rd.compiled.Limit == 0 {
		if err := rd.st.checkCurrent(ctx); err != nil {
			return nil, err
		}
		r := rd.st.fixedResult("SELECT", rd.compiled.Columns, nil)
		// It is the latest read, so a commit must not fall back to the one before.
		rd.st.beginRead(r, rd.table.Topics)
		r.ended, r.ledger = true, offsets.NewLedger(rd.st.groupID(), nil, rd.key, nil)
		rd.st.session.keepRead(r)
		return r, nil
	}
	if err := rd.st.memory.Admit(readBytes); err != nil {
		return nil, err
	}
	r := rd.st.openResult(ctx, rd.compiled.Columns)
	defer func() {
		if err != nil {
			r.cancel()
		}
	}()
	rd.st.beginRead(r, rd.table.Topics)
	r.bound, r.backEnd, r.blocking = rd.bound, rd, rd.compiled.Blocking
	r.refusal = rd.st.refusal(rd.bound.tree.Outline(), rd.bound.tree.Root.From.Scan, !r.blocking)
	if err := rd.st.checkReported(r); err != nil {
		return nil, err
	}
	if rd.st.live() {
		r.extends = rd.st.window.held()
	}
	if err := rd.start(r); err != nil {
		return nil, err
	}
	rd.st.armAutoCommit(r)
	return r.register(), nil
}

func (st *statement) armAutoCommit(r *Result) {
	switch {
	case !st.cfg.AutoCommit || !r.reads:
	case st.session.report != nil && st.copying() == nil && !st.live():
		// The report commits it, once all its statements have seen these messages.
	case r.refusal != nil:
		st.notify("AutoCommit leaves the offsets alone: %s", sqlerr.From(r.refusal, sqlerr.CannotCommit).Message)
	default:
		r.commitAt = time.Now().Add(st.cfg.AutoCommitInterval)
	}
}
