package render

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// scriptError keeps the SQL that an error's position points into.
type scriptError struct {
	error
	script string
	start  int
}

func (e scriptError) Unwrap() error { return e.error }

// InScript lets Error point into the script, given how many of its characters
// come before the failed statement. It returns nil for nil.
func InScript(err error, script string, start int) error {
	if err == nil {
		return nil
	}
	return scriptError{err, script, start}
}

// Error formats a failure for a person: the cause, the line of SQL with a caret
// under the place, and the fix.
func Error(err error) string {
	e, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return "error: " + escapeLines(err.Error()) + "\n"
	}
	// Keep the text that a wrapping error has added, such as a file's name.
	text := "error: " + Escape(strings.Replace(err.Error(), e.Error(), e.Detail(), 1)) + "\n"
	if source, ok := errors.AsType[scriptError](err); ok && e.Position > 0 {
		text += pointAt([]rune(source.script), source.start+e.Position-1)
	}
	if e.Hint != "" {
		text += "hint: " + Escape(e.Hint) + "\n"
	}
	return text
}

func escapeLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i := range lines {
		lines[i] = Escape(strings.ReplaceAll(lines[i], "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

// pointAt shows the part of a line around the character at the given index.
func pointAt(script []rune, index int) string {
	const reach = 34 // on each side, to stay within 80 columns
	index = min(index, len(script))
	before, after := string(script[:index]), string(script[index:min(index+4*reach, len(script))])
	label := fmt.Sprintf("LINE %d: ", strings.Count(before, "\n")+1)
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	if line := before + after; config.Redact(line) != line {
		return ""
	}
	left, right := []rune(before), []rune(strings.TrimRight(after, "\r"))
	if keep := max(reach, 2*reach-len(right)); len(left) > keep {
		left = append([]rune("…"), left[len(left)-keep:]...)
	}
	if keep := max(reach, 2*reach-len(left)); len(right) > keep {
		right = append(right[:keep], '…')
	}
	show := func(part []rune) string { return Escape(strings.ReplaceAll(string(part), "\t", " ")) }
	lead := label + show(left)
	return lead + show(right) + "\n" + spaces(width(lead)) + "^\n"
}
