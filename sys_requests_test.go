package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// requestLog has the requests that an embedded cluster has had.
type requestLog struct {
	mu       sync.Mutex
	requests []kmsg.Request
}

func logRequests(fake *kfake.Cluster) *requestLog {
	log := &requestLog{}
	fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		log.mu.Lock()
		defer log.mu.Unlock()
		if req.Key() != kmsg.ApiVersions.Int16() {
			log.requests = append(log.requests, req)
		}
		return nil, nil, false
	})
	return log
}

// take returns the requests since the last call, and how many there are of each kind.
func (l *requestLog) take() (requests []kmsg.Request, counts map[string]int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests, l.requests = l.requests, nil
	counts = map[string]int{}
	for _, req := range requests {
		counts[kmsg.NameForKey(req.Key())]++
	}
	return requests, counts
}

// fillCluster creates 1,000 topics, and 200 groups that have a commit in five of them each.
func fillCluster(t testing.TB, k *testkit.Kit, prefix string) (topics, groups []string) {
	for i := range 1000 {
		topics = append(topics, fmt.Sprintf("%st%03d", prefix, i))
	}
	created, err := k.Admin.CreateTopics(t.Context(), 2, 1, nil, topics...)
	kafkatest.WantNoError(t, err)
	kafkatest.WantNoError(t, created.Error())
	for own := range slices.Chunk(topics, 5) {
		var offsets kadm.Offsets
		for _, topic := range own {
			offsets.AddOffset(topic, 0, 0, -1)
		}
		group := fmt.Sprintf("%sg%03d", prefix, len(groups))
		groups = append(groups, group)
		testkit.Eventually(t, "the group has its commits", func() bool { return k.Admin.CommitAllOffsets(t.Context(), group, offsets) == nil })
	}
	return topics, groups
}

func TestClusterTablesSendFewRequests(t *testing.T) {
	t.Parallel()
	const brokers = 3
	r := &rig{Kit: testkit.Fake(t, kfake.NumBrokers(brokers)), t: t}
	fillCluster(t, r.Kit, "")
	r.NamedTopic("__consumer_offsets", 50) // as on real Kafka, where it has the coordinators checked
	r.Send("t999", 1, "a")
	log := logRequests(r.Cluster.Fake())
	for query, c := range map[string]struct {
		want   string
		needed int
	}{
		// The brokers, coordinators and leaders; and from each broker its groups, their offsets, and both ends of its logs.
		"SELECT count(*), sum(Members), sum(Lag) FROM sys_groups": {"200|0|1", 3 + 4*brokers},
		// The topics and their settings; and from each broker its sizes.
		"SELECT count(Retention), sum(Partitions), sum(Bytes) > 0 FROM sys_topics WHERE Topic LIKE 't%'": {"1000|2000|true", 2 + brokers},
	} {
		log.take()
		r.want(r.open(), query, c.want)
		requests, counts := log.take()
		t.Logf("%s: %d requests, of which %d are needed: %v", query, len(requests), c.needed, counts)
		if len(requests) > 2*c.needed {
			t.Errorf("%s sent too many requests", query)
		}
	}
}

func TestClusterTablesAskOnlyForWhatIsNeeded(t *testing.T) {
	r := newFakeRig(t)
	r.NamedTopic("__consumer_offsets", 1)
	for _, name := range []string{"wanted", "other"} {
		r.commitFor(name+"_group", r.NamedTopic(name+"_topic", 1), 0, 0)
	}
	r.commitFor("both", "wanted_topic", 0, 0)
	r.commitFor("both", "other_topic", 0, 0)
	log := logRequests(r.Cluster.Fake())
	for query, unsent := range map[string]string{
		"SELECT * FROM sys_groups WHERE GroupId = 'wanted_group'":                        "ListGroups",
		"SELECT * FROM sys_groups WHERE 10 / (Lag + 1) > 0 AND GroupId = 'wanted_group'": "ListGroups",
		"SELECT * FROM sys_groups WHERE GroupId LIKE 'want%'":                            "DescribeGroups",
		"SELECT Members FROM sys_groups WHERE GroupId IN ('wanted_group', 'none')":       "ListGroups OffsetFetch ListOffsets",
		"SELECT GroupId, Type, State FROM sys_groups":                                    "FindCoordinator DescribeGroups OffsetFetch",
		"SELECT count(*) FROM sys_members WHERE GroupId = 'wanted_group'":                "ListGroups OffsetFetch",
		"SELECT * FROM sys_offsets WHERE GroupId = 'wanted_group'":                       "ListGroups",
		"SELECT * FROM sys_topics WHERE Topic = 'wanted_topic'":                          "ListOffsets",
		"SELECT * FROM (SELECT * FROM sys_topics) t WHERE Topic ILIKE 'WANT%'":           "ListOffsets",
		"SELECT Topic, Partitions FROM sys_topics":                                       "DescribeConfigs DescribeLogDirs",
		"SELECT * FROM sys_topic_configs WHERE Topic = 'wanted_topic'":                   "DescribeLogDirs",
		"SELECT * FROM sys_partitions WHERE Topic = 'wanted_topic'":                      "DescribeConfigs",
		"SELECT Leader, InSyncReplicas FROM sys_partitions":                              "ListOffsets DescribeLogDirs",
	} {
		log.take()
		if len(testkit.Rows(t, r.open(), query)) == 0 {
			t.Errorf("%s gave no row", query)
		}
		requests, _ := log.take()
		for _, req := range requests {
			sent := string(req.AppendTo(nil))
			// Probes go with any list of groups, and ask about no real one.
			unneeded := slices.Contains(strings.Fields(unsent), kmsg.NameForKey(req.Key())) && !strings.Contains(sent, "kafkasql-probe-")
			metadata, _ := req.(*kmsg.MetadataRequest)
			listsAll := metadata != nil && metadata.Topics == nil && strings.Contains(query, "= 'wanted")
			if unneeded || listsAll || strings.Contains(sent, "other_") {
				t.Errorf("%s sent %T %q", query, req, sent)
			}
		}
	}

	r.want(r.open(), "SELECT GroupId FROM sys_offsets WHERE Topic = 'wanted_topic'", "both wanted_group")
	requests, _ := log.take()
	for _, req := range requests {
		if req.Key() == kmsg.ListOffsets.Int16() && strings.Contains(string(req.AppendTo(nil)), "other_") {
			t.Error("the ends of another topic were listed")
		}
	}
}

// Kafka creates __consumer_offsets when it is first asked for a group's coordinator.
func TestNamingAGroupCreatesNoTopic(t *testing.T) {
	r := newFakeRig(t)
	log := logRequests(r.Cluster.Fake())
	for _, table := range []string{"sys_groups", "sys_members", "sys_offsets"} {
		r.want(r.open(), "SELECT * FROM "+table+" WHERE GroupId = 'none'", "")
	}
	if _, counts := log.take(); counts["FindCoordinator"] > 0 {
		t.Errorf("sent %v", counts)
	}
}

// BenchmarkClusterTables gives each table's time as a multiple of that of franz-go's own admin
// calls for the same facts. With KAFKASQL_TEST_BROKERS it runs on real Kafka, which should be empty.
func BenchmarkClusterTables(b *testing.B) {
	k := testkit.New(b)
	topics, groups := fillCluster(b, k, k.Name("b"))
	b.Cleanup(func() {
		_, _ = k.Admin.DeleteGroups(context.Background(), groups...)
		_, _ = k.Admin.DeleteTopics(context.Background(), topics...)
	})
	db, err := sql.Open("kafka", k.DSN())
	kafkatest.WantNoError(b, err)
	defer db.Close()
	adminCalls := map[string]func(ctx context.Context) error{
		"sys_groups": func(ctx context.Context) error {
			listed, err := k.Admin.ListGroups(ctx)
			if err == nil {
				_, err = k.Admin.Lag(ctx, listed.Groups()...)
			}
			return err
		},
		"sys_topics": func(ctx context.Context) error {
			listed, err := k.Admin.ListTopics(ctx)
			settings := kmsg.NewPtrDescribeConfigsRequest()
			for topic := range listed {
				settings.Resources = append(settings.Resources, kmsg.DescribeConfigsRequestResource{
					ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
					ConfigNames: []string{"cleanup.policy", "retention.ms", "retention.bytes"},
				})
			}
			if err == nil {
				_, err = settings.RequestWith(ctx, k.Client)
			}
			if err == nil {
				_, err = k.Admin.DescribeAllLogDirs(ctx, nil)
			}
			return err
		},
	}
	for _, table := range slices.Sorted(maps.Keys(adminCalls)) {
		b.Run(table, func(b *testing.B) {
			testkit.Rows(b, db, "SELECT * FROM "+table)
			var ours, theirs time.Duration
			for b.Loop() {
				began := time.Now()
				testkit.Rows(b, db, "SELECT * FROM "+table)
				between := time.Now()
				kafkatest.WantNoError(b, adminCalls[table](b.Context()))
				ours, theirs = ours+between.Sub(began), theirs+time.Since(between)
			}
			b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "ms/query")
			b.ReportMetric(float64(ours)/float64(theirs), "x-admin-calls")
		})
	}
}
