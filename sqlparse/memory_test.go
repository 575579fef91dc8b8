package sqlparse

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// longTexts each have a part between two bars, which is repeated.
var longTexts = []string{
	"SELECT a FROM t WHERE a IN (|1,|1)",
	"SELECT a FROM t WHERE a IN (|1,a,|1)",
	"SELECT ARRAY[|-1,|1]",
	"INSERT INTO t VALUES |(1,'a'),|(1,now())",
	"INSERT INTO t VALUES |(?),|(?)",
	"INSERT INTO t VALUES |(1,now()),|(1,now())",
	"SELECT a FROM t WHERE |id = 1234567 OR |a",
	"SELECT a FROM t WHERE |(a=1 AND b=2)OR |a",
	"SELECT |a,|a",
	"SELECT |1,|a",
	"SELECT |a+a*a,|a",
	"SELECT |a [a b],|a",
	"SELECT |a [i],|a",
	"SELECT f(|1,|1)",
	"SELECT CASE |WHEN a THEN 1 |END",
	"SELECT |f(a)OVER(),|a",
	"SELECT |(SELECT a FROM t JOIN u ON a),|a",
	"SELECT |(SELECT FROM a,a,a,a,a,a,a,a),|a",
	"SELECT |a" + strings.Repeat("+a", 1000) + ",|a",
}

func repeated(text string, size int) string {
	parts := strings.Split(text, "|")
	return parts[0] + strings.Repeat(parts[1], (size-len(text))/len(parts[1])) + parts[2]
}

// measure returns the bytes that parsing allocates, and those of them that the statement keeps.
func measure(t *testing.T, sql string) (s *Statement, allocated, kept int64) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	s, err := Parse(sql)
	if err != nil {
		t.Fatalf("%.50s: %v", sql, err)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	return s, int64(after.TotalAlloc - before.TotalAlloc), int64(after.HeapAlloc) - int64(before.HeapAlloc)
}

func TestCostAndSizeAreAboutTrue(t *testing.T) {
	for _, text := range longTexts {
		sql := repeated(text, 40<<10)
		s, allocated, kept := measure(t, sql)
		kept += int64(len(sql))
		cost := Cost(sql)
		if allocated > cost*5/2 || cost > 3*allocated || kept > s.Size*5/4 || s.Size > 5*kept {
			t.Errorf("%.50s: allocates %d bytes at a cost of %d, and keeps %d at a size of %d", text, allocated, cost, kept, s.Size)
		}
	}
}

func TestMemoryGrowsInLineWithTheText(t *testing.T) {
	for _, text := range longTexts {
		_, short, _ := measure(t, repeated(text, 10<<10))
		_, long, _ := measure(t, repeated(text, 40<<10))
		if long > 6*short {
			t.Errorf("%.50s: %d bytes, and %d for four times the text", text, short, long)
		}
	}
}

func TestLongListsOfConstantsCostNextToNothing(t *testing.T) {
	for _, text := range []string{"SELECT a IN (|1,|1)", "SELECT ARRAY[|-1,|a]", "INSERT INTO t VALUES |(1,'a',NULL),|(1,2,now())"} {
		_, short, _ := measure(t, repeated(text, 256<<10))
		_, long, _ := measure(t, repeated(text, 512<<10))
		if long > short+(128<<10) {
			t.Errorf("%s: %d bytes, and %d for twice the text", text, short, long)
		}
	}
}

func TestConstantsReadAgainAreTheSame(t *testing.T) {
	for _, param := range []string{"?", "$7", "@name"} {
		rows := fmt.Sprintf(`(%s, 'é,(', -1.5, NULL), /* ) */ (TRUE, E'\n', -2 ^ 3, %[1]s), (f(%[1]s), - 0, .5, '')`, param)
		// The same text, but in the second the filler is a list, and uses up the nodes.
		var got [2]string
		for i, word := range []string{"+f", "IN"} {
			filler := "a " + word + " (" + strings.Repeat("1,", maxKeptConstants) + "1)"
			values := mustParse[*Query](t, "SELECT "+filler+" FROM (VALUES "+rows+") v").Select.From[0].Query.Values
			if _, isText := values.Cells.entries[0].(*constants); isText != (word == "IN") {
				t.Fatalf("after %s the first cell is a %T", word, values.Cells.entries[0])
			}
			got[i] = printer{positions: true}.rows(values)
		}
		if got[0] != got[1] {
			t.Errorf("kept:       %s\nread again: %s", got[0], got[1])
		}
	}
}

func TestTooManyTermsAreRefused(t *testing.T) {
	p := newParser("SELECT a, b, c")
	p.gauge.bytes = (maxTerms - 10) * termBytes
	if _, err := p.statement(); !errors.Is(err, sqlerr.Limit) || !strings.Contains(err.Error(), "terms") {
		t.Errorf("got %v", err)
	}
	for text, fits := range map[string]bool{"SELECT 1 WHERE |id = 1234567 OR |a": true, "SELECT |a,|a": false} {
		const part = 64
		cost := (Cost(repeated(text, maxSQLBytes/part)) - maxSQLBytes/part) * part
		if (cost <= maxTerms*termBytes) != fits {
			t.Errorf("16 MiB of %s weigh %d bytes", text, cost)
		}
	}
}

func TestScanningQuotedTextAllocatesNothing(t *testing.T) {
	sql := repeated(`SELECT |'a', "b", [c], |1`, 10<<10)
	if n := testing.AllocsPerRun(3, func() { Cost(sql) }); n > 10 {
		t.Errorf("%v allocations", n)
	}
}
