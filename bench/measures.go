package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// measure is a state in which the questions are timed.
type measure struct{ name, title string }

var (
	firstRead   = measure{"first", "The first read, against DuckDB reading the same JSON from a local file"}
	newQuestion = measure{"new", "A new question on columns read before, against DuckDB on its own loaded table"}
	refresh     = measure{"refresh", "The same query again after 1,000 new messages, against DuckDB on its own loaded table"}
	measures    = []measure{firstRead, newQuestion, refresh}
)

// The engines, by their names in the report and for -only.
const (
	driverName     = "driver"
	gatewayName    = "gateway"
	duckDBName     = "DuckDB"
	clickHouseName = "ClickHouse"
)

// engine answers questions under one measure.
type engine struct {
	name string
	// prepare, which is not timed, comes before each run.
	prepare func(ctx context.Context, q question, run int) error
	// catchUp, if set, then loads what the topics have gained. It is not timed either.
	catchUp func() error
	ask     func(ctx context.Context, q question) (result, error)
	// once is for an engine too slow to take part in every run.
	once bool
}

func clearCache(ctx context.Context, db *sql.DB, d *dataset) error {
	_, err := db.ExecContext(ctx, "CALL ClearCache('"+d.topic+"')")
	return err
}

// warm empties the cache of a topic, and then runs some statements.
func warm(ctx context.Context, db *sql.DB, d *dataset, statements ...string) error {
	err := clearCache(ctx, db, d)
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = ask(ctx, db, statements[i])
	}
	return err
}

// ourEngine is the driver or the gateway, which keeps columns from the given read on.
func (b *bench) ourEngine(name string, db *sql.DB, keepsFrom int, m measure, e *events) engine {
	return engine{
		name: name,
		ask:  func(ctx context.Context, q question) (result, error) { return ask(ctx, db, q.forUs(e)) },
		prepare: func(ctx context.Context, q question, run int) error {
			switch {
			case m == firstRead:
				// The peer is told the columns, and we have sampled them.
				if _, err := ask(ctx, db, "SELECT * FROM "+e.topic+" LIMIT 0"+q.with); err != nil {
					return err
				}
				return errors.Join(clearCache(ctx, db, e.dataset), clearCache(ctx, db, products()))
			case m == newQuestion:
				return warm(ctx, db, e.dataset, q.warmUps(e)[:keepsFrom]...)
			case run == 0:
				return warm(ctx, db, e.dataset, slices.Repeat([]string{q.forUs(e)}, keepsFrom)...)
			}
			return nil
		},
	}
}

func (b *bench) duckEngine(m measure, e *events) engine {
	suffix := ""
	if m == firstRead {
		suffix = unloaded
	}
	return engine{
		name:    duckDBName,
		prepare: func(context.Context, question, int) error { return nil },
		ask: func(ctx context.Context, q question) (result, error) {
			return b.duck.ask(ctx, q.forDuckDB(e, suffix), duckNow)
		},
	}
}

// engines returns those that -only picks for a question, and DuckDB with them.
func (b *bench) engines(ctx context.Context, m measure, q question, e *events) ([]engine, error) {
	picked := func(name string) bool { return b.only.MatchString(m.name + "/" + q.name + "/" + name) }
	var engines []engine
	if picked(driverName) {
		engines = append(engines, b.ourEngine(driverName, b.caching, 2, m, e))
	}
	if picked(gatewayName) {
		db, err := b.cachingGateway(ctx)
		if err != nil {
			return nil, err
		}
		engines = append(engines, b.ourEngine(gatewayName, db, 1, m, e))
	}
	if b.chdb != "" && picked(clickHouseName) {
		engines = append(engines, b.clickHouseEngine(m, e))
	}
	if len(engines) == 0 {
		return nil, nil
	}
	return append(engines, b.duckEngine(m, e)), nil
}

// runMeasure prints the table of a measure, if -only picks any of it.
func (b *bench) runMeasure(ctx context.Context, out io.Writer, m measure) error {
	e := b.still()
	if m == refresh {
		e = b.live(b.messages)
	}
	report := scoreboard{out: out, title: m.title}
	for _, q := range questions {
		if m == refresh && !q.panel {
			continue
		}
		engines, err := b.engines(ctx, m, q, e)
		if err != nil {
			return err
		}
		if len(engines) == 0 {
			continue
		}
		seconds, err := b.timeQuestion(ctx, m, q, e, engines)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", m.name, q.name, err)
		}
		report.add(q.name, seconds)
	}
	report.finish()
	return nil
}

// timeQuestion runs the engines in turn, and returns the median of each by its name.
func (b *bench) timeQuestion(ctx context.Context, m measure, q question, e *events, engines []engine) (map[string]float64, error) {
	if err := b.ready(ctx, e); err != nil {
		return nil, err
	}
	times := map[string][]float64{}
	for run := range b.runs {
		for _, en := range engines {
			if err := en.prepare(ctx, q, run); err != nil {
				return nil, fmt.Errorf("%s: %w", en.name, err)
			}
		}
		if m == refresh {
			if err := b.grow(ctx, e); err != nil {
				return nil, err
			}
			if err := b.ready(ctx, e); err != nil {
				return nil, err
			}
		}
		for _, en := range engines {
			seconds, err := b.timeAnswer(ctx, en, q, e)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", en.name, err)
			}
			times[en.name] = append(times[en.name], seconds)
		}
		engines = slices.DeleteFunc(engines, func(en engine) bool { return en.once })
	}
	medians := map[string]float64{}
	for name, figures := range times {
		medians[name] = median(figures)
	}
	return medians, nil
}

// ready fills the topics, and gives the peers what they lack of them.
func (b *bench) ready(ctx context.Context, e *events) error {
	for _, d := range []*dataset{e.dataset, products()} {
		if err := b.fill(ctx, d); err != nil {
			return err
		}
	}
	return b.loadDuckDB(ctx, e)
}

func (b *bench) timeAnswer(ctx context.Context, en engine, q question, e *events) (seconds float64, err error) {
	if en.catchUp != nil {
		if err := en.catchUp(); err != nil {
			return 0, err
		}
	}
	var got result
	runtime.GC()
	pprof.Do(ctx, pprof.Labels("timed", en.name), func(ctx context.Context) {
		began := time.Now()
		got, err = en.ask(ctx, q)
		seconds = time.Since(began).Seconds()
	})
	if err != nil {
		return 0, err
	}
	return seconds, b.duck.judge(ctx, q, e, got)
}
