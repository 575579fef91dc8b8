// Package render writes results, errors and progress for the command line.
package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Table     Format = "table"
	Expanded  Format = "expanded" // a line for each column
	CSV       Format = "csv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
	Chart     Format = "chart"
	Parquet   Format = "parquet" // one result, and not for a terminal
)

// IsForPeople reports a format that is laid out to fit a terminal.
func (f Format) IsForPeople() bool { return f == Table || f == Expanded || f == Chart }

// Formats names those of text that -o takes.
var Formats = []string{string(Table), string(Expanded), string(CSV), string(JSON), string(JSONLines)}

// Options say how a result is written.
type Options struct {
	Format Format
	// Width is the terminal's, and 0 when the output goes elsewhere.
	Width int
	// Color dims NULLs and rules.
	Color bool
	// KeepFormulas leaves alone the CSV cells that a spreadsheet would run.
	KeepFormulas bool
	// OnFormula, if set, is told of the first cell that is guarded.
	OnFormula func(column string)
	// LastHeader, if set, keeps the header line of CSV, so that results in a row do not repeat it.
	LastHeader *string
}

// Writer writes the rows of one result.
type Writer interface {
	// Write keeps no reference to b.
	Write(b *batch.Batch, row int) error
	// Flush shows the rows so far, where the format can.
	Flush() error
	// Close ends a complete result. After a failure call Flush instead, so that
	// a JSON array stays open and cannot pass for the whole.
	Close() error
}

// Flexible is a Writer whose rows need not all have the same columns.
type Flexible interface {
	SetColumns(columns []batch.Column) error
}

// Discarder is a Writer with something to free, after Close or in place of it.
type Discarder interface {
	Discard()
}

// New returns a Writer. It fails if the columns do not suit the format.
func New(w io.Writer, columns []batch.Column, o Options) (Writer, error) {
	if o.Format == Parquet {
		return newParquet(w, columns)
	}
	out := bufio.NewWriterSize(w, 64<<10)
	switch o.Format {
	case CSV:
		return newCSV(out, columns, o), nil
	case JSON, JSONLines:
		return newJSON(out, columns, o), nil
	case Chart:
		return newChart(out, columns, o)
	default:
		return newTable(out, columns, o), nil
	}
}

// distinct gives a repeated name a suffix, since readers keep only one column of a name.
func distinct(columns []batch.Column) []batch.Column {
	names, used := map[string]bool{}, map[string]bool{}
	for _, c := range columns {
		names[c.Name] = true
	}
	columns = slices.Clone(columns)
	for i, c := range columns {
		name := c.Name
		for n := 2; used[name] || name != c.Name && names[name]; n++ {
			name = fmt.Sprint(c.Name, "_", n)
		}
		columns[i].Name, used[name] = name, true
	}
	return columns
}

func (o Options) dim(text string) string {
	if !o.Color {
		return text
	}
	return dimOn + text + dimOff
}

const dimOn, dimOff = "\x1b[2m", "\x1b[0m"

var undim = strings.NewReplacer(dimOn, "", dimOff, "")

const null = "NULL"

// display is a value as a person reads it.
func (o Options) display(v batch.Value) string {
	switch {
	case v.Null:
		return null
	case v.Type == batch.Bytea && o.Width > 0 && isText(v.Bytes):
		return Escape(string(v.Bytes))
	}
	return Escape(string(v.AppendText(nil)))
}
