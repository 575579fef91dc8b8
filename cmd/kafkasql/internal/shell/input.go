package shell

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/kafkasql/kafkasql/sqlparse"
)

const watchCommand = `\watch`

// commandStart finds where a backslash command may start: a line's start, after a semicolon,
// or for \watch anywhere.
var commandStart = regexp.MustCompile(`(?m)(^|;)[ \t]*\\|\\watch\b`)

// step is some SQL and the backslash command after it. Either may be empty.
type step struct{ sql, command, argument string }

// split cuts the input at its commands, each of which takes the rest of its line. Pasted input
// may have several. The last step has only SQL.
func split(input string) (steps []step) {
	switch strings.ToLower(strings.TrimRight(strings.TrimSpace(input), "; ")) {
	case "quit", "exit":
		input = `\q`
	case "help", `\h`:
		input = `\?`
	}
	done := 0
	for _, found := range commandStart.FindAllStringIndex(input, -1) {
		at := found[0] + strings.IndexByte(input[found[0]:], '\\')
		if at < done {
			continue
		}
		sql := input[done:at]
		line, _, _ := strings.Cut(input[at:], "\n")
		name, argument, _ := strings.Cut(strings.TrimRight(line, "; \t\r"), " ")
		if isOutsideQuotes(sql) && (name == watchCommand || endsStatement(sql)) {
			steps = append(steps, step{sql, strings.TrimSuffix(name, "+"), strings.TrimSpace(argument)})
			done = at + len(line)
		}
	}
	return append(steps, step{sql: input[done:]})
}

// isOutsideQuotes reports that the SQL ends in no string, quoted name or comment.
func isOutsideQuotes(sql string) bool {
	// A word that is added counts as SQL only there.
	tokens, err := sqlparse.Lex(sql + " x")
	return err == nil && len(tokens) > 0 && tokens[len(tokens)-1].Start > len(sql)
}

// endsStatement reports that the SQL leaves no statement unfinished.
func endsStatement(sql string) bool {
	statements, complete := sqlparse.Split(sql)
	return complete || len(statements) == 0
}

// isComplete reports whether Enter should run the input or start a new line of it.
func isComplete(input string) bool {
	steps := split(input)
	return endsStatement(steps[len(steps)-1].sql)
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
			// Testing the line first keeps a long statement from being scanned once a line.
			case (first || strings.Contains(line, ";") || commandStart.MatchString(line)) && isComplete(input.String()):
				return input.String(), nil
			}
		}
	}
}
