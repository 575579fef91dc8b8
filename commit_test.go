package kafkasql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const commit = "CALL CommitOffset()"

func TestCommitResumesAtTheExactRow(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf("id,v\n1,a\n2,b\n", "id,v\n3,c\n4,d\n", "id,v\n5,e\n6,f\n")
	group, inGroup := r.group()
	first := r.conn(r.open(inGroup))
	r.want(first, "SELECT id FROM "+topic+" LIMIT 3", "1 2 3")
	r.want(first, "CALL CommitOffset(Metadata => 'run 1')", topic+"|0|1")
	r.ok(first.Close())

	db := r.open(inGroup)
	r.want(db, "SELECT id FROM "+topic, "4 5 6")
	r.want(db, "SELECT count(*) FROM "+topic, "3")
	r.want(db, "SELECT id FROM "+topic+" ORDER BY _offset DESC, id LIMIT 9", "5 6 4")
	r.want(db, `SELECT "Offset", Lag, Metadata FROM sys_offsets WHERE GroupId = ?`, "1|2|run 1", group)
	// Split another way, the message is read whole.
	r.want(db, "SELECT col1 FROM "+topic+" LIMIT 3 WITH (CsvHeader = False)", "id 3 4")
}

func TestCommitStopsAtTheLastRowHandedOver(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 100)...)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup))
	r.exec(c, "SELECT n FROM "+topic+" LIMIT 10")
	r.exec(c, "SELECT * FROM sys_catalogs")
	r.exec(c, "EXEC CommitOffset")
	r.committed(group, topic, 10)

	rows := r.query(c, "SELECT n FROM "+topic+" WHERE n % 10 = 5", 2)
	r.exec(c, commit)
	r.committed(group, topic, 26)
	r.take(rows, 1)
	r.ok(rows.Close())
	r.fails(c, commit, kafkasql.ErrNoResultSet)

	r.want(c, "SELECT n FROM "+topic+" WHERE n = 30", "30")
	r.exec(c, commit)
	r.committed(group, topic, 100)
}

func TestCommitThroughThePool(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 5)...), r.open()
	r.exec(db, "SELECT n FROM "+topic)
	r.fails(db, commit, kafkasql.ErrNoResultSet, "db.Conn")

	rows := r.query(db, "SELECT n FROM "+topic, 2)
	r.want(db, commit, topic+"|0|2")
	r.want(db, "SELECT n FROM "+topic, "2 3 4")
	r.want(r.open(), "SELECT count(*) FROM "+topic, "5")
	// Two results were open at once just now.
	r.fails(db, commit, kafkasql.ErrNoResultSet)
	r.ok(rows.Close())
}

func TestCommitsThatWouldPassRowsAreRefused(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 5)...)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup))
	for _, clause := range []string{"OFFSET 1", "WHERE _offset < 3", "WHERE n > 0 AND _timestamp <= now()", "ORDER BY n LIMIT 2"} {
		r.exec(c, "SELECT n FROM "+topic+" "+clause)
		r.fails(c, commit, kafkasql.ErrCannotCommit, "EndAt")
	}
	sorted := r.query(c, "SELECT n FROM "+topic+" ORDER BY n", 2)
	r.fails(c, commit, kafkasql.ErrCannotCommit, "ended")
	other := r.query(c, "SELECT n FROM "+topic, 1)
	r.fails(c, commit, kafkasql.ErrCannotCommit, "two results")
	r.ok(errors.Join(sorted.Close(), other.Close()))
	r.exec(c, "SELECT n FROM "+topic+" LIMIT 0")
	r.want(c, commit, "")
	r.committed(group, topic)

	var sum int
	r.ok(c.QueryRowContext(context.Background(), "SELECT sum(n) FROM "+topic+" WITH (EndAt = 4)").Scan(&sum))
	r.exec(c, commit)
	r.committed(group, topic, 4)
}

func TestQuietPartitionsAreCommittedAtTheirStart(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(3)
	r.Send(topic, 1, numbered(0, 2)...)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup, "OffsetResetStrategy=Latest"))
	r.want(c, "SELECT n FROM "+topic+" WHERE _partition IN (0, 1)", "")
	r.exec(c, commit)
	r.committed(group, topic, 0, 2)
	r.Send(topic, 0, `{"n":7}`)
	r.want(c, "SELECT n FROM "+topic, "7")
}

func TestAutoCommit(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 10)...)
	group, inGroup := r.group()
	db := r.open(inGroup, "AutoCommit=true")
	r.ok(r.query(db, "SELECT n FROM "+topic, 3).Close())
	r.committed(group, topic, 2)

	var n int
	r.ok(db.QueryRow("SELECT n FROM " + topic + " LIMIT 1").Scan(&n))
	r.committed(group, topic, 3)

	r.exec(db, "SELECT n FROM "+topic+" OFFSET 1")
	r.wantNotice("AutoCommit leaves")
	r.committed(group, topic, 3)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := testkit.TryRows(ctx, db, "SELECT n FROM "+topic+" WITH (ReadDuration = forever, AutoCommitInterval = 0.05)")
		done <- err
	}()
	testkit.Eventually(t, "the commit of a read that waits", func() bool { return r.Committed(group, topic)[0] == 10 })
	if cancel(); !errors.Is(<-done, context.Canceled) {
		t.Error("the read was not cancelled")
	}
}

func TestCommitAndSeekByName(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 10)...)
	_, inGroup := r.group()
	c := r.conn(r.open(inGroup, "Topic="+topic))
	next := func(want string) { t.Helper(); r.want(c, "SELECT n FROM "+topic+" LIMIT 1", want) }
	r.want(c, "CALL CommitOffset(?, 0, 4)", topic+"|0|4", topic)
	next("4")
	r.exec(c, "EXECUTE CommitOffset @Partition = 0, @Offset = 6")
	next("6")
	r.want(c, "CALL SeekOffset(To => -2)", topic+"|0|8")
	next("8")
	r.exec(c, "CALL SeekOffset(?, 'Earliest', 0)", topic)
	r.fails(c, commit, kafkasql.ErrCannotCommit, "SeekOffset")
	next("0")
	r.fails(c, "CALL CommitOffset(Partition => 0)", kafkasql.ErrInvalidArgument, "together")
	r.fails(c, "CALL CommitOffset(Partition => 0, Offset => 11)", kafkasql.ErrInvalidArgument, "end")
	r.fails(c, "CALL CommitOffset(Partition => 3, Offset => 0)", kafkasql.ErrInvalidArgument, "partition 3")
	r.fails(c, "CALL SeekOffset(Too => 1)", kafkasql.ErrInvalidArgument, `"To"`)

	r.DeleteBefore(topic, 3)
	r.fails(c, "SELECT n FROM "+topic, kafkasql.ErrDataLoss, "0 to 2", "OnDataLoss")
	r.want(c, "SELECT n FROM "+topic+" LIMIT 1 WITH (OnDataLoss = Continue)", "3")
}

// takeOver returns a topic of which a has read rows, and of which b, once it has
// joined the group, has taken one partition and committed all of it.
func (r *rig) takeOver(a testkit.Querier, inGroup string, whenRead func(topic string)) (topic string, taken int) {
	r.t.Helper()
	topic = r.Topic(2)
	r.Send(topic, 0, numbered(0, 3)...)
	r.Send(topic, 1, numbered(0, 3)...)
	r.exec(a, "SELECT n FROM "+topic+" WITH (EndAt = 1)")
	whenRead(topic)
	b := r.conn(r.open(inGroup))
	testkit.Eventually(r.t, "a partition for the second member", func() bool {
		rows := testkit.Rows(r.t, b, "SELECT _partition FROM "+topic)
		if len(rows) == 3 {
			_, _ = fmt.Sscan(rows[0], &taken)
		}
		return len(rows) == 3
	})
	r.exec(b, commit)
	return topic, taken
}

func TestALostPartitionIsNotRewound(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	a := r.conn(r.open(inGroup))
	topic, taken := r.takeOver(a, inGroup, func(string) {})
	r.fails(a, commit, kafkasql.ErrPartitionLost, fmt.Sprintf("%s[%d]", topic, taken))
	want := []int64{1, 1}
	want[taken] = 3
	r.committed(group, topic, want...)
	r.exec(a, commit)

	outsider := r.conn(r.open(inGroup))
	r.exec(outsider, "SELECT count(*) FROM "+topic)
	r.fails(outsider, commit, nil, "member")
}

func TestPooledConnectionsHoldNoPartition(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	_, inGroup := r.group()
	first, second := r.open(inGroup), r.open(inGroup)
	for range 2 {
		r.want(first, "SELECT n FROM "+topic, "0 1")
		r.want(second, "SELECT n FROM "+topic, "0 1")
	}
}

func TestACommitGoesToNoOtherGroupThanItNames(t *testing.T) {
	r := newRig(t)
	topic, c := r.topicOf(numbered(0, 2)...), r.conn(r.open())
	group, _ := r.group()
	with := " WITH (ConsumerGroupId = '" + group + "')"
	r.exec(c, "SELECT n FROM "+topic)
	r.fails(c, commit+with, kafkasql.ErrCannotCommit, group)
	r.exec(c, "SELECT n FROM "+topic+" LIMIT 1"+with)
	r.exec(c, commit+with)
	r.exec(c, commit)
	r.committed(group, topic, 1)
}

func TestTheRestOfABulkMessageThatTurnsBadIsReported(t *testing.T) {
	r := newRig(t)
	topic, c := r.topicOf(`{"a":0,"b":0}`), r.conn(r.open())
	r.exec(c, "SELECT a FROM "+topic)
	r.Send(topic, 0, `[{"a":1,"b":1},{"a":2,"b":"x"}]`)
	r.want(c, "SELECT a FROM "+topic+" LIMIT 2", "0 1")
	r.exec(c, commit)
	r.want(c, "SELECT b, _error IS NOT NULL FROM "+topic+" WITH (OnBadMessage = 'Null')", "NULL|true")
}
