package console

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// UsualPause is psql's.
const UsualPause = 2 * time.Second

// Pace says how statements are repeated.
type Pace struct {
	// Pause counts from the end of a run, so that a slow statement gives the cluster a rest too.
	Pause time.Duration
	// Runs is 0 for no limit.
	Runs int
}

// ParsePause reads a number of seconds, or a time with its unit.
func ParsePause(text string) (time.Duration, error) {
	duration := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		duration += "s"
	}
	pause, err := time.ParseDuration(duration)
	if err != nil || pause <= 0 {
		return 0, sqlerr.InvalidArgument.New("%q is no time to wait between runs", text).WithHint("give seconds above zero, such as 5 or 0.5")
	}
	return pause, nil
}

// SplitWatched parts the reads at the end of a script, which are to be repeated, from what
// comes before them and runs once.
func SplitWatched(statements []Statement) (once, watched []Statement, err error) {
	first := len(statements)
	for first > 0 && engine.OnlyReads(statements[first-1].Statement) {
		first--
	}
	return statements[:first], statements[first:], engine.CheckWatchable(statements[len(statements)-1].Statement)
}

// Watch repeats statements until ctx ends or one fails. A terminal shows tables and charts in
// one place. Anything else gets one result after another.
func (c *Console) Watch(ctx context.Context, statements []Statement, pace Pace) error {
	w := &watch{Console: c, statements: statements, pace: pace}
	if c.Screen.CanDraw() && c.Output.Format.IsForPeople() {
		w.frame = c.Screen.NewFrame()
	}
	err := w.repeat(ctx)
	if w.frame == nil {
		return c.explain(ctx, err)
	}
	w.frame.Close()
	err = c.explain(ctx, err)
	if ctx.Err() != nil {
		return nil // Ctrl-C is how a watch ends, and no part of an unfinished run was shown
	}
	return err
}

type watch struct {
	*Console
	statements []Statement
	pace       Pace
	frame      *render.Frame // nil where results follow one another
	csvHeader  string
}

func (w *watch) repeat(ctx context.Context) error {
	for run := 1; ; run++ {
		if err := w.runOnce(ctx); err != nil {
			return err
		}
		if run == w.pace.Runs || !w.pause(ctx) {
			return nil
		}
	}
}

// pause reports whether to go on. It ends early when the result must be laid out for another size.
func (w *watch) pause(ctx context.Context) bool {
	const sizeInterval = 200 * time.Millisecond
	over := time.After(w.pace.Pause)
	for w.frame == nil || !w.frame.Resized() {
		select {
		case <-ctx.Done():
			return false
		case <-over:
			return true
		case <-time.After(sizeInterval):
		}
	}
	return true
}

func (w *watch) runOnce(ctx context.Context) error {
	title := fmt.Sprintf("%s, every %v", time.Now().Format("2006-01-02 15:04:05 MST"), w.pace.Pause)
	if w.frame == nil {
		if w.Summary {
			w.Screen.Remark("%s\n", title)
		}
		return w.writeAll(ctx, w.Screen, w.Screen.Remark)
	}
	w.frame.Begin(title)
	err := w.writeAll(ctx, w.frame, func(format string, args ...any) { fmt.Fprintf(w.frame, format, args...) })
	if err != nil {
		return err
	}
	return w.frame.Show()
}

func (w *watch) writeAll(ctx context.Context, out io.Writer, remark func(format string, args ...any)) error {
	defer w.Screen.ShowProgress(w.progress)()
	for _, s := range w.statements {
		summary, err := w.writeOne(ctx, s, out)
		if err != nil {
			return s.Locate(err)
		}
		if w.Summary {
			remark("%s\n", summary)
		}
	}
	return nil
}

func (w *watch) writeOne(ctx context.Context, s Statement, out io.Writer) (summary string, err error) {
	start := time.Now()
	result, err := w.Session.Watch(ctx, s.Statement, s.Args)
	if err != nil {
		return "", err
	}
	defer result.Close() // it commits nothing, so it cannot fail
	output := w.Screen.Fit(w.Output)
	output.LastHeader = &w.csvHeader
	rows, err := write(ctx, result, out, output, false)
	return w.summary(result, outcome{rows: rows}, time.Since(start)), err
}
