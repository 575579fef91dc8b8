package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// scoreboard prints a measure as a Markdown table, a row at a time.
type scoreboard struct {
	out   io.Writer
	title string
	// columns are those that the first row has figures for.
	columns []*column
}

// column is an engine's time or, with over, the ratio of that to another's.
type column struct {
	engine, over string
	figures      []float64
}

func showSeconds(seconds float64) string {
	if seconds < 0.1 {
		return fmt.Sprintf("%.3g ms", seconds*1000)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func (c *column) show(figure float64) string {
	if c.over == "" {
		return showSeconds(figure)
	}
	return fmt.Sprintf("%.2f", figure)
}

func (s *scoreboard) row(name string, cell func(*column) string) {
	for _, c := range s.columns {
		name += " | " + cell(c)
	}
	fmt.Fprintf(s.out, "| %s |\n", name)
}

func (s *scoreboard) start(seconds map[string]float64) {
	for _, c := range []*column{
		{engine: driverName}, {engine: gatewayName}, {engine: duckDBName}, {engine: clickHouseName},
		{engine: driverName, over: duckDBName}, {engine: gatewayName, over: duckDBName}, {engine: driverName, over: clickHouseName},
	} {
		if seconds[c.engine] > 0 && (c.over == "" || seconds[c.over] > 0) {
			s.columns = append(s.columns, c)
		}
	}
	fmt.Fprintf(s.out, "\n%s:\n\n", s.title)
	s.row("Question", func(c *column) string {
		return strings.TrimSuffix(strings.ToUpper(c.engine[:1])+c.engine[1:]+" / "+c.over, " / ")
	})
	fmt.Fprintln(s.out, strings.Repeat("|---", 1+len(s.columns))+"|")
}

func (s *scoreboard) add(name string, seconds map[string]float64) {
	if s.columns == nil {
		s.start(seconds)
	}
	s.row(name, func(c *column) string {
		figure := seconds[c.engine]
		if c.over != "" {
			figure /= seconds[c.over]
		}
		if figure == 0 || math.IsInf(figure, 0) || math.IsNaN(figure) {
			return ""
		}
		c.figures = append(c.figures, figure)
		return c.show(figure)
	})
}

func (s *scoreboard) finish() {
	if s.columns == nil {
		return
	}
	s.row("**Geometric mean**", func(c *column) string { return c.show(geometricMean(c.figures)) })
	s.row("**Worst**", func(c *column) string { return c.show(slices.Max(c.figures)) })
}

func geometricMean(figures []float64) float64 {
	var logs float64
	for _, figure := range figures {
		logs += math.Log(figure)
	}
	return math.Exp(logs / float64(len(figures)))
}
