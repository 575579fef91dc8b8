package render

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
)

const (
	// A table holds back this much to find its columns' widths.
	heldRows  = 1000
	heldBytes = 4 << 20

	// narrowest is how far a column of text may be squeezed to fit the terminal.
	narrowest = 16
	// padding is the rule and two spaces that each column costs.
	padding = 3
	// widestAligned keeps one huge value from padding every other row.
	widestAligned = 1000
)

type cell struct {
	text string
	null bool
}

// tableWriter never cuts a value. To fit a terminal it wraps long text, and if
// that is not enough it gives each column a line, as Expanded always does.
type tableWriter struct {
	out *bufio.Writer
	Options
	columns []batch.Column
	header  []cell
	widest  []int // of all rows so far
	widths  []int // as last printed

	held      [][]cell
	heldBytes int
	records   int // rows printed so far
}

func newTable(out *bufio.Writer, columns []batch.Column, o Options) *tableWriter {
	w := &tableWriter{out: out, Options: o, columns: columns}
	for _, c := range columns {
		name := Escape(c.Name)
		w.header = append(w.header, cell{text: name})
		w.widest = append(w.widest, max(width(name), 1))
	}
	return w
}

func (w *tableWriter) Write(b *batch.Batch, row int) error {
	cells := make([]cell, len(w.columns))
	for i := range cells {
		v := b.Cols[i].Value(row)
		cells[i] = cell{w.display(v), v.Null}
		w.widest[i] = max(w.widest[i], min(width(cells[i].text), widestAligned))
		w.heldBytes += len(cells[i].text)
	}
	w.held = append(w.held, cells)
	if len(w.held) < heldRows && w.heldBytes < heldBytes {
		return nil
	}
	return w.Flush()
}

func (w *tableWriter) Flush() error {
	if len(w.held) > 0 {
		w.print()
	}
	return w.out.Flush()
}

func (w *tableWriter) Close() error {
	if len(w.held) > 0 || w.records == 0 {
		w.print()
	}
	return w.out.Flush()
}

func (w *tableWriter) print() {
	widths := w.fit()
	if widths == nil {
		w.Format = Expanded
	}
	// Later rows may need wider columns. A reader at a terminal then gets the header again.
	if w.Format != Expanded && (w.widths == nil || w.Width > 0 && !slices.Equal(widths, w.widths)) {
		w.widths = widths
		w.printHeader()
	}
	w.widths = widths
	for _, row := range w.held {
		w.records++
		if w.Format == Expanded {
			w.printRecord(row)
		} else {
			w.printRow(row)
		}
	}
	w.held, w.heldBytes = w.held[:0], 0
}

// fit narrows the widest columns of text until the table fits, or returns nil.
func (w *tableWriter) fit() []int {
	widths := slices.Clone(w.widest)
	total := -1
	for _, n := range widths {
		total += n + padding
	}
	for ; w.Width > 0 && total > w.Width; total-- {
		widest := -1
		for i, n := range widths {
			t := w.columns[i].Type
			if (t == batch.Text || t == batch.JSON || t == batch.Bytea) && n > narrowest && (widest < 0 || n > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return nil
		}
		widths[widest]--
	}
	return widths
}

func (w *tableWriter) println(line string) {
	// The buffer keeps an error for Flush.
	_, _ = w.out.WriteString(strings.TrimRight(line, " "))
	_ = w.out.WriteByte('\n')
}

func (w *tableWriter) printHeader() {
	if w.records > 0 {
		w.println("")
	}
	w.printRow(w.header)
	rules := make([]string, len(w.widths))
	for i, n := range w.widths {
		rules[i] = strings.Repeat("─", n+padding-1)
	}
	w.println(w.dim(strings.Join(rules, "┼")))
}

// lines wraps a cell on a terminal.
func (w *tableWriter) lines(c cell, cells int) []string {
	if w.Width == 0 {
		return []string{c.text}
	}
	return wrap(c.text, cells)
}

func (w *tableWriter) styled(c cell, text string) string {
	if c.null {
		return w.dim(text)
	}
	return text
}

func (w *tableWriter) printRow(row []cell) {
	wrapped, height := make([][]string, len(row)), 1
	for i, c := range row {
		wrapped[i] = w.lines(c, w.widths[i])
		height = max(height, len(wrapped[i]))
	}
	parts := make([]string, len(row))
	for n := range height {
		for i, c := range row {
			text := ""
			if n < len(wrapped[i]) {
				text = wrapped[i][n]
			}
			pad := spaces(w.widths[i] - width(text))
			if w.columns[i].Type.IsNumber() {
				parts[i] = pad + w.styled(c, text)
			} else {
				parts[i] = w.styled(c, text) + pad
			}
		}
		w.println(" " + strings.Join(parts, " "+w.dim("│")+" "))
	}
}

func (w *tableWriter) printRecord(row []cell) {
	names := 0
	for _, name := range w.header {
		names = max(names, width(name.text))
	}
	rule := 40
	if w.Width > 0 {
		names, rule = min(names, w.Width/2), min(rule, w.Width)
	}
	title := fmt.Sprintf("─ row %d ", w.records)
	w.println(w.dim(title + strings.Repeat("─", max(rule-width(title), 0))))
	for i, c := range row {
		left, right := w.lines(w.header[i], names), w.lines(c, w.Width-names-padding)
		for n := range max(len(left), len(right)) {
			name, text := "", ""
			if n < len(left) {
				name = left[n]
			}
			if n < len(right) {
				text = w.styled(c, right[n])
			}
			w.println(name + spaces(names-width(name)) + " " + w.dim("│") + " " + text)
		}
	}
}
