package engine

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
	"github.com/kafkasql/kafkasql/sys"
)

const pureGo = "pure Go"

// planSelect tries the pure-Go executor, and then analytics.
func (st *statement) planSelect(ctx context.Context, sel *sqlparse.Select) (*prepared, error) {
	p, err := st.planPure(ctx, sel)
	// PostgreSQL has functions that are written like columns: current_user.
	bareWord := st.session.client != nil && sel.From == nil && errors.Is(err, sqlerr.UnknownColumn)
	if bareWord || errors.Is(err, sqlerr.NeedsAnalytics) {
		return st.planAnalytic(ctx, sel.Full, err)
	}
	return p, err
}

func (st *statement) planPure(ctx context.Context, sel *sqlparse.Select) (*prepared, error) {
	if sel.From == nil {
		return st.planLocal(sel, nil)
	}
	if system := systemTable(sel.From); system != nil {
		return st.planLocal(sel, system)
	}
	if st.session.client != nil && inPostgresCatalog(sel.From) {
		return nil, sqlerr.NeedsAnalytics.New("PostgreSQL's catalog")
	}
	t, err := st.topicTable(ctx, sel.From)
	if err != nil {
		return nil, err
	}
	if t.Kind == table.Latest {
		return nil, sqlerr.NeedsAnalytics.New("a latest table").At(sel.From.Parts[0].Pos)
	}
	return st.planRead(sel, t)
}

func inPostgresCatalog(ref *sqlparse.Table) bool {
	n := len(ref.Parts)
	if n == 1 {
		return strings.HasPrefix(strings.ToLower(ref.Parts[0].Text), "pg_")
	}
	schemaName := strings.ToLower(ref.Parts[n-2].Text)
	return schemaName == "pg_catalog" || schemaName == "information_schema"
}

func (st *statement) compile(sel *sqlparse.Select, columns []schema.Column) (*exec.Plan, error) {
	in := exec.Input{Columns: columns}
	if from := sel.From; from != nil && from.Alias.Text != "" {
		in.Names = []string{from.Alias.Text}
	} else if from != nil {
		// shop.orders may be qualified as shop.orders or as orders.
		for i := range from.Parts {
			var texts []string
			for _, part := range from.Parts[i:] {
				texts = append(texts, part.Text)
			}
			in.Names = append(in.Names, strings.Join(texts, "."))
		}
	}
	compiled, err := exec.Compile(sel, in, st.env)
	if err != nil {
		return nil, err
	}
	st.expectAll(compiled.ParamTypes)
	return compiled, nil
}

// planLocal plans a SELECT from a system table, or from nothing.
func (st *statement) planLocal(sel *sqlparse.Select, system *sys.Table) (*prepared, error) {
	var columns []schema.Column
	if system != nil {
		columns = system.Columns
	}
	compiled, err := st.compile(sel, columns)
	if err != nil {
		return nil, err
	}
	p := &prepared{columns: compiled.Columns}
	p.explain = func(context.Context) ([]string, error) {
		return []string{"Executor: " + pureGo, "No topic is read"}, nil
	}
	p.run = func(ctx context.Context) (*Result, error) {
		st.setExecutor(pureGo)
		if compiled.Limit == 0 {
			return st.fixedResult("SELECT", p.columns, nil), nil
		}
		in := &batch.Batch{Len: 1}
		if system != nil {
			all, err := system.Rows(ctx, st, st.required(sel.Where, columns, sys.Filter{}))
			if err != nil {
				return nil, err
			}
			in = project(all, compiled.Used)
		}
		return st.runLocal(ctx, compiled, in)
	}
	return p, nil
}

func project(all *batch.Batch, columns []int) *batch.Batch {
	out := &batch.Batch{Len: all.Len}
	for _, c := range columns {
		out.Cols = append(out.Cols, all.Cols[c])
	}
	return out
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

// required collects the conditions column = 'text' that all rows must meet.
func (st *statement) required(where sqlparse.Expr, columns []schema.Column, found sys.Filter) sys.Filter {
	b, ok := where.(*sqlparse.Binary)
	if ok && b.Op == "and" {
		return st.required(b.R, columns, st.required(b.L, columns, found))
	}
	if !ok || b.Op != "=" {
		return found
	}
	if c, ok := b.L.(*sqlparse.Column); ok {
		name := c.Parts[len(c.Parts)-1]
		i, findErr := schema.Find(columns, name.Text, name.Quoted)
		if v, err := exec.Eval(b.R, st.env); findErr == nil && err == nil && v.Type == batch.Text && !v.Null {
			found[columns[i].Name] = string(v.Bytes)
		}
	}
	return found
}
