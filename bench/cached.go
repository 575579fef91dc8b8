package main

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	panelCount = 20
	// smallCache holds the summaries of a million events, and not their columns.
	smallCache = "CacheSize=8MiB"
	// checked is the answer of a side that has checked its own.
	checked = "checked"
)

var (
	percent    = unitOf("%.1f%% of the messages", "many")
	wholeReads = unitOf("%.2f times the topic", "much")
)

// cacheRows are the rows on the cache that are not a question against a peer.
func (b *bench) cacheRows() []comparison {
	e := b.still()
	one := []*dataset{e.dataset}
	driver := func(context.Context) (*sql.DB, error) { return b.caching, nil }
	all := []comparison{
		{work: "A warm look-up by key", baselineName: "the first", needs: one, unit: elapsed, ours: b.lookUp(e, 2), baseline: b.lookUp(e, 0)},
		{
			work: "Fetched for one past day of thirty, with a small cache", baselineName: "no cache", needs: one, unit: percent, once: true,
			ours: b.pastDay(e, smallCache), baseline: b.pastDay(e, noCache),
		},
		{work: "Fetched for twenty panels at once, driver", needs: one, unit: wholeReads, once: true, ours: b.panels(e, driver), check: answer(checked)},
		{work: "Fetched for twenty panels at once, gateway", needs: one, unit: wholeReads, once: true, ours: b.panels(e, b.cachingGateway), check: answer(checked)},
	}
	if b.large {
		long, short := b.live(10*b.messages), b.live(b.messages)
		all = append(all, comparison{
			work: "A refresh, ten times the messages", baselineName: "the same at base size", needs: []*dataset{long.dataset, short.dataset},
			unit: elapsed, ours: b.refreshOf(long), baseline: b.refreshOf(short),
		})
	}
	return all
}

func timed(ctx context.Context, db *sql.DB, query string) (r result, seconds float64, err error) {
	began := time.Now()
	r, err = ask(ctx, db, query)
	return r, time.Since(began).Seconds(), err
}

// lookUp times the look-up of a key after those of some other keys.
func (b *bench) lookUp(e *events, others int) side {
	query := func(n int) string {
		user, _ := e.whoAndWhen(n)
		return fmt.Sprintf("SELECT id, type, amount, items FROM %s WHERE _key = '%s' ORDER BY id", e.topic, userKey(user))
	}
	return func(ctx context.Context) (outcome, error) {
		err := clearCache(ctx, b.caching, e.dataset)
		for n := 0; n < others && err == nil; n++ {
			_, err = ask(ctx, b.caching, query(n))
		}
		if err != nil {
			return outcome{}, err
		}
		r, seconds, err := timed(ctx, b.caching, query(e.messages/2))
		return outcome{answer: r.text(), figure: seconds}, err
	}
}

// refreshOf times a dashboard's query after new messages, and checks it against the generator.
func (b *bench) refreshOf(e *events) side {
	query := "SELECT type, count(*) FROM " + e.topic + " GROUP BY 1 ORDER BY 1"
	counts, counted := map[string]int{}, 0
	return func(ctx context.Context) (outcome, error) {
		if counted == 0 {
			if err := warm(ctx, b.caching, e.dataset, query, query); err != nil {
				return outcome{}, err
			}
		}
		if err := b.grow(ctx, e); err != nil {
			return outcome{}, err
		}
		for ; counted < e.rows; counted++ {
			counts[eventType(counted)]++
		}
		var want result
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			want = append(want, []string{name, strconv.Itoa(counts[name])})
		}
		got, seconds, err := timed(ctx, b.caching, query)
		if err == nil {
			err = got.check(want)
		}
		return outcome{answer: checked, figure: seconds}, err
	}
}

// fetchedBy returns how many messages the statements of some work fetched.
func fetchedBy(ctx context.Context, db *sql.DB, work func() error) (messages float64, err error) {
	var last int64
	if err := db.QueryRowContext(ctx, "SELECT coalesce(max(QueryId), 0) FROM sys_queries").Scan(&last); err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	err = db.QueryRowContext(ctx, "SELECT sum(Messages) FROM sys_queries WHERE QueryId > $1", last).Scan(&messages)
	return messages, err
}

// pastDay reads the whole topic once, and then asks about the eleventh day.
func (b *bench) pastDay(e *events, properties string) side {
	const sessions = "SELECT count(*), min(session), max(session), max(page) FROM {events}"
	return func(ctx context.Context) (outcome, error) {
		db, err := b.open("kafka", b.dsn(properties))
		if err == nil {
			_, err = ask(ctx, db, e.fillIn(sessions, ""))
		}
		if err != nil {
			return outcome{}, err
		}
		var r result
		messages, err := fetchedBy(ctx, db, func() (err error) {
			r, err = ask(ctx, db, e.fillIn(sessions+" WHERE _timestamp >= DATE '{day}' AND _timestamp < DATE '{day}' + 1", ""))
			return err
		})
		return outcome{answer: r.text(), figure: 100 * messages / float64(e.rows)}, err
	}
}

// panels opens a dashboard on an empty cache.
func (b *bench) panels(e *events, connect func(context.Context) (*sql.DB, error)) side {
	panels := slices.DeleteFunc(slices.Clone(questions), func(q question) bool { return !q.panel })
	panels = slices.Repeat(panels, 2)[:panelCount]
	return func(ctx context.Context) (outcome, error) {
		db, err := connect(ctx)
		if err == nil {
			err = clearCache(ctx, db, e.dataset)
		}
		if err == nil {
			err = b.ready(ctx, e)
		}
		if err != nil {
			return outcome{}, err
		}
		results := make([]result, len(panels))
		messages, err := fetchedBy(ctx, db, func() error {
			var asking errgroup.Group
			for i, q := range panels {
				asking.Go(func() (err error) {
					results[i], err = ask(ctx, db, q.forUs(e))
					return err
				})
			}
			return asking.Wait()
		})
		for i := 0; i < len(panels) && err == nil; i++ {
			err = b.duck.judge(ctx, panels[i], e, results[i])
		}
		return outcome{answer: checked, figure: messages / float64(e.rows)}, err
	}
}
