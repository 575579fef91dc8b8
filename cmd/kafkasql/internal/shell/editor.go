package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// newEditor returns the reader for a terminal. A statement of many lines is
// edited, and kept in the history, as one.
func (s *shell) newEditor(ctx context.Context) func() (string, error) {
	editor := readline.NewShell(inputrc.WithApp("kafkasql"))
	for name, value := range map[string]any{
		"convert-meta": false, "input-meta": true, "output-meta": true, // UTF-8
		// While the library waits for the terminal's answer, it loses what is typed.
		"cursor-position-probe":        false,
		"enable-bracketed-paste":       true,
		"completion-ignore-case":       true,
		"menu-complete-display-prefix": true,
	} {
		_ = editor.Config.Set(name, value) // it cannot fail
	}
	adjustKeys(editor)
	editor.Prompt.Primary(func() string { return makeRoom(s.prompt(), string(*editor.Line())) })
	editor.AcceptMultiline = func(line []rune) bool { return isComplete(string(line)) || endsWithQuit(string(line)) }
	editor.Completer = func(line []rune, cursor int) readline.Completions {
		word, choices := complete(ctx, s.Session, string(line[:cursor]), string(line[cursor:]))
		completions := readline.CompleteValues(choices...)
		completions.PREFIX = word
		return completions
	}
	past, err := openHistory(historyPath())
	if err != nil {
		s.Screen.Notice("the history is not kept: " + err.Error())
	}
	editor.History.Add("history", past)

	return func() (string, error) {
		line, err := editor.Readline()
		if errors.Is(err, readline.ErrInterrupt) {
			return "", nil
		}
		if endsWithQuit(line) {
			return `\q`, err
		}
		return line, err
	}
}

// endsWithQuit finds a \q below an unfinished statement, outside its strings and comments.
func endsWithQuit(input string) bool {
	above, found := strings.CutSuffix(strings.TrimRight(input, "; "), "\n\\q")
	if !found {
		return false
	}
	_, err := sqlparse.Lex(above)
	return err == nil && !isComplete(above)
}

// makeRoom returns a prompt that first scrolls the window, if it must, until the
// input and one more row fit. The library draws in that row, and without its
// probe cannot tell where the window ends. A vertical tab moves down or scrolls.
func makeRoom(prompt, input string) string {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width < 1 || height < 2 {
		return prompt
	}
	const tabWidth = 5 // as the library shows it
	rows := 0
	for line := range strings.SplitSeq(input, "\n") {
		rows += 1 + (len(prompt)+uniseg.StringWidth(line)+tabWidth*strings.Count(line, "\t"))/width
	}
	rows = min(rows, height-1)
	return fmt.Sprintf("%s\x1b[%dA%s", strings.Repeat("\v", rows), rows, prompt)
}

// adjustKeys departs from the library's bindings and mends two of its commands.
func adjustKeys(editor *readline.Shell) {
	selfInsert := editor.Keymap.Commands()["self-insert"]
	editor.Keymap.Register(map[string]func(){
		// The library moves the cursor by the character's width, and so too far after 東.
		"self-insert": func() {
			if key := editor.Keys.Caller(); len(key) > 0 && key[0] > unicode.MaxASCII {
				editor.History.SkipSave()
				editor.Cursor().InsertAt(key[0])
			} else {
				selfInsert()
			}
		},
		// Its own abort does nothing when more keys are already waiting.
		"drop-input": func() {
			editor.Display.AcceptLine()
			editor.History.Accept(false, false, readline.ErrInterrupt)
		},
	})
	for keys, action := range map[string]string{
		`\C-c`:  "drop-input",
		`\M-[A`: "up-line-or-history", `\M-OA`: "up-line-or-history",
		`\M-[B`: "down-line-or-history", `\M-OB`: "down-line-or-history",
	} {
		_ = editor.Config.Bind("emacs", inputrc.Unescape(keys), action, false) // it cannot fail
	}
}
