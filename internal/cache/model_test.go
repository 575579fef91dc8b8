package cache_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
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
		{"cut", m.compareCut, 20}, {"made again", m.makeAgain, 20}, {"compaction", m.compareCompacted, 10},
		{"commits", m.compareCommits, 0}, {"commits", m.compareCommits, 0}, {"rights", m.checkRights, 0},
		{"volatile", m.checkVolatile, 0}, {"time zones", m.compareZones, 0}, {"settings", m.compareSettings, 0},
		{"hidden fault", m.compareHiddenFault, 10},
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

var skipping = []string{"OnBadMessage = Skip"}

// warm has the cache keep a statement's partials and columns.
func (m *model) warm(query string) {
	for _, c := range m.clients {
		m.compareOn(c, statement{query: query, with: skipping})
	}
}

func (m *model) compareCut() {
	const query = "SELECT count(*) FROM raw.@ GROUP BY _partition"
	m.write(2*keys, nil)
	m.warm(query)
	m.cut()
	m.warm(query)
}

func (m *model) compareCompacted() {
	const query = "SELECT count(*) FROM raw.@ GROUP BY _partition"
	m.write(2*keys, nil)
	m.warm(query)
	m.compact()
	m.warm(query)
	if m.kit.Cluster == nil {
		m.makeAgain() // the cleaner may come back at any moment
	} else {
		m.kit.Configure(m.name, "cleanup.policy", "delete")
	}
}

func (m *model) compareZones() {
	m.warm("SELECT _timestamp::date, count(*) FROM @ GROUP BY 1")
	for n := range int64(3) {
		m.compareOn(m.clients[0], statement{"SELECT count(*) FROM @ WHERE _offset % 4 = $1 GROUP BY _partition", skipping, []batch.Value{batch.OfInt(n)}})
	}
}

func (m *model) compareSettings() {
	for _, setting := range append([]string{"SerializationFormat = String", "RowPath = 'nested'", "TypeDetectionScheme = MessageOnly"}, settings...) {
		for _, query := range []string{"SELECT DISTINCT _offset, _partition, _row, _key FROM @", "SELECT DISTINCT price, kind, at FROM @"} {
			m.warm(query)
			m.compare(statement{query: query, with: append([]string{setting}, skipping...)})
		}
	}
}

// compareHiddenFault looks a message up beside one that is bad only in a column not read yet.
func (m *model) compareHiddenFault() {
	m.write(40, func(id int) string { return fmt.Sprintf(`{"id":%d,"n":"many"}`, id) })
	m.write(10, nil)
	for _, onBad := range []string{"Skip", "Null", "Fail"} {
		with := []string{"OnBadMessage = " + onBad, "Columns = 'n BIGINT'", "StartFrom = -25"}
		for _, query := range []string{"SELECT max(id) FROM @ GROUP BY kind", "SELECT max(n) FROM @ WHERE id = 0 GROUP BY id", "SELECT count(n) FROM @ GROUP BY id"} {
			m.compare(statement{query: query, with: with})
			m.compare(statement{query: query, with: with})
		}
	}
}

func (m *model) checkVolatile() {
	query := m.sql(statement{query: "SELECT max(gen_random_uuid()::text) FROM raw.@"})
	first := m.clients[0].run(query).text()
	if m.clients[0].run(query).text() == first {
		m.t.Fatal("a volatile function gave the same again")
	}
}

// compareCommits has two groups take the same steps, one through the cache.
func (m *model) compareCommits() {
	const query = "SELECT id, _row FROM @"
	m.warm(query)
	var taken [2][]string
	limits := []int{1 + m.rng.IntN(60), 1 + m.rng.IntN(300), 1 + m.rng.IntN(5), 100_000}
	for i, cached := range []string{"Cache = true", "Cache = false"} {
		c, group := connect(m.t, m.db, nil), "ConsumerGroupId = '"+m.kit.Name("group")+"'"
		for _, limit := range limits {
			with := strings.Join(append([]string{cached, group, "Partitions = '0'"}, skipping...), ", ")
			a := c.run(fmt.Sprintf("%s LIMIT %d WITH (%s)", strings.ReplaceAll(query, "@", m.name), limit, with))
			taken[i] = append(taken[i], fmt.Sprint(len(a.rows)), c.run("CALL CommitOffset()").text())
		}
	}
	if !slices.Equal(taken[0], taken[1]) {
		m.t.Fatalf("after %v, rows and commits are\n%q with the cache, and\n%q without", m.steps, taken[0], taken[1])
	}
}

// checkRights asks for what is cached as a user who may not see the topic, and while the
// broker lets nobody Read it.
func (m *model) checkRights() {
	const query = "SELECT count(*) FROM raw.@ GROUP BY _partition"
	m.warm(query)
	stranger := connect(m.t, m.db, &engine.Access{User: "stranger", Topics: []string{"other"}})
	if a := stranger.ask(m.sql(statement{query: query})); !errors.Is(a.err, sqlerr.UnknownTable) {
		m.t.Fatalf("a stranger got %q, %v", a.rows, a.err)
	}
	if a := stranger.run("SELECT * FROM sys_cache"); a.rows != nil || stranger.run("CALL ClearCache()").text() != "0" {
		m.t.Fatalf("a stranger sees %q, or has cleared it", a.rows)
	}
	m.whileDenied(func() { m.compare(statement{query: query, with: skipping}) })
}
