package kafkasql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
)

func TestACommitWithoutAGroupMovesOnlyItsOwnSelect(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 10)...)
	db := r.open()
	c := r.conn(db)
	query, count := "SELECT n FROM "+topic+" WHERE n >= ?", "SELECT count(*) FROM "+topic
	r.want(c, query+" LIMIT 6", "0 1 2 3 4 5", 0)
	r.exec(c, commit)

	r.want(db, count, "10")
	r.want(db, "SELECT n FROM "+topic+" WHERE n = 2", "2")
	r.want(db, query+" LIMIT 2", "1 2", 1)
	r.want(db, query+" LIMIT 1 WITH (StartFrom = Earliest)", "0", 0)
	r.want(db, query, "6 7 8 9", 0)
	r.want(db, "select n\n  from "+topic+" where n >= $1 limit $2", "6 7", 0, 2)
	r.wantNoNotice()

	r.want(c, count, "4")
	r.wantNotice("leaves out the messages before the committed offset")
	r.want(c, count+" WITH (StartFrom = Earliest)", "10")
	r.want(db, count+" WITH (StartFrom = Committed)", "4")
	r.ok(c.Close())
	db.SetMaxOpenConns(1)
	r.want(db, count, "10")
}

func TestTheSameSelectMayBeSpacedAnewWithinASubquery(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 10)...)
	db := r.open()
	c := r.conn(db)
	r.want(c, "SELECT n FROM (SELECT n FROM "+topic+" WHERE n >= ?) t LIMIT 6", "0 1 2 3 4 5", 0)
	r.exec(c, commit)

	again := "select n from ( select n\n  from " + topic + " where n >= $1 ) t limit 2"
	r.want(db, again, "6 7", 0)
	r.want(db, again, "1 2", 1)
}

func TestAutoCommitWithoutAGroupLeavesLookUpsWhole(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 4)...)
	db := r.open("AutoCommit=true")
	query := "SELECT n FROM " + topic + " WHERE n % 2 = ? LIMIT 1"
	r.want(db, query, "1", 1)
	r.want(db, query, "0", 0)
	r.want(db, query, "3", 1)
	r.want(db, query, "2", 0)
	r.want(db, "SELECT count(*) FROM "+topic, "4")
}

func TestOffsetsGivenByHandMoveEveryStatement(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 6)...)
	db := r.open()
	c := r.conn(db)
	query := "SELECT n FROM " + topic + " LIMIT 4"
	r.exec(c, query)
	r.exec(c, commit)
	r.exec(db, fmt.Sprintf("CALL SeekOffset('%s', '1')", topic))
	r.want(c, query, "1 2 3 4")
	r.want(db, "SELECT count(*) FROM "+topic, "5")
	r.exec(c, commit)
	r.want(db, query, "5")
	r.exec(db, fmt.Sprintf("CALL CommitOffset('%s', 0, 3)", topic))
	r.want(db, query, "3 4 5")
	r.want(db, "SELECT count(*) FROM "+topic, "3")
}

func TestATransactionWithoutAGroupMovesItsCopyAtCommit(t *testing.T) {
	r := newRig(t)
	from, to := r.topicOf(numbered(0, 5)...), r.Topic(1)
	db := r.open()
	for _, commits := range []bool{true, false, true} {
		tx := r.begin(db)
		r.exec(tx, "INSERT INTO "+to+" SELECT n FROM "+from+" LIMIT 2")
		r.exec(tx, commit)
		if commits {
			r.ok(tx.Commit())
		} else {
			r.ok(tx.Rollback())
		}
	}
	r.want(db, "SELECT n FROM "+to, "0 1 2 3")
	r.want(db, "SELECT n FROM "+from, "0 1 2 3 4")
}

func TestAnUnknownOutcomeWithoutAGroupIsLookedUp(t *testing.T) {
	for _, tookEffect := range []bool{true, false} {
		t.Run(fmt.Sprint(tookEffect), func(t *testing.T) {
			r := newFakeRig(t)
			topic := r.topicOf(numbered(0, 3)...)
			query := "SELECT n FROM " + topic + " LIMIT 2"
			db := r.open("Timeout=2")
			if tookEffect {
				db = r.openLosing(kmsg.OffsetCommit, 1<<20, "Timeout=2")
			} else {
				// Another statement has left the very same offset with the broker.
				r.exec(db, "SELECT n + 1 FROM "+topic+" LIMIT 2 WITH (AutoCommit = true)")
				r.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
			}
			tx, err := db.BeginTx(context.Background(), nil)
			r.ok(err)
			r.exec(tx, query)
			r.exec(tx, commit)
			if err := tx.Commit(); !errors.Is(err, kafkasql.ErrOutcomeUnknown) {
				t.Fatalf("Commit gave %v", err)
			}
			r.want(db, query, map[bool]string{true: "2", false: "0 1"}[tookEffect])
		})
	}
}

func TestUnknownOutcomesAtOnceAreLookedUpApart(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf(numbered(0, 3)...)
	dropped, stored := "SELECT n FROM "+topic+" LIMIT 1", "SELECT n + 10 FROM "+topic+" LIMIT 2"
	db, fake := r.openLosing(kmsg.OffsetCommit, 1<<20, "Timeout=2"), r.Cluster.Fake()
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		if req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Offset == 2 {
			return nil, nil, false
		}
		return nil, errors.New("hang up"), true
	})
	first, second := r.begin(db), r.begin(db)
	r.exec(first, dropped)
	r.exec(first, commit)
	r.exec(second, stored)
	r.exec(second, commit)
	done := make(chan error, 1)
	go func() { done <- first.Commit() }()
	time.Sleep(500 * time.Millisecond) // so that the first gives up first
	r.is(second.Commit(), kafkasql.ErrOutcomeUnknown)
	r.is(<-done, kafkasql.ErrOutcomeUnknown)
	r.want(db, dropped, "0")
	r.want(db, stored, "12")
}

func TestAnUnknownOutcomeIsLookedUpBeforeATransactionWritesOverIt(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf(numbered(0, 3)...)
	query := "SELECT n FROM " + topic + " LIMIT 1"
	db := r.openLosing(kmsg.OffsetCommit, 1<<20, "Timeout=2")
	first, second := r.begin(db), r.begin(db)
	r.exec(first, query)
	r.exec(first, commit)
	r.exec(second, "SELECT n + 10 FROM "+topic)
	r.exec(second, commit)
	r.is(first.Commit(), kafkasql.ErrOutcomeUnknown)
	r.is(second.Commit(), kafkasql.ErrOutcomeUnknown)
	r.want(db, query, "1")
}
