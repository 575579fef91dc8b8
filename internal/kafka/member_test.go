package kafka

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

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestCommitAndResume(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	r.kit.Send(topic, 0, "a", "b", "c")
	r.kit.Send(topic, 1, "d")
	spec := r.spec(topic)
	spec.Group = group
	r.open(spec).want("a b c d")

	half := Commit{TP: TP{topic, 0}, Offset: 1, Resume: Resume{2, "f"}, Metadata: "note"}
	done, err := r.Commit(r.ctx, GroupCommit{Group: group, Commits: []Commit{half}})
	if r.check(err); !slices.Equal(done, []Commit{half}) {
		t.Errorf("committed %v", done)
	}
	r.open(spec).want("b c d")
	for g := r.open(spec); ; {
		c, err := g.Next(r.ctx)
		if r.check(err); (c.Resume == half.Resume) != (c.Partition == 0) {
			t.Errorf("chunk %+v", c)
		}
		if c.Partition == 0 && c.Next > 1 {
			break
		}
	}
	offsets, err := r.GroupOffsets(r.ctx, group, nil)
	if r.check(err); !slices.Equal(offsets, []GroupOffset{{half.TP, 1, 2, "note"}}) {
		t.Errorf("offsets = %v", offsets)
	}
	groups, err := r.Groups(r.ctx)
	if r.check(err); !slices.Contains(groups, group) {
		t.Errorf("groups = %v", groups)
	}
	spec.Staged = map[TP]Commit{half.TP: {Offset: 2}}
	r.open(spec).want("c d")

	half.Metadata = strings.Repeat("x", 5000)
	if r.kit.Cluster != nil { // it has no limit of its own
		r.kit.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.OffsetMetadataTooLarge})
	}
	_, err = r.Commit(r.ctx, GroupCommit{Group: group, Commits: []Commit{half}})
	r.wantError(err, sqlerr.Limit, "Metadata")

	r.awaitShares([]*Member{r.join(group, topic)}, 2)
	_, err = r.Commit(r.ctx, GroupCommit{Group: group, Commits: []Commit{{TP: half.TP}}})
	r.wantError(err, sqlerr.CannotCommit, "only while the group is empty")
}

func TestLostPartitionIsNotRewound(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	r.kit.Send(topic, 1, "a")
	a := r.join(group, topic)
	old := r.open(r.specFor(a, topic)).want("a a").commits()

	b := r.join(group, topic)
	r.awaitShares([]*Member{a, b}, 1, 1)
	r.kit.Send(topic, 0, "b")
	r.kit.Send(topic, 1, "b")
	taken := r.open(r.specFor(b, topic)).want("a b").commits()
	_, err := r.Commit(r.ctx, GroupCommit{group, b, taken})
	r.check(err)

	want := map[int32]int64{taken[0].Partition: 2, 1 - taken[0].Partition: 1}
	for range 2 {
		done, err := r.Commit(r.ctx, GroupCommit{group, a, old})
		r.wantError(err, sqlerr.PartitionLost, nameAll([]TP{taken[0].TP}))
		if got := r.kit.Committed(group, topic); len(done) != 1 || !maps.Equal(got, want) {
			t.Errorf("committed %v, and the group is at %v", done, got)
		}
		// Getting the partition back does not make the old position good.
		b.Close()
		r.awaitShares([]*Member{a}, 2)
	}
	r.open(r.specFor(a, topic)).want("b")
}

func TestReadFollowsRebalances(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	r.kit.Send(topic, 1, "a")
	a := r.join(group, topic)
	losing := r.open(r.specFor(a, topic))
	b := r.join(group, topic)
	r.awaitShares([]*Member{a, b}, 1, 1)
	losing.want("a")
	r.wantNotice("took away")

	_, err := r.Commit(r.ctx, GroupCommit{group, b, r.open(r.specFor(b, topic)).want("a").commits()})
	r.check(err)
	gaining := r.open(r.specFor(a, topic))
	r.kit.Send(topic, 0, "b")
	r.kit.Send(topic, 1, "b")
	b.Close()
	r.awaitShares([]*Member{a}, 2)
	// Its own partition to the old end, and the other from the commit to a new one.
	gaining.want("a b")
}

func TestHoldDelaysRebalance(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	r.kit.Send(topic, 1, "b")
	a := r.join(group, topic)
	release, err := a.Hold(r.ctx)
	r.check(err)
	b := r.join(group, topic)
	_, err = a.await(r.ctx, func() bool { return a.pending })
	r.check(err)
	nested, err := a.Hold(r.ctx)
	r.check(err)
	nested()

	r.open(r.specFor(b, topic, "MaxReadTime=50ms")).want("").wantEnded(endedMaxTime)
	_, err = r.Commit(r.ctx, GroupCommit{group, a, r.open(r.specFor(a, topic)).want("a b").commits()})
	r.check(err)
	release()
	release, err = a.Hold(r.ctx)
	if r.check(err); len(a.assignment().leases) == 2 {
		t.Error("the next hold came before the rebalance")
	}
	release()
	r.open(r.specFor(b, topic)).want("")
}

func TestSingleton(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(3), r.kit.Name("g")
	r.kit.Send(topic, 2, "a")
	first := r.join(group, topic, "Singleton=true")
	r.awaitShares([]*Member{first}, 3)
	second := r.join(group, topic, "Singleton=true")
	r.awaitShares([]*Member{first, second}, 3, 0)
	r.open(r.specFor(second, topic)).want("")
	r.wantNotice("other members")
	standby := r.open(r.specFor(second, topic, "ReadDuration=forever", "IdleTimeout=1ms"))

	other := r.join(group, topic)
	_, err := r.Read(r.ctx, r.specFor(other, topic))
	r.wantError(err, sqlerr.Broker, "Singleton")
	other.Close()

	first.Close()
	standby.want("a")
}

func TestGroupWithOtherClients(t *testing.T) {
	t.Parallel()
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testkit.New(t))
			topic, group := r.kit.Topic(4), r.kit.Name("g")
			var theirs atomic.Int64
			count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
				return func(_ context.Context, _ *kgo.Client, m map[string][]int32) { theirs.Add(int64(sign * len(m[topic]))) }
			}
			other := func() *kgo.Client {
				return r.kit.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.Balancers(balancer), kgo.DisableAutoCommit(),
					kgo.HeartbeatInterval(maxBackoff/5), kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)))
			}
			leader := other()
			testkit.Eventually(t, "their assignment", func() bool { return theirs.Load() == 4 })
			m := r.join(group, topic)
			r.awaitShares([]*Member{m}, 2)
			leader.Close()
			r.awaitShares([]*Member{m}, 4)
			other()
			r.awaitShares([]*Member{m}, 2)
			testkit.Eventually(t, "their half", func() bool { return theirs.Load() == 2 })
		})
	}
}

func TestEvictedMemberStartsOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(1), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	m := r.join(group, topic)
	commits := r.open(r.specFor(m, topic)).want("a").commits()
	release, err := m.Hold(r.ctx)
	r.check(err)
	defer release()

	r.evict(m)
	_, err = r.Commit(r.ctx, GroupCommit{group, m, commits})
	r.wantError(err, sqlerr.PartitionLost, "partition 0")
	r.open(r.specFor(m, topic)).want("a")
}

func TestReadWaitsForPendingCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, output, group := r.kit.Topic(1), r.kit.Topic(1), r.kit.Name("g")
	r.kit.Send(topic, 0, "a", "b")
	m := r.join(group, topic)
	commits := r.open(r.specFor(m, topic, "EndAt=1")).want("a").commits()
	tx, err := r.Begin(r.cfg.Writing, r.cfg.ClientID)
	r.check(err)
	r.check(tx.Produce(r.ctx, []Record{{Topic: output, Value: []byte("A")}}))
	r.check(tx.addOffsets(r.ctx, GroupCommit{group, m, commits}))
	m.Close()

	// The next owner must not start until the first one's transaction has ended.
	spec := r.specFor(r.join(group, topic), topic)
	spec.Notice = func(string) { r.check(tx.Commit(r.ctx, nil)) }
	r.open(spec).want("b")
}

func TestCoordinatorTrouble(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.Fake(t, kfake.NumBrokers(3)))
	fake, topic, group := r.kit.Cluster.Fake(), r.kit.Topic(1), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	for _, key := range []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetFetch, kmsg.OffsetCommit} {
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.CoordinatorLoadInProgress, Count: 2})
	}
	m := r.join(group, topic)
	commits := r.open(r.specFor(m, topic)).want("a").commits()
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress})
	_, err := r.Commit(r.ctx, GroupCommit{group, m, commits})
	if r.check(err); r.kit.Committed(group, topic)[0] != 1 {
		t.Error("not committed")
	}

	for was := fake.CoordinatorFor(group); fake.CoordinatorFor(group) == was; {
		fake.RehashCoordinators()
	}
	r.kit.Send(topic, 0, "b")
	r.awaitShares([]*Member{m, r.join(group, r.kit.Topic(1))}, 1, 1)
	r.open(r.specFor(m, topic)).want("b")

	live := r.open(r.specFor(m, topic, "ReadDuration=forever"))
	fake.Fault(kfake.Fault{Group: group, Err: kerr.GroupAuthorizationFailed, Count: -1})
	r.wantError(live.rest(), sqlerr.Permission, "group")
}

// Each zombie has read "a" and written "A" in a transaction that is still open.
func TestZombieCannotCommitItsTransaction(t *testing.T) {
	t.Parallel()
	for name, overtake := range map[string]func(r *rig, zombie *Member, topic string){
		"put out of the group unawares": func(r *rig, zombie *Member, _ string) { r.evict(zombie) },
		"the owner again in a later generation": func(r *rig, zombie *Member, topic string) {
			zombie.SetTopics([]string{r.kit.Topic(2)})
			r.awaitShares([]*Member{zombie}, 2)
			zombie.SetTopics([]string{topic})
			r.awaitShares([]*Member{zombie}, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testkit.New(t))
			topic, output, group := r.kit.Topic(1), r.kit.Topic(1), r.kit.Name("g")
			r.kit.Send(topic, 0, "a")
			zombie := r.join(group, topic)
			commits := r.open(r.specFor(zombie, topic)).want("a").commits()
			tx, err := r.Begin(r.cfg.Writing, r.cfg.ClientID)
			r.check(err)
			r.check(tx.Produce(r.ctx, []Record{{Topic: output, Value: []byte("A")}}))

			overtake(r, zombie, topic)
			r.wantError(tx.Commit(r.ctx, []GroupCommit{{group, zombie, commits}}), sqlerr.PartitionLost, "rolled back")
			r.open(r.spec(output)).want("")
			r.open(r.specFor(zombie, topic)).want("a")
		})
	}
}

// evict puts a member out of its group without telling it.
func (r *rig) evict(m *Member) {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.Members = m.group, []kmsg.LeaveGroupRequestMember{{MemberID: m.assignment().memberID}}
	_, err := req.RequestWith(r.ctx, r.kit.Client)
	r.check(err)
}
