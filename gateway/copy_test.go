//go:build cgo

package gateway

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func rowData(text string) pgproto3.FrontendMessage { return &pgproto3.CopyData{Data: []byte(text)} }

// copyIn sends a statement and its rows together, as pgx does.
func (c *client) copyIn(sql, rows, want string) {
	c.t.Helper()
	c.send(&pgproto3.Query{String: sql}, rowData(rows), &pgproto3.CopyDone{})
	c.expect(sql, c.replies(), want)
}

func (c *client) wantMessage(parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(c.last.Message, part) {
			c.t.Errorf("the error %q lacks %q", c.last.Message, part)
		}
	}
}

func (f *fixture) copyOut(conn *pgx.Conn, sql string) string {
	f.t.Helper()
	var out strings.Builder
	if _, err := conn.PgConn().CopyTo(f.context(), &out, sql); err != nil {
		f.t.Fatalf("%s: %v", sql, err)
	}
	return out.String()
}

func TestCopyToInBothProtocols(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(2), f.client()
	const two = "CopyOutResponse, CopyData, CopyData, CopyDone, COPY 2, <I>"
	c.want("COPY "+topic+" TO STDOUT", two)
	parse := &pgproto3.Parse{Query: "COPY " + topic + " (n) TO STDOUT"}
	c.exchange(bound+"NoData, "+two, parse, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1})
	c.exchange("ParseComplete, [], NoData, <I>", parse, &pgproto3.Describe{ObjectType: 'S'})
	c.want("COPY nowhere TO STDOUT", "ERROR 42P01, <I>")
	c.want("COPY "+topic+" TO 'out.csv'", "ERROR 0A000, <I>")
	c.want("COPY "+topic+" FROM PROGRAM 'true'", "ERROR 0A000, <I>")

	conn := f.connect()
	for _, sql := range []string{
		"COPY (SELECT n FROM $t WITH (StartFrom = 1)) TO STDOUT",
		"COPY $t (n) TO STDOUT WITH (FORMAT csv, StartFrom = 1)",
		"COPY $t (n) TO STDOUT CSV WITH (StartFrom = 1)",
	} {
		c.expect(sql, f.copyOut(conn, strings.ReplaceAll(sql, "$t", topic)), "1\n")
	}
}

func TestCopyToHandsOverOnlyWhatItCompletes(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, group := f.numbers(3), f.Name("group")
	c := f.client("ConsumerGroupId=" + group)
	c.query("COPY (SELECT 1 / (2 - n) FROM " + topic + ") TO STDOUT")
	c.expect("the copy", c.last.Code, "22012")
	c.want("CALL CommitOffset()", "ERROR 24000, <I>")
	c.query("COPY (SELECT n FROM " + topic + " LIMIT 2) TO STDOUT")
	c.query("CALL CommitOffset()")
	c.expect("the commit", fmt.Sprint(f.Committed(group, topic)[0]), "2")
}

func TestCopyToStreamsUntilCancelled(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	c := f.client()
	c.send(&pgproto3.Query{String: "COPY " + f.numbers(1) + " TO STDOUT (ReadDuration = forever)"})
	c.expect("an endless copy", c.next()+", "+c.next(), "CopyOutResponse, CopyData")
	c.interrupt(c.cancel)
	c.expect("its end", c.replies(), "ERROR 57014, <I>")
}

// A client reads binary rows by the types that it was told before.
func TestBinaryCopyKeepsToTheDescribedTypes(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	for _, learnedByAnother := range []bool{false, true} {
		topic, c := f.numbers(1), f.client()
		query := "SELECT n FROM " + topic
		describe := messages{&pgproto3.Parse{Query: query}, &pgproto3.Describe{ObjectType: 'S'}}
		c.exchange("ParseComplete, [], (n), <I>", describe...)
		f.Send(topic, 0, `{"n":1.5}`)
		if learnedByAnother {
			f.client().query(query)
		}
		c.want("COPY ("+query+") TO STDOUT BINARY", "ERROR 0A000, <I>")
		c.exchange("ParseComplete, [], (n), <I>", describe...)
		c.want("COPY ("+query+") TO STDOUT BINARY", "CopyOutResponse, CopyData, CopyData, CopyData, CopyDone, COPY 2, <I>")
	}
}

func TestCopyKeepsToTheUsersRights(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	own, other := kit.Topic(1), kit.Topic(1)
	c := startOn(t, kit, Options{Users: []User{newUser(t, "alice", Read, []string{own}, nil)}}, nil).client()
	c.copyIn("COPY "+own+" (n) FROM STDIN", "1\n", "ERROR 42501, <I>")
	c.want("COPY "+other+" TO STDOUT", "ERROR 42P01, <I>")
}

func TestCopyFromIsAllOrNothing(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{CopyDisk: 2 << 20, MessageBytes: 2 << 20}})
	topic, c := f.numbers(1), f.client()
	sql, many := "COPY "+topic+" FROM STDIN", strings.Repeat("1\n", 30_000)

	c.copyIn(sql, many+"x\n", "CopyInResponse, ERROR 22P02, <I>")
	c.wantMessage(`column "n"`, "(line 30001)")
	c.copyIn(sql, "1\ta\tb\t\\N\tc\n", "CopyInResponse, ERROR 22P04, <I>")
	c.copyIn("COPY "+topic+" (n, _partition) FROM STDIN", "1\t0\n2\t7\n", "CopyInResponse, ERROR 22003, <I>")
	c.wantMessage("no partition 7", "(line 2)")
	c.copyIn("COPY raw."+topic+" FROM STDIN", "1\n"+strings.Repeat("x", 3<<19), "CopyInResponse, ERROR 54000, <I>")
	c.wantMessage("too large for the producer", "(line 2)")
	c.copyIn(sql, strings.Repeat("1", 3<<20), "CopyInResponse, ERROR 54000, <I>")
	c.wantMessage("a row is over the limit")
	c.copyIn("COPY raw."+topic+" FROM STDIN", strings.Repeat(strings.Repeat("x", 1000)+"\n", 3000), "CopyInResponse, ERROR 53100, <I>")

	c.send(&pgproto3.Query{String: sql}, rowData(many+"half a ro"), &pgproto3.CopyFail{Message: "no more"})
	c.expect("CopyFail", c.replies(), "CopyInResponse, ERROR 57014, <I>")
	c.wantMessage("no more")

	c.send(&pgproto3.Query{String: sql}, rowData("1\n"))
	c.expect("a copy to cancel", c.next(), "CopyInResponse")
	c.interrupt(c.cancel)
	c.expect("its end", c.replies(), "ERROR 57014, <I>")

	c.copyIn(sql+"; SELECT 1/0", "1\n", "CopyInResponse, COPY 1, ERROR 22012, <I>")
	c.copyIn("BEGIN; "+sql+"; ROLLBACK", "1\n", "BEGIN, CopyInResponse, COPY 1, ROLLBACK, <I>")
	c.copyIn("BEGIN; SAVEPOINT a; "+sql+"; ROLLBACK TO a", "1\n", "BEGIN, SAVEPOINT, CopyInResponse, COPY 1, ERROR 0A000, <E>")
	c.want("COMMIT", "ROLLBACK, <I>")
	c.copyIn("BEGIN READ ONLY; "+sql, "1\n", "BEGIN, ERROR 25006, <E>")
	c.want("ROLLBACK", "ROLLBACK, <I>")

	confused := f.client()
	confused.send(&pgproto3.Query{String: sql}, rowData("1\n"), &pgproto3.Query{String: "COMMIT"})
	confused.expect("a query among the rows", confused.replies(), "CopyInResponse, FATAL 08P01, closed")

	dropped := f.client()
	dropped.send(&pgproto3.Query{String: sql}, rowData(many))
	testkit.Eventually(t, "rows wait on disk", func() bool { return f.server.copyDisk.Used() > 0 })
	dropped.socket.Close()
	testkit.Eventually(t, "the disk is free", func() bool { return f.server.copyDisk.Used() == 0 })

	// Not even an aborted message has been written.
	c.copyIn(sql, "5\n", "CopyInResponse, COPY 1, <I>")
	c.want("SELECT n, _offset FROM "+topic, "(n|_offset), 0|0, 5|1, SELECT 2, <I>")
}

func TestCopyFromInTheExtendedProtocol(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	copyOf := func(rows string) messages {
		return messages{
			&pgproto3.Parse{Query: "COPY " + topic + " FROM STDIN"}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'},
			&pgproto3.Execute{}, &pgproto3.Sync{}, rowData(rows), &pgproto3.Flush{}, rowData("\n"), &pgproto3.CopyDone{},
		}
	}
	c.exchange(bound+"NoData, CopyInResponse, ERROR 22P02, <I>", copyOf("1\nx")...)
	c.exchange(bound+"NoData, CopyInResponse, COPY 2, <I>", copyOf("1\n2")...)
	c.want("SELECT n FROM "+topic, "(n), 0, 1, 2, SELECT 3, <I>")
}

func TestCopiedRowsWaitInANamelessFileUntilTheCommit(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	sql := "COPY " + topic + " FROM STDIN"
	c.copyIn("BEGIN; "+sql, "1\n", "BEGIN, CopyInResponse, COPY 1, <T>")
	c.copyIn(sql, "2\n", "CopyInResponse, COPY 1, <T>")
	if files, _ := filepath.Glob(filepath.Join(folder, "*copy*")); files != nil || f.server.copyDisk.Used() == 0 {
		t.Errorf("the files are %v, and %d bytes wait", files, f.server.copyDisk.Used())
	}
	// TransactionTimeout starts with the first message.
	ends, err := f.Admin.ListEndOffsets(t.Context(), topic)
	if end, _ := ends.Lookup(topic, 0); err != nil || end.Offset != 1 {
		t.Errorf("the topic ends at %d before the commit: %v", end.Offset, err)
	}
	c.want("INSERT INTO "+topic+" VALUES (3)", "INSERT 0 1, <T>")
	c.copyIn(sql+"; COMMIT", "4\n", "CopyInResponse, COPY 1, COMMIT, <I>")
	c.want("SELECT n FROM "+topic, "(n), 0, 1, 2, 3, 4, SELECT 5, <I>")
}

func TestASilentSenderIsDisconnected(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Idle: 100 * time.Millisecond}})
	f.client().want("COPY "+f.numbers(1)+" FROM STDIN", "CopyInResponse, FATAL 57014, closed")
}

func TestCopyFromTakesWhatCopyToGives(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	conn, source := f.connect(), f.Topic(2)
	_, err := conn.Exec(f.context(), "INSERT INTO "+source+` (n, _key, _timestamp, _partition, _headers)
		VALUES (1, '', now() - interval '1 hour', 1, '{"a":"b","c":null}'), (2, NULL, now() - interval '2 hours', 1, NULL)`)
	if err != nil {
		t.Fatal(err)
	}
	const envelope = "(_value, _key, _timestamp, _headers)"
	for _, c := range []struct{ schema, list, options, compared string }{
		{"public", "", "FORMAT text", "(n, _key, _timestamp)"},
		{"public", "", "FORMAT csv, HEADER", "(n, _key, _timestamp)"},
		{"public", "", "FORMAT binary", "(n, _key, _timestamp)"},
		{"raw", envelope, "FORMAT text", envelope},
	} {
		target := c.schema + "." + f.numbers(1)
		rows := f.copyOut(conn, fmt.Sprintf("COPY %s.%s %s TO STDOUT (%s)", c.schema, source, c.list, c.options))
		sql := fmt.Sprintf("COPY %s %s FROM STDIN (%s)", target, c.list, c.options)
		if _, err := conn.PgConn().CopyFrom(f.context(), strings.NewReader(rows), sql); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		got := f.copyOut(conn, fmt.Sprintf("COPY %s %s TO STDOUT (StartFrom = 1)", target, c.compared))
		if want := f.copyOut(conn, fmt.Sprintf("COPY %s.%s %s TO STDOUT", c.schema, source, c.compared)); got != want {
			t.Errorf("%s wrote\n%swant\n%s", sql, got, want)
		}
	}
}

func TestWrittenTimesAreInTheSessionsZone(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.Topic(1), f.client("TimeZone=Europe/Paris")
	f.Send(topic, 0, `{"at":"2026-01-01T23:00:00Z"}`)
	c.want("INSERT INTO "+topic+" VALUES ('2026-01-02'), (DATE '2026-01-02'), ('2026-01-01 23:00Z')", "INSERT 0 3, <I>")
	c.want("INSERT INTO "+topic+" (at) SELECT TIMESTAMP '2026-01-02 00:00'", "INSERT 0 1, <I>")
	c.copyIn("COPY "+topic+" FROM STDIN", "2026-01-02 00:00\n", "CopyInResponse, COPY 1, <I>")
	c.want("SELECT at, count(*) AS n FROM "+topic+" GROUP BY 1", "(at|n), 2026-01-02 00:00:00+01|6, SELECT 1, <I>")
}

func TestCopyFromIntoAnEmptyTopic(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.Topic(1), f.client()
	c.copyIn("COPY "+topic+" FROM STDIN", "1\n", "ERROR 42703, <I>")
	c.copyIn("COPY "+topic+" (a) FROM STDIN BINARY", "", "ERROR 42703, <I>")
	c.copyIn("COPY "+topic+" (a) FROM STDIN", "007\n", "CopyInResponse, NOTICE, COPY 1, <I>")
	c.want("SELECT a FROM "+topic, "(a), 007, SELECT 1, <I>")
}
