package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// These give their rows as they read, and may fail where rows before would be wrong.
var streamingQueries = []string{
	"SELECT id, a, b FROM %s",
	"SELECT id, c, d, o.e FROM %s",
	"SELECT id, c.x, d IS NULL AS none FROM %s",
	"SELECT id, a / 2 AS half FROM %s",
	"SELECT id, coalesce(a, 0) + 1 AS next FROM %s",
	"SELECT id, o, c::text AS text FROM %s",
	"SELECT id FROM %s WHERE a > 20 OR b IS NULL",
	"SELECT id FROM %s WHERE c <> d",
	"SELECT id FROM %s WHERE c > '3'",
}

// These give nothing before they have read it all, so they must be just right.
var blockingQueries = []string{
	"SELECT sum(a) AS a, sum(b / 2) AS b, min(a + b) AS least FROM %s",
	"SELECT max(c) AS c, count(d) AS d FROM %s",
	"SELECT count(c.x) AS c, count(d.y) AS d, sum(o.e.x) AS e FROM %s",
	"SELECT d, count(*) AS n FROM %s GROUP BY d",
	"SELECT DISTINCT o.e, pg_typeof(o.e)::text AS type FROM %s",
	"SELECT id, a, c FROM %s ORDER BY a DESC, id LIMIT 7",
	"SELECT * EXCLUDE (_timestamp) FROM %s ORDER BY id",
}

var analyticQueries = []string{
	"SELECT l.id, r.c FROM %s l JOIN %[1]s r ON r.a = l.b",
	"SELECT id, sum(a) OVER (ORDER BY id) AS total, lag(d) OVER (ORDER BY id) AS d FROM %s",
	"SELECT id, c FROM %s WHERE a > (SELECT min(b) FROM %[1]s)",
	"SELECT a FROM %s UNION SELECT b FROM %[1]s",
}

const (
	firstGuess = "RowScanDepth=2"
	wholeTopic = "RowScanDepth=0"
)

// TestDriftingTopics checks that a small sample gives what one of the whole topic gives.
// KAFKASQL_TEST_SEEDS tries more topics.
func TestDriftingTopics(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("KAFKASQL_TEST_SEEDS"))
	if err != nil {
		seeds = 8
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			d := &drift{Kit: testkit.New(t), t: t, messages: driftingMessages(random)}
			d.topic, d.oracle = d.Topic(driftPartitions), d.open(wholeTopic)
			for partition, messages := range d.messages {
				d.Send(d.topic, int32(partition), messages...)
			}
			seasoned := d.open(firstGuess)
			for _, query := range slices.Concat(streamingQueries, blockingQueries) {
				d.check("a new process", query, d.onDriver(d.open(firstGuess)))
				d.check("a process that has learned", query, d.onDriver(seasoned))
			}
			if hasCgo() {
				for _, query := range slices.Concat(streamingQueries, blockingQueries, analyticQueries) {
					d.check("analytics", query, d.onDriver(d.open(firstGuess, "Executor=Analytics")))
				}
			}
			pick := func(queries []string) string { return queries[random.IntN(len(queries))] }
			for _, query := range []string{pick(streamingQueries), pick(streamingQueries), everyField} {
				d.check("Listen", query, d.onListen)
				d.check("the command", query, d.onCommand)
			}
			d.check("the command", pick(blockingQueries), d.onCommand)
			d.checkCommitsAndCopies(pick(streamingQueries[:6]))
			if t.Failed() {
				t.Log(strings.Join(slices.Concat(d.messages[:]...), "\n"))
			}
		})
	}
}

const everyField = "SELECT * EXCLUDE (_timestamp) FROM %s"

var stoppedAtAMessage = regexp.MustCompile(`(?s)offset \d+: .*(Columns = '|OnBadMessage)`)

type drift struct {
	*testkit.Kit
	t        *testing.T
	messages [driftPartitions][]string
	topic    string
	oracle   *sql.DB
}

// row has the values that are not NULL, each in a form that a wider type keeps.
type row map[string]string

func (r row) set(name string, value any) {
	text := fmt.Sprint(value)
	switch v := value.(type) {
	case nil:
		return
	case []byte:
		text = string(v)
	case time.Time:
		text = v.Format(time.RFC3339)
	}
	if number, ok := new(big.Rat).SetString(text); ok {
		text = number.RatString()
	}
	if at, err := time.Parse("2006-01-02 15:04:05-07", text); err == nil {
		text = at.UTC().Format(time.RFC3339)
	}
	r[name] = strings.TrimSuffix(text, "T00:00:00Z")
}

// runner returns the rows before an error too.
type runner func(query string) ([]row, error)

func (d *drift) open(properties ...string) *sql.DB {
	cfg, err := kafkasql.ParseDSN(d.DSN(properties...))
	d.must(err)
	cfg.Logger = slog.New(slog.DiscardHandler)
	connector, err := kafkasql.NewConnector(cfg)
	d.must(err)
	db := sql.OpenDB(connector)
	d.t.Cleanup(func() { db.Close() })
	return db
}

func (d *drift) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func sorted(rows []row) []string {
	var lines []string
	for _, r := range rows {
		lines = append(lines, fmt.Sprint(r))
	}
	slices.Sort(lines)
	return lines
}

func (d *drift) check(way, pattern string, run runner) {
	d.t.Helper()
	query := fmt.Sprintf(pattern, d.topic)
	want, wantErr := d.onDriver(d.oracle)(query)
	got, err := run(query)
	streams := slices.Contains(streamingQueries, pattern) && way != "analytics" || pattern == everyField
	if pattern == everyField {
		// An object is shown beside its fields only from the first value that is no object.
		for _, r := range slices.Concat(got, want) {
			maps.DeleteFunc(r, func(_, value string) bool { return value[0] == '{' })
		}
	}
	switch {
	case wantErr != nil && err == nil:
		d.t.Errorf("%s, %s\ngives %v\nwant %v", way, query, got, wantErr)
	case wantErr != nil:
	case err != nil && (!streams || !stoppedAtAMessage.MatchString(err.Error())):
		d.t.Errorf("%s, %s\nfails: %v", way, query, err)
	case err == nil && !slices.Equal(sorted(got), sorted(want)):
		d.t.Errorf("%s, %s\n got %v\nwant %v", way, query, sorted(got), sorted(want))
	}
	if streams {
		d.ids(way+", "+query, got)
	}
}

// ids returns those of the rows, of which none may come twice.
func (d *drift) ids(what string, rows []row) map[string]bool {
	d.t.Helper()
	seen := map[string]bool{}
	for _, r := range rows {
		if seen[r["id"]] {
			d.t.Errorf("%s: row %s came twice", what, r["id"])
		}
		seen[r["id"]] = true
	}
	return seen
}

// checkCommitted fails if a group is past a message whose row is not among these.
func (d *drift) checkCommitted(what, group string, rows []row) {
	d.t.Helper()
	handed := d.ids(what, rows)
	for partition, next := range d.Committed(group, d.topic) {
		for offset := range int(next) {
			if id := int(partition)*len(d.messages[0]) + offset; !handed[fmt.Sprint(id)] {
				d.t.Errorf("%s: the commit is past row %d, which was not handed over", what, id)
			}
		}
	}
}

func (d *drift) checkCommitsAndCopies(pattern string) {
	query, group := fmt.Sprintf(pattern, d.topic), d.Name("group")
	rows, _ := d.onDriver(d.open(firstGuess, "ConsumerGroupId="+group, "AutoCommit=true"))(query)
	d.checkCommitted(query, group, rows)

	for _, pattern := range []string{pattern, everyField} {
		target, group := d.Topic(1), d.Name("group")
		insert := "INSERT INTO " + target + " " + fmt.Sprintf(pattern, d.topic)
		insert = strings.Replace(insert, "(_timestamp)", "(_partition)", 1)
		_, failure := d.open(firstGuess, "ConsumerGroupId="+group, "AutoCommit=true").ExecContext(d.t.Context(), insert)
		written, err := d.onDriver(d.oracle)("SELECT id FROM " + target)
		d.must(err)
		d.checkCommitted(insert, group, written)
		if pattern != everyField {
			continue
		}
		d.must(failure)
		const values = "SELECT convert_from(_value, 'UTF8') FROM raw."
		if got, want := d.parsed(values+target), d.parsed(values+d.topic); !slices.Equal(got, want) {
			d.t.Errorf("the copy has\n%v, want\n%v", got, want)
		}
	}
}

// parsed returns JSON messages with their members in order.
func (d *drift) parsed(query string) (messages []string) {
	for _, text := range testkit.Rows(d.t, d.oracle, query) {
		var message any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		d.must(decoder.Decode(&message))
		inOrder, err := json.Marshal(message)
		d.must(err)
		messages = append(messages, string(inOrder))
	}
	slices.Sort(messages)
	return messages
}

func rowOf(columns []string, values []any) row {
	r := row{}
	for i, name := range columns {
		r.set(name, values[i])
	}
	return r
}

func (d *drift) onDriver(db *sql.DB) runner {
	return func(query string) (result []row, err error) {
		rows, err := db.QueryContext(d.t.Context(), query)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		columns, err := rows.Columns()
		d.must(err)
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		for rows.Next() {
			d.must(rows.Scan(targets...))
			result = append(result, rowOf(columns, values))
		}
		return result, rows.Err()
	}
}

// onListen stops when the group has reached the topic's end.
func (d *drift) onListen(query string) (result []row, err error) {
	group := d.Name("group")
	db := d.open(firstGuess, "ConsumerGroupId="+group)
	ctx, cancel := context.WithTimeout(d.t.Context(), testkit.Patience)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		options := kafkasql.ListenOptions{BatchSize: 7, BatchDuration: time.Millisecond}
		ended <- kafkasql.Listen(ctx, db, query, options, func(_ context.Context, b *kafkasql.Batch) error {
			for _, values := range b.Rows {
				result = append(result, rowOf(b.Columns, values))
			}
			return nil
		})
	}()
	atEnd := slices.Repeat([]int64{int64(len(d.messages[0]))}, driftPartitions)
	testkit.Eventually(d.t, "the end of Listen", func() bool {
		return len(ended) > 0 || slices.Equal(slices.Collect(maps.Values(d.Committed(group, d.topic))), atEnd)
	})
	cancel()
	err = <-ended
	if !strings.Contains(query, "WHERE") {
		d.checkCommitted("Listen, "+query, group, result)
	}
	return result, err
}

func (d *drift) onCommand(query string) (result []row, err error) {
	command := exec.CommandContext(d.t.Context(), "kafkasql", "query", "--dsn", d.DSN(firstGuess), "-o", "jsonl", query)
	command.Env = append(os.Environ(), raceOptions)
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(string(exit.Stderr))
	}
	for line := range bytes.Lines(output) {
		var members map[string]json.RawMessage
		d.must(json.Unmarshal(line, &members))
		r := row{}
		for name, value := range members {
			text := string(value)
			if value[0] == '"' {
				d.must(json.Unmarshal(value, &text))
			}
			if string(value) != "null" {
				r.set(name, text)
			}
		}
		result = append(result, r)
	}
	return result, err
}
