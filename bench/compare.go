package main

import (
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
	// peak is the resident memory in MiB, for a side that is a process.
	peak float64
}

type side func(ctx context.Context) (outcome, error)

// comparison is a row of the report.
type comparison struct {
	work, baselineName string
	needs              []*dataset
	ours, baseline     side
	// check gives the right answer when the baseline does other work and has none.
	check side
	// verify, if set, checks afterwards what an answer cannot show.
	verify func(context.Context) error
	// The target is ours/baseline at most atMost, or baseline/ours at least atLeast.
	atMost, atLeast float64
	// memory compares the peaks in place of the times.
	memory bool
	// repeat is how many calls make one run, for work too quick to time alone.
	repeat int
}

const memoryBudget = 200 // MiB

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
	for run := range b.runs + 1 {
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
		if run > 0 {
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
	runtime.GC()
	calls, began := max(c.repeat, 1), time.Now()
	for i := 0; i < calls && err == nil; i++ {
		o, err = s(ctx)
	}
	if c.memory {
		return o, o.peak, err
	}
	return o, time.Since(began).Seconds() / float64(calls), err
}

func median(figures []float64) float64 {
	slices.Sort(figures)
	return (figures[len(figures)/2] + figures[(len(figures)-1)/2]) / 2
}

func (c comparison) report(ours, theirs float64) string {
	show := func(figure float64) string {
		switch {
		case c.memory:
			return fmt.Sprintf("%.0f MiB", figure)
		case figure < 0.1:
			return fmt.Sprintf("%.3g ms", figure*1000)
		default:
			return fmt.Sprintf("%.2f s", figure)
		}
	}
	ratio, target := fmt.Sprintf("%.2f times as fast", theirs/ours), fmt.Sprintf("at least %g", c.atLeast)
	met := theirs/ours >= c.atLeast
	if c.atMost > 0 {
		ratio, target, met = fmt.Sprintf("%.2f times as long", ours/theirs), fmt.Sprintf("at most %g", c.atMost), ours/theirs <= c.atMost
	}
	if c.memory {
		ratio, target = fmt.Sprintf("%.2f times as much", ours/theirs), fmt.Sprintf("%s, under %d MiB", target, memoryBudget)
		met = met && max(ours, theirs) < memoryBudget
	}
	verdict := "yes"
	if !met {
		verdict = "**no**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s |", c.work, show(ours), c.baselineName, show(theirs), ratio, target, verdict)
}
