package engine

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const pureGo = "pure Go"

// planQuery binds a query, and looks at its tree to choose a back end.
func (st *statement) planQuery(ctx context.Context, q *sqlparse.Query) (*prepared, error) {
	bound, err := st.bindQuery(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	return st.planBound(ctx, bound)
}

func (st *statement) planBound(ctx context.Context, b *boundQuery) (*prepared, error) {
	st.expectAll(b.tree.ParamTypes)
	b.tables.notify(b.tree)
	st.noteOrigins(b.tree)
	noteSystemUses(b.tree)
	p, err := st.chooseBackEnd(ctx, b)
	if err != nil {
		return nil, err
	}
	p.tree, p.bound = b.tree, b
	if !b.knowsColumns() {
		p.columns = []batch.Column{}
	}
	return p, nil
}

func (st *statement) chooseBackEnd(ctx context.Context, b *boundQuery) (*prepared, error) {
	tree := b.tree
	lacking := exec.Lacks(tree)
	switch {
	case lacking == "" && st.cfg.Executor != config.ExecutorAnalytics:
		if t := topicTableOf(tree.Root.From); t != nil {
			return st.planRead(b, t)
		}
		return st.planLocal(tree), nil
	case st.cfg.Executor == config.ExecutorGo:
		return nil, sqlerr.NeedsAnalytics.New("%s needs analytics, and Executor is Go", lacking).WithHint("set Executor to Auto")
	case st.db.analytics == nil:
		return nil, withImportHint(sqlerr.NeedsAnalytics.New("%s needs the analytics package", cmp.Or(lacking, "Executor = Analytics")))
	}
	return st.planAnalytic(ctx, b, lacking)
}

func withImportHint(e *sqlerr.Error) error {
	const fix = `add import _ "github.com/kafkasql/kafkasql/analytics", which needs cgo`
	if e.Hint != "" {
		return e.WithHint("%s Otherwise %s", e.Hint, fix)
	}
	return e.WithHint(fix)
}

// planLocal plans a query that reads no topic.
func (st *statement) planLocal(tree *plan.Query) *prepared {
	compiled, from := exec.New(tree, st.env), tree.Root.From
	p := &prepared{columns: compiled.Columns}
	p.explain = func(context.Context) ([]string, error) {
		return []string{"Executor: " + pureGo, "No topic is read"}, nil
	}
	p.run = func(ctx context.Context) (*Result, error) {
		st.setExecutor(pureGo)
		if compiled.Limit == 0 {
			return st.fixedResult("SELECT", p.columns, nil), nil
		}
		in, err := bridge.ReadAll(ctx, from)
		if err != nil {
			return nil, err
		}
		return st.runLocal(ctx, compiled, in)
	}
	return p
}

func (st *statement) runLocal(ctx context.Context, compiled *exec.Plan, in *batch.Batch) (*Result, error) {
	worker := compiled.NewWorker()
	if !compiled.Blocking {
		out, _, err := worker.Apply(in)
		if err != nil && (out == nil || out.Len == 0) {
			return nil, err
		}
		r := st.fixedResult("SELECT", compiled.Columns, []*batch.Batch{out})
		r.source.(*fixedSource).err = err
		r.skip, r.left = compiled.Offset, compiled.Limit
		return r, nil
	}
	if _, err := worker.Consume(in); err != nil {
		return nil, err
	}
	var batches []*batch.Batch
	err := finish(ctx, compiled, []*exec.Worker{worker}, func(b *scan.Batch) error {
		batches = append(batches, b.Rows)
		return nil
	})
	return st.fixedResult("SELECT", compiled.Columns, batches), err
}

// finish merges an aggregate or sort and emits its rows. It looks one batch
// ahead, so that a caller who takes the only row of a count has read to the end.
func finish(ctx context.Context, compiled *exec.Plan, workers []*exec.Worker, emit func(*scan.Batch) error) error {
	next, err := compiled.Finish(ctx, workers)
	if err != nil {
		return err
	}
	var ahead *batch.Batch
	for {
		b, err := next()
		atEnd := errors.Is(err, io.EOF)
		if ahead != nil {
			if err := emit(&scan.Batch{Rows: ahead, Last: atEnd}); err != nil {
				return err
			}
		}
		if atEnd {
			return nil
		}
		if err != nil {
			return err
		}
		ahead = b
	}
}
