package kafkasql_test

import (
	"database/sql"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// distantRig has a topic t of three partitions, with the numbers below 1,000 in each.
type distantRig struct {
	*kafkatest.Distant
	t     *testing.T
	db    *sql.DB
	admin *kadm.Client
}

func overADistance(t *testing.T, brokers int, test func(*distantRig)) {
	// A scan's second worker would wait on a mutex, which stops the bubble's clock.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		r := &distantRig{Distant: kafkatest.NewDistant(t, brokers, kfake.SeedTopics(3, "t")), t: t}
		r.admin = kadm.NewClient(r.Near)
		for partition := range int32(3) {
			r.fill("t", partition, 1000)
		}
		connector, err := kafkasql.NewConnector(kafkasql.Config{Properties: map[string]string{"BootstrapServers": r.ListenAddrs()[0]}, Dialer: r.Dial})
		kafkatest.WantNoError(t, err)
		r.db = sql.OpenDB(connector)
		defer time.Sleep(time.Minute) // for what is still on its way
		defer r.db.Close()
		test(r)
	})
}

func (r *distantRig) fill(topic string, partition int32, count int) {
	var records []*kgo.Record
	for n := range count {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	r.Near.PurgeTopicsFromClient(topic)
	kafkatest.WantNoError(r.t, r.Near.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *distantRig) want(query, want string) (trips int) {
	r.t.Helper()
	var got []string
	trips = kafkatest.Trips(func() { got = testkit.Rows(r.t, r.db, query) })
	if strings.Join(got, " ") != want {
		r.t.Errorf("%s gave %q, want %q", query, got, want)
	}
	return trips
}

func TestRoundTripsOfALookUp(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		overADistance(t, brokers, func(r *distantRig) {
			lookUp := func(table string, most int) {
				t.Helper()
				if trips := r.want("SELECT n FROM "+table+" WHERE _partition = 1 AND _offset = 500", "500"); trips > most {
					t.Errorf("with %d brokers, %s took %d round trips, want %d", brokers, table, trips, most)
				}
			}
			lookUp("t", 8)
			// Any broker may be asked for metadata, and two trips connect to a new one.
			for range 50 * (brokers - 1) {
				lookUp("t", 4)
			}
			for _, pause := range []time.Duration{time.Millisecond, 5 * time.Second, time.Minute} {
				time.Sleep(pause)
				lookUp("t", 2)
				lookUp("public.t", 2)
			}
		})
	}
}

func TestAKnownTopicIsStillAskedFor(t *testing.T) {
	overADistance(t, 3, func(r *distantRig) {
		ok := func(_ any, err error) { kafkatest.WantNoError(r.t, err) }
		ctx, count := r.t.Context(), "SELECT count(n) FROM t"
		r.want(count, "3000")
		r.fill("t", 0, 1)
		r.want(count, "3001")

		ok(r.admin.UpdatePartitions(ctx, 4, "t"))
		r.fill("t", 3, 2)
		r.want(count, "3003")

		ok(nil, r.MoveTopicPartition("t", 1, (r.LeaderFor("t", 1)+1)%3))
		r.fill("t", 1, 4)
		r.want(count, "3007")

		ok(r.admin.CreateTopic(ctx, 1, 1, nil, "public.t"))
		r.fill("public.t", 0, 5)
		r.want("SELECT count(n) FROM public.t", "5")

		ok(r.admin.DeleteTopic(ctx, "t"))
		ok(r.admin.CreateTopic(ctx, 4, 1, nil, "t"))
		r.fill("t", 2, 6)
		r.want(count, "6")

		for _, query := range []string{count, "SELECT n FROM t LIMIT 0", "SELECT n FROM t WHERE false", "SELECT nope FROM t"} {
			r.want(count, "6")
			ok(r.admin.DeleteTopic(ctx, "t"))
			time.Sleep(5 * time.Second)
			_, err := testkit.TryRows(ctx, r.db, query)
			kafkatest.WantKind(r.t, err, sqlerr.UnknownTable, `there is no topic "t"`)
			ok(r.admin.CreateTopic(ctx, 1, 1, nil, "t"))
			r.fill("t", 0, 6)
		}
	})
}
