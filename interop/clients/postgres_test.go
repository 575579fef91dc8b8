//go:build interop

package clients

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Each is sent as one query, and as statements before one Sync. A number stands
// for an INSERT of it.
var scripts = []string{
	"1",
	"1; 2",
	"1; FAIL; 2",
	"1; COMMIT; 2; FAIL",
	"1; ROLLBACK; 2",
	"1; BEGIN; 2",
	"1; BEGIN; 2; FAIL",
	"1; BEGIN; 2; COMMIT; 3; FAIL",
	"BEGIN; 1; ROLLBACK; 2; FAIL",
	"BEGIN; 1; COMMIT; 2",
	"1; SAVEPOINT a",
	"1; DISCARD ALL",
	"SET application_name = 'a'; FAIL",
	"SET application_name = 'a'; COMMIT; SET application_name = 'b'; 1; FAIL",
	"SET application_name = 'a'; BEGIN; ROLLBACK",
	"SET LOCAL application_name = 'a'; SHOW application_name",
	"SET TRANSACTION READ ONLY; 1",
	"DECLARE c CURSOR WITH HOLD FOR SELECT 1; FAIL",
	"DECLARE c CURSOR WITH HOLD FOR SELECT 1; 1",
}

// peer is PostgreSQL or the gateway, with a table that has a column id.
type peer struct {
	t     *testing.T
	conn  *pgconn.PgConn
	table string
}

func connectPeer(t *testing.T, dsn, table string) *peer {
	conn, err := pgconn.Connect(t.Context(), dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(t.Context()) })
	return &peer{t: t, conn: conn, table: table}
}

// exchange gives the tags, rows, codes and status that answer the messages.
func (p *peer) exchange(messages ...pgproto3.FrontendMessage) string {
	for _, m := range messages {
		p.conn.Frontend().Send(m)
	}
	if err := p.conn.Frontend().Flush(); err != nil {
		p.t.Fatal(err)
	}
	var replies []string
	for {
		message, err := p.conn.ReceiveMessage(p.t.Context())
		if err != nil {
			p.t.Fatal(err)
		}
		switch m := message.(type) {
		case *pgproto3.CommandComplete:
			replies = append(replies, string(m.CommandTag))
		case *pgproto3.DataRow:
			replies = append(replies, string(m.Values[0]))
		case *pgproto3.ErrorResponse:
			replies = append(replies, "ERROR "+m.Code)
		case *pgproto3.NoticeResponse:
			replies = append(replies, m.Severity+" "+m.Code)
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(replies, "<"+string(m.TxStatus)+">"), ", ")
		}
	}
}

func (p *peer) query(sql string) string { return p.exchange(&pgproto3.Query{String: sql}) }

// play runs a script, whose rows get ids above base, and then looks at what it has left.
func (p *peer) play(script string, base int, extended bool) string {
	statements := strings.Split(script, "; ")
	var messages []pgproto3.FrontendMessage
	for i, sql := range statements {
		if sql == "FAIL" {
			statements[i] = "SELECT 1/0"
		} else if len(sql) == 1 {
			statements[i] = fmt.Sprintf("INSERT INTO %s (id) VALUES (%d + %s)", p.table, base, sql)
		}
		messages = append(messages, &pgproto3.Parse{Query: statements[i]}, &pgproto3.Bind{}, &pgproto3.Execute{})
	}
	messages = append(messages, &pgproto3.CopyDone{}, &pgproto3.Sync{})
	if !extended {
		messages = []pgproto3.FrontendMessage{&pgproto3.Query{String: strings.Join(statements, "; ")}}
	}
	return strings.Join([]string{
		p.exchange(messages...), p.query("COMMIT"), p.query("SHOW application_name"), p.query("CLOSE c"), p.query("RESET ALL"),
	}, "\n\t")
}

func TestImplicitTransactionsMatchPostgreSQL(t *testing.T) {
	s := newShop(t)
	dsn := os.Getenv("KAFKASQL_TEST_POSTGRES")
	if dsn == "" {
		t.Fatal("set KAFKASQL_TEST_POSTGRES to what scripts/postgres start prints")
	}
	theirs := connectPeer(t, dsn, s.customers)
	// Not a temporary table, which a read-only transaction may write.
	theirs.query("CREATE TABLE " + s.customers + " AS SELECT generate_series(1, 2)::bigint AS id")
	defer theirs.query("DROP TABLE " + s.customers)
	ours := connectPeer(t, fmt.Sprintf("host=127.0.0.1 port=%s user=%s password='%s' sslmode=require", s.port, user, password), s.customers)
	base := 0
	for _, extended := range []bool{false, true} {
		for _, script := range scripts {
			base += 10
			if got, want := ours.play(script, base, extended), theirs.play(script, base, extended); got != want {
				t.Errorf("%s (extended: %v)\ngot\n\t%s\nwant\n\t%s", script, extended, got, want)
			}
		}
	}
	rows := "SELECT id FROM " + s.customers + " ORDER BY id"
	if got, want := ours.query(rows), theirs.query(rows); got != want {
		t.Errorf("the rows are\n%s\nwant\n%s", got, want)
	}
}
