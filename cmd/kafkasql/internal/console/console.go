// Package console runs statements for the command line and shows what they give.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// flushDelay is how long rows are held back for more to come: long enough for a
// table to find its widths, and too short for a live reader to mind.
const flushDelay = 100 * time.Millisecond

var (
	// ErrReported ends a command that has nothing more to say with a failure.
	ErrReported = errors.New("failed")
	// ErrClosedPipe means that the reader of the output has gone.
	ErrClosedPipe = fmt.Errorf("%w: the output was closed", ErrReported)
)

// Console is one session and its output.
type Console struct {
	DB      *engine.DB
	Session *engine.Session
	Screen  *render.Screen
	Output  render.Options
	// Commit has the reads of topics share a window, and commits them once all their rows
	// are written. The script must end with Finish.
	Commit bool
	// Summary ends each statement with a line that says what it did, and Timing adds the time.
	Summary, Timing bool
	// Pager is the command that shows a result which does not fit the terminal, or "".
	Pager string

	report    *engine.Report // the reads that are yet to be committed
	committed bool

	parquet *sqlparse.Statement // the one whose rows are the Parquet file
}

// New opens a session, which the caller must close.
func New(db *engine.DB, screen *render.Screen, output render.Options) *Console {
	output.OnFormula = func(column string) {
		screen.Notice(fmt.Sprintf("text in column %q would run as a spreadsheet formula, so such cells start with '; "+
			"--keep-formulas leaves them as they are", column))
	}
	return &Console{
		DB: db, Session: db.NewSession(engine.SessionOptions{Notice: screen.Notice}), Screen: screen, Output: output,
		Summary: screen.Watched(), Timing: true,
	}
}

// Run runs one statement to its end.
func (c *Console) Run(ctx context.Context, s Statement) error {
	run := c.run
	if c.Commit {
		run = c.runReported
	}
	return s.Locate(c.explain(ctx, run(ctx, s)))
}

// explain names a closed pipe and an interrupt as such.
func (c *Console) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE):
		return ErrClosedPipe
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		if c.Screen.Watched() {
			c.Screen.Remark("\r") // over the terminal's ^C
		}
		if _, explained := errors.AsType[*sqlerr.Error](err); !explained {
			return sqlerr.Canceled.New("interrupted")
		}
	}
	return err
}

func (c *Console) run(ctx context.Context, s Statement) error {
	start := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	stopProgress := c.Screen.ShowProgress(c.progress)
	defer stopProgress()
	result, err := c.Session.Run(ctx, s.Statement, s.Args)
	if err != nil {
		return err
	}
	var done outcome
	commit, err := c.willCommit(result, s)
	if err == nil {
		done, err = c.show(ctx, result, s)
	}
	if err == nil && commit {
		err = c.report.Add(result)
	}
	if err != nil || done.cutShort {
		cancel() // so that Close does not take the row in hand for delivered
		_ = result.Close()
	}
	if err != nil {
		// The read may have reached its end, and only the last write failed.
		unwritten := sqlerr.CannotCommit.New("the result's rows were not all written").WithHint("read again")
		if releaseErr := result.Disown(unwritten); releaseErr != nil {
			c.Screen.Notice(releaseErr.Error())
		}
		return err
	}
	if err := result.Close(); err != nil {
		return err
	}
	stopProgress()
	if c.Summary || writesRows(result) {
		c.Screen.Remark("%s\n", c.summary(result, done, time.Since(start)))
	}
	return nil
}

// outcome is what became of a result's rows.
type outcome struct {
	rows int64
	// cutShort is set if the user quit the pager before the read had ended.
	cutShort bool
	// paging is how long the pager kept the statement waiting.
	paging time.Duration
}

// show writes a result where it belongs.
func (c *Console) show(ctx context.Context, result *engine.Result, s Statement) (done outcome, err error) {
	if result.Columns() == nil {
		if _, _, err := result.Next(ctx); !errors.Is(err, io.EOF) {
			return done, err
		}
		return done, nil
	}
	screen, output, err := c.outputFor(result, s)
	if err != nil {
		return done, err
	}
	if c.mayPage(result, s) {
		return c.page(ctx, result, output)
	}
	// With these settings, asking for a row commits or acknowledges the one before,
	// so that one must have been written out.
	cfg := c.Session.ConfigFor(s.Statement, s.Args)
	done.rows, err = write(ctx, result, screen, output, cfg.AutoCommit || cfg.ImplicitAcks)
	if err == nil && screen.Redirected() {
		err = screen.Sync() // the next statement may be a commit
	}
	return done, err
}

func (c *Console) progress() render.Progress {
	stats := c.Session.Progress()
	return render.Progress{Done: stats.Done, Total: stats.Total, Messages: stats.Messages, Waiting: stats.Live && stats.Done >= stats.Total}
}

// Call runs a procedure and shows nothing of its result.
func (c *Console) Call(ctx context.Context, sql string, args ...batch.Value) error {
	call, err := sqlparse.Parse(sql)
	if err != nil {
		return err
	}
	result, err := c.Session.Run(ctx, call, args)
	if err != nil {
		return err
	}
	return result.Close()
}

// write returns once every row has left the process.
func write(ctx context.Context, result *engine.Result, out io.Writer, output render.Options, flushEach bool) (rows int64, err error) {
	columns, err := result.Settle(ctx)
	if err != nil {
		return 0, err
	}
	w, err := render.New(out, columns, output)
	if err != nil {
		return 0, err
	}
	if d, ok := w.(render.Discarder); ok {
		defer d.Discard()
	}
	flexible, ok := w.(render.Flexible)
	if ok {
		result.Flexible()
	}

	var flushBy time.Time // zero while nothing is held back
	for {
		wait, release := ctx, func() {}
		if !flushBy.IsZero() && !result.Ready() {
			wait, release = context.WithDeadline(ctx, flushBy)
		}
		b, row, err := result.Next(wait)
		release()
		switch {
		case err == nil:
			rows++
			err = w.Write(b, row)
			if err == nil && flushEach {
				err = w.Flush()
			} else if flushBy.IsZero() {
				flushBy = time.Now().Add(flushDelay)
			}
		case errors.Is(err, io.EOF):
			return rows, w.Close()
		case errors.Is(err, engine.ErrNewColumns):
			err = flexible.SetColumns(result.Columns())
		case errors.Is(err, context.DeadlineExceeded) && wait != ctx && ctx.Err() == nil:
			flushBy = time.Time{}
			err = w.Flush()
		default:
			_ = w.Flush() // the rows before a failure are good
		}
		if err != nil {
			return rows, err
		}
	}
}

// writesRows reports a statement whose count is told even where no terminal is.
func writesRows(result *engine.Result) bool {
	return result.Command() == engine.FilledTable || result.Command() == "INSERT"
}

func (c *Console) summary(result *engine.Result, done outcome, elapsed time.Duration) string {
	var parts []string
	switch {
	case writesRows(result):
		parts = append(parts, render.Count(result.Affected(), "row")+" written")
	case done.cutShort:
		parts = append(parts, "stopped after "+render.Count(done.rows, "row"))
	case result.Columns() != nil:
		parts = append(parts, render.Count(done.rows, "row"))
	default:
		return result.Command()
	}
	if messages := result.Progress().Messages; messages > 0 {
		parts = append(parts, render.Count(messages, "message")+" read")
	}
	if c.Timing {
		parts = append(parts, render.Elapsed(elapsed-done.paging))
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
