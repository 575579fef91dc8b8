package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type command struct {
	name, argument, help string
	run                  func(s *shell, ctx context.Context, argument string) error
}

func commands() []command {
	return []command{
		{`\dt`, "[PATTERN]", "list the tables; * matches anything", (*shell).listTables},
		{`\d`, "TABLE", "list a table's columns", (*shell).describe},
		{`\df`, "", "list the procedures", (*shell).listProcedures},
		{`\x`, "[on|off]", "show each column on a line of its own", (*shell).expand},
		{`\format`, "NAME", "write rows as " + strings.Join(formats(), ", "), (*shell).setFormat},
		{`\timing`, "[on|off]", "show how long each statement takes", (*shell).setTiming},
		{watchCommand, "[SECONDS]", "run the last statement again and again, until Ctrl-C", nil}, // see take
		{`\pager`, "[on|off]", "show long results through $PAGER", (*shell).setPager},
		{`\o`, "[FILE]", "write results to a file; without one, stop doing so", (*shell).setOutput},
		{`\i`, "FILE", "run the statements in a file", (*shell).include},
		{`\?`, "", "show this help", (*shell).help},
		{`\q`, "", "quit (or Ctrl-D)", func(*shell, context.Context, string) error { return errQuit }},
	}
}

func formats() []string { return append(slices.Clone(render.Formats), string(render.Chart)) }

// execute runs SQL and backslash commands, up to the first failure.
func (s *shell) execute(ctx context.Context, input string) error {
	for _, step := range split(input) {
		if err := s.take(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// take runs a step's SQL and then its command. Only \watch runs the SQL itself.
func (s *shell) take(ctx context.Context, step step) error {
	if step.command == watchCommand {
		return s.watch(ctx, step.sql, step.argument)
	}
	if err := s.userScript(ctx, step.sql); err != nil || step.command == "" {
		return err
	}
	for _, c := range commands() {
		if c.name == step.command {
			return c.run(s, ctx, step.argument)
		}
	}
	return sqlerr.Syntax.New("there is no command %s", step.command).WithHint(`\? lists the commands`)
}

func (s *shell) listTables(ctx context.Context, pattern string) error {
	if pattern == "" {
		return s.script(ctx, "SHOW TABLES")
	}
	expression := "^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
	match := "TableName ~* $1"
	if strings.Contains(pattern, ".") {
		match += " OR SchemaName || '.' || TableName ~* $1"
	}
	return s.script(ctx, "SELECT SchemaName, TableName, TableType FROM sys_tables WHERE "+match+" ORDER BY 1, 2", expression)
}

func (s *shell) describe(ctx context.Context, table string) error {
	if table == "" {
		return s.listTables(ctx, "")
	}
	return s.script(ctx, "DESCRIBE "+table)
}

func (s *shell) listProcedures(ctx context.Context, _ string) error {
	return s.script(ctx, "SELECT * FROM sys_procedures")
}

// toggle returns a setting's new state: the argument, or without one the opposite of on.
func (s *shell) toggle(what string, on bool, argument string) (bool, error) {
	switch strings.ToLower(argument) {
	case "":
		on = !on
	case "on", "off":
		on = strings.EqualFold(argument, "on")
	default:
		return on, sqlerr.InvalidArgument.New("%q is neither on nor off", argument)
	}
	state := "off"
	if on {
		state = "on"
	}
	s.Screen.Remark("%s is %s.\n", what, state)
	return on, nil
}

func (s *shell) expand(_ context.Context, argument string) error {
	was := s.Output.Format == render.Expanded
	on, err := s.toggle("Expanded display", was, argument)
	if on {
		s.Output.Format = render.Expanded
	} else if was {
		s.Output.Format = render.Table
	}
	return err
}

func (s *shell) setTiming(_ context.Context, argument string) (err error) {
	s.Timing, err = s.toggle("Timing", s.Timing && s.Summary, argument)
	s.Summary = s.Summary || s.Timing
	return err
}

func (s *shell) setFormat(_ context.Context, name string) error {
	if name != "" {
		name = strings.ToLower(name)
		if !slices.Contains(formats(), name) {
			return sqlerr.InvalidArgument.New("there is no format %q", name).WithHint("use one of %s", strings.Join(formats(), ", "))
		}
		s.Output.Format = render.Format(name)
	}
	s.Screen.Remark("The format is %s.\n", s.Output.Format)
	return nil
}

func (s *shell) include(ctx context.Context, path string) error {
	script, err := os.ReadFile(filePath(path))
	if err != nil {
		return err
	}
	return s.userScript(ctx, string(script))
}

// filePath takes the quotes off an argument, and reads ~/ as the home folder.
func filePath(argument string) string {
	path := strings.Trim(argument, `'"`)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// errNoOutput marks the failure of \o.
var errNoOutput = errors.New("results cannot go there")

func (s *shell) setOutput(_ context.Context, argument string) error {
	if argument == "" {
		if err := s.Screen.Redirect(nil); err != nil {
			return fmt.Errorf("%w: %w", errNoOutput, err)
		}
		s.Screen.Remark("Results go to standard output.\n")
		return nil
	}
	if strings.HasPrefix(argument, "|") {
		return fmt.Errorf(`%w: \o takes a file, not a command; pipe the output of kafkasql query instead`, errNoOutput)
	}
	file, err := os.Create(filePath(argument))
	if err == nil {
		err = s.Screen.Redirect(file)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNoOutput, err)
	}
	s.Screen.Remark("Results go to %s, in the format %s, until \\o.\n", render.Escape(file.Name()), s.Output.Format)
	return nil
}

func (s *shell) setPager(_ context.Context, argument string) error {
	on, err := s.toggle("Paging", !s.noPager, argument)
	s.noPager = !on
	return err
}

func (s *shell) help(context.Context, string) error {
	var text strings.Builder
	text.WriteString("End a statement with a semicolon. Tab completes, Ctrl-R searches the history,\nand Ctrl-C stops a statement.\n\n")
	for _, c := range commands() {
		fmt.Fprintf(&text, "  %-18s%s\n", c.name+" "+c.argument, c.help)
	}
	text.WriteString(`
  SELECT * FROM t ORDER BY _offset DESC LIMIT 5;              the last messages
  SELECT * FROM t WITH (StartFrom = Latest, ReadDuration = forever);  new ones
  SELECT count(*) FROM t \watch 5                             a live figure
  SET Name = value;  SHOW ALL;                                properties
  BEGIN;  COMMIT;  ROLLBACK;                                  transactions
`)
	s.Screen.Remark("%s", text.String())
	return nil
}
