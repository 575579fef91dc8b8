package kafkasql_test

import (
	"fmt"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// grow takes a topic to six partitions, and writes a message to each.
func (r *rig) grow(topic string) {
	r.t.Helper()
	r.AddPartitions(topic, 6)
	for p := range 6 {
		r.Send(topic, int32(p), numbered(p, p+1)...)
	}
}

func (r *rig) wantCount(q testkit.Querier, query string, want int) {
	r.t.Helper()
	if rows := testkit.Rows(r.t, q, query); len(rows) != want {
		r.t.Errorf("%s gave %v, want %d rows", query, rows, want)
	}
}

func TestAddedPartitionsAreReadFromTheirBeginning(t *testing.T) {
	for _, reset := range []string{"Earliest", "Latest"} {
		for _, reader := range []string{"kept member", "restarted member", "aggregate", "no group"} {
			t.Run(reset+"/"+reader, func(t *testing.T) {
				r := newRig(t)
				topic := r.Topic(2)
				r.Send(topic, 0, numbered(100, 101)...)
				_, inGroup := r.group()
				if reader == "no group" {
					inGroup = ""
				}
				dsn, query := []string{inGroup, "OffsetResetStrategy=" + reset}, "SELECT n FROM "+topic
				c := r.conn(r.open(dsn...))
				r.exec(c, query)
				r.exec(c, commit)
				r.grow(topic)
				switch reader {
				case "restarted member":
					r.ok(c.Close())
					c = r.conn(r.open(dsn...))
				case "aggregate":
					query += " ORDER BY n"
				}
				r.wantCount(c, query, 6)
				r.exec(c, commit)
				r.wantCount(c, query, 0)
			})
		}
	}
}

func TestAnAddedPartitionStaysNewUntilItIsCommitted(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(2)
	r.Send(topic, 0, numbered(100, 101)...)
	_, inGroup := r.group()
	c := r.conn(r.open(inGroup, "OffsetResetStrategy=Latest"))
	r.exec(c, "SELECT n FROM "+topic)
	r.exec(c, commit)
	r.grow(topic)
	// These write over every commit that saw two partitions.
	r.want(c, "SELECT n FROM "+topic+" ORDER BY n WITH (Partitions = '0,3')", "0 3")
	r.exec(c, commit)
	r.exec(c, fmt.Sprintf("CALL CommitOffset('%s', 1, 1)", topic))
	r.want(c, "SELECT n FROM "+topic+" WITH (Partitions = '5')", "5")
	r.want(c, "SELECT n FROM "+topic+" ORDER BY n", "2 4 5")
}

func TestAReadOfSomePartitionsSaysSo(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(2)
	r.Send(topic, 0, numbered(0, 1)...)
	r.Send(topic, 1, numbered(1, 2)...)
	_, inGroup := r.group()
	r.wantCount(r.conn(r.open(inGroup)), "SELECT n FROM "+topic, 2)
	r.wantNoNotice()
	r.wantCount(r.open(inGroup), "SELECT n FROM "+topic, 1)
	r.wantNotice("1 of the 2 partitions")
}

func TestAnAddedPartitionStaysNewAfterACommitWithStartFrom(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(100, 101)...)
	_, inGroup := r.group()
	c := r.conn(r.open(inGroup, "OffsetResetStrategy=Latest"))
	query := "SELECT n FROM " + topic
	r.exec(c, query)
	r.exec(c, commit)
	r.grow(topic)
	r.want(c, query+" WHERE _partition = 3 WITH (StartFrom = Latest)", "")
	r.want(c, query+" WHERE _partition = 0 WITH (StartFrom = Earliest)", "100 0")
	r.exec(c, commit)
	r.want(c, query+" ORDER BY n", "1 2 3 4 5")
}
