package exectest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/schema"
)

// Rewrite says to write the answers into the case files, and not to check them.
var Rewrite = flag.Bool("rewrite", false, "write the answers into testdata/sql")

func path(file string) string { return filepath.Join(testkit.Root(), "testdata", "sql", file) }

// OwnFile holds the cases in which our answer is not PostgreSQL's, on purpose.
const OwnFile = "dialect.test"

// Case is a paragraph of a case file: comments, a statement, "----" and the answer.
type Case struct {
	SQL, Want string
	// Zone is set for a whole file by a comment such as "# zone Europe/Paris".
	Zone     *time.Location
	comments string
}

func read(t testing.TB, name string) string {
	text, err := os.ReadFile(path(name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// Files names the case files that both executors answer.
func Files(t testing.TB) []string { return filesIn(t, "") }

// AnalyticsFiles names the case files that only analytics answers.
func AnalyticsFiles(t testing.TB) []string { return filesIn(t, "analytics") }

func filesIn(t testing.TB, dir string) []string {
	names, _ := filepath.Glob(filepath.Join(path(dir), "*.test"))
	if len(names) == 0 {
		t.Fatal("no case files in ", path(dir))
	}
	for i, name := range names {
		names[i] = filepath.Join(dir, filepath.Base(name))
	}
	return names
}

// Cases reads a case file.
func Cases(t testing.TB, file string) (cases []Case) {
	zone := time.UTC
	for paragraph := range strings.SplitSeq(read(t, file), "\n\n") {
		var c Case
		for strings.HasPrefix(paragraph, "#") {
			var line string
			line, paragraph, _ = strings.Cut(paragraph, "\n")
			c.comments += line + "\n"
			if name, ok := strings.CutPrefix(line, "# zone "); ok {
				var err error
				if zone, err = batch.LoadZone(name); err != nil {
					t.Fatal(err)
				}
			}
		}
		c.SQL, c.Want, _ = strings.Cut(paragraph, "\n----\n")
		c.Zone = zone
		cases = append(cases, c)
	}
	return cases
}

// Check compares a file's answers with those of run, or with rewrite replaces them.
func Check(t testing.TB, file string, rewrite bool, run func(Case) Result) {
	CheckText(t, file, rewrite, func(c Case) (string, error) {
		result := run(c)
		return result.Text(c.SQL), result.Err
	})
}

// CheckText is Check for any text. An error is only shown beside a wrong answer.
func CheckText(t testing.TB, file string, rewrite bool, answer func(Case) (string, error)) {
	var paragraphs []string
	for _, c := range Cases(t, file) {
		got, err := answer(c)
		if got != c.Want && !rewrite {
			t.Errorf("%s\ngot: %v\n%s\nwant:\n%s", c.SQL, err, got, c.Want)
		}
		paragraphs = append(paragraphs, c.comments+c.SQL+"\n----\n"+got+"\n")
	}
	if rewrite {
		if err := os.WriteFile(path(file), []byte(strings.Join(paragraphs, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// CaseTable returns the table that the cases read.
func CaseTable(t testing.TB) *bridgetest.Table {
	lines := strings.Split(read(t, "t.table"), "\n")
	return Table(t, "t", lines[0], lines[1:]...)
}

// Orders makes a topic with 12 offsets, a minute apart from a start, in each of 3 partitions.
func Orders(t testing.TB, start time.Time) *bridgetest.Table {
	var lines []string
	for i := range 36 {
		at := start.Add(time.Duration(i/3) * time.Minute).Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf(`%d | 1.50 | Oslo | x | %d | %d | %s | %c | [{"key":"source","value":"web"}]`, i, i%3, i/3, at, 'a'+i%2))
	}
	table := Table(t, "orders", "id BIGINT | price DECIMAL | customer.city TEXT | city TEXT | "+
		"_partition BIGINT | _offset BIGINT | _timestamp TIMESTAMPTZ | _topic TEXT | _headers JSON", lines...)
	table.Columns[1].Precision, table.Columns[7].Hidden, table.Columns[8].Hidden = 9, true, true
	return table
}

// Table makes a table of a Result's Header and Lines.
func Table(t testing.TB, name, header string, lines ...string) *bridgetest.Table {
	table := &bridgetest.Table{Name: name, Rows: &batch.Batch{}}
	for column := range strings.SplitSeq(header, separator) {
		columnName, typeName, _ := strings.Cut(column, " ")
		typ, _ := batch.TypeNamed(typeName)
		table.Columns = append(table.Columns, schema.Column{Name: columnName, Type: typ})
		table.Rows.Cols = append(table.Rows.Cols, batch.Vector{Type: typ})
	}
	for _, line := range lines {
		var row []batch.Value
		for i, cell := range strings.Split(line, separator) {
			v, err := parseCell(table.Columns[i].Type, cell)
			if err != nil {
				t.Fatal(err)
			}
			if _, fraction, ok := strings.Cut(cell, "."); ok && v.Type == batch.Decimal {
				table.Columns[i].Scale = max(table.Columns[i].Scale, len(fraction))
			}
			row = append(row, v)
		}
		table.Rows.AppendRow(row...)
	}
	return table
}

// parseCell is the inverse of Cell.
func parseCell(t batch.Type, cell string) (batch.Value, error) {
	if cell == Null {
		return batch.NullOf(t), nil
	}
	if text, err := strconv.Unquote(cell); err == nil && cell[0] == '"' {
		cell = text
	}
	return batch.Parse(t, []byte(cell))
}
