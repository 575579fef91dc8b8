package kafkasql_test

import (
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestCommitOfATopicOnThePoolLeavesItsReaderAlone(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 5)...)
	group, inGroup := r.group()
	db := r.open(inGroup)
	rows := r.query(db, "SELECT n FROM "+topic, 2)
	r.want(db, commitOf(topic), topic+"|0|2")
	r.take(rows, 1)
	r.want(db, commit, topic+"|0|3")
	r.committed(group, topic, 3)
}

func TestCommitOfATopicIsRefusedWhileAnEarlierReadOfItIsOpen(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 5)...)
	c := r.conn(r.open())
	rows := r.query(c, "SELECT n FROM "+topic, 1)
	r.exec(c, "SELECT count(*) FROM "+topic)
	r.fails(c, commitOf(topic), kafkasql.ErrCannotCommit, "two results")
	r.ok(rows.Close())
	r.want(c, commitOf(topic), topic+"|0|5")
}

func TestARefusedCommitKeepsTheWindow(t *testing.T) {
	r := newRig(t)
	mine, theirs := r.topicOf(numbered(0, 2)...), r.topicOf(numbered(0, 2)...)
	_, inGroup := r.group()
	db := r.open(inGroup)
	r.exec(r.conn(db), "SELECT n FROM "+theirs)
	tx := r.begin(db)
	r.exec(tx, "SELECT n FROM "+mine)
	r.exec(tx, commit)
	r.want(tx, "SELECT count(*) FROM "+theirs, "2")
	r.Send(theirs, 0, numbered(2, 3)...)
	for _, call := range []string{commit, commitOf(theirs), "CALL CommitOffset('" + theirs + "', 0, 2)"} {
		r.fails(tx, call, sqlerr.TxState)
		r.want(tx, "SELECT count(*) FROM "+theirs, "2")
	}
}

func TestAPatternKeepsItsTopicsWhileTheirWindowLasts(t *testing.T) {
	r := newRig(t)
	prefix := r.Name("p")
	r.Send(r.NamedTopic(prefix+"_a", 1), 0, numbered(0, 2)...)
	_, inGroup := r.group()
	tx, count := r.begin(r.open(inGroup)), "SELECT count(*) FROM topics(pattern => '"+prefix+"_.')"
	r.want(tx, count, "2")
	r.Send(r.NamedTopic(prefix+"_b", 1), 0, numbered(0, 3)...)
	r.want(tx, count, "2")
	r.want(tx, commit, prefix+"_a|0|2")
	r.want(tx, count, "3")

	r.Send(r.NamedTopic(prefix+"_c", 1), 0, numbered(0, 1)...)
	r.want(tx, count+" WITH (ReadDuration = 0.01)", "4")
	r.want(tx, count, "4")
}

func TestExplainingALiveReadExtendsNoWindow(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	tx := r.repeatable(r.open())
	r.want(tx, "SELECT count(*) FROM "+topic, "2")
	r.Send(topic, 0, numbered(2, 3)...)
	for _, explain := range []string{"EXPLAIN", "EXPLAIN ANALYZE"} {
		r.exec(tx, explain+" SELECT n FROM "+topic+" WITH (ReadDuration = 0.01)")
		r.want(tx, "SELECT count(*) FROM "+topic, "2")
	}
}

func TestThePoolsOtherCommitsDoNotMoveASnapshot(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 4)...), r.open()
	tx, count := r.repeatable(db), "SELECT count(*) FROM "+topic
	r.want(tx, count, "4")
	r.exec(db, "CALL SeekOffset('"+topic+"', 1)")
	r.want(tx, "SELECT n FROM "+topic, "0 1 2 3")
	r.want(db, count+" WITH (AutoCommit = true)", "3")
	r.want(tx, count, "4")
	r.ok(tx.Commit())
	r.want(db, count, "0")
}

func TestATablesWindowPropertiesDoNotMakeAnotherSelect(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 5)...), r.open("AutoCommit=true")
	query := "SELECT n FROM topics('" + topic + "', MaxMessages => $1)"
	r.want(db, query, "0 1", 2)
	r.want(db, query, "2", 1)
	r.want(db, "SELECT n FROM topics('"+topic+"')", "3 4")
	r.want(db, "SELECT n FROM topics('"+topic+"', OnBadMessage => 'Skip')", "0 1 2 3 4")
}
