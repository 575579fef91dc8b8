package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// outcome is what one run of one side found and cost.
type outcome struct {
	answer string
	// figure is what a comparison with a unit reports. For a process, it is the peak resident memory.
	figure float64
}

type side func(ctx context.Context) (outcome, error)

// comparison is a row of the report.
type comparison struct {
	work, baselineName string
	needs              []*dataset
	// baseline may be nil, if there is a check.
	ours, baseline side
	// check gives the right answer when the baseline does other work and has none.
	check side
	// verify, if set, checks afterwards what an answer cannot show.
	verify func(context.Context) error
	// unit, if set, compares the sides' own figures in place of the times of their calls.
	unit *unit
	// repeat is how many calls make one run, for work too quick to time alone.
	repeat int
	// once is for a count, which needs neither a warm-up nor a median.
	once bool
}

// unit says how to print a figure and a ratio of two.
type unit struct {
	show  func(float64) string
	ratio string
}

func unitOf(format, ratio string) *unit {
	return &unit{func(figure float64) string { return fmt.Sprintf(format, figure) }, ratio}
}

var (
	elapsed   = &unit{showSeconds, "long"}
	mebibytes = unitOf("%.0f MiB", "much")
)

func (b *bench) compare(ctx context.Context, c comparison) (string, error) {
	for _, d := range c.needs {
		if err := b.fill(ctx, d); err != nil {
			return "", err
		}
	}
	var want outcome
	if c.check != nil {
		right, err := c.check(ctx)
		if err != nil {
			return "", err
		}
		want = right
	}
	var ours, theirs []float64
	warmUps, runs := 1, b.runs
	if c.once {
		warmUps, runs = 0, 1
	}
	for run := range warmUps + runs {
		got, our, err1 := c.measure(ctx, c.ours)
		other, their, err2 := c.measure(ctx, c.baseline)
		if err := errors.Join(err1, err2); err != nil {
			return "", err
		}
		if c.check == nil {
			want = other
		}
		if got.answer != want.answer || got.answer == "" {
			return "", fmt.Errorf("the answers differ:\n%s\n%s", got.answer, want.answer)
		}
		if run >= warmUps {
			ours, theirs = append(ours, our), append(theirs, their)
		}
	}
	if c.verify != nil {
		if err := c.verify(ctx); err != nil {
			return "", err
		}
	}
	return c.report(median(ours), median(theirs)), nil
}

func (c comparison) measure(ctx context.Context, s side) (o outcome, figure float64, err error) {
	if s == nil {
		return o, 0, nil
	}
	runtime.GC()
	calls, began := max(c.repeat, 1), time.Now()
	for i := 0; i < calls && err == nil; i++ {
		o, err = s(ctx)
	}
	if c.unit != nil {
		return o, o.figure, err
	}
	return o, time.Since(began).Seconds() / float64(calls), err
}

func median(figures []float64) float64 {
	slices.Sort(figures)
	return (figures[len(figures)/2] + figures[(len(figures)-1)/2]) / 2
}

func (c comparison) report(ours, theirs float64) string {
	u := cmp.Or(c.unit, elapsed)
	if c.baseline == nil {
		return fmt.Sprintf("| %s | %s | | | |", c.work, u.show(ours))
	}
	ratio := fmt.Sprintf("%.2f times as %s", ours/theirs, u.ratio)
	if u == elapsed && ours < theirs/2 {
		ratio = fmt.Sprintf("%.1f times as fast", theirs/ours)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |", c.work, u.show(ours), c.baselineName, u.show(theirs), ratio)
}
