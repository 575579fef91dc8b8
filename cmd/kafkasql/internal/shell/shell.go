// Package shell is the interactive SQL prompt.
package shell

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var errQuit = errors.New("quit")

type shell struct {
	*console.Console
	interactive         bool
	failed, interrupted bool
	// pager is the user's command, and noPager is set by \pager off.
	pager   string
	noPager bool
	// last is the text of the latest statement that the user gave, for \watch.
	last string
}

// Run takes statements and backslash commands from standard input until it
// ends. At a terminal it first shows the greeting, and a failed statement does
// not make it fail.
func Run(ctx context.Context, c *console.Console, greeting string) (err error) {
	s := &shell{Console: c, interactive: term.IsTerminal(int(os.Stdin.Fd()))}
	defer func() {
		if closeErr := c.Screen.Redirect(nil); err == nil {
			err = closeErr
		}
	}()
	read := linesOf(os.Stdin)
	if s.interactive {
		c.Screen.Remark("%s\n", greeting)
		if c.Screen.CanDraw() {
			s.pager = render.UserPager()
			read = s.newEditor(ctx)
		} else {
			read = s.prompting(read)
		}
	}
	for {
		input, err := read()
		if err == nil {
			err = s.handle(ctx, input)
		}
		switch {
		case err == nil:
		case errors.Is(err, io.EOF), errors.Is(err, errQuit):
			if c.Session.TxStatus() != engine.Idle {
				c.Screen.Notice("the open transaction is rolled back")
				s.failed = true
			}
			if s.failed && !s.interactive {
				return console.ErrReported
			}
			return nil
		default:
			return err
		}
		if s.interrupted && !s.interactive {
			return console.ErrReported
		}
	}
}

// handle reports a failure itself. It returns only what ends the shell.
func (s *shell) handle(ctx context.Context, input string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	// A second Ctrl-C ends the process, should a statement not stop.
	context.AfterFunc(ctx, stop)

	err := s.execute(ctx, input)
	s.interrupted = ctx.Err() != nil
	if err == nil || errors.Is(err, errQuit) {
		return err
	}
	// With nowhere to write, a script would go on to commit rows that nobody has had.
	// A user at the prompt can do without the file of \o.
	lostOutput := s.Screen.Broken() || errors.Is(err, errNoOutput)
	if lostOutput && !s.interactive || s.Screen.Broken() && !s.Screen.Redirected() {
		return err
	}
	s.failed = true
	s.Screen.Remark("%s", render.Error(err))
	if s.Screen.Broken() {
		_ = s.Screen.Redirect(nil) // the file has failed already
		s.Screen.Notice("the file is incomplete, and results go to standard output again")
	}
	return nil
}

func parse(script string, values ...string) ([]console.Statement, error) {
	statements, err := console.Parse(script)
	if err == nil && console.Bind(statements, values) != nil {
		return nil, errors.New("the shell takes no parameters: write the values in the SQL")
	}
	return statements, err
}

func (s *shell) script(ctx context.Context, script string, values ...string) error {
	statements, err := parse(script, values...)
	if err != nil {
		return err
	}
	return s.runAll(ctx, statements)
}

func (s *shell) runAll(ctx context.Context, statements []console.Statement) error {
	for i, statement := range statements {
		s.Pager = ""
		// A paged result cannot be committed, and a CALL may be about to do that.
		if !s.noPager && !slices.ContainsFunc(statements[i+1:], console.Statement.IsCall) {
			s.Pager = s.pager
		}
		if err := s.Run(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// userScript runs SQL that the user has written, and notes its last statement.
func (s *shell) userScript(ctx context.Context, script string) error {
	s.noteLast(script)
	return s.script(ctx, script)
}

func (s *shell) noteLast(script string) {
	if pieces, _ := sqlparse.Split(script); len(pieces) > 0 {
		s.last = pieces[len(pieces)-1].Text
	}
}

func (s *shell) prompting(read func() (string, error)) func() (string, error) {
	return func() (string, error) {
		s.Screen.Remark("%s", s.prompt())
		return read()
	}
}

// prompt marks a transaction as psql does.
func (s *shell) prompt() string {
	switch s.Session.TxStatus() {
	case engine.InTx:
		return "kafkasql*> "
	case engine.Failed:
		return "kafkasql!> "
	default:
		return "kafkasql> "
	}
}
