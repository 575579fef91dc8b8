//go:build cgo

package analytics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
)

// shuffledLogs has tombstones, messages of no row and of several, and keys in several logs.
func shuffledLogs(t *testing.T) *bridgetest.Table {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var lines []string
	for offset := range 3000 {
		key := pick("NULL", "1.0", "1.00", "2") + " | " + pick("NULL", fmt.Sprint("k", random.IntN(300)), fmt.Sprint("k", random.IntN(300)))
		meta := fmt.Sprintf("%d | %d | %s | NULL | %s | %s", random.IntN(3), offset,
			pick("NULL", "2026-01-01", "2026-01-01 00:00:00.001", "2026-01-02"), pick("a", "b"), pick(`\x`, `\x01`, `\x02`, "NULL"))
		for range 1 + random.IntN(2) {
			lines = append(lines, fmt.Sprintf("%d | %s | %s | %s", len(lines), pick("NULL", "x", "a text that is long"), key, meta))
		}
	}
	random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	table := topic(t, "t", "n BIGINT | s TEXT | _key.id DECIMAL | _key.name TEXT", lines...)
	offsets, rows := table.Rows.Cols[5].Ints, table.Rows.Cols[len(table.Columns)-1].Ints
	for i, offset := range offsets {
		if offset%7 == 0 {
			rows[i] = -1
		}
	}
	return table
}

func TestGoAndDuckDBPickTheSameMessages(t *testing.T) {
	t.Parallel()
	table := shuffledLogs(t)
	inGo, inDuckDB := newRunner(t, table), newRunner(t, table)
	inDuckDB.query.MaxMemory = duck.MinMemory
	for _, sql := range []string{
		"SELECT *, _topic, _value FROM latest.t",
		"SELECT count(*) FROM latest.t",
		"WITH l AS (SELECT * FROM latest.t) SELECT a.s, b._offset FROM l a JOIN l b ON a.n = b.n + 1",
		"SELECT n FROM (SELECT * FROM latest.t UNION ALL SELECT * FROM latest.t WHERE s = 'x') u",
		"SELECT g, (SELECT max(s) FROM latest.t WHERE n % 50 = g) FROM generate_series(1, 9) g",
		"WITH RECURSIVE r(x) AS (SELECT 0 UNION SELECT n FROM r, latest.t WHERE n BETWEEN x AND least(x + 30, 90)) SELECT * FROM r",
	} {
		got, want := inGo.run(sql), inDuckDB.run(sql)
		if got.Err != nil || want.Err != nil || got.Text(sql) != want.Text(sql) {
			t.Errorf("%s\nin Go: %v\n%.500s\nin DuckDB: %v\n%.500s", sql, got.Err, got.Text(sql), want.Err, want.Text(sql))
		}
	}
}

func TestALatestTableThatOutgrowsItsRoomIsReadAgain(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 8000 {
		lines = append(lines, fmt.Sprintf(`%s | 0 | %d | 2026-01-01 | k%d | t | \x`, strings.Repeat("x", 1000), i, i%7000))
	}
	r := newRunner(t, topic(t, "t", "v TEXT", lines...))
	for maxMemory, reads := range map[int64]int{2 * duck.MinMemory: 2, 1 << 30: 1} {
		r.query.MaxMemory = maxMemory
		r.expect("SELECT count(v), min(_offset) FROM latest.t", "7000 | 1000")
		if scans, _ := r.tables.Take(); len(scans) != reads {
			t.Errorf("with %d bytes it reads %d times, want %d", maxMemory, len(scans), reads)
		}
	}
}
