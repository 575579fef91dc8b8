package sqlparse

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var rewrite = flag.Bool("rewrite", false, "write the results into testdata/*.txt")

// A data file has one SQL text a line, with ⏎ for a line break. Its result is
// on the next line, after this mark.
const resultMark = "    => "

func dataFiles(t testing.TB) map[string][]string {
	t.Helper()
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no data files")
	}
	files := map[string][]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[path] = strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	}
	return files
}

func sqlOf(line string) (string, bool) {
	return strings.ReplaceAll(line, "⏎", "\n"), line != "" && line[0] != '#' && !strings.HasPrefix(line, resultMark)
}

func showTokens(sql string) string {
	tokens, err := Lex(sql)
	if err != nil {
		return "error " + err.Error()
	}
	kinds := []string{"word", "quoted", "string", "number", "param", "symbol"}
	return strings.Join(each(tokens, func(t Token) string { return fmt.Sprintf("%s:%q", kinds[t.Kind], t.Text) }), " ")
}

func showPieces(script string) string {
	pieces, complete := Split(script)
	return list(fmt.Sprint("complete=", complete), each(pieces, func(p Piece) string { return fmt.Sprintf("%d:%q", p.Pos, p.Text) })...)
}

func TestDataFiles(t *testing.T) {
	runners := map[string]func(string) string{
		"lex.txt": showTokens, "split.txt": showPieces, "positions.txt": printer{positions: true}.parse,
	}
	for path, lines := range dataFiles(t) {
		run := runners[filepath.Base(path)]
		if run == nil {
			run = printer{}.parse
		}
		var out strings.Builder
		for i, line := range lines {
			if !strings.HasPrefix(line, resultMark) {
				out.WriteString(line + "\n")
			}
			sql, ok := sqlOf(line)
			if !ok {
				continue
			}
			got := resultMark + run(sql)
			out.WriteString(got + "\n")
			if want := lines[min(i+1, len(lines)-1)]; got != want && !*rewrite {
				t.Errorf("%s:%d: %s\ngot  %s\nwant %s", path, i+1, line, got, want)
			}
		}
		if *rewrite {
			if err := os.WriteFile(path, []byte(out.String()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func mustParse[T Body](t *testing.T, sql string) T {
	t.Helper()
	s, err := Parse(sql)
	if err != nil {
		t.Fatalf("%.80s: %v", sql, err)
	}
	body, ok := s.Body.(T)
	if !ok {
		t.Fatalf("%.80s: got %.200s", sql, printer{}.body(s.Body))
	}
	return body
}

func TestLimits(t *testing.T) {
	nest := func(open, end string, n int) string {
		return "SELECT " + strings.Repeat(open, n) + "a" + strings.Repeat(end, n)
	}
	for _, pair := range [][2]string{{"(", ")"}, {"f(", ")"}, {"NOT ", ""}, {"- ", ""}, {"CASE WHEN b THEN ", " END"}, {"b IN (", ")"}} {
		mustParse[*Query](t, nest(pair[0], pair[1], maxLevels-1))
		for _, n := range []int{maxLevels, 20_000} {
			if _, err := Parse(nest(pair[0], pair[1], n)); !errors.Is(err, sqlerr.Limit) {
				t.Errorf("%d times %q: %v", n, pair[0], err)
			}
		}
	}
	for _, sql := range []string{
		nest("(SELECT ", ")", maxLevels), nest("", "+1", 2*maxHeight), nest("", "::text", 2*maxHeight),
		nest("", " UNION SELECT 1", 2*maxHeight), "SELECT * FROM a" + strings.Repeat(" CROSS JOIN a", 2*maxHeight),
		"SELECT * FROM a" + strings.Repeat(" JOIN a", maxLevels) + strings.Repeat(" ON b", maxLevels), nest("a + NOT ", "", maxLevels),
		nest("(", strings.Repeat("+1", maxHeight/2)+")", 3), nest("", " IS NULL", 2*maxHeight), "SELECT '" + strings.Repeat("x", maxSQLBytes) + "'",
	} {
		if _, err := Parse(sql); !errors.Is(err, sqlerr.Limit) {
			t.Errorf("%.40s: %v", sql, err)
		}
	}
	mustParse[*Query](t, nest("", "+1", maxHeight/2))
	mustParse[*Query](t, "SELECT '"+strings.Repeat("x", maxSQLBytes-9)+"'")
}

func TestLongChainsAreFlatAndInOrder(t *testing.T) {
	const terms = 3 * maxHeight
	for op, link := range map[string]string{"and": " AND ?", "or": " OR ? AND a BETWEEN b AND c"} {
		chain, _ := mustParse[*Query](t, "SELECT 1 WHERE ?"+strings.Repeat(link, terms-1)).Select.Where.(*Logic)
		if chain.Op != op || len(chain.Terms) != terms {
			t.Fatalf("%s: %d terms of %s", link, len(chain.Terms), chain.Op)
		}
		for i, term := range chain.Terms {
			want := fmt.Sprint("$", i+1)
			if op == "or" && i > 0 {
				want = "(and " + want + " (between a b c))"
			}
			if got := (printer{}).expr(term); got != want {
				t.Fatalf("%s: got %s, want %s", link, got, want)
			}
		}
	}
}

func TestAsCall(t *testing.T) {
	for sql, want := range map[string]string{
		"select * from P($1, (2)) as result":  "(call p $1 2)",
		"select * from p(A = 1, b => 2)":      "(call p A=>1 b=>2)",
		"select * from p(A = 1) r":            "(call p A=>1)",
		"select a from p()":                   "",
		"select * from p() limit 1":           "",
		"select * from p() cross join f()":    "",
		"select distinct * from p() as alias": "",
	} {
		got := ""
		if call := mustParse[*Query](t, sql).AsCall(); call != nil {
			got = printer{}.body(call)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestCommandsAreUnsupportedOutsideTheGateway(t *testing.T) {
	for sql, want := range map[string]string{"ROLLBACK TO s": "all of it", "FETCH c": "gateway"} {
		if err := mustParse[*Command](t, sql).Unsupported(); !errors.Is(err, sqlerr.Unsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestParseTableName(t *testing.T) {
	for sql, want := range map[string]string{
		"shop.public.user-events e JOIN x": "shop/public/user-events|e JOIN x",
		"topics('a', ?) t, u":              "topics|('a', ?) t, u",
		`raw."a.b")`:                       `raw/"a.b"|)`,
		"":                                 "|",
	} {
		table, rest, err := ParseTableName(sql)
		if got := (printer{}).table(table) + "|" + rest; got != want || (err != nil) != (sql == "") {
			t.Errorf("%s: got %s, %v; want %s", sql, got, err, want)
		}
	}
}

func TestQuoteNameReadsBack(t *testing.T) {
	for name, bare := range map[string]bool{
		"total": true, "Größe": true, "key": true, "a$1": true, "select": false, "ORDER": false, "a b": false,
		`a"b`: false, "a.b": false, "a-b": false, "1a": false, "current_date": false, "null": false,
	} {
		quoted := QuoteName(name)
		sel := mustParse[*Query](t, "SELECT "+quoted+" FROM "+quoted).Select
		column, _ := sel.Items[0].Expr.(*Column)
		if (quoted == name) != bare || column.Parts[0].Text != name || sel.From[0].Table.Parts[0].Text != name {
			t.Errorf("%s is quoted as %s", name, quoted)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	rows := "VALUES (?, ?, ?, ?, ?)" + strings.Repeat(", (?, ?, ?, ?, ?)", 999)
	for name, sql := range map[string]string{
		"select":      "SELECT customer.city, sum(total) FROM orders WHERE status = ? GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
		"insert-1":    "INSERT INTO t (a, b, c, d, e) VALUES (?, ?, ?, ?, ?)",
		"insert-1000": "INSERT INTO t (a, b, c, d, e) " + rows,
		// The + keeps it off the fast path.
		"insert-1000-grammar": "INSERT INTO t (a, b, c, d, e) " + strings.Replace(rows, "?", "+?", 1),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(sql); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
