//go:build cgo

package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/engine"
)

const smallSample = " WITH (RowScanDepth = 4)"

// prices returns a topic with one odd price, that has so many of 10 on each side.
func (f *fixture) prices(side int, odd string) string {
	topic, usual := f.Topic(1), slices.Repeat([]string{`{"price":10}`}, side)
	f.Send(topic, 0, slices.Concat(usual, []string{`{"price":` + odd + `}`}, usual)...)
	return topic
}

func (c *client) wantClause(clause string) {
	c.t.Helper()
	if !strings.Contains(c.last.Hint, clause) {
		c.t.Errorf("the hint %q lacks %s", c.last.Hint, clause)
	}
}

func TestASimpleQueryIsDescribedByWhatItHasRead(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	c := f.client()
	c.want("SELECT max(price) FROM "+f.prices(10, "12.5")+smallSample, "(max), 12.5, SELECT 1, <I>")
	c.want("SELECT price FROM "+f.prices(10, "12.5")+" LIMIT 1 OFFSET 10"+smallSample, "(price), 12.5, SELECT 1, <I>")
	c.want("BEGIN; DECLARE c CURSOR FOR SELECT max(price) FROM "+f.prices(10, "12.5")+smallSample+"; FETCH c; END",
		"BEGIN, DECLARE CURSOR, (max), 12.5, FETCH 1, COMMIT, <I>")
}

func TestADescribedTypeThatChangesIsPostgresError(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	c, query := f.client(), "SELECT max(price) FROM "+f.prices(10, "12.5")+smallSample
	c.exchange("ParseComplete, [], (max), <I>", &pgproto3.Parse{Name: "s", Query: query}, &pgproto3.Describe{ObjectType: 'S', Name: "s"})
	c.exchange("BindComplete, ERROR 0A000, <I>", &pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{})
	c.expect("the error", c.last.Message+" in "+c.last.Routine, engine.StaleStatement+" in RevalidateCachedQuery")
	c.wantClause("Columns = 'price DOUBLE'")
}

func TestPgxGetsTheRightAnswerOnceItPreparesAgain(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	conn := f.connect()
	for odd, want := range map[string]string{"12.5": "12.5", `"n/a"`: "n/a"} {
		topic := f.prices(10, odd)
		for query, args := range map[string][]any{
			"SELECT price FROM " + topic + " WHERE _offset = 10" + smallSample: nil,
			"SELECT price FROM " + topic + " WHERE _offset = $1" + smallSample: {10},
		} {
			var got any
			err := conn.QueryRow(f.context(), query, args...).Scan(&got)
			if sqlState(err) == "0A000" {
				err = conn.QueryRow(f.context(), query, args...).Scan(&got)
			}
			if err != nil || fmt.Sprint(got) != want {
				t.Errorf("%s gives %v, %v", query, got, err)
			}
		}
	}
	// A result whose type stays needs no second try.
	rows, _ := conn.Query(f.context(), "SELECT count(*) FROM "+f.prices(10, "12.5")+" WHERE price > 12"+smallSample)
	if n, err := pgx.CollectOneRow(rows, pgx.RowTo[int]); n != 1 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestATypeThatChangesAfterRowsWereSentIsAnError(t *testing.T) {
	t.Parallel()
	const side = 100_000
	f := start(t, Options{})
	c, topic := f.client(), f.prices(side, "12.5")
	replies := c.query("SELECT price FROM " + topic + smallSample)
	c.expect("the end", strings.ReplaceAll(replies, "10, ", ""), "(price), ERROR 42804, <I>")
	c.wantClause("Columns = 'price DOUBLE'")
	if replies := c.query("SELECT price FROM " + topic + smallSample); !strings.HasSuffix(replies, fmt.Sprintf("SELECT %d, <I>", 2*side+1)) {
		t.Errorf("a second run fails: %s", c.last.Message)
	}
}

func TestAFallElsewhereLeavesAStatementWithParametersAlone(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	conn, topic := f.connect(), f.prices(10, `"n/a"`)
	f.client().want("SELECT count(price) FROM "+topic+smallSample, "(count), 21, SELECT 1, <I>")
	var price any
	if err := conn.QueryRow(f.context(), "SELECT price FROM "+topic+" WHERE _offset = $1"+smallSample, 3).Scan(&price); err != nil || price != int64(10) {
		t.Errorf("got %#v, %v", price, err)
	}
}
