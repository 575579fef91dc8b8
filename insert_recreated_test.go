package kafkasql_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const csvRows = "n,name\n1,a\n2,b\n"

// bringBackAsJSON replaces a topic behind the back of every database.
func (r *rig) bringBackAsJSON(topic string) {
	r.t.Helper()
	r.replaceTopic(topic, `{"n":7,"name":"x"}`)
}

func TestINSERTFollowsATopicThatCameBack(t *testing.T) {
	t.Parallel()
	byName := kversion.Stable()
	byName.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	for name, kit := range map[string]func(*testing.T) *testkit.Kit{
		"newest broker":  func(t *testing.T) *testkit.Kit { return testkit.New(t) },
		"topics by name": func(t *testing.T) *testkit.Kit { return testkit.Fake(t, kfake.MaxVersions(byName)) },
	} {
		for _, c := range []struct{ name, property, before, after string }{
			{"new producer", "", "", "VALUES (8, 'y')"},
			{"used producer", "", "VALUES (3, 'c')", "VALUES (8, 'y')"},
			{"one acknowledgement", "Acks=1", "VALUES (3, 'c')", "VALUES (8, 'y')"},
			{"transactional", "ProducerMode=Transactional", "VALUES (3, 'c')", "VALUES (8, 'y')"},
			{"copy", "", "VALUES (3, 'c')", "SELECT 8, 'y'"},
		} {
			t.Run(name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				r := &rig{Kit: kit(t), t: t}
				topic, db := r.topicOf(csvRows), r.open(c.property)
				insert := "INSERT INTO " + topic + " (n, name) "
				r.want(db, "SELECT name FROM "+topic, "a b")
				if c.before != "" {
					r.exec(db, insert+c.before)
				}
				r.bringBackAsJSON(topic)
				time.Sleep(25 * time.Millisecond) // the embedded cluster is quicker than any real one
				r.exec(db, insert+c.after)
				testkit.Eventually(t, "the row can be read", func() bool { return len(testkit.Rows(t, db, "SELECT 1 FROM raw."+topic)) > 1 })
				r.want(db, "SELECT _value FROM raw."+topic, `{"n":7,"name":"x"} {"n":8,"name":"y"}`)
			})
		}
	}
}

func TestACopyIsNotRepeatedIntoATopicThatCameBack(t *testing.T) {
	r := newRig(t)
	source, topic, db := r.topicOf(`{"n":3,"name":"c"}`), r.topicOf(csvRows), r.open()
	failed := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(t.Context(), "INSERT INTO "+topic+" SELECT n, name FROM "+source+" WITH (ReadDuration = 60)")
		failed <- err
	}()
	testkit.Eventually(t, "the first row is copied", func() bool { return len(testkit.Rows(t, db, "SELECT 1 FROM raw."+topic)) == 2 })
	r.bringBackAsJSON(topic)
	time.Sleep(25 * time.Millisecond)
	r.Send(source, 0, `{"n":4,"name":"d"}`)
	r.is(<-failed, kafkasql.ErrDataLoss, "created again")
	r.want(db, "SELECT count(*) FROM raw."+topic, "1")
}
