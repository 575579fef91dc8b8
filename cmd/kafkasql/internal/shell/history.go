package shell

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kafkasql/kafkasql/internal/config"
)

const (
	historyVariable = "KAFKASQL_HISTORY"
	historyVersion  = 1
	historyLength   = 1000
	longestEntry    = 64 << 10
)

// secretWord is wider than config.Redact, since a message being written may
// hold a secret too: INSERT INTO users (name, password) VALUES (...).
var secretWord = regexp.MustCompile(`(?i)passw(or)?d|pwd|passphrase|secret|token|credential|authorization|bearer|(api|access|private)[ _.-]?key`)

// entry is a line of the history file.
type entry struct {
	Version int    `json:"version"`
	SQL     string `json:"sql"`
}

// history remembers all that was typed, and saves what is safe to keep.
type history struct {
	path  string // "" saves nothing
	lines []string
}

func historyPath() string {
	if path, set := os.LookupEnv(historyVariable); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".kafkasql_history")
}

// openHistory always returns a usable history, also beside an error.
func openHistory(path string) (*history, error) {
	h := &history{path: path}
	data, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	if err != nil {
		return &history{}, err
	}
	ours := true
	for line := range bytes.Lines(data) {
		var e entry
		if json.Unmarshal(line, &e) != nil || e.Version != historyVersion {
			ours = false
			continue
		}
		h.lines = append(h.lines, e.SQL)
	}
	if len(h.lines) > 2*historyLength && ours {
		h.lines = h.lines[len(h.lines)-historyLength:]
		return h, h.save(os.O_TRUNC, h.lines...)
	}
	return h, nil
}

func (h *history) save(mode int, lines ...string) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		if err := encoder.Encode(entry{historyVersion, line}); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data.Bytes())
	return errors.Join(err, file.Close())
}

// The methods below are readline.History.

func (h *history) Write(line string) (int, error) {
	private := strings.HasPrefix(line, " ") || secretWord.MatchString(line) || config.Redact(line) != line
	line = strings.TrimSpace(line)
	h.lines = append(h.lines, line)
	if private || h.path == "" || len(line) > longestEntry {
		return len(h.lines), nil
	}
	err := h.save(os.O_APPEND, line)
	if err != nil {
		h.path = "" // complain once
	}
	return len(h.lines), err
}

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.lines) {
		return "", errors.New("no such line in the history")
	}
	return h.lines[i], nil
}

func (h *history) Len() int { return len(h.lines) }

func (h *history) Dump() any { return h.lines }
