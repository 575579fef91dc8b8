package kafkasql_test

import (
	"database/sql"
	"testing"

	"github.com/kafkasql/kafkasql"
)

func TestOverlappingReportsCountEachMessageOnce(t *testing.T) {
	r := newRig(t)
	in, out := r.topicOf(numbered(0, 3)...), r.Topic(1)
	group, inGroup := r.group()
	db := r.open(inGroup)
	run := func() *sql.Tx {
		tx := r.begin(db)
		r.exec(tx, "INSERT INTO "+out+" SELECT count(*) AS n FROM "+in+" HAVING count(*) > 0")
		r.exec(tx, "CALL CommitOffset()")
		return tx
	}
	// The group has no commit in the first round, and one in the second.
	for _, end := range []int64{3, 5} {
		first, second := run(), run()
		r.ok(first.Commit())
		r.is(second.Commit(), kafkasql.ErrPartitionLost, "another reader has moved group", group)
		r.committed(group, in, end)
		r.Send(in, 0, numbered(0, 2)...)
	}
	r.ok(run().Commit())

	// A run that found nothing must not move the group back.
	idle := run()
	r.Send(in, 0, numbered(0, 1)...)
	r.ok(run().Commit())
	r.is(idle.Commit(), kafkasql.ErrPartitionLost)
	r.committed(group, in, 8)
	r.soon(r.open(), "SELECT n FROM "+out, "3 2 2 1")
}
