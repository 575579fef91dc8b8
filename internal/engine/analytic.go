package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
)

const (
	analyticsName = "analytics"
	heldBackBytes = 16 << 20
)

// analytic is a query on the analytics executor.
type analytic struct {
	st       *statement
	bound    *boundQuery
	tree     *plan.Query
	compiled bridge.Plan
	// sources are the tables of topics that the tree reads.
	sources []*topicSource
	key     offsets.QueryKey // set without a ConsumerGroupId
}

// planAnalytic takes what the pure-Go executor lacks, which is "" if Executor chose.
func (st *statement) planAnalytic(ctx context.Context, b *boundQuery, lacking string) (*prepared, error) {
	tree := b.tree
	a := &analytic{st: st, bound: b, tree: tree}
	for _, use := range tree.Scans {
		if s, ok := use.Source.(*topicSource); ok && !slices.Contains(a.sources, s) {
			a.sources = append(a.sources, s)
		}
	}
	if a.sources != nil {
		st.cfg.ReadDuration = a.longestWait()
		if st.cfg.Share {
			return nil, refuseInShare("a statement that runs in analytics")
		}
		if err := st.refuseEndlessSummary(cmp.Or(lacking, "with this Executor the query") + " runs in analytics, which"); err != nil {
			return nil, err
		}
	}
	var err error
	a.compiled, err = st.db.analytics.Prepare(ctx, &bridge.Query{Tree: tree, Env: b.env, MaxMemory: st.cfg.MaxMemory})
	if err != nil {
		return nil, err
	}
	return &prepared{columns: tree.Columns, backEnd: a, run: a.run, explain: a.explain, discard: a.compiled.Close}, nil
}

func (a *analytic) run(ctx context.Context) (*Result, error) {
	a.st.setExecutor(analyticsName)
	r := a.st.openResult(ctx, a.tree.Columns)
	r.bound, r.backEnd = a.bound, a
	var committed *plan.Scan
	if a.readsTopics() {
		a.st.announceWait()
		committed = a.beginRead(r)
	}
	err := a.st.checkReported(r)
	if err == nil {
		err = a.fixWindow(r.ctx)
	}
	if err != nil {
		r.cancel()
		a.compiled.Close()
		return nil, err
	}
	r.source = scan.Produce(r.ctx, func(ctx context.Context, out *scan.Stream) error {
		if err := a.awaitMessages(ctx); err != nil {
			return err
		}
		if err := a.enterWindow(ctx, committed, r.ledger); err != nil {
			return err
		}
		return a.produce(ctx, out)
	}, a.compiled.Close)
	a.st.armAutoCommit(r)
	return r.register(), nil
}

// again runs the query over the window of an earlier plan of it.
func (a *analytic) again(r *Result, earlier backEnd) error {
	before, ok := earlier.(*analytic)
	if !ok {
		return errOtherBackEnd
	}
	a.bound.tables.snapshots = before.bound.tables.snapshots
	r.source = scan.Produce(r.ctx, a.produce, a.compiled.Close)
	return nil
}

func (a *analytic) produce(ctx context.Context, out *scan.Stream) error {
	if !a.readsTopics() && a.st.session.admit != nil {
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
	return a.runGuessed(ctx, out)
}

// runGuessed holds the first rows back while a message may yet change a column, since
// DuckDB cannot go on with other types, and can only run again.
func (a *analytic) runGuessed(ctx context.Context, out *scan.Stream) error {
	var held []*batch.Batch
	var room int64
	if a.bound.tables.learn() {
		room = min(heldBackBytes, a.st.memory.Limit()/16)
	}
	// One batch always waits, so that a caller who takes the last row has read to the end.
	send := func(waiting int, ended bool) error {
		for ; len(held) > waiting; held = held[1:] {
			if err := out.Send(&scan.Batch{Rows: held[0], Last: ended && len(held) == 1}); err != nil {
				return err
			}
			held[0] = nil
		}
		return nil
	}
	survey := &a.bound.tables.survey
	if err := a.checkBlank(ctx); err != nil {
		return err
	}
	err := a.compiled.Run(ctx, func(b *batch.Batch) error {
		if survey.Change() != nil || b.Len == 0 {
			return nil
		}
		held, room = append(held, b), room-batch.Capacity(b.Cols)
		if room > 0 {
			return nil
		}
		return send(1, false)
	})
	if change := survey.Change(); change != nil && ctx.Err() == nil {
		return change
	}
	return cmp.Or(send(0, err == nil), err)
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

func (a *analytic) explain(ctx context.Context) ([]string, error) {
	lines := []string{"Executor: " + analyticsName}
	for _, use := range a.tree.Scans {
		if s, ok := use.Source.(*topicSource); ok {
			more, err := a.st.explainScan(ctx, s.scanOptions(use.Used, use.Bounds, use.Star))
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}
