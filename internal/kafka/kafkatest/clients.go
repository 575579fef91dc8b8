package kafkatest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// WantKind checks an error's kind and that its text has each of the words.
func WantKind(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want one of the kind %q", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

// WantNoError ends the test on an error.
func WantNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Clients is a Client with its producers and share groups.
type Clients struct {
	*kafka.Client
	*produce.Pool
	*sharegroup.Groups
}

// Close closes them all, as a sql.DB does.
func (c *Clients) Close() {
	c.Pool.Close()
	c.Client.Close()
}

// OpenClients returns clients that are closed with the test.
func OpenClients(t testing.TB, cfg *config.Config, x kafka.Extras) *Clients {
	t.Helper()
	client, err := kafka.NewClient(cfg, x)
	WantNoError(t, err)
	c := &Clients{client, produce.NewPool(client), sharegroup.NewGroups(client)}
	t.Cleanup(c.Close)
	return c
}

// ClientFor returns a client that is closed with the test. Unless the DSN says
// otherwise it is very patient, so that a slow machine fails no test and an
// error that should not wait for Timeout shows by its kind.
func ClientFor(t testing.TB, dsn string, x kafka.Extras) *Clients {
	t.Helper()
	cfg, err := config.Parse("Timeout=120;DeliveryTimeout=120;TransactionTimeout=300;" + dsn)
	WantNoError(t, err)
	return OpenClients(t, &cfg, x)
}

// RecordsFor returns records without keys.
func RecordsFor(topic string, values ...string) []produce.Record {
	records := make([]produce.Record, len(values))
	for i, value := range values {
		records[i] = produce.Record{Topic: topic, Partition: -1, Value: []byte(value)}
	}
	return records
}

// ProduceWith writes under the client's own settings.
func ProduceWith(c *Clients, records ...produce.Record) error {
	return c.Producer(c.Config.Writing, "").Produce(context.Background(), records)
}

// CommittedIn reads partition 0 with another client, up to a mark that it adds.
// So it waits until no transaction is open there.
func CommittedIn(t *testing.T, k *testkit.Kit, topic string) (records []*kgo.Record) {
	t.Helper()
	mark := &kgo.Record{Topic: topic, Key: []byte("mark")}
	k.SendRecords(mark)
	reader := k.NewClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for {
		fetches := reader.PollFetches(ctx)
		WantNoError(t, fetches.Err())
		for _, r := range fetches.Records() {
			if r.Offset == mark.Offset {
				return records
			} else if string(r.Key) != "mark" {
				records = append(records, r)
			}
		}
	}
}

// NewProtocolMember starts a consumer whose partitions the broker assigns, and
// waits until it has them.
func NewProtocolMember(t *testing.T, k *testkit.Kit, group, topic string) *kgo.Client {
	var assigned atomic.Bool
	member := k.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ServerSideBalancer(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			assigned.CompareAndSwap(false, len(partitions) > 0)
		}))
	testkit.Eventually(t, "the other member has partitions", assigned.Load)
	return member
}

// JoinAt joins a group, and returns a commit of the offset under the new member's lease.
func JoinAt(t *testing.T, c *Clients, group, topic string, offset int64) consumergroup.GroupCommit {
	t.Helper()
	m, err := consumergroup.Join(t.Context(), c.Client, group, []string{topic}, c.Config)
	WantNoError(t, err)
	t.Cleanup(m.Close)
	r, err := fetch.Read(t.Context(), c.Client, fetch.ReadSpec{Topics: []string{topic}, Window: fetch.WindowOf(c.Config), Group: group, Member: m, Bounds: narrow.All()})
	WantNoError(t, err)
	defer r.Close()
	commits := slices.Clone(r.Starts())
	commits[0].Offset = offset
	return consumergroup.GroupCommit{Group: group, Member: m, Commits: commits}
}
