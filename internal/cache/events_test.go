package cache_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// These events of the model each try one check, on a cache that they have warmed for it.

const countAll = "SELECT count(*) FROM raw.@ GROUP BY _partition"

var skipping = []string{"OnBadMessage = Skip"}

// warm has the cache keep a statement's partials and columns.
func (m *model) warm(query string) {
	for _, c := range m.clients {
		m.compareOn(c, statement{query: query, with: skipping})
	}
}

// unseenLoss removes messages by a compaction that no statement sees, and then gives the sign
// of that. With a new leader this stands for a cut log, which the embedded cluster cannot make,
// nor the one broker of real Kafka.
func (m *model) unseenLoss(sign func()) func() {
	return func() {
		if m.kit.Cluster == nil {
			return
		}
		m.write(2*keys, nil)
		m.warm(countAll)
		m.compact()
		m.kit.Configure(m.name, "cleanup.policy", "delete")
		sign()
		m.warm(countAll)
	}
}

func (m *model) compareCompacted() {
	m.write(2*keys, nil)
	m.warm(countAll)
	m.compact()
	m.warm(countAll)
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
		for _, query := range []string{"SELECT DISTINCT _offset, _partition, _row, _key FROM @", "SELECT DISTINCT price, kind, at FROM @", "SELECT DISTINCT id FROM @"} {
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
	m.warm(countAll)
	stranger := connect(m.t, m.db, &engine.Access{User: "stranger", Topics: []string{"other"}})
	if a := stranger.ask(m.sql(statement{query: countAll})); !errors.Is(a.err, sqlerr.UnknownTable) {
		m.t.Fatalf("a stranger got %q, %v", a.rows, a.err)
	}
	if a := stranger.run("SELECT * FROM sys_cache"); a.rows != nil || stranger.run("CALL ClearCache()").text() != "0" {
		m.t.Fatalf("a stranger sees %q, or has cleared it", a.rows)
	}
	m.whileDenied(func() { m.compare(statement{query: countAll, with: skipping}) })
}

// aside runs an event on a new topic, whose first partition has just these messages.
func (m *model) aside(event func(), messages ...string) func() {
	return func() {
		main := m.topic
		defer func() { m.topic = main }()
		m.topic = newTopic(m.t, m.kit, m.rng)
		m.kit.Send(m.name, 0, messages...)
		event()
	}
}

// compareSkipped counts the bad messages of windows that cut through a range.
func (m *model) compareSkipped() {
	m.write(120, m.malformed)
	for _, from := range []string{"-80", "-80", "-50", "-20"} {
		m.compare(statement{query: "SELECT id FROM @ ORDER BY id", with: append([]string{"StartFrom = " + from}, skipping...)})
	}
}

// compareNewField has * meet a field that the reads of all its columns have passed over.
func (m *model) compareNewField() {
	m.warm("SELECT a, _key, _timestamp FROM @ ORDER BY a")
	m.kit.Send(m.name, 0, `{"a":2,"b":3}`)
	m.warm("SELECT a, _key, _timestamp FROM @ ORDER BY a")
	m.compare(statement{query: "SELECT * FROM @ WHERE a = 1 ORDER BY a"})
}

// In São Paulo these are 23:50, 23:10 and 23:55.
var aroundClockChange = []string{`{"at":"2018-02-18T01:50:00Z"}`, `{"at":"2018-02-18T02:10:00Z"}`, `{"at":"2018-02-18T02:55:00Z"}`}

func (m *model) compareClockChange() {
	m.warm("SELECT at FROM @")
	m.warm("SELECT at FROM @ WHERE at::timestamp < '2018-02-17 23:30'")
}

func (m *model) compareBulkCommits() {
	m.write(100, func(id int) string { return "[" + strings.Repeat(m.message(id)+",", 90) + m.message(id) + "]" })
	m.compareCommits()
}

// compareDriftAhead has a stream meet a new type before it comes to cached rows of the old one.
func (m *model) compareDriftAhead() {
	c, plain := m.clients[0], slices.Repeat([]string{`{"n":3}`}, 5000)
	query := "SELECT n FROM " + m.name
	c.run(query)
	for _, messages := range [][]string{plain, {`{"n":2.5}`}, plain} {
		m.kit.Send(m.name, 0, messages...)
	}
	for range 2 {
		c.run(query + " WHERE _offset > 9000")
	}
	if got, want := c.run(query), c.run(query+" WITH (Cache = false)"); !slices.Equal(got.rows, want.rows) {
		m.differ(statement{query: query}, got, want)
	}
}
