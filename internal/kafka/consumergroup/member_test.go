package consumergroup_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestCommitAndResume(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a", "b", "c")
	r.Kit.Send(topic, 1, "d")
	spec := r.Spec(topic)
	spec.Group = group
	r.Open(spec).Want("a b c d")

	half := kafka.Commit{TP: kafka.TP{Topic: topic, Partition: 0}, Offset: 1, Resume: kafka.Resume{Row: 2, Fingerprint: "f"}, Metadata: "note"}
	done, err := consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Commits: []kafka.Commit{half}})
	r.Check(err)
	if !slices.Equal(done, []kafka.Commit{half}) {
		t.Errorf("committed %v", done)
	}
	r.Open(spec).Want("b c d")
	for g := r.Open(spec); ; {
		c, err := g.Next(r.Ctx)
		r.Check(err)
		if (c.Resume == half.Resume) != (c.Partition == 0) {
			t.Errorf("chunk %+v", c)
		}
		if c.Partition == 0 && c.Next > 1 {
			break
		}
	}
	stored, err := consumergroup.Offsets(r.Ctx, r.Client, []string{group})
	r.Check(err)
	if !slices.Equal(stored[group].Value, []kafka.GroupOffset{{TP: half.TP, Offset: 1, Metadata: "note"}}) {
		t.Errorf("offsets = %v", stored)
	}
	spec.Staged = map[kafka.TP]kafka.Commit{half.TP: {Offset: 2}}
	r.Open(spec).Want("c d")

	half.Metadata = strings.Repeat("x", 5000)
	if r.Kit.Cluster != nil { // it has no limit of its own
		r.Kit.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.OffsetMetadataTooLarge})
	}
	_, err = consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Commits: []kafka.Commit{half}})
	r.WantError(err, sqlerr.Limit, "Metadata")

	r.AwaitShares([]*consumergroup.Member{r.Join(group, topic)}, 2)
	_, err = consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Commits: []kafka.Commit{{TP: half.TP}}})
	r.WantError(err, sqlerr.CannotCommit, "only while the group is empty")
}

func TestLostPartitionIsNotRewound(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	r.Kit.Send(topic, 1, "a")
	a := r.Join(group, topic)
	old := r.Open(r.SpecFor(a, topic)).Want("a a").Commits()

	b := r.Join(group, topic)
	r.AwaitShares([]*consumergroup.Member{a, b}, 1, 1)
	r.Kit.Send(topic, 0, "b")
	r.Kit.Send(topic, 1, "b")
	taken := r.Open(r.SpecFor(b, topic)).Want("a b").Commits()
	_, err := consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: b, Commits: taken})
	r.Check(err)

	want := map[int32]int64{taken[0].Partition: 2, 1 - taken[0].Partition: 1}
	for range 2 {
		done, err := consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: a, Commits: old})
		r.WantError(err, sqlerr.PartitionLost, kafka.NamePartitions(taken[0].TP))
		if got := r.Kit.Committed(group, topic); len(done) != 1 || !maps.Equal(got, want) {
			t.Errorf("committed %v, and the group is at %v", done, got)
		}
		// Getting the partition back does not make the old position good.
		b.Close()
		r.AwaitShares([]*consumergroup.Member{a}, 2)
	}
	r.Open(r.SpecFor(a, topic)).Want("b")
}

func TestReadFollowsRebalances(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	r.Kit.Send(topic, 1, "a")
	a := r.Join(group, topic)
	losing := r.Open(r.SpecFor(a, topic))
	b := r.Join(group, topic)
	r.AwaitShares([]*consumergroup.Member{a, b}, 1, 1)
	losing.Want("a")
	r.WantNotice("took away")

	_, err := consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: b, Commits: r.Open(r.SpecFor(b, topic)).Want("a").Commits()})
	r.Check(err)
	gaining := r.Open(r.SpecFor(a, topic))
	r.Kit.Send(topic, 0, "b")
	r.Kit.Send(topic, 1, "b")
	b.Close()
	r.AwaitShares([]*consumergroup.Member{a}, 2)
	// Its own partition to the old end, and the other from the commit to a new one.
	gaining.Want("a b")
}

func TestHoldDelaysRebalance(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	r.Kit.Send(topic, 1, "b")
	a := r.Join(group, topic)
	release, err := a.Hold(r.Ctx)
	r.Check(err)
	b := r.Join(group, topic)
	r.Check(a.AwaitPending(r.Ctx))
	nested, err := a.Hold(r.Ctx)
	r.Check(err)
	nested()

	r.Open(r.SpecFor(b, topic, "MaxReadTime=50ms")).Want("").WantEnded("MaxReadTime")
	_, err = consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: a, Commits: r.Open(r.SpecFor(a, topic)).Want("a b").Commits()})
	r.Check(err)
	release()
	release, err = a.Hold(r.Ctx)
	r.Check(err)
	if len(a.Assignment().Leases) == 2 {
		t.Error("the next hold came before the rebalance")
	}
	release()
	r.Open(r.SpecFor(b, topic)).Want("")
}

func TestSingleton(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(3), r.Kit.Name("g")
	r.Kit.Send(topic, 2, "a")
	first := r.Join(group, topic, "Singleton=true")
	r.AwaitShares([]*consumergroup.Member{first}, 3)
	second := r.Join(group, topic, "Singleton=true")
	r.AwaitShares([]*consumergroup.Member{first, second}, 3, 0)
	r.Open(r.SpecFor(second, topic)).Want("")
	r.WantNotice("other members")
	standby := r.Open(r.SpecFor(second, topic, "ReadDuration=forever", "IdleTimeout=1ms"))

	other := r.Join(group, topic)
	_, err := fetch.Read(r.Ctx, r.Client, r.SpecFor(other, topic))
	r.WantError(err, sqlerr.Broker, "Singleton")
	other.Close()

	first.Close()
	standby.Want("a")
}

func TestGroupWithOtherClients(t *testing.T) {
	t.Parallel()
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			t.Parallel()
			r := kafkatest.NewRig(t, testkit.New(t))
			topic, group := r.Kit.Topic(4), r.Kit.Name("g")
			var theirs atomic.Int64
			count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
				return func(_ context.Context, _ *kgo.Client, m map[string][]int32) { theirs.Add(int64(sign * len(m[topic]))) }
			}
			other := func() *kgo.Client {
				return r.Kit.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.Balancers(balancer), kgo.DisableAutoCommit(),
					kgo.HeartbeatInterval(kafka.MaxBackoff/5), kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)))
			}
			leader := other()
			testkit.Eventually(t, "their assignment", func() bool { return theirs.Load() == 4 })
			m := r.Join(group, topic)
			r.AwaitShares([]*consumergroup.Member{m}, 2)
			leader.Close()
			r.AwaitShares([]*consumergroup.Member{m}, 4)
			other()
			r.AwaitShares([]*consumergroup.Member{m}, 2)
			testkit.Eventually(t, "their half", func() bool { return theirs.Load() == 2 })
		})
	}
}

func TestEvictedMemberStartsOver(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(1), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	m := r.Join(group, topic)
	commits := r.Open(r.SpecFor(m, topic)).Want("a").Commits()
	release, err := m.Hold(r.Ctx)
	r.Check(err)
	defer release()

	evict(r, m)
	_, err = consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: m, Commits: commits})
	r.WantError(err, sqlerr.PartitionLost, "partition 0")
	r.Open(r.SpecFor(m, topic)).Want("a")
}

func TestCoordinatorTrouble(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t, kfake.NumBrokers(3)))
	fake, topic, group := r.Kit.Cluster.Fake(), r.Kit.Topic(1), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	for _, key := range []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetFetch, kmsg.OffsetCommit} {
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.CoordinatorLoadInProgress, Count: 2})
	}
	m := r.Join(group, topic)
	commits := r.Open(r.SpecFor(m, topic)).Want("a").Commits()
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress})
	_, err := consumergroup.Commit(r.Ctx, r.Client, consumergroup.GroupCommit{Group: group, Member: m, Commits: commits})
	r.Check(err)
	if r.Kit.Committed(group, topic)[0] != 1 {
		t.Error("not committed")
	}

	for was := fake.CoordinatorFor(group); fake.CoordinatorFor(group) == was; {
		fake.RehashCoordinators()
	}
	r.Kit.Send(topic, 0, "b")
	r.AwaitShares([]*consumergroup.Member{m, r.Join(group, r.Kit.Topic(1))}, 1, 1)
	r.Open(r.SpecFor(m, topic)).Want("b")

	live := r.Open(r.SpecFor(m, topic, "ReadDuration=forever"))
	fake.Fault(kfake.Fault{Group: group, Err: kerr.GroupAuthorizationFailed, Count: -1})
	r.WantError(live.Rest(), sqlerr.Permission, "group")
}

// Each zombie has read "a" and written "A" in a transaction that is still open.
func TestZombieCannotCommitItsTransaction(t *testing.T) {
	t.Parallel()
	for name, overtake := range map[string]func(r *kafkatest.Rig, zombie *consumergroup.Member, topic string){
		"put out of the group unawares": func(r *kafkatest.Rig, zombie *consumergroup.Member, _ string) { evict(r, zombie) },
		"the owner again in a later generation": func(r *kafkatest.Rig, zombie *consumergroup.Member, topic string) {
			zombie.SetTopics([]string{r.Kit.Topic(2)})
			r.AwaitShares([]*consumergroup.Member{zombie}, 2)
			zombie.SetTopics([]string{topic})
			r.AwaitShares([]*consumergroup.Member{zombie}, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kafkatest.NewRig(t, testkit.New(t))
			topic, output, group := r.Kit.Topic(1), r.Kit.Topic(1), r.Kit.Name("g")
			r.Kit.Send(topic, 0, "a")
			zombie := r.Join(group, topic)
			commits := r.Open(r.SpecFor(zombie, topic)).Want("a").Commits()
			tx := r.Begin(r.Config.Writing, r.Config.ClientID)
			r.Check(tx.Produce(r.Ctx, []produce.Record{{Topic: output, Value: []byte("A")}}))

			overtake(r, zombie, topic)
			r.WantError(tx.Commit(r.Ctx, []consumergroup.GroupCommit{{Group: group, Member: zombie, Commits: commits}}), sqlerr.PartitionLost, "rolled back")
			r.Open(r.Spec(output)).Want("")
			r.Open(r.SpecFor(zombie, topic)).Want("a")
		})
	}
}

// evict puts a member out of its group without telling it.
func evict(r *kafkatest.Rig, m *consumergroup.Member) {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.Members = m.Group(), []kmsg.LeaveGroupRequestMember{{MemberID: m.ID()}}
	_, err := req.RequestWith(r.Ctx, r.Kit.Client)
	r.Check(err)
}
