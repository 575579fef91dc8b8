package kafkasql_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestACommitOnARecreatedTopicIsRefused(t *testing.T) {
	for _, way := range []string{"connection", "no group", "transaction", "transaction that writes"} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t)
			topic, copies := r.topicOf(numbered(0, 100)...), r.Topic(1)
			group, inGroup := r.group()
			if way == "no group" {
				inGroup = ""
			}
			c := r.conn(r.open(inGroup))
			query := "SELECT n FROM " + topic
			if way == "connection" || way == "no group" {
				r.exec(c, query)
				r.Recreate(topic, numbered(0, 150)...)
				r.fails(c, commit, kafkasql.ErrCannotCommit, "created again")
			} else {
				tx := r.begin(c)
				if way == "transaction that writes" {
					query = "INSERT INTO " + copies + " " + query
				}
				r.exec(tx, query)
				r.exec(tx, commit)
				r.Recreate(topic, numbered(0, 150)...)
				r.is(tx.Commit(), kafkasql.ErrCannotCommit, "created again")
				r.want(c, "SELECT count(*) FROM raw."+copies, "0")
			}
			r.committed(group, topic)
			if rows := testkit.Rows(t, c, "SELECT n FROM "+topic); len(rows) != 150 {
				t.Errorf("the new topic gave %d rows", len(rows))
			}
		})
	}
}

func TestListenDoesNotCommitOnARecreatedTopic(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 3)...)
	group, inGroup := r.group()
	l := r.listen(r.open(inGroup), "SELECT n FROM "+topic, kafkasql.ListenOptions{BatchSize: 3})
	l.expect("[[0] [1] [2]]")
	r.Recreate(topic, numbered(10, 15)...)
	l.answers <- nil
	r.is(<-l.done, kafkasql.ErrCannotCommit, "created again")
	r.committed(group, topic)
}

func TestListenContinuesOnARecreatedTopic(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf("n,name\n0,tea\n1,tea", "n,name\n2,tea", "n,name\n3,tea")
	group, inGroup := r.group()
	db := r.open(inGroup, "OnDataLoss=Continue")
	l := r.listen(db, "SELECT n FROM "+topic, kafkasql.ListenOptions{BatchSize: 4})
	l.expect("[[0] [1] [2] [3]]")
	r.Recreate(topic, `[{"n":10},{"n":11},{"n":12},{"n":13}]`)
	l.answers <- nil
	l.expect("[[10] [11] [12] [13]]")
	l.answers <- nil
	testkit.Eventually(t, "the commit on the new topic", func() bool { return r.Committed(group, topic)[0] == 1 })
}

func TestAutoCommitContinuesOnARecreatedTopic(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 3)...)
	db := r.open("AutoCommit=true", "AutoCommitInterval=1ms", "OnDataLoss=Continue")
	rows := r.query(db, "SELECT n FROM "+topic+" WITH (ReadDuration = forever)", 3)
	r.Recreate(topic, numbered(10, 13)...)
	if got := r.take(rows, 3); got != "10 11 12" {
		t.Errorf("the new topic gave %s", got)
	}
	r.wantNotice("deleted")
}

func TestColumnsBelongToATopicID(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf("id,name\n1,tea")
	db := r.open()
	const metadata = " _partition:BIGINT _offset:BIGINT _timestamp:TIMESTAMPTZ _key:TEXT"
	r.columns(db, "SELECT * FROM "+topic, "id:BIGINT name:TEXT"+metadata)
	r.Recreate(topic, `{"sku":"a","qty":2,"price":3}`)
	r.columns(db, "SELECT * FROM "+topic, "sku:TEXT qty:BIGINT price:BIGINT"+metadata)
	r.Recreate(topic, "id,name\n2,milk")
	r.columns(db, "SELECT * FROM "+topic+" ORDER BY _offset DESC LIMIT 1", "id:BIGINT name:TEXT"+metadata)
}

func TestAStatementThatReadsNothingSeesTheNewColumns(t *testing.T) {
	for name, check := range map[string]func(r *rig, db *sql.DB, topic string){
		"comparison": func(r *rig, db *sql.DB, topic string) { r.want(db, "SELECT v FROM "+topic+" WHERE v = 'a'", "a") },
		"function":   func(r *rig, db *sql.DB, topic string) { r.want(db, "SELECT sum(w) FROM "+topic, "2") },
		"operator":   func(r *rig, db *sql.DB, topic string) { r.want(db, "SELECT w + 1 FROM "+topic, "3") },
		"LIMIT 0":    func(r *rig, db *sql.DB, topic string) { r.columns(db, "SELECT v FROM "+topic+" LIMIT 0", "v:TEXT") },
		"INSERT": func(r *rig, db *sql.DB, topic string) {
			r.exec(db, "INSERT INTO "+topic+" (v) VALUES ('b')")
			r.want(db, "SELECT v FROM "+topic, "a b")
		},
		"DESCRIBE": func(r *rig, db *sql.DB, topic string) {
			if first := testkit.Rows(r.t, db, "DESCRIBE "+topic)[0]; first != "v|TEXT|false" {
				r.t.Errorf("the first column is %s", first)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			topic, db := r.topicOf(`{"v":1,"w":"z"}`), r.open()
			r.exec(db, "SELECT * FROM "+topic)
			r.Recreate(topic, `{"v":"a","w":2}`)
			check(r, db, topic)
		})
	}
}

func TestPositionsWithoutAGroupEndWithTheirTopic(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	db := r.open("AutoCommit=true")
	r.want(db, "SELECT n FROM "+topic, "0 1")
	r.Recreate(topic, numbered(5, 8)...)
	r.want(db, "SELECT n FROM "+topic, "5 6 7")
}

func TestEveryPartitionOfARecreatedTopicIsNew(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(100, 101)...)
	db, query := r.open("AutoCommit=true", "OffsetResetStrategy=Latest"), "SELECT n FROM "+topic
	r.want(db, query, "")
	r.Recreate(topic)
	r.grow(topic)
	r.wantCount(db, query, 6)
	r.wantCount(db, query, 0)
}

// Most brokers store a commit by name, so one that races with the deletion stays.
func TestAStoredCommitOfAnotherTopicIsNotBelieved(t *testing.T) {
	r := newRig(t)
	ctx, topic := context.Background(), r.topicOf(numbered(0, 2)...)
	group, inGroup := r.group()
	db := r.open(inGroup, "AutoCommit=true")
	r.want(db, "SELECT n FROM "+topic, "0 1")
	old, err := r.Admin.FetchOffsets(ctx, group)
	r.ok(err)
	other := r.topicOf(numbered(5, 8)...)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: other, At: 2, LeaderEpoch: -1, Metadata: old[topic][0].Metadata})
	r.ok(r.Admin.CommitAllOffsets(ctx, group, offsets))
	r.fails(db, "SELECT n FROM "+other, kafkasql.ErrDataLoss, "another topic", "SeekOffset")
	r.want(db, "SELECT n FROM "+other+" WITH (OnDataLoss = Continue)", "5 6 7")
}
