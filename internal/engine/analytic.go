package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/scan"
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
	snapshot scan.Snapshot

	mu      sync.Mutex
	sources map[string]bridge.Source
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
	return a.keep(fmt.Sprint(t.Kind, t.Name, t.Topics), &topicSource{st: a.st, snapshot: &a.snapshot, table: t}), nil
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
	for _, use := range a.compiled.Scans() {
		if s, ok := use.Source.(*topicSource); ok && wanted(s) {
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
	r.source = scan.Produce(r.ctx, func(ctx context.Context, out *scan.Stream) error { return a.produce(ctx, topics, out) }, a.compiled.Close)
	a.st.armAutoCommit(r)
	return r.register(), nil
}

func (a *analytic) produce(ctx context.Context, topics []string, out *scan.Stream) error {
	if wait := a.st.cfg.ReadDuration; wait > 0 && len(topics) > 0 {
		if err := sleep(ctx, time.Until(a.st.env.Now.Add(wait))); err != nil {
			return err
		}
		if err := a.snapshot.FixEnds(ctx, a.st.db.client, a.specOf(topics)); err != nil {
			return err
		}
	}
	if len(topics) == 0 && a.st.session.admit != nil {
		if err := a.produceSmall(ctx, out); !errors.Is(err, bridge.ErrNotSmall) {
			return err
		}
	}
	if admit := a.st.session.admit; admit != nil {
		release, err := admit(ctx)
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
	return out.SendAll(scanner.Next)
}

// produceSmall answers a catalog query without a turn, so that it waits for nobody.
// SQL can make any amount of work from no topic, and such a query needs a turn after all.
func (a *analytic) produceSmall(ctx context.Context, out *scan.Stream) error {
	batches, failure := a.compiled.RunSmall(ctx)
	for _, b := range batches {
		if err := out.Send(&scan.Batch{Rows: b}); err != nil {
			return err
		}
	}
	return failure
}

func (a *analytic) fixWindow(ctx context.Context, topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	// A latest table always starts at the beginning.
	windowed := a.topicsOf(func(s *topicSource) bool { return !s.Latest() })
	if err := a.snapshot.FixStarts(ctx, a.st.db.client, a.specOf(windowed)); err != nil {
		return err
	}
	return a.snapshot.FixEnds(ctx, a.st.db.client, a.specOf(topics))
}

func (a *analytic) specOf(topics []string) fetch.ReadSpec {
	return a.st.readSpec(&table.Table{Topics: topics}, narrow.All())
}

func (a *analytic) explain(ctx context.Context) ([]string, error) {
	lines := []string{"Executor: " + analyticsName}
	for _, use := range a.compiled.Scans() {
		if s, ok := use.Source.(*topicSource); ok {
			more, err := a.st.explainScan(ctx, s.table, use.Columns, s.spec(use.Bounds))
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
