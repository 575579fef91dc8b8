package kafkasql_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestSysTopics(t *testing.T) {
	r := newRig(t)
	db := r.open()
	for settings, want := range map[string]string{
		"retention.ms=90000500 retention.bytes=1000000": "delete|1 day 01:00:00.5|1000000",
		"retention.ms=-1":                                    "delete|NULL|NULL",
		"retention.ms=9223372036854775807":                   "delete|NULL|NULL",
		"retention.ms=1000 cleanup.policy=compact":           "compact|NULL|NULL",
		"retention.ms=3600000 cleanup.policy=compact,delete": "compact,delete|01:00:00|NULL",
	} {
		topic := r.Topic(2, strings.Fields(settings)...)
		r.soon(db, "SELECT * FROM sys_topics WHERE Topic = ?", topic+"|2|1|0|"+want, topic)
	}

	topic := r.Topic(2, "retention.ms=86400000")
	r.Send(topic, 1, numbered(0, 10)...)
	dirs, err := r.Admin.DescribeAllLogDirs(t.Context(), kadm.TopicsSet{topic: {1: {}}})
	r.ok(err)
	var size int64
	dirs.Each(func(dir kadm.DescribedLogDir) { size += dir.Size() })
	r.want(db, "SELECT Bytes FROM sys_topics WHERE Topic = ? AND Bytes > 0 AND Retention < interval '2 days'", fmt.Sprint(size), topic)
	r.want(db, "SELECT EndOffset, Replicas, InSyncReplicas, Bytes, ReplicaIds->>0 = Leader::text, InSyncIds->>0 = Leader::text FROM sys_partitions WHERE Topic = ?",
		fmt.Sprintf("0|1|1|0|true|true 10|1|1|%d|true|true", size), topic)
	r.want(db, "SELECT Name, Value FROM sys_topic_configs WHERE Topic = ? AND NOT IsDefault", "retention.ms|86400000", topic)
	r.want(db, "SELECT Value, IsDefault FROM sys_topic_configs WHERE Topic = ? AND Name = 'cleanup.policy'", "delete|true", topic)
	r.want(db, "SELECT Host || ':' || Port FROM sys_brokers WHERE Host || ':' || Port = ?", r.Brokers[0], r.Brokers[0])

	for _, table := range []string{"sys_topics", "sys_topic_configs", "sys_partitions"} {
		r.want(db, "SELECT Topic FROM "+table+" WHERE Topic IN (?, '', 'not a name', '__consumer_offsets')", "", r.Name("none"))
	}
}

func TestSysTopicConfigsMasksSecrets(t *testing.T) {
	r := newFakeRig(t)
	topic := r.Topic(1)
	r.Cluster.Fake().ControlKey(kmsg.DescribeConfigs.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceName: topic, Configs: []kmsg.DescribeConfigsResponseResourceConfig{
			{Name: "a", IsSensitive: true}, {Name: "b", IsSensitive: true, Value: new("s3cret")},
			{Name: "c", ConfigType: kmsg.ConfigTypePassword, Value: new("s3cret")}, {Name: "d", Value: new("")}, {Name: "e"},
		}}}
		return resp, nil, true
	})
	r.want(r.open(), "SELECT Name, Value FROM sys_topic_configs", "a|***** b|***** c|***** d| e|NULL")
}

// loseLeader has the metadata name no leader for one partition, whenever lost says so.
func (r *rig) loseLeader(topic string, partition int32, lost func() bool) {
	healthy, err := kmsg.NewPtrMetadataRequest().RequestWith(r.t.Context(), r.Client)
	r.ok(err)
	for _, t := range healthy.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; *t.Topic == topic && p.Partition == partition {
				p.ErrorCode, p.Leader, p.ISR = kerr.LeaderNotAvailable.Code, -1, nil
			}
		}
	}
	r.Cluster.Fake().ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		r.Cluster.Fake().KeepControl()
		resp := *healthy
		resp.Version = req.GetVersion()
		return &resp, nil, lost()
	})
}

func TestAPartitionWithoutALeader(t *testing.T) {
	r := newFakeRig(t)
	topic, group := r.topicOfTens(2), r.Name("group")
	r.commitFor(group, topic, 0, 4)
	r.loseLeader(topic, 1, func() bool { return true })
	db := r.open()
	r.want(db, "SELECT Partition, EndOffset, Leader, Replicas, InSyncIds, Bytes > 0 FROM sys_partitions", "0|10|0|1|[0]|true 1|NULL|NULL|1|[]|NULL")
	r.want(db, "SELECT Partitions, Bytes FROM sys_topics", "2|NULL")
	r.want(db, "SELECT Offset, Lag FROM sys_offsets", "4|6 NULL|NULL")
	r.want(db, "SELECT Lag FROM sys_groups", "NULL")
	r.wantNotice("is NULL: a partition has no leader")
}

// For some seconds after a broker has died, the metadata still names it.
func TestALeaderThatIsLostDuringTheQuery(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]string{
		"SELECT Partition, EndOffset, Leader FROM sys_partitions": "0|10|0 1|NULL|NULL",
		"SELECT Partitions, Bytes FROM sys_topics":                "2|NULL",
		"SELECT Lag FROM sys_groups":                              "NULL",
	} {
		r := &rig{Kit: testkit.Fake(t, kfake.NumBrokers(2)), t: t}
		topic, fake := r.topicOfTens(2), r.Cluster.Fake()
		r.commitFor("group", topic, 0, 4)
		r.ok(fake.MoveTopicPartition(topic, 0, 0))
		r.ok(fake.MoveTopicPartition(topic, 1, 1))
		var lost atomic.Bool
		r.loseLeader(topic, 1, lost.Load)
		fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
			fake.KeepControl()
			if key := kmsg.Key(req.Key()); fake.CurrentNode() != 1 || key != kmsg.ListOffsets && key != kmsg.DescribeLogDirs {
				return nil, nil, false
			}
			lost.Store(true)
			return nil, errors.New("the broker has died"), true
		})
		r.want(r.open(), query, want)
		r.wantNotice("a partition has no leader")
	}
}

// Kafka 2.8 lists no types, has only classic groups, and takes one group in each request for offsets.
func TestClusterTablesOnAnOldBroker(t *testing.T) {
	t.Parallel()
	versions := kversion.V2_8_0()
	versions.SetMaxKeyVersion(kmsg.DescribeLogDirs.Int16(), -1)
	r := &rig{Kit: testkit.Fake(t, kfake.MaxVersions(versions)), t: t}
	topic, db := r.topicOfTens(2), r.open()
	r.commitFor("a", topic, 0, 1)
	r.commitFor("b", topic, 0, 2)
	r.want(db, "SELECT * FROM sys_groups", "a|Classic|Empty|0|19 b|Classic|Empty|0|18")
	r.NamedTopic("__consumer_offsets", 1) // with it, a named group is not looked for in the list
	r.want(db, "SELECT * FROM sys_groups WHERE GroupId IN ('b', 'c')", "b|Classic|Empty|0|18")
	r.wantNoNotice()
	r.want(db, "SELECT Partitions, Bytes, CleanupPolicy FROM sys_topics WHERE Topic = ?", "2|NULL|delete", topic)
	r.wantNotice("the broker does not take the request")
}

func TestWhatAnACLDeniesIsNull(t *testing.T) {
	t.Parallel()
	describe := func(resource kmsg.ACLResourceType, name string) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	}
	r := &rig{t: t, Kit: testkit.Fake(t, kfake.SeedTopics(1, "open", "closed"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "root", "pw"),
		kfake.User("PLAIN", "guest", "pw", describe(kmsg.ACLResourceTypeTopic, "open"), describe(kmsg.ACLResourceTypeGroup, "mine")))}
	for _, group := range []string{"mine", "theirs"} {
		r.exec(r.open("User=root;Password=pw;ConsumerGroupId="+group), "CALL CommitOffset('open', 0, 0)")
	}
	db := r.open("User=guest;Password=pw")
	r.want(db, "SELECT Topic, Partitions FROM sys_topics", "open|1")
	r.want(db, "SELECT * FROM sys_groups", "mine|Classic|Empty|0|0")
	r.wantNoNotice()

	r.want(db, "SELECT * FROM sys_topics WHERE Topic IN ('open', 'closed')", "open|1|1|NULL|NULL|NULL|NULL")
	r.wantNotice("ACLs deny Describe on the topic")
	r.wantNotice("ACLs deny Describe on the cluster")
	r.wantNotice("ACLs deny DescribeConfigs on the topic")
	r.want(db, "SELECT * FROM sys_topic_configs", "open|NULL|NULL|NULL")
	r.want(db, "SELECT GroupId FROM sys_groups WHERE GroupId IN ('mine', 'theirs')", "mine")
	r.wantNotice("ACLs deny Describe on the group")
	r.fails(db, "CALL DeleteGroup('mine')", kafkasql.ErrPermission, "Delete on the group")
}
