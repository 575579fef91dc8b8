//go:build cgo

package gateway

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestConversations(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/conversations.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, paragraph := range strings.Split(strings.TrimSpace(string(data)), "\n\n")[1:] {
		title, body, _ := strings.Cut(paragraph, "\n")
		t.Run(strings.TrimPrefix(title, "# "), func(t *testing.T) {
			t.Parallel()
			f := start(t, Options{})
			c := f.client()
			for line := range strings.Lines(strings.ReplaceAll(body, "nums", f.numbers(5))) {
				sql, want, _ := strings.Cut(line, " -> ")
				c.want(strings.TrimSpace(sql), strings.TrimSpace(want))
			}
		})
	}
}

type (
	parse    = pgproto3.Parse
	bind     = pgproto3.Bind
	describe = pgproto3.Describe
	execute  = pgproto3.Execute
)

// This is what JDBC sends for a fetch size, a CALL, and the next rows.
func TestSuspendedPortalSurvivesACall(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, group := f.numbers(5), f.Name("g")
	c, other := f.client("ConsumerGroupId="+group), f.client()
	c.want("BEGIN", "BEGIN, <T>")
	c.exchange("ParseComplete, BindComplete, (n), 0, 1, PortalSuspended, <T>",
		&parse{Query: "SELECT n FROM " + topic}, &bind{DestinationPortal: "C_1"},
		&describe{ObjectType: 'P', Name: "C_1"}, &execute{Portal: "C_1", MaxRows: 2})
	other.want("CALL CommitOffset()", "ERROR 24000, <I>")
	c.exchange("ParseComplete, BindComplete, "+topic+"|0|2, CALL, <T>", &parse{Query: "CALL CommitOffset()"}, &bind{}, &execute{})
	c.exchange("2, 3, 4, PortalSuspended, SELECT 0, <T>", &execute{Portal: "C_1", MaxRows: 3}, &execute{Portal: "C_1", MaxRows: 3})
	if got := f.Committed(group, topic); len(got) != 0 {
		t.Errorf("before COMMIT the group is at %v", got)
	}
	c.want("COMMIT", "COMMIT, <I>")
	if got := f.Committed(group, topic); !maps.Equal(got, map[int32]int64{0: 2}) {
		t.Errorf("the group is at %v, want offset 2", got)
	}
	c.exchange("ERROR 34000, <I>", &execute{Portal: "C_1"})
}

func TestADroppedClientReleasesItsShareOfAQueue(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, queue := f.numbers(1), "GroupType=Share IdleTimeout=80 ConsumerGroupId="+f.Name("g")
	first, second := f.client(queue), f.client(queue)
	first.want("CALL SeekOffset('"+topic+"', 'Earliest')", "(Topic|Partition|Offset), "+topic+"|0|0, CALL, <I>")
	take := "SELECT n, _delivery_count AS times FROM " + topic + " LIMIT 1"
	first.want(take, "(n|times), 0|1, SELECT 1, <I>")
	first.socket.Close()
	f.awaitClients(1)
	second.want(take, "(n|times), 0|2, SELECT 1, <I>")
	second.want("CALL Acknowledge()", "(Messages), 1, CALL, <I>")
}

func TestExtendedProtocol(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(5), f.client()
	three := [][]byte{[]byte("3")}
	c.exchange("ParseComplete, [20], (n), <I>",
		&parse{Name: "s", Query: "SELECT n FROM " + topic + " WHERE n > $1"}, &describe{ObjectType: 'S', Name: "s"})
	c.exchange("BindComplete, (n), <I>", &bind{PreparedStatement: "s", Parameters: three}, &describe{ObjectType: 'P'})
	c.exchange("BindComplete, 4, SELECT 1, <I>", &bind{PreparedStatement: "s", Parameters: three}, &execute{})
	c.exchange("ParseComplete, BindComplete, 3, SELECT 1, <I>", &parse{Query: "SELECT n FROM " + topic + " WHERE n = $1"},
		&bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 0, 0, 0, 0, 0, 3}}}, &execute{})
	c.exchange("ParseComplete, BindComplete, NoData, EmptyQueryResponse, <I>", &parse{}, &bind{}, &describe{ObjectType: 'P'}, &execute{})

	// An error voids the messages up to Sync.
	c.exchange("ERROR 42P05, <I>", &parse{Name: "s", Query: "SELECT 1"}, &bind{}, &execute{})
	c.exchange("ERROR 08P01, <I>", &bind{PreparedStatement: "s"})
	c.exchange("ERROR 08P01, <I>", &bind{PreparedStatement: "s", Parameters: three, ParameterFormatCodes: []int16{7}})
	c.exchange("ERROR 22P02, <I>", &bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("x")}})
	c.exchange("ERROR 22P03, <I>", &bind{PreparedStatement: "s", Parameters: three, ParameterFormatCodes: []int16{1}})
	c.exchange("ERROR 42601, <I>", &parse{Query: "SELECT 1; SELECT 2"})

	// An INSERT is not repeated by executing its portal again.
	c.exchange("ParseComplete, BindComplete, INSERT 0 1, ERROR 55000, <I>",
		&parse{Query: "INSERT INTO " + topic + " (n) VALUES (5)"}, &bind{}, &execute{}, &execute{})
	c.want("SELECT count(*) FROM "+topic, "(count), 5, SELECT 1, <I>")

	c.want("DEALLOCATE s", "DEALLOCATE, <I>")
	c.exchange("ERROR 26000, <I>", &bind{PreparedStatement: "s", Parameters: three})
}

func TestErrorsCarryPositionAndHint(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	sql := "SELECT 'é' AS a; DECLARE c CURSOR FOR SELECT _ofset FROM " + topic
	c.want(sql, "(a), é, SELECT 1, ERROR 42703, <I>")
	if at := string([]rune(sql)[c.last.Position-1:]); !strings.HasPrefix(at, "_ofset") || !strings.Contains(c.last.Hint, "_offset") {
		t.Errorf("the error points at %q, with the hint %q", at, c.last.Hint)
	}
}

func TestValuesThatAClientMayCutComeWithANotice(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.Topic(1), f.client()
	f.Send(topic, 0, `{"s":"a\u0000b","at":"2026-01-02T03:04:05.123456789Z"}`)
	c.want("SELECT s FROM "+topic, "(s), a\x00b, NOTICE, SELECT 1, <I>")
	c.want("SELECT s::bytea AS b FROM "+topic, `(b), \x610062, SELECT 1, <I>`)
	c.want("SELECT at FROM "+topic, "(at), 2026-01-02 03:04:05.123456+00, SELECT 1, <I>")
}

func TestRawBytesTakeLike(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic := f.Topic(1)
	f.Send(topic, 0, "a timeout", "\xff\x00 timeout", "fine")
	f.client().want("SELECT _offset FROM raw."+topic+" WHERE _value NOT LIKE '%timeout'", "(_offset), 2, SELECT 1, <I>")
	var count int
	err := f.connect().QueryRow(f.context(), "SELECT count(*) FROM raw."+topic+" WHERE _value LIKE $1", []byte("\xff_ time%")).Scan(&count)
	if err != nil || count != 1 {
		t.Errorf("%d rows, %v", count, err)
	}
}

func TestDescribeAndLimitZeroFetchNothing(t *testing.T) {
	t.Parallel()
	f := startOn(t, testkit.Fake(t), Options{}, nil)
	topic, c := f.numbers(5), f.client()
	c.exchange("ParseComplete, [], (n), <I>", &parse{Query: "SELECT n FROM " + topic}, &describe{ObjectType: 'S'})
	f.OnFetch(func(*kmsg.FetchRequest) kmsg.Response {
		t.Error("a fetch after the sample")
		return nil
	})
	c.exchange("ParseComplete, [], (n), BindComplete, (n), <I>",
		&parse{Query: "SELECT n FROM " + topic}, &describe{ObjectType: 'S'}, &bind{}, &describe{ObjectType: 'P'})
	c.want("SELECT n FROM "+topic+" LIMIT 0", "(n), SELECT 0, <I>")
}

func TestPreparedStatementNoticesNewColumns(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	c.exchange("ParseComplete, [], (n|_partition|_offset|_timestamp|_key), <I>",
		&parse{Name: "s", Query: "SELECT * FROM " + topic + " LIMIT 0"}, &describe{ObjectType: 'S', Name: "s"})
	f.Send(topic, 0, `{"n":1,"m":2}`)
	c.want("SELECT max(m) FROM "+topic, "(max), 2, SELECT 1, <I>")
	c.exchange("BindComplete, ERROR 0A000, <I>", &bind{PreparedStatement: "s"}, &execute{})
	c.exchange("BindComplete, (n|m|_partition|_offset|_timestamp|_key), SELECT 0, <I>",
		&bind{PreparedStatement: "s"}, &describe{ObjectType: 'P'}, &execute{})
}

func TestValuesInEveryModeOfPgx(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, ctx := f.Topic(1), f.context()
	f.Send(topic, 0, `{"id":9007199254740993,"price":1234567890123456.78,"ok":true,"ratio":0.5,"name":"a",`+
		`"at":"2026-01-02T03:04:05.5Z","day":"1969-12-31","tags":[1]}`)
	type row struct {
		ID      int64
		Price   string
		OK      bool
		Ratio   float64
		Name    *string
		At, Day time.Time
		Tags    []int
	}
	const columns = "id, price, ok, ratio, name, at, day, tags"
	want := row{9007199254740993, "1234567890123456.78", true, 0.5, new("a"),
		time.Date(2026, 1, 2, 3, 4, 5, 5e8, time.UTC), time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), []int{1}}
	for _, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		conn := f.connect("default_query_exec_mode=" + mode)
		for range 2 {
			rows, _ := conn.Query(ctx, "SELECT "+columns+" FROM "+topic+" WHERE id = $1 AND at <= $2", want.ID, want.At)
			got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[row])
			if got.At = got.At.UTC(); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got %+v, %v", mode, got, err)
			}
			want.ID, want.Name = want.ID+2, nil
			tag, err := conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", topic, columns),
				want.ID, want.Price, want.OK, want.Ratio, want.Name, want.At, "1969-12-31", "[1]")
			if err != nil || tag.RowsAffected() != 1 {
				t.Fatalf("%s: %v, %v", mode, tag, err)
			}
		}
	}
}

func TestLiveRowsArriveAndCancelEndsThem(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	c.follow(topic, "")
	c.interrupt(pgproto3.CancelRequest{ProcessID: c.cancel.ProcessID, SecretKey: []byte("nope!")})
	f.Send(topic, 0, `{"n":1}`)
	c.expect("after a cancel with the wrong key", c.next(), "1")
	c.interrupt(c.cancel)
	c.expect("after a cancel", c.replies(), "ERROR 57014, <I>")
	c.want("CALL CommitOffset()", "ERROR 24000, <I>")

	c.interrupt(c.cancel)
	c.want("SELECT 1 AS unaffected", "(unaffected), 1, SELECT 1, <I>")
}
