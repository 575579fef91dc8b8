package render

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// write renders rows under the given names. The first row gives the types, and
// a nil row stands for a Flush.
func write(t *testing.T, o Options, names string, rows ...[]any) string {
	t.Helper()
	var columns []batch.Column
	for i, name := range strings.Fields(names) {
		columns = append(columns, batch.Column{Name: name, Type: batch.Text})
		if len(rows) > 0 {
			columns[i].Type = value(t, rows[0][i]).Type
		}
	}
	var out strings.Builder
	w, err := New(&out, columns, o)
	for _, row := range rows {
		b := batch.New(columns)
		for i, x := range row {
			b.Cols[i].Append(value(t, x))
		}
		switch {
		case err != nil:
		case row == nil:
			err = w.Flush()
		default:
			err = w.Write(b, 0)
		}
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func value(t *testing.T, x any) batch.Value {
	t.Helper()
	v, err := batch.FromGo(x)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	want = strings.TrimPrefix(want, "\n")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTable(t *testing.T) {
	expect(t, write(t, Options{}, "name n", []any{"東京", 1}, []any{"a\x1b[2J\n", nil}), `
 name       │    n
────────────┼──────
 東京       │    1
 a\x1b[2J\n │ NULL
`)
	expect(t, write(t, Options{}, "a b"), " a │ b\n───┼───\n")
	expect(t, write(t, Options{Width: 26}, "n text", []any{1, "the quick brown fox jumps over"}), `
 n │ text
───┼──────────────────────
 1 │ the quick brown fox
   │ jumps over
`)
	expect(t, write(t, Options{Width: 20}, "first second", []any{123456789012, 123456789012}), `
─ row 1 ────────────
first  │ 12345678901
       │ 2
second │ 12345678901
       │ 2
`)
}

func TestLaterRowsWidenTheTable(t *testing.T) {
	rows := [][]any{{1}, nil, {2}, nil, {300}}
	expect(t, write(t, Options{Width: 80}, "n", rows...), " n\n───\n 1\n 2\n\n   n\n─────\n 300\n")
	expect(t, write(t, Options{}, "n", rows...), " n\n───\n 1\n 2\n 300\n")
}

func TestTablesFitAndLoseNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	alphabet := []string{"x", "x", " ", "東", "👩‍🔬", "e\u0301"}
	for range 300 {
		var row []any
		for range 3 {
			var text strings.Builder
			for range r.IntN(60) {
				text.WriteString(alphabet[r.IntN(len(alphabet))])
			}
			row = append(row, text.String())
		}
		cells := 20 + r.IntN(100)
		got := write(t, Options{Width: cells}, "a b c", row)
		for line := range strings.SplitSeq(got, "\n") {
			if width(line) > cells {
				t.Fatalf("wider than %d:\n%s", cells, got)
			}
		}
		for _, s := range alphabet {
			if s != " " && strings.Count(got, s) != strings.Count(fmt.Sprint(row...), s) {
				t.Fatalf("%q lost a %s:\n%s", row, s, got)
			}
		}
	}
}

func TestNoFormatDrivesTheTerminal(t *testing.T) {
	const hostile = "a\x1b]0;x\a\u009b\u202e\x7f\r\u2028"
	for _, format := range []Format{Table, Expanded, CSV, JSON, JSONLines, Chart} {
		got := write(t, Options{Format: format, Width: 200}, "h\x1b j n", []any{hostile, json.RawMessage("[\r\"\u009b\"]"), 1})
		if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && isControl(r) }) {
			t.Errorf("%s: %q", format, got)
		}
		var row map[string]any
		if format == JSONLines && (json.Unmarshal([]byte(got), &row) != nil || row["h\x1b"] != hostile) {
			t.Errorf("%q does not read back", got)
		}
	}
	expect(t, Escape("é\xff"), `é\xff`)
}

func TestBytesShowAsTextOnlyOnATerminal(t *testing.T) {
	rows := [][]any{{[]byte("né\x1b[2J\u009b\n")}, {[]byte("a\xff")}, {[]byte("\x00\x00\x00A")}, {[]byte(`\x41`)}}
	expect(t, write(t, Options{Width: 80}, "b", rows...), `
 b
───────────────────
 né\x1b[2J\u009b\n
 \x61ff
 \x00000041
 \x5c783431
`)
	expect(t, write(t, Options{}, "b", []any{[]byte("A")}), " b\n──────\n \\x41\n")
	expect(t, write(t, Options{Format: CSV, Width: 80}, "b", []any{[]byte("A")}), "b\n\\x41\n")
}

func TestCSV(t *testing.T) {
	var guarded []string
	o := Options{Format: CSV, OnFormula: func(column string) { guarded = append(guarded, column) }}
	rows := [][]any{{"", -1}, {nil, nil}, {"a,\"b\"\n", 2}, {"=1+1", 3}, {"\t@x", 4}, {"-5.5", 5}, {"-2+3", 6}}
	got := write(t, o, "text n", rows...)
	expect(t, got, "text,n\n\"\",-1\n,\n\"a,\"\"b\"\"\n\",2\n'=1+1,3\n\"'\t@x\",4\n-5.5,5\n'-2+3,6\n")
	expect(t, fmt.Sprint(guarded), "[text]")
	if records, err := csv.NewReader(strings.NewReader(got)).ReadAll(); err != nil || records[3][0] != rows[2][0] {
		t.Errorf("read back %q, %v", records, err)
	}
	expect(t, write(t, Options{Format: CSV}, "=h"), "'=h\n")
	expect(t, write(t, Options{Format: CSV, KeepFormulas: true}, "=h", []any{"=1"}), "=h\n=1\n")
}

func TestJSON(t *testing.T) {
	row := []any{int64(9007199254740993), json.RawMessage("{\n \"a\": 1.10\n}"), time.Unix(0, 0)}
	const object = `{"a":9007199254740993,"a_3":{"a":1.10},"a_2":"1970-01-01T00:00:00Z"}`
	expect(t, write(t, Options{Format: JSONLines}, "a a a_2", row), object+"\n")
	expect(t, write(t, Options{Format: JSON}, "a a a_2", row, row), "[\n"+object+",\n"+object+"\n]\n")
	expect(t, write(t, Options{Format: JSON}, "a"), "[]\n")
}

func TestChart(t *testing.T) {
	o := Options{Format: Chart, Width: 21}
	expect(t, write(t, o, "k n", []any{"a", 8.0}, []any{"b", -4.0}, []any{"c", 0.5}, []any{"d", nil}, []any{"e", math.NaN()}), `
k     n
a     8      ████████
b    -4  ░░░░
c   0.5      ▌
d  NULL
e   NaN
`)
	expect(t, write(t, o, "k n", []any{"a", 0}), "k  n\na  0\n")
	if _, err := New(nil, []batch.Column{{Type: batch.Bigint}, {Type: batch.Text}}, o); err == nil {
		t.Error("a chart of text was accepted")
	}
}

func TestErrorPointsAtItsPlace(t *testing.T) {
	at := func(script string, start, position int) string {
		return Error(InScript(sqlerr.Syntax.New("bad").At(position).WithHint("mend it"), script, start))
	}
	expect(t, at("SELECT 1;\nSELECT '東京',\tx\nFROM t", 10, 14), `
error: bad
LINE 2: SELECT '東京', x
                       ^
hint: mend it
`)
	lines := strings.Split(at(strings.Repeat("a", 500)+"X"+strings.Repeat("a", 500), 0, 501), "\n")
	if before, _, _ := strings.Cut(lines[1], "X"); width(lines[1]) > 80 || lines[2] != spaces(width(before))+"^" {
		t.Errorf("%q", lines)
	}
	expect(t, at("SET Password = 'hunter2'", 0, 5), "error: bad\nhint: mend it\n")
	expect(t, Error(fmt.Errorf("in a.csv: %w", sqlerr.Syntax.New("bad\x1b").WithHint("h"))), "error: in a.csv: bad\\x1b\nhint: h\n")
}

func TestProgressLine(t *testing.T) {
	p := Progress{Done: 1, Total: 4, Messages: 25000}
	expect(t, p.Line(2*time.Second, 80), "█████░░░░░░░░░░░░░░░  25%  25,000 messages  12,500/s  7s left")
	expect(t, p.Line(2*time.Second, 22), " 25%  25,000 messages")
	expect(t, Progress{Messages: 1, Waiting: true}.Line(0, 80), "1 message, waiting for more (Ctrl-C stops)")
}
