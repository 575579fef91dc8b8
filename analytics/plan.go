//go:build cgo

package analytics

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/translate"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// plan holds no DuckDB until it runs.
type plan struct {
	executor *executor
	query    *bridge.Query
	program  *translate.Program
	meter    memory.Meter
	share    int64 // DuckDB's memory, if the budget of the process had less than it may use
	running  *result
}

func (p *plan) Columns() []batch.Column  { return p.program.Columns }
func (p *plan) ParamTypes() []batch.Type { return p.program.ParamTypes }

func (p *plan) Scans() (scans []bridge.Scan) {
	for _, s := range p.program.Scans {
		if s.Catalog == nil {
			scans = append(scans, bridge.Scan{Source: s.Source, Columns: s.Used, Bounds: s.Bounds()})
		}
	}
	return scans
}

func (p *plan) Close() {
	if p.running != nil {
		p.running.Close()
	}
	p.meter.Note(0)
}

func (p *plan) statement(ctx context.Context) (duck.Statement, error) {
	s := duck.Statement{SQL: p.program.SQL, Constants: p.program.Constants, Functions: p.program.Functions, Memory: p.query.Memory}
	for _, c := range p.program.Columns {
		s.Columns = append(s.Columns, c.Type)
	}
	for _, scan := range p.program.Scans {
		table, err := tableOf(ctx, scan)
		if err != nil {
			return s, err
		}
		s.Tables = append(s.Tables, table)
	}
	return s, nil
}

func (p *plan) Run(ctx context.Context) (bridge.Scanner, error) {
	s, err := p.statement(ctx)
	if err != nil {
		return nil, err
	}
	limit, err := p.setAside()
	if err != nil {
		return nil, err
	}
	r := &result{batches: make(chan *batch.Batch)}
	ctx, r.cancel = context.WithCancel(ctx)
	p.running = r
	go func() {
		defer close(r.batches)
		r.err = p.explain(p.executor.with(limit, func(db *duck.DB) error {
			if err := p.ready(ctx, db, s); err != nil {
				return err
			}
			return db.Run(ctx, s, func(b *batch.Batch) error {
				// The sorting and grouping are mostly done, and a cursor may now idle for long.
				s.Memory.Unreserve()
				select {
				case r.batches <- b:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		}))
	}()
	return r, nil
}

// setAside waits for the statement's part of the budget of the process, and returns
// the memory that DuckDB must do with. With less than MaxMemory it spills sooner.
func (p *plan) setAside() (int64, error) {
	const step = duck.MinMemory // so that instances can be used again
	account := p.query.Memory
	most := max(p.query.MaxMemory-account.Held()/step*step, duck.MinMemory)
	limit, err := account.SetAside(min(most, 4*step), most)
	if limit < most {
		limit -= limit % step
		p.share = limit
	}
	return limit, err
}

func tableOf(ctx context.Context, scan *translate.Scan) (table duck.Table, err error) {
	bounds, columns := scan.Bounds(), scan.Source.Columns()
	table = duck.Table{Types: scan.Types, Rows: -1}
	for _, c := range columns {
		table.Names = append(table.Names, c.Name)
	}
	table.Open = func(ctx context.Context, used []int) (bridge.Scanner, error) {
		// A * in a subquery is no wish for every column if the query picks from it.
		star := scan.Star
		for i, c := range columns {
			star = star && (c.Hidden || slices.Contains(used, i))
		}
		return scan.Source.Scan(ctx, used, bounds, star)
	}
	if sizer, ok := scan.Source.(bridge.Sizer); ok {
		table.Rows, err = sizer.Size(ctx, bounds)
	}
	return table, err
}

// ready sets the time zone, and finds the topics that the catalog must sample.
func (p *plan) ready(ctx context.Context, db *duck.DB, s duck.Statement) error {
	if zone := p.query.Zone; p.program.UsesZone {
		if err := db.SetZone(zoneName(zone, p.query.Now)); err != nil {
			return sqlerr.Unsupported.New("DuckDB's functions do not know the time zone %s", zone)
		}
	}
	for _, scan := range p.program.Scans {
		if s.SQL = scan.Subjects; s.SQL != "" {
			subjects, err := db.Texts(ctx, s)
			if err != nil {
				return err
			}
			scan.Catalog.Restrict(subjects)
		}
	}
	return nil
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

// result hands over the batches of the goroutine that runs the statement, which
// waits for each to be taken.
type result struct {
	batches chan *batch.Batch
	cancel  context.CancelFunc
	err     error // set before batches is closed
}

func (r *result) Next(ctx context.Context, b *batch.Batch) error {
	select {
	case next, ok := <-r.batches:
		if !ok {
			return cmp.Or(r.err, io.EOF)
		}
		*b = *next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close returns once DuckDB has stopped and every scan is closed.
func (r *result) Close() {
	r.cancel()
	for range r.batches {
		continue
	}
}
