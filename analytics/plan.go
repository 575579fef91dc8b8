//go:build cgo

package analytics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/translate"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// prepared is a bridge.Plan. It holds no DuckDB until it runs.
type prepared struct {
	executor *executor
	query    *bridge.Query
	program  *translate.Program
	meter    memory.Meter
}

func (p *prepared) Close() { p.meter.Note(0) }

func (p *prepared) statement(ctx context.Context) (duck.Statement, error) {
	s := duck.Statement{SQL: p.program.SQL, Constants: p.program.Constants, Functions: p.program.Functions, Memory: p.query.Env.Memory}
	for _, c := range p.query.Tree.Columns {
		s.Columns = append(s.Columns, c.Type)
	}
	for _, in := range p.program.Inputs {
		table, err := tableOf(ctx, in)
		if err != nil {
			return s, err
		}
		s.Tables = append(s.Tables, table)
	}
	return s, nil
}

func (p *prepared) Run(ctx context.Context, yield func(*batch.Batch) error) error {
	s, err := p.statement(ctx)
	if err != nil {
		return err
	}
	limit, share, err := p.setAside()
	if err != nil {
		return err
	}
	picked := s.Memory.Keeping(picking)
	defer picked.Note(0)
	if err := p.pickLatest(ctx, &s, limit, &picked); err != nil {
		return err
	}
	limit -= picked.Size() / duck.MinMemory * duck.MinMemory
	err = p.executor.with(limit, func(db *duck.DB) error {
		return p.runOn(ctx, db, s, func(b *batch.Batch) error {
			// The sorting and grouping are mostly done, and a cursor may now idle for long.
			s.Memory.Unreserve()
			return yield(b)
		})
	})
	return explain(err, max(p.query.MaxMemory, duck.MinMemory), share)
}

// setAside waits for the statement's part of the budget of the process, and returns
// the memory that DuckDB must do with. If that is less than it may use, share is the
// same, and DuckDB spills sooner.
func (p *prepared) setAside() (limit, share int64, err error) {
	const step = duck.MinMemory // so that instances can be used again
	account := p.query.Env.Memory
	most := max(p.query.MaxMemory-account.Held()/step*step, duck.MinMemory)
	limit, err = account.SetAside(min(most, 4*step), most)
	if limit < most {
		limit -= limit % step
		share = limit
	}
	return limit, share, err
}

func tableOf(ctx context.Context, in *translate.Input) (table duck.Table, err error) {
	table = duck.Table{Names: in.Names, Types: in.Types, Rows: -1}
	if in.Rows != nil {
		table.Rows = int64(in.Rows.Len)
		table.Open = func(_ context.Context, columns []int) (bridge.Scanner, error) {
			return bridge.ScanRows(in.Rows, columns), nil
		}
		return table, nil
	}
	source := in.Scan.Source.(bridge.Source)
	table.Open = func(ctx context.Context, columns []int) (bridge.Scanner, error) {
		return source.Scan(ctx, withChecked(columns, in.Scan), in.Scan.Bounds, in.Scan.Star)
	}
	if sizer, ok := source.(bridge.Sizer); ok {
		table.Rows, err = sizer.Size(ctx, in.Scan.Bounds)
	}
	return table, err
}

// withChecked appends the columns that must be read though DuckDB does not ask for them,
// such as the original of a copy's stand-in.
func withChecked(columns []int, scan *plan.Scan) []int {
	checker, ok := scan.Source.(bridge.Checker)
	if !ok {
		return columns
	}
	all := slices.Clip(columns)
	for _, column := range checker.Checked(scan.Used) {
		if !slices.Contains(all, column) {
			all = append(all, column)
		}
	}
	return all
}

// runOn first sets the time zone, and finds the topics that the catalog must sample.
func (p *prepared) runOn(ctx context.Context, db *duck.DB, s duck.Statement, yield func(*batch.Batch) error) error {
	if p.program.UsesZone {
		zone := cmp.Or(p.query.Env.Zone, time.UTC)
		if err := db.SetZone(zoneName(zone, p.query.Env.Now)); err != nil {
			return sqlerr.Unsupported.New("DuckDB's functions do not know the time zone %s", zone)
		}
	}
	for _, in := range p.program.Inputs {
		if in.Subjects == "" {
			continue
		}
		search := s
		search.SQL = in.Subjects
		subjects, err := db.Texts(ctx, search)
		if err != nil {
			return err
		}
		in.Scan.Source.(*pgcatalog.Table).Restrict(subjects)
	}
	return db.Run(ctx, s, yield)
}

// zoneName names a zone that never changes by its offset, as DuckDB reads it.
func zoneName(zone *time.Location, now time.Time) string {
	now = now.In(zone)
	if start, end := now.ZoneBounds(); !start.IsZero() || !end.IsZero() {
		return zone.String()
	}
	if _, offset := now.Zone(); offset == 0 {
		return "UTC"
	}
	return now.Format("GMT-07:00")
}
