package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// statement is one use of a session.
type statement struct {
	db      *DB
	session *Session
	// cfg is the session's, with WITH applied.
	cfg    config.Config
	env    plan.Env
	view   *table.View
	views  viewSet
	record *record
	// staged is the transaction's offsets when the statement began. It is a copy,
	// since an analytic statement goes on in other goroutines while the session does.
	staged map[string]map[kafka.TP]kafka.Commit
	// own is taken when the statement begins, for the same reason.
	own offsets.OwnView
	// window is the one that the statement shares with others, or nil.
	window *sharedWindow
	sql    string
	// into is the table of an INSERT.
	into *sqlparse.Table
	// with is the statement's own WITH (...), and creating is set while CREATE TABLE AS writes.
	with     []sqlparse.Argument
	creating *creation
	// memory is open from planning until the result ends.
	memory *memory.Account
	// analyzing is set under EXPLAIN ANALYZE.
	analyzing bool
	// watched is set by Session.Watch.
	watched bool
	// paramTypes is filled in when describing.
	paramTypes []sqltype.Type

	// consumer is set when the engine itself takes the rows, and so decides
	// when they count as handed over.
	consumer *consumer
}

// copying returns the INSERT whose SELECT this is, or nil.
func (st *statement) copying() *insert {
	if st.consumer == nil {
		return nil
	}
	return st.consumer.insert
}

// consumer is an INSERT ... SELECT or Listen.
type consumer struct {
	insert *insert // nil for Listen
	// listens is set for Listen, and adjust has the last word on its properties.
	listens bool
	adjust  func(*config.Config) error
}

// prepared is a statement that is checked and ready to run.
type prepared struct {
	columns []batch.Column // nil when it gives no rows
	run     func(ctx context.Context) (*Result, error)
	// tree is set for a query, and for an INSERT of one.
	tree *plan.Query
	// bound is set for a query, and backEnd if that reads topics.
	bound   *boundQuery
	backEnd backEnd
	// explain and discard may be nil. discard frees a plan that will not run.
	explain func(ctx context.Context) ([]string, error)
	discard func()
}

func (p *prepared) free() {
	if p.discard != nil {
		p.discard()
	}
}

// Run runs a statement. Its result lives until ctx ends or it is closed.
func (s *Session) Run(ctx context.Context, parsed *sqlparse.Statement, args []batch.Value) (*Result, error) {
	return s.begin(parsed.SQL, args).runRecorded(ctx, parsed)
}

// runRecorded ends the statement's entry in sys_queries if it fails to start.
func (st *statement) runRecorded(ctx context.Context, parsed *sqlparse.Statement) (*Result, error) {
	r, err := st.run(ctx, parsed)
	if err != nil {
		st.record.end("", err)
	}
	return r, err
}

// begin returns a statement that sys_queries lists.
func (s *Session) begin(sql string, args []batch.Value) *statement {
	st := s.newStatement(s.db.history.add(s.user, sql, time.Now()))
	st.env.Args = args
	s.latest.Store(st.record)
	s.db.greeted.Do(func() {
		for _, text := range s.db.cfg.Notices() {
			st.notify("%s", text)
		}
	})
	return st
}

func (s *Session) newStatement(r *record) *statement {
	st := &statement{db: s.db, session: s, cfg: s.cfg, record: r, staged: s.committer.Staged(), own: s.committer.OwnView()}
	st.cfg.Microseconds = s.client != nil
	// PostgreSQL's clock has microseconds.
	st.env = plan.Env{Now: time.Now().Truncate(time.Microsecond), Zone: s.zone}
	st.view = s.db.catalog.View(&st.cfg, s.seesTopic)
	st.views.temporary = s.temporaryViews
	return st
}

func (st *statement) run(ctx context.Context, parsed *sqlparse.Statement) (r *Result, err error) {
	switch parsed.Body.(type) {
	case *sqlparse.Insert, sqlparse.Definition:
		defer st.session.failTxOn(&err)
	}
	defer func() { st.leaveMemoryTo(r) }()
	defer sqlerr.Recover(&err)
	if err := st.openMemory(ctx, parsed); err != nil {
		return nil, err
	}
	if _, selects := parsed.Body.(*sqlparse.Query); selects && !st.listening() {
		st.view.Guess()
	}
	r, err = st.planAndRun(ctx, parsed)
	if errors.Is(err, kafka.ErrStalePlan) || err != nil && errors.Is(st.view.Confirm(), kafka.ErrStalePlan) {
		// No row has been given or written yet, so the statement can start again.
		st.view = st.db.catalog.View(&st.cfg, st.session.seesTopic)
		return st.planAndRun(ctx, parsed)
	}
	return r, err
}

func (st *statement) planAndRun(ctx context.Context, parsed *sqlparse.Statement) (*Result, error) {
	p, err := st.prepare(ctx, parsed)
	if err != nil {
		return nil, err
	}
	return p.run(ctx)
}

func (st *statement) prepare(ctx context.Context, parsed *sqlparse.Statement) (*prepared, error) {
	if len(st.env.Args) != len(parsed.Params) {
		return nil, sqlerr.InvalidArgument.New("the statement has %d parameters, and %d values were given", len(parsed.Params), len(st.env.Args))
	}
	st.sql, st.with = parsed.SQL, parsed.With
	st.env.ArgOIDs = parsed.ParamOIDs
	if err := st.applyWith(parsed.With); err != nil {
		return nil, err
	}
	st.enterSharedWindow()
	if st.listening() {
		if err := st.consumer.adjust(&st.cfg); err != nil {
			return nil, err
		}
	}
	if p := st.planControl(parsed.Body); p != nil {
		return p, nil
	}
	if err := st.usable(ctx); err != nil {
		return nil, err
	}
	p, err := st.planBody(ctx, parsed.Body)
	if st.mayHaveOldColumns(ctx, err) {
		return st.planBody(ctx, parsed.Body)
	}
	return p, err
}

func (st *statement) usable(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case st.db.alive.Err() != nil:
		return errClosed()
	case st.session.TxStatus() == Failed:
		return sqlerr.TxAborted.New("the transaction has failed, so statements are refused until it ends").WithHint("roll it back")
	case st.cfg.ConsumerGroupID != "":
		return cmp.Or(st.session.allowGroup(st.cfg.ConsumerGroupID), st.cfg.Validate())
	}
	return st.cfg.Validate()
}

func errClosed() error { return sqlerr.Connection.New("the database is closed").WithCode("08003") }

// planControl plans what concerns only the session, and so works even when its
// settings contradict each other or its transaction has failed.
func (st *statement) planControl(body sqlparse.Body) *prepared {
	switch body := body.(type) {
	case *sqlparse.Empty:
		return st.planAction("", func(context.Context) error { return nil })
	case *sqlparse.Begin:
		return st.planAction("BEGIN", func(context.Context) error { return st.session.beginWith(body) })
	case *sqlparse.Commit:
		return st.planAction("COMMIT", st.session.Commit)
	case *sqlparse.Rollback:
		return st.planAction("ROLLBACK", st.session.Rollback)
	case *sqlparse.Set:
		command := "SET"
		if body.Reset {
			command = "RESET"
		}
		return st.planAction(command, func(context.Context) error { return st.session.set(body) })
	}
	return nil
}

func (st *statement) planBody(ctx context.Context, body sqlparse.Body) (*prepared, error) {
	switch body := body.(type) {
	case *sqlparse.Query:
		return st.planQuery(ctx, body)
	case *sqlparse.Command:
		return st.planCommand(body)
	case *sqlparse.Insert:
		st.into = &body.Table
		return st.planInsert(ctx, body)
	case sqlparse.Definition:
		return st.planDefinition(ctx, body)
	case *sqlparse.Call:
		return st.planCall(body)
	case *sqlparse.Explain:
		return st.planExplain(ctx, body)
	case *sqlparse.Show:
		return st.planShow(body)
	case *sqlparse.ShowTables:
		return st.planShowTables(ctx), nil
	case *sqlparse.Describe:
		return st.planDescribe(ctx, body)
	}
	return nil, sqlerr.Internal.New("no plan for a %T", body)
}

func (st *statement) planAction(command string, do func(context.Context) error) *prepared {
	return &prepared{run: func(ctx context.Context) (*Result, error) {
		if err := do(ctx); err != nil {
			return nil, err
		}
		return st.fixedResult(command, nil, nil), nil
	}}
}

// planRows plans a statement whose few rows are made at once.
func (st *statement) planRows(command string, columns []batch.Column, fill func(out *batch.Batch) error) *prepared {
	return &prepared{columns: columns, run: func(context.Context) (*Result, error) {
		out := batch.New(columns)
		if err := fill(out); err != nil {
			return nil, err
		}
		return st.fixedResult(command, columns, []*batch.Batch{out}), nil
	}}
}

func (st *statement) applyWith(with []sqlparse.Argument) error { return st.apply(&st.cfg, with) }

func (st *statement) apply(cfg *config.Config, with []sqlparse.Argument) error {
	for _, arg := range with {
		v, err := st.eval(arg.Value, batch.Text)
		// Null is a keyword, and also one of this property's values.
		if _, literal := arg.Value.(*sqlparse.Literal); literal && v.Null && strings.EqualFold(arg.Name.Text, "OnBadMessage") {
			v = batch.OfText("Null")
		}
		switch {
		case err != nil:
		case !v.Null:
			err = cfg.Set(arg.Name.Text, string(v.AppendText(nil)), config.Statement)
		case !st.env.Describing:
			err = sqlerr.InvalidArgument.New("%s is NULL", arg.Name.Text).WithHint("give it a value, or leave it out")
		}
		if err != nil {
			return at(err, arg.Name.Pos)
		}
	}
	return nil
}

// eval evaluates a constant. When describing, a bare parameter gets the type want.
func (st *statement) eval(e sqlparse.Expr, want batch.Type) (batch.Value, error) {
	if p, ok := e.(*sqlparse.Param); ok && st.env.Describing {
		st.expect(p.Index, want)
		return batch.NullOf(want), nil
	}
	v, paramTypes, err := exec.Eval(e, st.env)
	st.expectAll(paramTypes)
	return v, err
}

func (st *statement) expect(param int, t batch.Type) {
	if param < len(st.paramTypes) && st.paramTypes[param] == sqltype.Any {
		st.paramTypes[param] = sqltype.Type{Base: t}
	}
}

func (st *statement) expectAll(types []sqltype.Type) {
	for i, t := range types {
		if st.paramTypes[i] == sqltype.Any {
			st.paramTypes[i] = t
		}
	}
}

func (st *statement) setExecutor(name string) {
	st.record.mu.Lock()
	defer st.record.mu.Unlock()
	st.record.query.Executor = name
}

// at gives a position to one of our errors that has none.
func at(err error, position int) error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && e.Position == 0 {
		return sqlerr.From(e, sqlerr.Internal).At(position)
	}
	return err
}

func (st *statement) listening() bool { return st.consumer != nil && st.consumer.listens }

// checkCurrent returns kafka.ErrStalePlan if the statement's columns are those of
// an earlier topic of the same name. A read or a write finds that out by itself.
func (st *statement) checkCurrent(ctx context.Context) error {
	return cmp.Or(st.db.client.CheckIDs(ctx, st.view.TopicIDs()), st.view.Confirm())
}

// mayHaveOldColumns reports that an error of planning may be due to an old sample, or
// to a topic that has been replaced. If so, the next attempt gets fresh columns.
func (st *statement) mayHaveOldColumns(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	if errors.Is(err, sqlerr.UnknownColumn) && st.view.Resample() {
		return true
	}
	misfits := []error{sqlerr.Syntax, sqlerr.UnknownProcedure, sqlerr.TypeMismatch, sqlerr.InvalidArgument, sqlerr.InvalidValue, sqlerr.OutOfRange}
	return slices.ContainsFunc(misfits, func(kind error) bool { return errors.Is(err, kind) }) && st.checkCurrent(ctx) != nil
}
