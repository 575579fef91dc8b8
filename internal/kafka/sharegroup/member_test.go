package sharegroup_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// queueFixture is a topic with a share group that starts at its beginning.
type queueFixture struct {
	*testing.T
	k            *testkit.Kit
	c            *kafkatest.Clients
	link         *kafkatest.FaultyLink
	topic, group string
}

func newQueueFixture(t *testing.T, k *testkit.Kit, partitions int) *queueFixture {
	f := &queueFixture{T: t, k: k, link: new(kafkatest.FaultyLink), topic: k.Topic(partitions), group: k.Name("q")}
	f.c = kafkatest.ClientFor(t, k.DSN(), kafka.Extras{Dialer: f.link.Dial})
	starts := map[kafka.TP]int64{}
	for p := range int32(partitions) {
		starts[kafka.TP{Topic: f.topic, Partition: p}] = 0
	}
	kafkatest.WantNoError(t, f.c.Seek(t.Context(), f.group, starts))
	return f
}

func (f *queueFixture) open() *sharegroup.Member {
	f.Helper()
	s, err := f.c.Open(f.Context(), sharegroup.Spec{Group: f.group, Topics: []string{f.topic}})
	kafkatest.WantNoError(f, err)
	f.Cleanup(s.Close)
	return s
}

// take polls until it has n messages, and describes each as value#deliveries.
func (f *queueFixture) take(s *sharegroup.Member, n int) (ids []sharegroup.MessageID, described []string) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), testkit.Patience)
	defer cancel()
	for len(ids) < n {
		chunks, err := s.Poll(ctx, n-len(ids))
		kafkatest.WantNoError(f, err)
		for _, chunk := range chunks {
			messages, _ := chunk.Messages(nil)
			for _, m := range messages {
				ids = append(ids, sharegroup.MessageID{chunk.TP, m.Offset})
				described = append(described, fmt.Sprintf("%s#%d", m.Value, m.DeliveryCount))
			}
		}
	}
	if len(ids) > n {
		f.Fatalf("asked for %d and got %q", n, described)
	}
	return ids, described
}

// expect takes the messages described, in any order, and returns their ids by offset.
func (f *queueFixture) expect(s *sharegroup.Member, want ...string) []sharegroup.MessageID {
	f.Helper()
	ids, got := f.take(s, len(want))
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.Fatalf("got %q, want %q", got, want)
	}
	slices.SortFunc(ids, sharegroup.CompareMessageIDs)
	return ids
}

func (f *queueFixture) expectNothing(s *sharegroup.Member, within time.Duration) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), within)
	defer cancel()
	if chunks, err := s.Poll(ctx, 0); chunks != nil || !errors.Is(err, context.DeadlineExceeded) {
		f.Fatalf("got %d chunks and %v", len(chunks), err)
	}
}

func (f *queueFixture) awaitLag(lag int64) (start int64) {
	f.Helper()
	testkit.Eventually(f, fmt.Sprint("the group's lag is ", lag), func() bool {
		stored, err := sharegroup.Offsets(f.Context(), f.c.Client, []string{f.group})
		kafkatest.WantNoError(f, err)
		offsets := slices.DeleteFunc(stored[f.group].Value, func(o kafka.GroupOffset) bool { return o.Offset < 0 })
		if len(offsets) != 1 {
			return false
		}
		start = offsets[0].Offset
		return offsets[0].Lag == lag
	})
	return start
}

func TestShareSettlesOnlyWhatItIsTold(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	kafkatest.WantNoError(t, kafkatest.ProduceWith(f.c, kafkatest.RecordsFor(f.topic, "a", "b", "c", "d", "e", "f")...))
	s, ctx := f.open(), t.Context()
	ids := f.expect(s, "a#1", "b#1", "c#1", "d#1")
	kafkatest.WantNoError(t, s.Settle(ctx, sharegroup.Accept, ids[:1]))
	kafkatest.WantNoError(t, s.Settle(ctx, sharegroup.Reject, ids[1:2]))
	kafkatest.WantKind(t, s.Settle(ctx, sharegroup.Accept, ids[:1]), sqlerr.InvalidArgument, "offset 0")
	f.expect(s, "e#1") // polling again accepts neither c nor d
	kafkatest.WantNoError(t, s.Settle(ctx, sharegroup.Release, ids[2:3]))
	s.Close()

	// f was never acquired, so it has lost no attempt.
	s = f.open()
	kafkatest.WantNoError(t, s.Settle(ctx, sharegroup.Accept, f.expect(s, "c#2", "d#2", "e#2", "f#1")))
	f.expectNothing(s, 300*time.Millisecond)
	f.k.Send(f.topic, 0, "g")
	kafkatest.WantNoError(t, s.Settle(ctx, sharegroup.Accept, f.expect(s, "g#1")))
}

func TestShareLimitHoldsAcrossBrokers(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.Fake(t, kfake.NumBrokers(3)), 3)
	for p := range int32(3) {
		kafkatest.WantNoError(t, f.k.Cluster.Fake().MoveTopicPartition(f.topic, p, p))
		f.k.Send(f.topic, p, "m", "m", "m")
	}
	s := f.open()
	for i := range 9 {
		if i == 4 {
			kafkatest.WantNoError(t, f.k.Cluster.Fake().MoveTopicPartition(f.topic, 0, 1))
		}
		kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "m#1")))
	}
	f.expectNothing(s, 300*time.Millisecond)
}

func TestShareGivesWhatCameWithAnError(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.Fake(t), 2)
	f.k.Send(f.topic, 0, "a")
	f.k.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ShareFetch}, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	s := f.open()
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "a#1")))
	_, err := s.Poll(t.Context(), 1)
	kafkatest.WantKind(t, err, sqlerr.Permission)
}

func TestSharePassesTransactionMarkers(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	for _, value := range []string{"a", "b"} {
		tx := f.c.Begin(f.c.Config.Writing, "")
		kafkatest.WantNoError(t, tx.Produce(t.Context(), kafkatest.RecordsFor(f.topic, value)))
		kafkatest.WantNoError(t, tx.Commit(t.Context(), nil))
	}
	kafkatest.CommittedIn(t, f.k, f.topic) // adds one more message, and waits for the markers
	s := f.open()
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "#1", "a#1", "b#1")))
	// A marker left locked would count as lag for good.
	f.k.Send(f.topic, 0, "c")
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "c#1")))
	f.awaitLag(0)
}

func TestShareRenewsTheLocksOfASlowReader(t *testing.T) {
	t.Parallel()
	const lock = 2 * time.Second
	f := newQueueFixture(t, testkit.New(t), 1)
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: f.group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.record.lock.duration.ms", Value: new(fmt.Sprint(lock.Milliseconds()))}},
	}}
	r := &req.Resources[0]
	if f.k.Cluster != nil { // kfake takes the lock's length from the broker's setting
		r.ResourceType, r.ResourceName, r.Configs[0].Name = kmsg.ConfigResourceTypeBroker, "", "group."+r.Configs[0].Name
	}
	resp, err := req.RequestWith(t.Context(), f.k.Client)
	kafkatest.WantNoError(t, err)
	kafkatest.WantNoError(t, kafka.BrokerError(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage))

	// A stalled machine can miss a renewal, so one success is enough. Without
	// renewals there is none.
	s := f.open()
	testkit.Eventually(t, "a message is held for longer than its lock", func() bool {
		f.k.Send(f.topic, 0, "a")
		ids, _ := f.take(s, 1)
		f.link.Plan(kmsg.ShareAcknowledge, kafkatest.Arrives)
		time.Sleep(lock + time.Second)
		renewals := f.link.Count(kmsg.ShareAcknowledge)
		return s.Settle(t.Context(), sharegroup.Accept, ids) == nil && renewals > 1
	})
}

func TestShareReportsAcknowledgementsThatFail(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	f.k.Send(f.topic, 0, "a", "b", "c")
	s := f.open()
	ids := f.expect(s, "a#1", "b#1", "c#1")
	f.link.Plan(kmsg.ShareAcknowledge, kafkatest.RequestLost)
	// A renewal may be the first to meet the fault.
	if err := s.Settle(t.Context(), sharegroup.Accept, ids[:1]); !errors.Is(err, sqlerr.PartitionLost) {
		kafkatest.WantKind(t, err, sqlerr.OutcomeUnknown, "offset 0")
	}
	f.link.Plan(kmsg.ShareAcknowledge, kafkatest.Arrives)
	kafkatest.WantKind(t, s.Settle(t.Context(), sharegroup.Accept, ids[1:2]), sqlerr.PartitionLost, "offset 1", "again")
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Release, ids[2:]))
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "a#2", "b#2", "c#2")))
}

func TestSilentBrokerIsNotAnEmptyQueue(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.Fake(t), 1)
	s := f.open()
	f.link.Plan(kmsg.ShareFetch, kafkatest.RequestLost)
	testkit.Eventually(t, "Poll reports the broker", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := s.Poll(ctx, 1)
		return errors.Is(err, sqlerr.Connection)
	})
	f.link.Plan(kmsg.ShareFetch, kafkatest.Arrives)
	f.k.Send(f.topic, 0, "a")
	f.expect(s, "a#1")
}

func TestShareRecoversFromAFailedHeartbeat(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.Fake(t, kfake.BrokerConfigs(map[string]string{"group.share.heartbeat.interval.ms": "100"})), 1)
	s := f.open()
	poll := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := s.Poll(ctx, 1)
		return err
	}
	fault := f.k.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ShareGroupHeartbeat}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	testkit.Eventually(t, "Poll reports the heartbeat", func() bool { return errors.Is(poll(), sqlerr.Permission) })
	fault.Remove()
	testkit.Eventually(t, "Poll works again", func() bool { return errors.Is(poll(), context.DeadlineExceeded) })
}

func TestShareFollowsItsCoordinator(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{"group.share.heartbeat.interval.ms": "100"}))
	f, fake := newQueueFixture(t, k, 1), k.Cluster.Fake()
	f.open()
	for first := fake.CoordinatorFor(f.group); fake.CoordinatorFor(f.group) == first; {
		fake.RehashCoordinators()
	}
	seen := fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ShareGroupHeartbeat}, Nodes: []int32{fake.CoordinatorFor(f.group)}, Observe: true, Count: -1,
	})
	testkit.Eventually(t, "heartbeats reach the new coordinator", func() bool { return seen.Hits() > 1 })
}

func TestSeekShare(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	f.k.Send(f.topic, 0, "a", "b", "c")
	s := f.open()
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "a#1", "b#1", "c#1")))
	f.awaitLag(0)
	to := map[kafka.TP]int64{{Topic: f.topic, Partition: 0}: 1}
	kafkatest.WantKind(t, f.c.Seek(t.Context(), f.group, to), sqlerr.CannotCommit, "active members")
	s.Close()
	kafkatest.WantNoError(t, f.c.Seek(t.Context(), f.group, to))
	if start := f.awaitLag(2); start != 1 {
		t.Errorf("the group starts at %d", start)
	}
	f.expect(f.open(), "b#1", "c#1")
	none := f.k.Name("none")
	if offsets, err := sharegroup.Offsets(t.Context(), f.c.Client, []string{none}); offsets[none].Value != nil || err != nil {
		t.Errorf("an unknown group gave %v, %v", offsets, err)
	}
}

func TestShareKeepsAStartThatTheBrokerWasGiven(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	f := &queueFixture{T: t, k: k, c: kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), topic: k.Topic(1), group: k.Name("q")}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: f.group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	_, err := req.RequestWith(t.Context(), k.Client)
	kafkatest.WantNoError(t, err)
	testkit.Eventually(t, "the setting is in force", func() bool {
		return sharegroup.StartsBeforeEnd(t.Context(), k.Client, f.group)
	})
	k.Send(f.topic, 0, "a", "b")
	s := f.open()
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, f.expect(s, "a#1")))
	f.awaitLag(1) // the start is stored now, so nothing will take the group for new
}

func TestShareGroupsNeedANewBroker(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.MaxVersions(kversion.V4_1_0()))
	c := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{})
	_, err := c.Open(t.Context(), sharegroup.Spec{Group: "g", Topics: []string{k.Topic(1)}})
	kafkatest.WantKind(t, err, sqlerr.Unsupported, "Kafka 4.2.1")
	kafkatest.WantKind(t, c.Seek(t.Context(), "g", nil), sqlerr.Unsupported, "Kafka 4.2.1")
}

func TestShareGivesTheMessagesAroundOneThatItCannotRead(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	large := strings.Repeat("b", 5000)
	for _, value := range []string{"a", large, "c"} {
		f.k.Send(f.topic, 0, value)
	}
	roomy := f.c
	f.c = kafkatest.ClientFor(t, f.k.DSN("MaxMessageBytes=2KiB"), kafka.Extras{})
	s := f.open()
	chunks, err := s.Poll(t.Context(), 0)
	kafkatest.WantNoError(t, err)
	if messages, _ := chunks[0].Messages(nil); len(messages) != 2 {
		t.Fatalf("got %d of the 2 good messages", len(messages))
	}
	kafkatest.WantNoError(t, s.Settle(t.Context(), sharegroup.Accept, []sharegroup.MessageID{{chunks[0].TP, 0}, {chunks[0].TP, 2}}))
	_, err = s.Poll(t.Context(), 0)
	kafkatest.WantKind(t, err, sqlerr.Limit, "offset 1")
	s.Close()

	// It was not taken for a gap.
	f.c = roomy
	f.expect(f.open(), large+"#2")
}
