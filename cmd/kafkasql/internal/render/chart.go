package render

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	maxBars      = 1000
	defaultWidth = 80
	shortestBar  = 10
)

type bar struct {
	label, number string
	size          float64 // 0 where there is nothing to draw
}

// chartWriter draws a bar for each row. The scale is known only at the end.
type chartWriter struct {
	out *bufio.Writer
	Options
	columns []batch.Column
	bars    []bar
}

func newChart(out *bufio.Writer, columns []batch.Column, o Options) (Writer, error) {
	if len(columns) < 2 || !columns[len(columns)-1].Type.IsNumber() {
		return nil, sqlerr.InvalidArgument.New("a chart needs a label, and a number as the last column").
			WithHint("select them like this: SELECT status, count(*) FROM orders GROUP BY status")
	}
	return &chartWriter{out: out, Options: o, columns: columns}, nil
}

func (w *chartWriter) Write(b *batch.Batch, row int) error {
	if len(w.bars) == maxBars {
		return sqlerr.Limit.New("a chart has at most %d bars", maxBars).WithHint("add GROUP BY or LIMIT")
	}
	last := len(w.columns) - 1
	labels := make([]string, last)
	for i := range labels {
		labels[i] = w.display(b.Cols[i].Value(row))
	}
	number := w.display(b.Cols[last].Value(row))
	size, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(size) || math.IsInf(size, 0) {
		size = 0
	}
	w.bars = append(w.bars, bar{strings.Join(labels, ", "), number, size})
	return nil
}

func (w *chartWriter) Flush() error { return nil }

func (w *chartWriter) Close() error {
	var names []string
	for _, c := range w.columns {
		names = append(names, Escape(c.Name))
	}
	title := bar{label: strings.Join(names[:len(names)-1], ", "), number: names[len(names)-1]}
	bars := append([]bar{title}, w.bars...)

	var labels, numbers int
	var low, high float64
	for _, b := range bars {
		labels, numbers = max(labels, width(b.label)), max(numbers, width(b.number))
		low, high = min(low, b.size), max(high, b.size)
	}
	total := cmp.Or(w.Width, defaultWidth)
	labels = min(labels, total/2)
	room := float64(max(total-labels-numbers-4, shortestBar))
	// Halves, because high-low may overflow.
	cells := func(size float64) float64 { return size / 2 / cmp.Or(high/2-low/2, 1) * room }
	axis := int(math.Round(cells(-low)))

	for i, b := range bars {
		drawn := spaces(axis) + blocks(min(cells(b.size), room-float64(axis)))
		if b.size < 0 {
			n := int(math.Round(cells(-b.size)))
			drawn = spaces(axis-n) + strings.Repeat("░", n)
		}
		lines := wrap(b.label, labels)
		gap := spaces(labels - width(lines[0]) + 2 + numbers - width(b.number))
		lines[0] = strings.TrimRight(lines[0]+gap+b.number+"  "+drawn, " ")
		text := strings.Join(lines, "\n")
		if i == 0 {
			text = w.dim(text)
		}
		fmt.Fprintln(w.out, text)
	}
	return w.out.Flush()
}

// partBlocks are so many eighths of a cell wide.
var partBlocks = [8]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}

// blocks draws a bar to an eighth of a cell. A value above zero gets at least one.
func blocks(cells float64) string {
	if cells <= 0 {
		return ""
	}
	eighths := max(int(math.Round(8*cells)), 1)
	return strings.Repeat("█", eighths/8) + partBlocks[eighths%8]
}
