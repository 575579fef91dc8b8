package sqlparse

import (
	"strings"
	"testing"
)

func TestTablesOfAQuery(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT * FROM a JOIN latest.b ON x IN (1, (TABLE c)), LATERAL (TABLE d) e, topics('f')":                    "a latest/b c d topics",
		"SELECT sum(x) FILTER (WHERE EXISTS (TABLE a)) OVER (ORDER BY (TABLE b)), ARRAY[(TABLE c)] LIMIT (TABLE d)": "a b c d",
		"VALUES (CASE WHEN x = ANY (TABLE a) THEN f((TABLE b))::text END) UNION TABLE c":                            "a b c",
		`WITH a AS (TABLE a), b AS (TABLE A) SELECT * FROM a, b, "B", public.a`:                                     `a "B" public/a`,
		"SELECT * FROM (WITH a AS (SELECT 1) TABLE a) q, a":                                                         "a",
		"WITH RECURSIVE r AS (TABLE a UNION TABLE r), s AS (TABLE b UNION TABLE s LIMIT (TABLE c)) TABLE r":         "a b s c",
	} {
		parsed, err := Parse(sql)
		if err != nil {
			t.Fatal(err)
		}
		names := each(parsed.Body.(*Query).Tables(), func(table *Table) string { return printer{}.names(table.Parts) })
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s\n reads %s, want %s", sql, got, want)
		}
	}
}
