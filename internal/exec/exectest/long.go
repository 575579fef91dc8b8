package exectest

import (
	"fmt"
	"strings"
)

// LongShape is a query over Orders that grows by repeating a part, in which %d counts up.
type LongShape struct {
	Name, head, part, tail string
	// Fits says that it can be planned even at the longest that SQL may be.
	Fits bool
}

// LongShapes are the ways in which programs write long queries, and the densest ways.
var LongShapes = []LongShape{
	{"IN of numbers", "SELECT id FROM orders WHERE id IN (", "%d,", "0)", true},
	{"IN of one digit", "SELECT id FROM orders WHERE id IN (", "1,", "0)", true},
	{"IN of strings", "SELECT id FROM orders WHERE city IN (", "'c%d',", "'')", true},
	{"IN of empty strings", "SELECT id FROM orders WHERE city IN (", "'',", "'a')", true},
	{"IN of decimals", "SELECT id FROM orders WHERE price IN (", "%d.5,", "0)", true},
	{"ANY of an array", "SELECT id FROM orders WHERE id = ANY (ARRAY[", "%d,", "0])", true},
	{"ANY of a string", "SELECT id FROM orders WHERE id = ANY ('{", "%d,", "0}')", true},
	{"OR of equalities", "SELECT id FROM orders WHERE ", "id = %d OR ", "false", true},
	{"AND of inequalities", "SELECT id FROM orders WHERE ", "city <> 'c%d' AND ", "true", true},
	{"VALUES", "SELECT count(*) FROM (VALUES ", "(%d,'a'),", "(0,'b')) v", true},
	{"VALUES of one digit", "SELECT count(*) FROM (VALUES ", "(1),", "(0)) v", true},
	{"one string", "SELECT length('", "abcdefgh", "')", true},
	{"OR of pairs", "SELECT id FROM orders WHERE ", "(id = %d AND city = 'a') OR ", "false", false},
	{"IN of rows", "SELECT id FROM orders WHERE (id, city) IN (", "(%d,'a'),", "(0,'b'))", false},
	{"CASE", "SELECT CASE id ", "WHEN %d THEN 1 ", "END FROM orders", false},
	{"arguments", "SELECT coalesce(", "id,", "0) FROM orders", false},
	{"ARRAY", "SELECT ARRAY[", "%d,", "0]", false},
	{"subqueries", "SELECT coalesce(", "(SELECT %d),", "0)", false},
	{"CTEs", "WITH ", "c%d AS (SELECT id FROM orders),", "z AS (SELECT 1) SELECT * FROM z", false},
	{"ORDER BY", "SELECT id FROM orders ORDER BY ", "id,", "1", false},
	{"GROUP BY", "SELECT id FROM orders GROUP BY ", "id,", "1", false},
	{"aggregates", "SELECT coalesce(", "max(id + %d),", "0) FROM orders", false},
}

// SQL returns the query at a length of nearly so many bytes.
func (s LongShape) SQL(bytes int) string {
	var sql strings.Builder
	sql.Grow(bytes)
	sql.WriteString(s.head)
	const longestNumber = 10
	counts := strings.Contains(s.part, "%d")
	for i := 1; sql.Len()+len(s.part)+longestNumber+len(s.tail) <= bytes; i++ {
		if counts {
			fmt.Fprintf(&sql, s.part, i)
		} else {
			sql.WriteString(s.part)
		}
	}
	sql.WriteString(s.tail)
	return sql.String()
}
