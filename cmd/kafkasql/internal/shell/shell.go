// Package shell is the interactive SQL prompt.
package shell

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var errQuit = errors.New("quit")

type shell struct {
	*console.Console
	failed, interrupted bool
}

// Run takes statements and backslash commands from standard input until it
// ends. At a terminal it first shows the greeting, and a failed statement does
// not make it fail.
func Run(ctx context.Context, c *console.Console, greeting string) error {
	s := &shell{Console: c}
	read := linesOf(os.Stdin)
	interactive := term.IsTerminal(int(os.Stdin.Fd()))
	if interactive {
		c.Screen.Remark("%s\n", greeting)
		if c.Screen.Fit(c.Output).Width > 0 && os.Getenv("TERM") != "dumb" {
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
			if s.failed && !interactive {
				return console.ErrReported
			}
			return nil
		default:
			return err
		}
		if s.interrupted && !interactive {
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
	// With the output broken, a later CALL CommitOffset() would pass rows that nobody has had.
	if err == nil || errors.Is(err, errQuit) || s.Screen.Broken() {
		return err
	}
	s.failed = true
	s.Screen.Remark("%s", render.Error(err))
	return nil
}

func (s *shell) script(ctx context.Context, script string, values ...string) error {
	statements, err := console.Parse(script)
	if err != nil {
		return err
	}
	if console.Bind(statements, values) != nil {
		return errors.New("the shell takes no parameters: write the values in the SQL")
	}
	for _, statement := range statements {
		if err := s.Run(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// isComplete reports whether Enter should run the input or start a new line of it.
func isComplete(input string) bool {
	if _, _, ok := asCommand(input); ok {
		return true
	}
	statements, complete := sqlparse.Split(input)
	return complete || len(statements) == 0
}

// linesOf reads until the lines make something to run, with no editing.
func linesOf(r io.Reader) func() (string, error) {
	lines := bufio.NewReader(r)
	return func() (string, error) {
		var input strings.Builder
		for {
			line, err := lines.ReadString('\n')
			first := input.Len() == 0
			input.WriteString(line)
			switch {
			case errors.Is(err, io.EOF) && input.Len() > 0:
				return input.String(), nil
			case err != nil:
				return "", err
			// The test for a semicolon keeps a long statement from being scanned once a line.
			case (first || strings.Contains(line, ";")) && isComplete(input.String()):
				return input.String(), nil
			}
		}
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
