//go:build cgo

package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestOnlyATemporaryViewNeedsNoRights(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Users: []User{newUser(t, "alice", Read, everything, nil)}})
	topic, c, other := f.numbers(1), f.client(), f.client()
	c.want("CREATE VIEW v AS SELECT n FROM "+topic, "ERROR 42501, <I>")
	c.want("CREATE TABLE t (n BIGINT)", "ERROR 42501, <I>")
	c.want("CREATE TEMP VIEW v AS SELECT n FROM "+topic, "CREATE VIEW, <I>")
	c.want("TABLE v", "(n), 0, SELECT 1, <I>")
	other.want("TABLE v", "ERROR 42P01, <I>")
	c.want("DROP VIEW v; SELECT 1 / 0", "DROP VIEW, ERROR 22012, <I>")
	c.want("TABLE v", "(n), 0, SELECT 1, <I>")
	c.want("BEGIN; DISCARD TEMP; ROLLBACK; TABLE v", "BEGIN, DISCARD TEMP, ROLLBACK, (n), 0, SELECT 1, <I>")
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	c.want("TABLE v", "ERROR 42P01, <I>")
}

func TestALastingViewIsNamedAsItsMakersTopics(t *testing.T) {
	t.Parallel()
	opts := Options{Users: []User{newUser(t, "alice", Admin, []string{"mine_.*"}, nil)}}
	c := startOn(t, testkit.New(t), opts, nil, "Location="+t.TempDir()).client()
	c.want("CREATE VIEW payroll AS SELECT 1 AS n", "ERROR 42501, <I>")
	c.want("CREATE TEMP VIEW payroll AS SELECT 1 AS n", "CREATE VIEW, <I>")
	c.want("CREATE VIEW mine_payroll AS SELECT 1 AS n", "CREATE VIEW, <I>")
}

func TestAColumnOfAViewTellsOfTheView(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, conn := f.numbers(2), f.connect()
	views := "CREATE TEMP VIEW v AS SELECT n * 2 AS twice, n FROM " + topic + "; CREATE TEMP VIEW total AS SELECT sum(n) FROM v"
	if _, err := conn.Exec(f.context(), views); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"TABLE v":     "[v.twice v.n]",
		"TABLE total": "[total.sum]",
		"SELECT n AS m, twice + 1, _offset FROM v":                   "[v.n - -]",
		"SELECT q.n, sum FROM (SELECT n FROM v GROUP BY 1) q, total": "[v.n total.sum]",
	} {
		described, err := conn.Prepare(f.context(), "", query)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]string, len(described.Fields))
		for i, field := range described.Fields {
			const lookUp = `SELECT coalesce(max(relname || '.' || attname), '-') FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid = %d AND attnum = %d`
			if err := conn.QueryRow(f.context(), fmt.Sprintf(lookUp, field.TableOID, field.TableAttributeNumber)).Scan(&got[i]); err != nil {
				t.Fatal(err)
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: the columns are %v, want %s", query, got, want)
		}
	}
}

func TestAClientHearsThatItsFailedTableStays(t *testing.T) {
	t.Parallel()
	opts := Options{Users: []User{newUser(t, "alice", Admin, everything, nil)}}
	f := startOn(t, testkit.New(t), opts, nil, "Location="+t.TempDir())
	source, table, other := f.numbers(1), `"`+f.Name("made")+`"`, f.connect()
	cfg, err := pgconn.ParseConfig(f.dsn(nil))
	if err != nil {
		t.Fatal(err)
	}
	var notices string
	cfg.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices += n.Message }
	conn, err := pgconn.ConnectConfig(f.context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(f.context())
	creating := conn.Exec(f.context(), "CREATE TABLE "+table+" AS SELECT 1 / (n - 1) AS q FROM "+source+" WITH (ReadDuration = 60)")
	testkit.Eventually(t, "the new table takes a row", func() bool {
		_, err := other.Exec(f.context(), "INSERT INTO "+table+" (q) VALUES (7)")
		return err == nil
	})
	f.Send(source, 0, `{"n":1}`)
	if err := creating.Close(); sqlState(err) != "22012" || !strings.Contains(notices, "another writer") {
		t.Errorf("the error is %v, after the notices %q", err, notices)
	}
}
