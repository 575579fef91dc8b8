package cache_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// Statements take turns with all that can happen to a topic, and each must give what it
// gives with Cache = false. KAFKASQL_TEST_SEEDS tries more histories.
func TestTheCacheChangesNoAnswer(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("KAFKASQL_TEST_SEEDS"))
	if err != nil {
		seeds = 3
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			for _, event := range m.history() {
				m.steps = append(m.steps, event.name)
				event.happen()
				for range event.statements {
					m.compare(m.statement())
				}
			}
			if m.cached < m.fetched/4 {
				t.Errorf("the cache has hardly been tried: it spared %d messages, and %d were fetched", m.cached, m.fetched)
			}
		})
	}
}

type model struct {
	*topic
	db *engine.DB
	// clients have a time zone each.
	clients []*client
	// favourites are asked again and again, as a dashboard's are.
	favourites      []statement
	steps           []string
	fetched, cached int64
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{topic: newTopic(t, testkit.New(t), rand.New(rand.NewPCG(seed, 14)))}
	// The small cache evicts all the time.
	size := []string{"64MiB", "64MiB", "300KiB"}[seed%3]
	m.db = open(t, m.kit, seed%2 == 0, "CacheSize="+size, "RowScanDepth=20")
	for _, name := range []string{"UTC", "America/Sao_Paulo", "Asia/Kolkata"} {
		zone, err := time.LoadLocation(name)
		must(t, err)
		c := connect(t, m.db, nil)
		c.SetZone(zone)
		m.clients = append(m.clients, c)
	}
	return m
}

type event struct {
	name       string
	happen     func()
	statements int
}

// history has each kind of event, in a random order.
func (m *model) history() []event {
	write := func(name string, most int, odd func(int) string) event {
		return event{name, func() { m.write(1+m.rng.IntN(most), odd) }, 12}
	}
	events := []event{
		{"deletion", m.deleteSome, 20}, {"deletion", m.deleteSome, 20},
		{"open transaction", m.begin, 30}, {"abort", func() { m.end(false) }, 30}, {"commit", func() { m.end(true) }, 20},
		{"cut", m.unseenLoss(m.elect), 20}, {"expiry", m.unseenLoss(func() { m.db.Cache().Age(cache.Life) }), 10},
		{"made again", m.makeAgain, 20}, {"compaction", m.compareCompacted, 10},
		{"commits", m.compareCommits, 0}, {"commits", m.compareCommits, 0}, {"rights", m.checkRights, 0},
		{"volatile", m.checkVolatile, 0}, {"time zones", m.compareZones, 0}, {"settings", m.compareSettings, 0},
		{"hidden fault", m.compareHiddenFault, 10}, {"skipped", m.compareSkipped, 0},
		{"new field", m.aside(m.compareNewField, `{"a":1}`), 0}, {"clock change", m.aside(m.compareClockChange, aroundClockChange...), 0},
		{"bulk commits", m.aside(m.compareBulkCommits), 0}, {"drift ahead", m.aside(m.compareDriftAhead, `{"n":1}`), 0},
		write("malformed", 60, m.malformed), write("drift", 60, m.drifted), write("drift", 60, m.drifted), write("bulk", 30, m.bulk),
	}
	for range 12 {
		events = append(events, write("write", 80, nil))
	}
	m.rng.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return append([]event{{"start", func() { m.write(600, nil) }, 40}}, events...)
}

type statement struct {
	// query has @ for the topic.
	query string
	with  []string
	args  []batch.Value
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (m *model) statement() statement {
	if len(m.favourites) < 12 || m.rng.IntN(3) == 0 {
		s := statement{query: m.query(), with: m.properties()}
		m.favourites = append(m.favourites[max(0, len(m.favourites)-11):], s)
	}
	s := pick(m.rng, m.favourites...)
	switch {
	case strings.Contains(s.query, "$1::timestamptz"):
		s.args = []batch.Value{batch.OfTime(m.someTime())}
	case strings.Contains(s.query, "$1"):
		s.args = []batch.Value{batch.OfInt(m.rng.Int64N(4))}
	}
	if m.rng.IntN(6) == 0 {
		s.with = m.properties()
	}
	return s
}

func (m *model) query() string {
	where := pick(m.rng, "", "", " WHERE "+m.condition(), " WHERE "+m.condition(), " WHERE "+m.condition()+" AND "+m.condition())
	switch m.rng.IntN(8) {
	case 0:
		return "SELECT " + pick(m.rng, "*", "id, kind, _key", "price, _row, _error", "_offset, at, extra") + " FROM @" + where
	case 1:
		order := pick(m.rng, "_timestamp DESC", "at DESC", "at", "price DESC NULLS LAST", "n", "at NULLS FIRST")
		return "SELECT id, kind FROM @" + where + " ORDER BY " + order + ", _partition, _offset, _row LIMIT " + pick(m.rng, "1", "7", "40 OFFSET 3")
	case 2:
		return pick(m.rng, "SELECT DISTINCT kind, n FROM @"+where, "SELECT count(*), max(_timestamp), max(_key) FROM raw.@")
	}
	group := pick(m.rng, "'all'", "kind", "n % 3", "_timestamp::date", "date_trunc('day', at)", "_partition")
	value := pick(m.rng, "count(*)", "sum(price), avg(n)", "count(DISTINCT _key), min(at)", "count(extra), max(id)", "count(*) FILTER (WHERE n > 4), count(_error)")
	return "SELECT " + group + ", " + value + " FROM @" + where + " GROUP BY 1"
}

func (m *model) condition() string {
	at := "'" + m.someTime().Format(time.RFC3339) + "'"
	return pick(m.rng,
		"_timestamp >= $1::timestamptz", "at > $1::timestamptz", "_timestamp < $1::timestamptz",
		"_timestamp < "+at, "at BETWEEN "+at+" AND "+at+"::timestamptz + interval '9 hours'", "_timestamp::date = "+at[:11]+"'",
		"date_trunc('hour', at) <= "+at, "at IS NULL", "NOT at > "+at,
		fmt.Sprintf("_key = 'k%d'", m.rng.IntN(keys)), fmt.Sprintf("id::text = '%d'", m.rng.IntN(m.written)), fmt.Sprintf("id = %d", m.rng.IntN(m.written)),
		fmt.Sprintf("id IN (%d, %d)", m.rng.IntN(m.written), m.rng.IntN(m.written)), fmt.Sprintf("(id < 5 OR id > %d)", m.rng.IntN(m.written)),
		"kind = 'rare'", "kind LIKE 'r%'", "price = 2.50", "price > 98", fmt.Sprintf("_offset >= %d", m.rng.IntN(m.written)),
	)
}

var settings = []string{
	"IsolationLevel = ReadUncommitted", "Columns = 'price DECIMAL'", "Columns = 'kind JSON, at TEXT'", "MessageKeyType = Binary",
	"StartFrom = -70", "EndAt = 333", "RowScanDepth = 3",
}

func (m *model) properties() []string {
	with := []string{"OnBadMessage = " + pick(m.rng, "Fail", "Skip", "Skip", "Null")}
	if m.rng.IntN(2) == 0 {
		with = append(with, pick(m.rng, settings[0], pick(m.rng, settings...)))
	}
	return with
}

func (m *model) sql(s statement, more ...string) string {
	return strings.ReplaceAll(s.query, "@", m.name) + " WITH (" + strings.Join(slices.Concat(s.with, more, []string{"Partitions = '0,1'"}), ", ") + ")"
}

func (m *model) compare(s statement) { m.compareOn(pick(m.rng, m.clients...), s) }

func (m *model) compareOn(c *client, s statement) {
	m.t.Helper()
	got, want := c.ask(m.sql(s), s.args...), c.ask(m.sql(s, "Cache = false"), s.args...)
	// Rows that a stream hands over before a change keep their types, so there only the
	// messages are compared, and the rows once both sides have learned from them.
	if streams := !strings.Contains(s.query, " BY ") && !strings.Contains(s.query, "DISTINCT"); streams && !got.same(want) {
		if got.err == nil && want.err == nil && len(got.rows) != len(want.rows) {
			m.differ(s, got, want)
		}
		got = c.ask(m.sql(s), s.args...)
	}
	// Of two faults, the one that the first run has learned of stops the second sooner.
	if got.err != nil && want.err != nil {
		got = c.ask(m.sql(s), s.args...)
	}
	if !got.same(want) {
		m.differ(s, got, want)
	}
	m.fetched, m.cached = m.fetched+got.fetched, m.cached+got.cached
}

func (m *model) differ(s statement, got, want answer) {
	m.t.Helper()
	inBoth := map[string]int{}
	for _, row := range got.rows {
		inBoth[row] |= 1
	}
	for _, row := range want.rows {
		inBoth[row] |= 2
	}
	show := func(a answer) string {
		own := slices.DeleteFunc(slices.Clone(a.rows), func(row string) bool { return inBoth[row] == 3 })
		return fmt.Sprintf("%d rows of %s, its own %.300s; %q; %v; %d cached", len(a.rows), a.columns, strings.Join(own, " "), a.notices, a.err, a.cached)
	}
	m.t.Fatalf("after %s:\n%s %v\n got %s\nwant %s", strings.Join(m.steps, ", "), m.sql(s), s.args, show(got), show(want))
}

func (a answer) same(b answer) bool {
	if a.err != nil || b.err != nil {
		return a.err != nil && b.err != nil && sqlerr.From(a.err, sqlerr.Internal).Code == sqlerr.From(b.err, sqlerr.Internal).Code
	}
	return a.columns == b.columns && slices.Equal(slices.Sorted(slices.Values(a.rows)), slices.Sorted(slices.Values(b.rows))) &&
		a.skipped() == b.skipped()
}

func (a answer) skipped() string {
	for _, notice := range a.notices {
		if strings.Contains(notice, "were skipped") {
			return notice
		}
	}
	return ""
}
