package scan

import (
	"context"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// Tails is a scan for only the last rows of each partition.
type Tails struct {
	options Options
	window  []fetch.Range
	rows    int64
}

// OpenTails fixes the window from which each partition is to give so many rows.
func OpenTails(ctx context.Context, o Options, rows int64) (*Tails, error) {
	window, err := fetch.Plan(ctx, o.Client, o.Read)
	return &Tails{options: o, window: window, rows: rows}, err
}

// Again returns a scan of the same window with other options.
func (t *Tails) Again(o Options) *Tails { return &Tails{options: o, window: t.window, rows: t.rows} }

// Consume reads each partition backwards, in spans that widen, until enough of
// its rows have passed WHERE.
func (t *Tails) Consume(ctx context.Context, consumers []Consumer) error {
	const widening = 4
	passed, unread := map[kafka.TP]int64{}, slices.Clone(t.window)
	for width := min(t.rows, math.MaxInt32) + 1; ; width *= widening {
		o := t.options
		o.Question = nil // a partial does not tell how many rows passed
		o.Read.Spans = map[kafka.TP]kafka.Span{}
		for i := range unread {
			if rest := &unread[i]; rest.From < rest.To && passed[rest.TP] < t.rows {
				from := max(rest.From, rest.To-width)
				o.Read.Spans[rest.TP] = kafka.Span{From: from, To: rest.To}
				rest.To = from
			}
		}
		if len(o.Read.Spans) == 0 || o.Want.Survey.Change() != nil {
			return nil
		}
		s, err := Open(ctx, o)
		if err != nil {
			return err
		}
		c := &consumption{scan: s, passed: passed}
		if err := c.run(ctx, consumers); err != nil {
			return err
		}
	}
}
