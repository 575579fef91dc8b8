//go:build interop && cgo

package oracle

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

const tableRows = 60

// columnNames lists the table's columns, in order.
var columnNames = func() []string {
	names := []string{"id"}
	for _, c := range columns {
		names = append(names, strings.Fields(c[0])[0])
	}
	return names
}()

func (g *generator) table(t *testing.T) *bridgetest.Table {
	header, lines := "id BIGINT", make([]string, tableRows)
	for i := range lines {
		lines[i] = fmt.Sprint(i)
	}
	for _, c := range columns {
		header += " | " + c[0]
		for i := range lines {
			cell := g.pick(c[1])
			if g.oneIn(8) {
				cell = exectest.Null
			}
			lines[i] += " | " + cell
		}
	}
	return exectest.Table(t, "t", header, lines...)
}

// statement is a query in its plain spelling.
type statement struct {
	text string
	// beyondGo says that pure Go may leave it to analytics.
	beyondGo bool
}

// pair is a spelling that PostgreSQL lacks, with one that it has.
func pair(ours, theirs string) string { return "«" + ours + "¦" + theirs + "»" }

func quoted(name string) string { return `"` + name + `"` }

// statement also returns simpler statements, one for each expression in the first.
func (g *generator) statement() (whole statement, parts []statement) {
	g.names, g.parts, g.arrayKey = map[string]string{}, nil, false
	with, from := "", " FROM t"
	switch kind := g.IntN(25); {
	case kind < 2:
		whole.text = fmt.Sprintf("SELECT %s FROM t WHERE id = %d", g.fill(g.pick(risky), 0), g.IntN(tableRows))
	case kind < 6:
		whole = statement{g.fill(strings.ReplaceAll(g.pick(relational), "<T", "<"+g.pick(sortable)), 2), true}
	case kind < 7:
		whole = statement{g.qualify(), true}
	default:
		with, from = g.source()
		for _, part := range g.parts {
			parts = append(parts, statement{text: "SELECT id, " + part + " FROM t"})
		}
		g.parts = nil
		whole.text = with + g.oneTable(from+g.sometimes(" WHERE <bool>", 3))
		whole.beyondGo = g.arrayKey
	}
	for _, part := range g.parts {
		parts = append(parts, statement{text: with + "SELECT id, " + part + from})
	}
	return whole, parts
}

// source writes a FROM that has the table's columns, and that flattens into a read of it.
func (g *generator) source() (with, from string) {
	var inner string
	switch g.IntN(8) {
	case 0:
		inner = "SELECT * FROM t" + g.sometimes(" WHERE <bool>", 2)
	case 1:
		inner = "SELECT * FROM (SELECT t.* FROM t WHERE " + g.fill("<bool>", 1) + ") a"
	case 2, 3:
		inner = g.renaming()
	case 4:
		for _, name := range []string{"n", "s", "day", "j"} {
			g.names[name] = "t." + name
		}
		return "", " FROM t"
	default:
		return "", " FROM t"
	}
	if g.oneIn(2) {
		return "WITH q AS (" + inner + ") ", " FROM q"
	}
	return "", " FROM (" + inner + ") " + g.pick("q; AS q")
}

// renaming replaces three columns with expressions, which it names with keywords.
func (g *generator) renaming() string {
	var kept []string
	for _, name := range columnNames {
		if name != "n" && name != "k" && name != "b" {
			kept = append(kept, quoted(name))
		}
	}
	text := "SELECT " + pair("* EXCLUDE (n, k, b)", strings.Join(kept, ", "))
	chosen := g.Perm(len(g.keywords))
	names := map[string]string{}
	for i, c := range [][2]string{{"n", "<int>"}, {"k", `key; "k"; lower(k)`}, {"b", "<bool>"}} {
		names[c[0]] = quoted(g.keywords[chosen[i]].word)
		text += ", " + g.fill(g.pick(c[1]), 1) + " AS " + names[c[0]]
	}
	text += " FROM t" + g.sometimes(" WHERE <bool>", 1)
	g.names = names
	return text
}

func (g *generator) oneTable(from string) string {
	switch kind := g.IntN(18); {
	case kind < 7:
		items := g.list("<item>", 3, 3)
		for i := range items {
			items[i] += g.alias()
		}
		return "SELECT id, " + strings.Join(items, ", ") + from
	case kind < 10:
		return "SELECT id, " + g.fill("<key>", 2) + " AS v" + from + g.order(1, append(g.list("coalesce(<key>)", 2, 2), "v")...)
	case kind < 12:
		items := g.list("<key>", 2, 2)
		return "SELECT DISTINCT " + strings.Join(items, ", ") + from + g.perhaps(g.order(len(items)))
	case kind < 14:
		return "SELECT " + strings.Join(g.aggregates(), ", ") + from
	}
	return g.grouped(from)
}

// alias is nothing, or a keyword as the name of a result column.
func (g *generator) alias() string {
	k := g.keywords[g.IntN(len(g.keywords))]
	switch kind := g.IntN(8); {
	case kind == 0:
		return " AS " + k.word
	case kind == 1:
		return " AS " + quoted(k.word+g.pick("; X; [a b"))
	case kind == 2 && k.bareLabel && !k.reserved && k.word != "by": // we need AS before these
		return " " + k.word
	}
	return ""
}

func (g *generator) grouped(from string) string {
	keys := g.list("coalesce(<key>)", 2, 2)
	by := make([]string, len(keys))
	for i, key := range keys {
		by[i] = []string{key, fmt.Sprint(i + 1), fmt.Sprint("g", i)}[g.IntN(3)]
		keys[i] += fmt.Sprint(" AS g", i)
	}
	groupBy := strings.Join(by, ", ")
	if g.oneIn(4) {
		// GROUP BY ALL needs a column to group by.
		keys, by = append(keys, "m"), append(by, "m")
		groupBy = pair("ALL", strings.Join(by, ", "))
	}
	return "SELECT " + strings.Join(append(keys, g.aggregates()...), ", ") + from + " GROUP BY " + groupBy +
		g.sometimes(" HAVING "+g.pick("count(*) > 1; sum(<int>) <op.> 3; min(<text>) IS NOT NULL; bool_or(<bool>)"), 1) +
		g.perhaps(g.order(len(by), g.aggregate(exactAggregates, 1)))
}

func (g *generator) aggregate(calls string, depth int) string {
	form := g.pick(calls)
	if g.oneIn(4) {
		form += " FILTER (WHERE <bool>)"
	}
	return g.fill(form, depth)
}

func (g *generator) aggregates() (list []string) {
	for range 1 + g.IntN(3) {
		list = append(list, g.aggregate(exactAggregates, 2))
	}
	if g.oneIn(3) {
		list = append(list, g.fill(g.pick(computedAggregates), 2))
	}
	if g.oneIn(3) {
		list = append(list, g.aggregate(floatAggregates, 1)+" AS "+rounded)
	}
	return list
}

// qualify filters by a window function, which PostgreSQL does in an outer query.
func (g *generator) qualify() string {
	window := g.fill(g.pick("row_number() OVER (PARTITION BY coalesce(<key>) ORDER BY id DESC); rank() OVER (ORDER BY coalesce(<key>)); count(*) OVER (PARTITION BY coalesce(<key>))"), 1)
	value, from, test := g.fill("<key> AS v", 2), " FROM t"+g.sometimes(" WHERE <bool>", 2), g.fill(" <op.> 2", 0)
	inner := "(SELECT id, " + value + ", " + window + " AS c" + from + ") q"
	if g.oneIn(2) {
		return pair("SELECT id, "+value+", "+window+" AS c"+from+" QUALIFY c"+test, "SELECT * FROM "+inner+" WHERE c"+test) + " ORDER BY id"
	}
	return pair("SELECT id, "+value+from+" QUALIFY "+window+test, "SELECT id, v FROM "+inner+" WHERE c"+test) + " ORDER BY id"
}

// list fills a form from one to most times.
func (g *generator) list(form string, most, depth int) (items []string) {
	for range 1 + g.IntN(most) {
		items = append(items, g.fill(form, depth))
	}
	return items
}

func (g *generator) sometimes(clause string, depth int) string {
	if g.oneIn(2) {
		return ""
	}
	return g.fill(clause, depth)
}

func (g *generator) perhaps(text string) string {
	if g.oneIn(2) {
		return ""
	}
	return text
}

// order sorts by the first columns, in any order. They leave no tie that would show.
func (g *generator) order(columns int, first ...string) string {
	keys := slices.Clone(first)
	for _, i := range g.Perm(columns) {
		keys = append(keys, fmt.Sprint(i+1))
	}
	for i := range keys {
		keys[i] += strings.TrimRight(" "+g.pick("; ASC; DESC; NULLS FIRST; DESC NULLS LAST"), " ")
	}
	limit := fmt.Sprintf(g.pick("LIMIT %d; LIMIT %d; FETCH FIRST %d ROWS ONLY"), g.IntN(12))
	return " ORDER BY " + strings.Join(keys, ", ") + g.perhaps(" "+limit) + g.perhaps(fmt.Sprint(" OFFSET ", g.IntN(4)))
}
