package kafkasql_test

import (
	"database/sql"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func commitOf(topic string) string { return "CALL CommitOffset(Topic => '" + topic + "')" }

func (r *rig) repeatable(db *sql.DB) *sql.Tx {
	tx, err := db.BeginTx(r.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	r.ok(err)
	r.t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func TestReadsBetweenTwoCommitsShareAWindow(t *testing.T) {
	r := newRig(t)
	topic, other := r.topicOf(numbered(0, 3)...), r.topicOf(numbered(0, 2)...)
	group, inGroup := r.group()
	tx := r.begin(r.open(inGroup))
	r.want(tx, "SELECT count(*) FROM "+topic, "3")
	r.want(tx, "SELECT count(*) FROM "+other, "2")
	r.Send(topic, 0, numbered(3, 5)...)
	r.Send(other, 0, numbered(2, 4)...)
	r.want(tx, "SELECT n FROM "+topic, "0 1 2")
	r.want(tx, "SELECT n FROM "+topic+" ORDER BY _offset DESC LIMIT 1", "2")
	r.want(tx, "SELECT n FROM "+topic+" WITH (StartFrom = -1)", "2")
	r.want(tx, "SELECT sum(n) FROM "+topic, "3")
	r.want(tx, commit, topic+"|0|3")

	// The commit has ended the window of its own topic alone.
	r.want(tx, "SELECT sum(n) FROM "+topic, "7")
	r.want(tx, "SELECT sum(n) FROM "+other, "1")
	r.want(tx, commit, other+"|0|2")
	r.ok(tx.Commit())
	r.committed(group, topic, 3)
	r.committed(group, other, 2)
}

func TestALiveReadExtendsTheWindow(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	group, inGroup := r.group()
	tx := r.begin(r.open(inGroup, "OffsetResetStrategy=Latest"))
	r.want(tx, "SELECT count(*) FROM "+topic, "0")
	rows := r.query(tx, "SELECT n FROM "+topic+" LIMIT 2 WITH (ReadDuration = forever)", 0)
	r.Send(topic, 0, numbered(2, 4)...)
	r.take(rows, 2)
	r.ok(rows.Close())
	r.Send(topic, 0, numbered(4, 6)...)
	r.want(tx, "SELECT sum(n) FROM "+topic, "5")
	r.exec(tx, commit)
	r.ok(tx.Commit())
	r.committed(group, topic, 4)
}

func TestAnotherCommitDoesNotMoveASharedWindow(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 4)...)
	_, inGroup := r.group()
	db := r.open(inGroup)
	tx := r.begin(db)
	r.want(tx, "SELECT count(*) FROM "+topic, "4")
	r.exec(db, "CALL CommitOffset('"+topic+"', 0, 3)")
	r.want(tx, "SELECT sum(n) FROM "+topic, "6")
}

func TestRepeatableReadIsASnapshot(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(2), r.open()
	r.Send(topic, 0, numbered(0, 3)...)
	plain, tx := r.begin(db), r.repeatable(db)
	r.want(plain, "SELECT count(*) FROM "+topic, "3")
	r.want(tx, "SELECT count(*) FROM "+topic+" WHERE _partition = 0", "3")

	r.AddPartitions(topic, 3)
	for partition := range int32(3) {
		r.Send(topic, partition, numbered(3, 4)...)
	}
	r.want(plain, "SELECT count(*) FROM "+topic, "6")
	r.want(tx, "SELECT count(*) FROM raw."+topic, "3")
	r.want(tx, "SELECT n FROM "+topic, "0 1 2")
	r.exec(tx, commit)
	r.want(tx, "SELECT count(*) FROM "+topic, "0")
	r.ok(tx.Commit())
	r.want(db, "SELECT n FROM "+topic, "3 3 3")
}

func TestASnapshotThatHasLostMessagesSaysSo(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 5)...), r.open()
	tx := r.repeatable(db)
	r.want(tx, "SELECT count(*) FROM "+topic, "5")
	r.DeleteBefore(topic, 2)
	r.fails(tx, "SELECT count(*) FROM "+topic, kafkasql.ErrDataLoss, "offsets 0 to 1")
	r.want(tx, "SELECT count(*) FROM "+topic+" WHERE _offset >= 2", "3")
	r.want(tx, "SELECT count(*) FROM "+topic+" WITH (OnDataLoss = Continue)", "3")
	r.Recreate(topic, numbered(0, 9)...)
	r.fails(tx, "SELECT count(*) FROM "+topic, kafkasql.ErrDataLoss)
}

func TestASnapshotLeavesOutATransactionThatCommitsLater(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	end := r.Transact(topic, numbered(2, 4)...)
	tx := r.repeatable(r.open())
	r.want(tx, "SELECT count(*) FROM "+topic, "2")
	end(kgo.TryCommit)
	r.want(tx, "SELECT count(*) FROM "+topic, "2")
}

// Plain rows are read as a member of the group, and a count from outside.
func TestAReportOverTwoTopicsCommitsBoth(t *testing.T) {
	for name, selects := range map[string][2]string{
		"rows and rows": {"n", "n"}, "rows and count": {"n", "count(*)"}, "count and rows": {"count(*)", "n"}, "two counts": {"count(*)", "count(*)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			topics := [2]string{r.Topic(1), r.Topic(1)}
			group, inGroup := r.group()
			c, sent := r.conn(r.open(inGroup)), 0
			for _, inTx := range []bool{false, true} {
				for first := range 2 {
					sent++
					var q testkit.Querier = c
					if inTx {
						q = r.begin(c)
					}
					for i, topic := range topics {
						r.Send(topic, 0, numbered(0, 1)...)
						r.exec(q, "SELECT "+selects[i]+" FROM "+topic)
					}
					r.exec(q, commitOf(topics[first]))
					r.exec(q, commitOf(topics[1-first]))
					if tx, ok := q.(*sql.Tx); ok {
						r.ok(tx.Commit())
					}
					r.committed(group, topics[0], int64(sent))
					r.committed(group, topics[1], int64(sent))
				}
			}
		})
	}
}

func TestCommitOfATopicTakesItsLatestRead(t *testing.T) {
	r := newRig(t)
	a, b := r.topicOf(numbered(0, 5)...), r.topicOf(numbered(0, 5)...)
	c := r.conn(r.open())
	r.fails(c, commitOf(a), kafkasql.ErrNoResultSet, "no read of topic")

	r.exec(c, "SELECT n FROM "+a)
	r.exec(c, "SELECT n FROM "+a+" LIMIT 1")
	r.exec(c, "EXPLAIN ANALYZE SELECT n FROM "+a)
	rows := r.query(c, "SELECT n FROM "+b, 2)
	r.want(c, commitOf(a), a+"|0|1")
	r.want(c, commitOf(b), b+"|0|2")
	r.ok(rows.Close())
	r.fails(c, commitOf(b), kafkasql.ErrNoResultSet)

	r.exec(c, "SELECT count(*) FROM topics('"+a+"', '"+b+"')")
	r.want(c, commitOf(b), b+"|0|5")
	r.exec(c, "CALL SeekOffset('"+a+"', 'Earliest')")
	r.fails(c, commitOf(a), kafkasql.ErrCannotCommit, "SeekOffset")

	r.exec(c, "SELECT n FROM "+a+" OFFSET 1")
	r.exec(c, "SELECT n FROM "+b)
	r.fails(c, commitOf(a), kafkasql.ErrCannotCommit, "OFFSET")
	r.exec(c, "SELECT _offset FROM "+a+" GROUP BY 1 HAVING _offset < 2")
	r.fails(c, commitOf(a), kafkasql.ErrCannotCommit, "upper bound")

	tx := r.begin(c)
	r.exec(tx, "SELECT n FROM "+a)
	r.ok(tx.Rollback())
	r.fails(c, commitOf(a), kafkasql.ErrNoResultSet)
}

func TestCommitOfATopicNeverUndoesAnotherMembers(t *testing.T) {
	r := newRig(t)
	a, b := r.topicOf(numbered(0, 5)...), r.topicOf(numbered(0, 5)...)
	group, inGroup := r.group()
	db := r.open(inGroup)
	slow, fast := r.conn(db), r.conn(db)
	r.want(slow, "SELECT n FROM "+a+" LIMIT 2", "0 1")
	r.exec(slow, "SELECT n FROM "+b)
	r.want(fast, "SELECT n FROM "+a, "0 1 2 3 4")
	r.exec(fast, commit)
	r.ok(fast.Close())
	r.fails(slow, commitOf(a), kafkasql.ErrPartitionLost)
	r.committed(group, a, 5)
}
