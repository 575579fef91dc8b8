package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql"
)

func TestRowsAndOffsetsTakeEffectTogether(t *testing.T) {
	r := newRig(t)
	from, to := r.topicOf("["+strings.Join(numbered(0, 5), ",")+"]"), r.Topic(1)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup))
	step := func() *sql.Tx {
		tx := r.begin(c)
		for range 2 {
			r.exec(tx, "INSERT INTO "+to+" SELECT n FROM "+from+" LIMIT 1")
			r.exec(tx, commit)
		}
		return tx
	}
	r.ok(step().Rollback())
	r.committed(group, from)
	r.stored(to, "")
	r.fails(c, commit, kafkasql.ErrNoResultSet)

	r.ok(step().Commit())
	r.ok(step().Commit())
	r.stored(to, strings.Join(numbered(0, 4), " "))
	r.want(c, "SELECT n FROM "+from, "4")
}

func TestTransactionWithoutInsertsStagesOffsets(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 3)...), r.open()
	tx := r.begin(db)
	r.want(tx, "SELECT n FROM "+topic+" LIMIT 2", "0 1")
	r.exec(tx, commit)
	r.want(tx, "SELECT count(*) FROM "+topic, "1")
	r.want(db, "SELECT count(*) FROM "+topic, "3")
	r.ok(tx.Commit())
	r.want(db, "SELECT n FROM "+topic, "2")
}

func TestAFailedInsertDoomsTheTransaction(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":0}`), r.open()
	for _, mistake := range []string{"INSERT INTO %s (n) VALUES ('x')", "INSERT INTO %s (n) VALUES (?)", "INSERT INTO %s (n) VALUES (", "CALL ProduceMessage('%sx', 'v')"} {
		tx := r.begin(db)
		r.exec(tx, "INSERT INTO "+topic+" (n) VALUES (1)")
		r.fails(tx, fmt.Sprintf(mistake, topic), nil)
		r.fails(tx, "SELECT 1", kafkasql.ErrTxAborted)
		r.is(tx.Commit(), kafkasql.ErrTxAborted)
	}
	r.stored(topic, `{"n":0}`)

	readOnly, err := db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true})
	r.ok(err)
	r.fails(readOnly, "INSERT INTO "+topic+" (n) VALUES (1)", kafkasql.ErrReadOnly)
	r.ok(readOnly.Rollback())
}

func TestARebalanceAbortsTheTransaction(t *testing.T) {
	r := newRig(t)
	_, inGroup := r.group()
	to, tx := r.Topic(1), r.begin(r.open(inGroup))
	r.takeOver(tx, inGroup, func(string) {
		r.exec(tx, "INSERT INTO "+to+" (n) VALUES (1)")
		r.exec(tx, commit)
	})
	r.is(tx.Commit(), kafkasql.ErrPartitionLost)
	r.stored(to, "")
}

func TestConcurrentTransactionsDoNotFenceEachOther(t *testing.T) {
	r := newRig(t)
	topic, id := r.topicOf(`{"n":0}`), "TransactionalId="+r.Name("tx")
	dbs := []*sql.DB{r.open(id), r.open(id)}
	var txs []*sql.Tx
	for i := range 4 {
		txs = append(txs, r.begin(dbs[i%2]))
		r.exec(txs[i], "INSERT INTO "+topic+" (n) VALUES (1)")
	}
	var all sync.WaitGroup
	for _, tx := range txs {
		all.Go(func() {
			if err := tx.Commit(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	r.want(dbs[0], "SELECT sum(n) FROM "+topic, "4")
}

func TestTransactionalModeWritesAllOrNone(t *testing.T) {
	r := newRig(t)
	from, db := r.topicOf(numbered(0, 12_000)...), r.open()
	copyInto := func(to string) string { return "INSERT INTO " + to + " SELECT 1 / (11999 - n) AS n FROM " + from }
	plain, atomic := r.Topic(1), r.Topic(1)
	r.fails(db, copyInto(plain), nil, "the first 10000 rows were written")
	r.want(db, "SELECT count(*) FROM "+plain, "10000")
	r.fails(db, copyInto(atomic)+" WITH (ProducerMode = Transactional)", nil, "division by zero")
	r.exec(db, "INSERT INTO "+atomic+" (n) VALUES (1) WITH (ProducerMode = Transactional)")
	r.stored(atomic, `{"n":1}`)
}

func TestAnAggregateInATransactionStartsAtItsStagedOffsets(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 5)...)
	_, inGroup := r.group()
	tx := r.begin(r.open(inGroup))
	r.want(tx, "SELECT n FROM "+topic+" LIMIT 2", "0 1")
	r.exec(tx, commit)
	r.want(tx, "SELECT count(*) FROM "+topic, "3")
}

func TestARefusedRollbackDoomsTheTransaction(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	for _, rollback := range []string{"ROLLBACK TO SAVEPOINT a", "ROLLBACK"} {
		tx := r.begin(db)
		r.exec(tx, "SAVEPOINT a")
		r.exec(tx, "INSERT INTO "+topic+" (n) VALUES (0)")
		r.fails(tx, rollback, kafkasql.ErrUnsupported)
		r.is(tx.Commit(), kafkasql.ErrTxAborted)
	}
	tx := r.begin(db)
	r.exec(tx, "SAVEPOINT a")
	r.exec(tx, "INSERT INTO "+topic+" (n) VALUES (1)")
	r.exec(tx, "RELEASE SAVEPOINT a")
	r.ok(tx.Commit())
	r.AwaitMarkers(topic)
	r.want(db, "SELECT n FROM "+topic, "1")
	r.fails(db, "SAVEPOINT a", nil, "no transaction")
}
