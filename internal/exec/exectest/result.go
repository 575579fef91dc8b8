// Package exectest runs statements over tables in memory, and reads the SQL cases
// that the executors and PostgreSQL must all answer alike.
package exectest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Null is the cell of a NULL, and separator stands between cells.
const Null, separator = "NULL", " | "

// Result is a statement's answer, as text.
type Result struct {
	Columns []batch.Column
	Rows    [][]string
	Err     error
}

// Cell quotes a value's text if it could be taken for something else.
func Cell(text string) string {
	if quoted := strconv.Quote(text); text == "" || text == Null || text[0] == '"' ||
		text != strings.TrimSpace(text) || strings.ContainsAny(text, "|\n\r\t") {
		return quoted
	}
	return text
}

// Add appends the rows of a batch.
func (r *Result) Add(b *batch.Batch, zone *time.Location) {
	for i := range b.Len {
		row := make([]string, len(b.Cols))
		for k := range row {
			if row[k] = Null; !b.Cols[k].Nulls[i] {
				row[k] = Cell(string(b.Cols[k].Value(i).AppendTextIn(nil, zone)))
			}
		}
		r.Rows = append(r.Rows, row)
	}
}

// Code returns the SQLSTATE of the error, or "".
func (r Result) Code() string {
	if r.Err == nil {
		return ""
	}
	return sqlerr.From(r.Err, sqlerr.Internal).Code
}

// Header lists the columns' names and types.
func (r Result) Header() string {
	names := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		names[i] = c.Name + " " + c.Type.String()
	}
	return strings.Join(names, separator)
}

// Lines returns a line for each row.
func (r Result) Lines() []string {
	lines := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		lines[i] = strings.Join(row, separator)
	}
	return lines
}

// Ordered reports whether a statement's rows come in a set order.
func Ordered(sql string) bool { return strings.Contains(sql, "ORDER BY") }

// Text is the result of sql as a case file has it.
func (r Result) Text(sql string) string {
	if r.Err != nil {
		return "error " + r.Code()
	}
	lines := r.Lines()
	if !Ordered(sql) {
		slices.Sort(lines)
	}
	return strings.Join(append([]string{r.Header()}, lines...), "\n")
}
