package gateway

import (
	"errors"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func TestOnlyAWholeSelectFromAProcedureIsACall(t *testing.T) {
	for text, want := range map[string]bool{
		`select * from CommitOffset($1, (2)) as result`: true,
		`select * from commitoffset(Topic => 'a')`:      true,
		`select * from topics($1) as result`:            false,
		`select * from CommitOffset() cross join f()`:   false,
		`select * from CommitOffset() where false`:      false,
	} {
		commands, err := parseCommands(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if _, isCall := commands[0].Body.(*sqlparse.Call); isCall != want || commands[0].asSelect != want {
			t.Errorf("%s: got a %T", text, commands[0].Body)
		}
	}
}

func TestErrorsPointIntoTheWholeMessage(t *testing.T) {
	for _, c := range []struct{ text, code, at string }{
		{`SELECT 'é'; FETCH BACKWARD 1 FROM c`, "55000", "BACKWARD"},
		{`FETCH FORWARD -1 FROM c`, "55000", "FORWARD"},
		{`FETCH 1.5 FROM c`, "42601", "1.5"},
		{`CLOSE c d`, "42601", "d"},
		{`SELECT 1; DECLARE c CURSOR FOR INSERT INTO t VALUES (1)`, "42601", "INSERT"},
		{`SELECT 1; DECLARE c CURSOR FOR SELECT 1)`, "42601", ")"},
		{`DECLARE c CURSOR FOR`, "42601", ""},
	} {
		_, err := parseCommands(c.text)
		e, ok := errors.AsType[*sqlerr.Error](err)
		if !ok || e.Code != c.code || !strings.HasPrefix(string([]rune(c.text)[e.Position-1:]), c.at) {
			t.Errorf("%s: got %v", c.text, err)
		}
	}
}
