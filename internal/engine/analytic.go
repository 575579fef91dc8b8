package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const analyticsName = "analytics"

// analytic is a query on the analytics executor, and the catalog that it sees.
type analytic struct {
	st       *statement
	compiled bridge.Plan

	mu      sync.Mutex
	sources map[string]bridge.Source
	// The window, fixed once for all the scans of a topic.
	ends   map[kafka.TP]int64
	starts map[kafka.TP]kafka.Commit
	kept   map[kafka.TP]kafka.Commit // the group's commits
}

// planAnalytic takes the pure-Go executor's reason for refusing, if it was asked.
func (st *statement) planAnalytic(ctx context.Context, q *sqlparse.Query, reason error) (*prepared, error) {
	if st.db.analytics == nil {
		return nil, errNoAnalytics(q, reason)
	}
	a := &analytic{st: st, sources: map[string]bridge.Source{}}
	var err error
	a.compiled, err = st.db.analytics.Prepare(ctx, &bridge.Query{
		Tokens: q.Tokens, Args: st.env.Args, Tables: a, MaxMemory: st.cfg.MaxMemory, Memory: st.memory,
		Now: st.env.Now, Zone: st.session.zone, Client: st.session.client,
	})
	if errors.Is(err, sqlerr.Syntax) && q.Err != nil && sqlerr.From(err, sqlerr.Syntax).Position == 0 {
		err = q.Err
	}
	if err != nil {
		return nil, err
	}
	st.expectAll(a.compiled.ParamTypes())
	return &prepared{columns: a.compiled.Columns(), run: a.run, explain: a.explain, discard: a.compiled.Close}, nil
}

func errNoAnalytics(q *sqlparse.Query, reason error) error {
	if q.Err != nil {
		return q.Err
	}
	const fix = `add import _ "github.com/kafkasql/kafkasql/analytics", which needs cgo`
	if reason == nil {
		return sqlerr.NeedsAnalytics.New("%s needs the analytics package", q.Reason).WithHint(fix)
	}
	e := sqlerr.From(reason, sqlerr.NeedsAnalytics)
	if e.Hint != "" && !strings.Contains(e.Hint, analyticsName) {
		return e.WithHint("%s Otherwise %s", e.Hint, fix)
	}
	return e.WithHint(fix)
}

// Open resolves a table of the query.
func (a *analytic) Open(ctx context.Context, ref *sqlparse.Table) (bridge.Source, error) {
	if system := systemTable(ref); system != nil {
		return a.keep(system.Name, &systemSource{st: a.st, table: system}), nil
	}
	t, err := a.st.topicTable(ctx, ref)
	if err != nil {
		return nil, err
	}
	if a.st.cfg.Share {
		return nil, refuseInShare("a statement that runs in analytics")
	}
	if err := joined(a.st.checkRead(t), a.st.refuseEndless(analyticsName)); err != nil {
		return nil, err
	}
	return a.keep(fmt.Sprint(t.Kind, t.Name, t.Topics), &topicSource{st: a.st, query: a, table: t}), nil
}

// List names the tables and samples nothing.
func (a *analytic) List(ctx context.Context) ([]bridge.TableInfo, error) { return a.st.List(ctx) }

// Columns describes tables that List named.
func (a *analytic) Columns(ctx context.Context, tables []bridge.TableInfo) ([][]schema.Column, error) {
	return a.st.Columns(ctx, tables)
}

func (a *analytic) keep(key string, source bridge.Source) bridge.Source {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sources[key] == nil {
		a.sources[key] = source
	}
	return a.sources[key]
}

// Resample makes Open sample afresh, once.
func (a *analytic) Resample(context.Context) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.st.view.Resample() {
		return false
	}
	clear(a.sources)
	return true
}

// topicsRead lists the topics that the query reads.
func (a *analytic) topicsRead() []string {
	return a.topicsOf(func(*topicSource) bool { return true })
}

func (a *analytic) topicsOf(wanted func(*topicSource) bool) []string {
	var topics []string
	for _, scan := range a.compiled.Scans() {
		if s, ok := scan.Source.(*topicSource); ok && wanted(s) {
			topics = append(topics, s.table.Topics...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (a *analytic) run(ctx context.Context) (*Result, error) {
	a.st.setExecutor(analyticsName)
	r := a.st.openResult(ctx, a.compiled.Columns())
	topics := a.topicsRead()
	r.reads = len(topics) > 0
	r.refusal = sqlerr.CannotCommit.New("a result from analytics or from a latest table cannot be committed").
		WithHint("commit offsets by name, with CommitOffset(Topic, Partition, Offset)")
	if err := a.fixWindow(r.ctx, topics); err != nil {
		r.cancel()
		a.compiled.Close()
		return nil, err
	}
	f := newFeed(r.ctx, 1)
	f.fill(func(ctx context.Context) error {
		if wait := a.st.cfg.ReadDuration; wait > 0 && r.reads {
			if err := sleep(ctx, time.Until(a.st.env.Now.Add(wait))); err != nil {
				return err
			}
			if err := a.fixEnds(ctx, topics); err != nil {
				return err
			}
		}
		if !r.reads && a.st.session.admit != nil {
			if err := a.pumpSmall(ctx, f); !errors.Is(err, bridge.ErrNotSmall) {
				return err
			}
		}
		return a.pump(ctx, f)
	})
	f.cleanUp, r.source = a.compiled.Close, f
	a.st.armAutoCommit(r)
	return r.register(), nil
}

// pumpSmall answers a catalog query without a turn, so that it waits for nobody.
// SQL can make any amount of work from no topic, and such a query needs a turn after all.
func (a *analytic) pumpSmall(ctx context.Context, f *feed) error {
	batches, failure := a.compiled.RunSmall(ctx)
	for _, b := range batches {
		if err := f.send(&piece{out: b}); err != nil {
			return err
		}
	}
	return failure
}

func (a *analytic) pump(ctx context.Context, f *feed) error {
	if a.st.session.admit != nil {
		release, err := a.st.session.admit(ctx)
		if err != nil {
			return err
		}
		defer release()
	}
	scanner, err := a.compiled.Run(ctx)
	if err != nil {
		return err
	}
	defer scanner.Close()
	for {
		p := f.spare()
		p.out = &p.in.Batch
		if err := scanner.Next(ctx, p.out); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f.send(p); err != nil {
			return err
		}
	}
}

func (a *analytic) fixWindow(ctx context.Context, topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	// A latest table always starts at the beginning.
	if err := a.fixStarts(ctx, a.topicsOf(func(s *topicSource) bool { return !s.Latest() })); err != nil {
		return err
	}
	return a.fixEnds(ctx, topics)
}

// fixStarts settles now the starts that depend on when they are asked for.
func (a *analytic) fixStarts(ctx context.Context, topics []string) (err error) {
	spec := a.st.readSpec(&table.Table{Topics: topics}, narrow.All())
	spec.Complete = true
	switch from := a.st.cfg.StartFrom.Kind; {
	case len(topics) == 0:
	case from == config.Latest, from == config.FromEnd, from == config.Unset && a.st.cfg.ResetToLatest:
		reader, err := fetch.Read(ctx, a.st.db.client, spec)
		if err != nil {
			return err
		}
		defer reader.Close()
		a.starts = map[kafka.TP]kafka.Commit{}
		for _, start := range reader.Starts() {
			a.starts[start.TP] = start
		}
	case from == config.Unset:
		a.kept, err = fetch.Commits(ctx, a.st.db.client, spec)
	}
	return err
}

func (a *analytic) fixEnds(ctx context.Context, topics []string) error {
	window := fetch.WindowOf(&a.st.cfg)
	window.StartFrom, window.EndAt = config.Point{Kind: config.Earliest}, config.Point{}
	ranges, err := fetch.Plan(ctx, a.st.db.client, fetch.ReadSpec{
		Topics: topics, TopicIDs: a.st.view.TopicIDs(), Window: window, Bounds: narrow.All(),
		Notice: func(text string) { a.st.notify("%s", text) },
	})
	a.ends = make(map[kafka.TP]int64, len(ranges))
	for _, r := range ranges {
		a.ends[r.TP] = r.LogEnd
	}
	return err
}

func (a *analytic) explain(ctx context.Context) ([]string, error) {
	lines := []string{"Executor: " + analyticsName}
	for _, scan := range a.compiled.Scans() {
		if s, ok := scan.Source.(*topicSource); ok {
			more, err := a.st.explainScan(ctx, s.table, scan.Columns, s.spec(scan.Bounds))
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
