package kafkasql_test

import (
	"context"
	"database/sql"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// soon is want for what a broker comes to show in its own time.
func (r *rig) soon(db *sql.DB, query, want string, args ...any) {
	r.t.Helper()
	var got string
	defer func() {
		if got != want {
			r.t.Logf("%s\n got %s\nwant %s", query, got, want)
		}
	}()
	testkit.Eventually(r.t, "the rows are as wanted", func() bool {
		got = strings.Join(testkit.Rows(r.t, db, query, args...), " ")
		return got == want
	})
}

func (r *rig) commitFor(group, topic string, partition int32, offset int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	r.ok(r.Admin.CommitAllOffsets(context.Background(), group, offsets))
}

// topicOfTens has ten messages in each partition.
func (r *rig) topicOfTens(partitions int) string {
	topic := r.Topic(partitions)
	for p := range int32(partitions) {
		r.Send(topic, p, numbered(0, 10)...)
	}
	return topic
}

// groupTypes has the option that makes a client a member of each type of group.
var groupTypes = map[string]func(group string) []kgo.Opt{
	"Classic": func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group), kgo.DisableAutoCommit()} },
	"Consumer": func(group string) []kgo.Opt {
		return []kgo.Opt{kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.ServerSideBalancer()}
	},
	"Share": func(group string) []kgo.Opt { return []kgo.Opt{kgo.ShareGroup(group)} },
}

func (r *rig) member(groupType, group, topic string) *kgo.Client {
	return r.NewClient(append(groupTypes[groupType](group), kgo.ClientID("worker"), kgo.ConsumeTopics(topic))...)
}

func TestLagCountsPartitionsWithoutACommit(t *testing.T) {
	r := newRig(t)
	topic, group, db := r.topicOfTens(6), r.Name("group"), r.open()
	r.commitFor(group, topic, 2, 4)
	r.want(db, "SELECT * FROM sys_groups WHERE GroupId = ?", group+"|Classic|Empty|0|56", group)
	r.want(db, "SELECT * FROM sys_groups WHERE GroupId LIKE ?", group+"|Classic|Empty|0|56", group)
	r.want(db, "SELECT Partition, Offset, Lag FROM sys_offsets WHERE GroupId = ?", "0|NULL|10 1|NULL|10 2|4|6 3|NULL|10 4|NULL|10 5|NULL|10", group)
	r.want(db, "SELECT count(*) FROM sys_members WHERE GroupId = ?", "0", group)

	// What retention has removed cannot be read, with or without a commit.
	r.DeleteBefore(topic, 7)
	r.want(db, "SELECT Lag FROM sys_groups WHERE GroupId = ?", "49", group)
	r.commitFor(group, topic, 0, 2)
	r.commitFor(group, topic, 1, 99)
	r.want(db, "SELECT Lag FROM sys_offsets WHERE GroupId = ? AND Partition < 2", "3 0", group)

	for _, table := range []string{"sys_groups", "sys_members", "sys_offsets"} {
		r.want(db, "SELECT GroupId FROM "+table+" WHERE GroupId IN (?, '', ?)", "", r.Name("none"), strings.Repeat("x", 40_000))
	}
	r.wantNoNotice()
}

func TestLiveGroupsThatNeverCommitted(t *testing.T) {
	t.Parallel()
	for groupType := range groupTypes {
		t.Run(groupType, func(t *testing.T) {
			r := newRig(t)
			topic, group, db := r.topicOfTens(2), r.Name("group"), r.open()
			if groupType == "Share" {
				r.exec(r.open("ConsumerGroupId="+group, "GroupType=Share"), "CALL SeekOffset(?, 'Earliest')", topic)
			}
			member := r.member(groupType, group, topic)
			r.soon(db, "SELECT ClientId, Topic, Partition FROM sys_members WHERE GroupId = ?", "worker|"+topic+"|0 worker|"+topic+"|1", group)
			r.soon(db, "SELECT Type, State, Members, Lag FROM sys_groups WHERE GroupId = ?", groupType+"|Stable|1|20", group)
			r.want(db, "SELECT Type, State, Members, Lag FROM sys_groups WHERE GroupId LIKE ?", groupType+"|Stable|1|20", group)
			r.want(db, "SELECT Type, State FROM sys_groups WHERE GroupId LIKE ?", groupType+"|Stable", group)
			r.want(db, "SELECT DISTINCT MemberId <> '', Host LIKE '127.0.0.1%' FROM sys_members WHERE GroupId = ?", "true|true", group)
			r.want(db, "SELECT Partition, Lag FROM sys_offsets WHERE GroupId = ?", "0|10 1|10", group)

			r.fails(db, "CALL DeleteGroup('"+group+"')", nil, group, "has members", "sys_members")
			member.Close()
			r.soon(db, "SELECT State, Members FROM sys_groups WHERE GroupId = ?", "Empty|0", group)
			r.want(db, "CALL DeleteGroup(?)", group, group)
			r.want(db, "SELECT count(*) FROM sys_groups WHERE GroupId = ?", "0", group)
		})
	}
}

func TestAMemberWithoutPartitionsHasARow(t *testing.T) {
	r := newRig(t)
	topic, group, db := r.Topic(1), r.Name("group"), r.open()
	r.member("Consumer", group, topic)
	r.member("Consumer", group, topic)
	r.soon(db, "SELECT ClientId, Topic, Partition FROM sys_members WHERE GroupId = ? ORDER BY 2", "worker|"+topic+"|0 worker|NULL|NULL", group)
	r.want(db, "SELECT Members, Lag FROM sys_groups WHERE GroupId = ?", "2|0", group)
}

func TestDeleteGroup(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 3)...)
	group, inGroup := r.group()
	r.commitFor(group, topic, 0, 2)
	db := r.open(inGroup)
	r.fails(db, "CALL DeleteGroup()", kafkasql.ErrInvalidArgument, "needs GroupId")
	r.fails(db, "CALL DeleteGroup('"+r.Name("none")+"')", kafkasql.ErrInvalidArgument, "does not exist", "sys_groups")
	r.fails(db, "CALL DeleteGroup(repeat('x', 40000))", kafkasql.ErrInvalidArgument, "40000 bytes")
	r.fails(r.open("ReadOnly=true"), "CALL DeleteGroup('"+group+"')", kafkasql.ErrReadOnly)
	r.committed(group, topic, 2)
	r.exec(db, "CALL DeleteGroup(GroupId => ?)", group)
	r.want(db, "SELECT * FROM sys_offsets WHERE GroupId = ?", "", group)
	r.want(db, "SELECT n FROM "+topic, "0 1 2")
}

func TestLagIsNeverThatOfSomeTopics(t *testing.T) {
	r := newRig(t)
	shown, hidden, group := r.topicOfTens(1), r.topicOfTens(1), r.Name("group")
	r.commitFor(group, shown, 0, 1)
	r.commitFor(group, hidden, 0, 1)
	db := r.open("Tables=" + shown)
	r.want(db, "SELECT Topic, Lag FROM sys_offsets WHERE GroupId = ?", shown+"|9", group)
	r.wantNoNotice()
	r.want(db, "SELECT Lag FROM sys_groups WHERE GroupId = ?", "NULL", group)
	r.wantNotice("a topic that this connection may not use")
}

// A broker that has yet to take groups over leaves them out of its list, with no error.
func TestGroupsAreListedOnceTheirCoordinatorIsReady(t *testing.T) {
	r := newFakeRig(t)
	r.commitFor("group", r.topicOfTens(1), 0, 4)
	r.NamedTopic("__consumer_offsets", 2)
	fake := r.Cluster.Fake()
	var refusals atomic.Int32
	fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		if refusals.Load() > 1 {
			return nil, nil, false
		}
		switch resp := req.ResponseKind().(type) {
		case *kmsg.ListGroupsResponse:
			return resp, nil, true
		case *kmsg.DescribeGroupsResponse:
			refusals.Add(1)
			for _, group := range req.(*kmsg.DescribeGroupsRequest).Groups {
				resp.Groups = append(resp.Groups, kmsg.DescribeGroupsResponseGroup{Group: group, ErrorCode: kerr.NotCoordinator.Code})
			}
			return resp, nil, true
		}
		return nil, nil, false
	})
	db := r.open()
	r.want(db, "SELECT GroupId, Lag FROM sys_groups", "group|6")
	r.wantNoNotice()

	r.loseLeader("__consumer_offsets", 1, func() bool { return true })
	r.want(db, "SELECT GroupId FROM sys_groups", "group")
	r.wantNotice("groups may be missing")
}

func TestGroupsThatMoveDuringTheListAreListed(t *testing.T) {
	t.Parallel()
	r := &rig{Kit: testkit.Fake(t, kfake.NumBrokers(2), kfake.SeedTopics(50, "__consumer_offsets")), t: t}
	r.commitFor("group", r.Topic(1), 0, 0)
	fake := r.Cluster.Fake()
	// Both brokers answer the first list in the middle of a move.
	var lists atomic.Int32
	fake.ControlKey(kmsg.ListGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		n := lists.Add(1)
		if n == 1 {
			fake.RehashCoordinators()
		}
		return req.ResponseKind(), nil, n <= 2
	})
	r.want(r.open(), "SELECT GroupId FROM sys_groups", "group")
}
