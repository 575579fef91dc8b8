package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

const analyticsName = "analytics"

// analytic is a query on the analytics executor.
type analytic struct {
	st       *statement
	tree     *plan.Query
	compiled bridge.Plan
	snapshot *scan.Snapshot
}

// planAnalytic takes what the pure-Go executor lacks, which is "" if Executor chose.
func (st *statement) planAnalytic(ctx context.Context, tree *plan.Query, env plan.Env, snapshot *scan.Snapshot, lacking string) (*prepared, error) {
	a := &analytic{st: st, tree: tree, snapshot: snapshot}
	if slices.ContainsFunc(tree.Scans, func(s *plan.Scan) bool { return topicTableOf(s.Table) != nil }) {
		if st.cfg.Share {
			return nil, refuseInShare("a statement that runs in analytics")
		}
		if err := st.refuseEndless(cmp.Or(lacking, "with this Executor the query") + " runs in analytics, which"); err != nil {
			return nil, err
		}
	}
	var err error
	a.compiled, err = st.db.analytics.Prepare(ctx, &bridge.Query{Tree: tree, Env: env, MaxMemory: st.cfg.MaxMemory})
	if err != nil {
		return nil, err
	}
	return &prepared{columns: tree.Columns, run: a.run, explain: a.explain, discard: a.compiled.Close}, nil
}

func (a *analytic) topicsOf(wanted func(*topicSource) bool) []string {
	var topics []string
	for _, use := range a.tree.Scans {
		if s, ok := use.Source.(*topicSource); ok && wanted(s) {
			topics = append(topics, s.table.Topics...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (a *analytic) run(ctx context.Context) (*Result, error) {
	a.st.setExecutor(analyticsName)
	r := a.st.openResult(ctx, a.tree.Columns)
	topics := a.topicsOf(func(*topicSource) bool { return true })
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
		if err := kafka.Sleep(ctx, time.Until(a.st.env.Now.Add(wait))); err != nil {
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
	return a.compiled.Run(ctx, func(b *batch.Batch) error { return out.Send(&scan.Batch{Rows: b}) })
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
	for _, use := range a.tree.Scans {
		if s, ok := use.Source.(*topicSource); ok {
			more, err := a.st.explainScan(ctx, s.table, use.Used, s.spec(use.Bounds))
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}
