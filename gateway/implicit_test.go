//go:build cgo

package gateway

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

type messages = []pgproto3.FrontendMessage

// extended gives the messages that run each statement, with no Sync.
func extended(statements ...string) (all messages) {
	for _, sql := range statements {
		all = append(all, &parse{Query: sql}, &bind{}, &execute{})
	}
	return all
}

const (
	bound    = "ParseComplete, BindComplete, "
	inserted = bound + "INSERT 0 1, "
)

func insert(topic, n string) string { return "INSERT INTO " + topic + " (n) VALUES (" + n + ")" }

// numbers lists what a topic holds, without the notice that an open transaction causes.
func (c *client) numbers(topic string) string {
	replies := strings.ReplaceAll(c.query("SELECT n FROM "+topic), "NOTICE, ", "")
	rows, _, _ := strings.Cut(strings.TrimPrefix(replies, "(n), "), ", SELECT")
	return rows
}

func (c *client) wantNumbers(topic, want string) {
	c.t.Helper()
	c.expect("the topic", c.numbers(topic), want)
}

func (c *client) awaitNumbers(topic, want string) {
	c.t.Helper()
	testkit.Eventually(c.t, topic+" holds "+want, func() bool { return c.numbers(topic) == want })
}

func TestABatchIsOneTransaction(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	a, b, conn := f.numbers(1), f.numbers(1), f.connect()
	send := func(n int, last string) error {
		var batch pgx.Batch
		batch.Queue(insert(a, "$1"), n)
		batch.Queue("CALL ProduceMessage('" + b + `', '{"n":9}')`)
		batch.Queue(last, n)
		return conn.SendBatch(f.context(), &batch).Close()
	}
	if err := send(1, "SELECT 1 / ($1::bigint - 1)"); sqlState(err) != "22012" {
		t.Errorf("a batch that fails: %v", err)
	}
	if err := send(2, "SELECT n FROM "+b+" WHERE n > $1"); sqlState(err) != "0A000" || !strings.Contains(err.Error(), "ProducerMode=Synchronous") {
		t.Errorf("a batch that reads what it wrote: %v", err)
	}
	if err := send(3, insert(b, "$1")); err != nil {
		t.Fatal(err)
	}
	c := f.client()
	c.wantNumbers(a, "0, 3")
	c.wantNumbers(b, "0, 9, 3")
}

func TestFlushCommitsNothing(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c, other := f.numbers(1), f.client(), f.client()
	write := func(n string) {
		c.send(append(extended(insert(topic, n)), &pgproto3.Flush{})...)
		c.expect("Flush", c.next()+", "+c.next()+", "+c.next()+", ", inserted)
		other.wantNumbers(topic, "0")
	}
	write("1")
	c.exchange("ERROR 42601, <I>", &parse{Query: "SELEC"})
	write("2")
	c.exchange("<I>")
	other.wantNumbers(topic, "0, 2")
}

func TestOnlyStatementsSentTogetherNeedTheRightToTransactions(t *testing.T) {
	t.Parallel()
	f := startOn(t, testkit.Fake(t), Options{}, nil)
	topic, c := f.numbers(1), f.client()
	f.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})

	c.want(insert(topic, "1")+";", "INSERT 0 1, <I>")
	c.exchange(inserted+"<I>", extended(insert(topic, "2"))...)
	c.exchange(inserted+"CloseComplete, <I>", append(extended(insert(topic, "3")), &pgproto3.Flush{}, &pgproto3.Close{ObjectType: 'P'})...)

	two := []string{insert(topic, "4"), insert(topic, "5")}
	namesTheWaysOut := func() {
		t.Helper()
		if !strings.Contains(c.last.Message, "ProducerMode=Synchronous") || !strings.Contains(c.last.Hint, "TransactionalId") {
			t.Errorf("got %q, with the hint %q", c.last.Message, c.last.Hint)
		}
	}
	c.want(strings.Join(two, ";"), "ERROR 42501, <I>")
	namesTheWaysOut()
	c.exchange(bound+"ERROR 42501, <I>", extended(two...)...)
	namesTheWaysOut()

	f.client("ProducerMode=Synchronous").exchange(inserted+inserted+"<I>", extended(two...)...)
	c.wantNumbers(topic, "0, 1, 2, 3, 4, 5")

	c = f.client("Acks=1")
	c.want(strings.Join(two, ";"), "ERROR 22023, <I>")
	if !strings.Contains(c.last.Message, "ProducerMode=Synchronous") {
		t.Errorf("with Acks=1: %s", c.last.Message)
	}
}

func TestOnlyAnErrorOfTheTransactionIsBlamedOnIt(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	for statement, want := range map[string]bool{
		"SELECT n FROM " + topic:         true,
		"DISCARD ALL":                    true,
		"SELECT 'a transaction'::bigint": false,
	} {
		got := c.query(insert(topic, "1") + "; " + statement)
		blamed := strings.Contains(c.last.Message, "ProducerMode=Synchronous")
		if !strings.Contains(got, "ERROR") || blamed != want {
			t.Errorf("%s: %s: %s", statement, got, c.last.Message)
		}
	}
}

func TestAFailedImplicitCommitIsReported(t *testing.T) {
	t.Parallel()
	f := startOn(t, testkit.Fake(t), Options{}, nil)
	topic, c := f.numbers(1), f.client()
	f.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidTxnState, Count: -1})
	two := []string{insert(topic, "1"), insert(topic, "2")}
	c.want(strings.Join(two, ";"), "INSERT 0 1, ERROR 25P02, <I>")
	c.exchange(inserted+inserted+"ERROR 25P02, <I>", extended(two...)...)
	c.wantNumbers(topic, "0")
}

func TestAnAcknowledgementNeverOutrunsItsInsert(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	queue, out, c := f.numbers(1), f.numbers(1), f.client()
	got := c.query("SET GroupType = Share; SET IdleTimeout = 80; SET ConsumerGroupId = '" + f.Name("g") + "'; CALL SeekOffset('" + queue + "', 'Earliest')")
	if !strings.HasSuffix(got, "CALL, <I>") {
		t.Fatalf("%s: %s", got, c.last.Message)
	}
	take := "SELECT _delivery_count AS times FROM " + queue + " LIMIT 1"
	c.want(take, "(times), 1, SELECT 1, <I>")
	c.want(insert(out, "1")+"; CALL Acknowledge()", "INSERT 0 1, ERROR 0A000, <I>")
	c.want(take, "(times), 2, SELECT 1, <I>")
	c.want(insert(out, "2")+"; COMMIT; CALL Acknowledge(); SELECT 1/0", "INSERT 0 1, WARNING, COMMIT, (Messages), 1, CALL, WARNING, ERROR 22012, <I>")
	f.client().wantNumbers(out, "0, 2")
}

func TestAScriptSaysThatItsNewTopicStays(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Users: []User{newUser(t, "alice", Admin, everything, nil)}})
	topic, c := f.Name("fresh"), f.client()
	got := c.query("CALL CreateTopic('" + topic + "'); " + insert(topic, "1") + "; SELECT 1/0")
	if !strings.HasSuffix(got, "INSERT 0 1, WARNING, ERROR 22012, <I>") {
		t.Errorf("%s: %s", got, c.last.Message)
	}
	c.want("SELECT count(*) FROM "+topic, "(count), 0, SELECT 1, <I>")
	if got := c.query("CALL DeleteTopic('" + topic + "')"); strings.Contains(got, "ERROR") {
		t.Errorf("%s: %s", got, c.last.Message)
	}
}
