package kafkasql_test

import (
	"fmt"
	"testing"

	"github.com/kafkasql/kafkasql"
)

func TestTopicsTakesWindowAndFormatProperties(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 6)...), r.open()
	from := func(properties string) string { return fmt.Sprintf(" FROM topics('%s', %s)", topic, properties) }
	r.want(db, "SELECT n"+from("StartFrom => 2, EndAt => 4"), "2 3")
	r.want(db, "SELECT n"+from("StartFrom => ?"), "4 5", "-2")
	r.want(db, "SELECT n"+from("StartFrom => Earliest")+" WITH (StartFrom = 5, EndAt = 6, MaxMessages = 2)", "0 1")
	r.want(db, "SELECT count(*)"+from("MaxMessages => 4"), "4")
	r.want(db, "SELECT message"+from("TypeDetectionScheme => MessageOnly")+" LIMIT 1", `{"n":0}`)
	r.want(db, "SELECT n / 2"+from("Columns => 'n DOUBLE'")+" WHERE n = 3", "1.5")
	r.want(db, fmt.Sprintf("SELECT n FROM topics(pattern => '%s', StartFrom => 5)", topic), "5")

	// The format is the source's, and not that of the table that is written.
	target := r.Topic(1)
	r.exec(db, "INSERT INTO "+target+" SELECT message AS text"+from("TypeDetectionScheme => MessageOnly, EndAt => 1"))
	r.want(db, "SELECT text FROM "+target, `{"n":0}`)

	r.fails(db, "SELECT n"+from("ConsumerGroupId => 'g'"), kafkasql.ErrInvalidArgument, "no window or format property")
	r.fails(db, "SELECT n"+from("StartForm => 1"), kafkasql.ErrUnknownProperty, "StartFrom")
	r.fails(db, "SELECT n"+from("StartFrom => 4, EndAt => 2"), kafkasql.ErrInvalidArgument, "before StartFrom")
	r.fails(db, "SELECT count(*)"+from("ReadDuration => forever"), kafkasql.ErrUnsupported, "endless")
	r.fails(r.begin(db), "INSERT INTO "+target+" SELECT n"+from("ReadDuration => forever"), kafkasql.ErrUnsupported, "endless")

	rows := r.query(db, "SELECT n"+from("StartFrom => 5, ReadDuration => forever"), 1)
	r.Send(topic, 0, numbered(6, 7)...)
	if got := r.take(rows, 1); got != "6" {
		t.Errorf("the live read gives %s", got)
	}
}
