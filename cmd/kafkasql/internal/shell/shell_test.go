package shell

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/schema"
)

type fixedCatalog struct{}

func (fixedCatalog) Tables(context.Context) ([]bridge.TableInfo, error) {
	return []bridge.TableInfo{
		{Schema: "public", Name: "orders"}, {Schema: "public", Name: "user-events.v1"}, {Schema: "public", Name: "a--b"},
		{Schema: "latest", Name: "orders"},
	}, nil
}

func (fixedCatalog) Columns(_ context.Context, table string) ([]schema.Column, error) {
	if table != "orders" {
		return nil, os.ErrNotExist
	}
	return []schema.Column{{Name: "total"}, {Name: "customer.city"}, {Name: "net sales"}, {Name: "tota\x1b"}}, nil
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"sel|":                               "select",
		"SELECT 1; SEL|":                     "SELECT",
		"SELECT * FROM OR|":                  "orders",
		"SELECT * FROM user-e|":              "user-events.v1",
		`SELECT * FROM a JOIN "|`:            `"a--b"`,
		`\d la|`:                             "latest.orders",
		`SELECT 1 \w|`:                       `\watch`,
		`\pager of|`:                         "off",
		`\ti|`:                               `\timing`,
		"SELECT 1-tot| FROM orders":          "total",
		"SELECT sum(customer.| FROM orders":  "customer.city",
		"SELECT o.t| FROM orders AS o":       "o.total",
		"SELECT * FROM orders WHERE |":       `total,customer.city,"net sales"`,
		"INSERT INTO orders (tot|":           "total",
		"SELECT tot| FROM missing":           "",
		"SELECT * FROM orders WHERE a = 't|": "",
		"CALL commit|":                       "CommitOffset",
		"SET readd|":                         "ReadDuration",
		"SELECT 1 WITH (Acks = 1, Start|":    "StartFrom",
	} {
		before, after, _ := strings.Cut(line, "|")
		if word, got := complete(t.Context(), fixedCatalog{}, before, after); strings.Join(got, ",") != want || !strings.HasSuffix(before, word) {
			t.Errorf("%s: got %q for %q, want %s", line, got, word, want)
		}
	}
}

func TestInputIsSplitAtItsCommands(t *testing.T) {
	for input, want := range map[string][]step{
		`SELECT 1 \watch 5`:            {{"SELECT 1 ", `\watch`, "5"}, {}},
		"SELECT 1\n\\watch;":           {{"SELECT 1\n", `\watch`, ""}, {}},
		"\\o it's; \\x\nSELECT 1; \\o": {{"", `\o`, `it's; \x`}, {"\nSELECT 1; ", `\o`, ""}, {}},
		"SELECT ';\n\\watch":           {{sql: "SELECT ';\n\\watch"}},
		`SELECT 1; -- \watch`:          {{sql: `SELECT 1; -- \watch`}},
		"SELECT 1 /*\n\\watch":         {{sql: "SELECT 1 /*\n\\watch"}},
		"SELECT 1\n\\x":                {{sql: "SELECT 1\n\\x"}},
	} {
		if got := split(input); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q", input, got)
		}
	}
}

func TestQuitBelowAnUnfinishedStatement(t *testing.T) {
	for input, want := range map[string]bool{"SELECT 1\n\\q": true, "SELECT 'a\n\\q": false, "SELECT 1\n": false} {
		if endsWithQuit(input) != want {
			t.Errorf("%q: want %t", input, want)
		}
	}
}

func reopen(t *testing.T, path string) *history {
	t.Helper()
	h, err := openHistory(path)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func remember(t *testing.T, h *history, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if _, err := h.Write(line); err != nil {
			t.Fatal(err)
		}
	}
}

func TestHistoryKeepsNoSecrets(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := reopen(t, path)
	remember(t, h, "SELECT 1\n  FROM t;", "SET Password = 'hunter2';", "SELECT 1 WITH (RegistryToken = 'hunter2');",
		"INSERT INTO users (name, api_key) VALUES ('a', 'hunter2');", "SELECT 'kafka://a:hunter2@host';", " SELECT 'hunter2';",
		"SELECT * FROM users WHERE pwd = 'hunter2';")
	if h.Len() != 7 {
		t.Errorf("the running shell recalls %d lines", h.Len())
	}
	if got := reopen(t, path).lines; !reflect.DeepEqual(got, []string{"SELECT 1\n  FROM t;"}) {
		t.Errorf("saved %q", got)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestHistoryIsTrimmed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := reopen(t, path)
	for i := range 2*historyLength + 1 {
		remember(t, h, strconv.Itoa(i))
	}
	reopen(t, path)
	if got := reopen(t, path).lines; len(got) != historyLength || got[len(got)-1] != strconv.Itoa(2*historyLength) {
		t.Errorf("kept %d lines", len(got))
	}
}

func TestHistoryOfVersion1(t *testing.T) {
	got := reopen(t, filepath.Join(testkit.Root(), "testdata", "formats", "shell-history-v1.jsonl")).lines
	if want := []string{`\dt`, "SELECT *\nFROM orders;"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
