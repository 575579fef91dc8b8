package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const shareIsolation = "share.isolation.level"

// topicWithRollback returns a topic of 1, 2 and 3, of which 2 was rolled back.
func (r *rig) topicWithRollback() string {
	r.t.Helper()
	topic := r.topicOf(`{"n":1}`)
	tx := r.begin(r.open())
	r.exec(tx, "INSERT INTO "+topic+" (n) VALUES (2)")
	r.ok(tx.Rollback())
	r.Send(topic, 0, `{"n":3}`)
	return topic
}

// queueOn returns a new share group at the topic's start, and a database that accepts what it reads there.
func (r *rig) queueOn(topic string, properties ...string) (group string, db *sql.DB) {
	r.t.Helper()
	group, inGroup := r.group()
	db = r.open(append(properties, inGroup, "GroupType=Share", "AcknowledgementMode=Implicit", "IdleTimeout=90")...)
	r.exec(db, "CALL SeekOffset(?, 'Earliest')", topic)
	return group, db
}

// ownSetting returns what has been set for the group itself, or "".
func (r *rig) ownSetting(group, name string) string {
	r.t.Helper()
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group}}
	resp, err := req.RequestWith(r.t.Context(), r.Client)
	r.ok(err)
	for _, c := range resp.Resources[0].Configs {
		if c.Name == name && c.Source == kmsg.ConfigSourceGroupConfig {
			return *c.Value
		}
	}
	return ""
}

func (r *rig) setForGroup(group, name, value string) {
	r.t.Helper()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	_, err := req.RequestWith(r.t.Context(), r.Client)
	r.ok(err)
	testkit.Eventually(r.t, name+" is in force", func() bool { return r.ownSetting(group, name) == value })
}

func (r *rig) wantSetting(group, name, want string) {
	r.t.Helper()
	if got := r.ownSetting(group, name); got != want {
		r.t.Errorf("the group has %s=%q, want %q", name, got, want)
	}
}

// denyGroupSettings answers requests of one kind about groups' settings as ACLs would.
func (r *rig) denyGroupSettings(key kmsg.Key) {
	fake := r.Cluster.Fake()
	fake.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		denied := kerr.GroupAuthorizationFailed.Code
		switch resp := req.ResponseKind().(type) {
		case *kmsg.IncrementalAlterConfigsResponse:
			resp.Resources = []kmsg.IncrementalAlterConfigsResponseResource{{ErrorCode: denied}}
			return resp, nil, true
		case *kmsg.DescribeConfigsResponse:
			resp.Resources = []kmsg.DescribeConfigsResponseResource{{ErrorCode: denied}}
			asked, _ := req.(*kmsg.DescribeConfigsRequest)
			return resp, nil, asked.Resources[0].ResourceType == kmsg.ConfigResourceTypeGroupConfig
		}
		return nil, nil, false
	})
}

func TestShareGroupLeavesOutARolledBackInsert(t *testing.T) {
	r := newRig(t)
	topic := r.topicWithRollback()
	query := "SELECT n FROM " + topic + " LIMIT 2"
	for _, properties := range [][]string{nil, {"IsolationLevel=ReadCommitted"}} {
		group, db := r.queueOn(topic, properties...)
		r.exec(db, "EXPLAIN "+query)
		r.wantSetting(group, shareIsolation, "")
		r.want(db, query, "1 3")
		r.wantSetting(group, shareIsolation, "read_committed")
	}

	_, db := r.queueOn(topic)
	ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
	defer stop()
	var heard []string
	r.ok(kafkasql.Listen(ctx, db, "SELECT n FROM "+topic, kafkasql.ListenOptions{}, func(_ context.Context, b *kafkasql.Batch) error {
		for _, row := range b.Rows {
			heard = append(heard, fmt.Sprint(row[0]))
		}
		if len(heard) >= 2 {
			stop()
		}
		return nil
	}))
	if !slices.Equal(heard, []string{"1", "3"}) {
		t.Errorf("Listen gave %v", heard)
	}
}

func TestShareGroupKeepsAnIsolationLevelOfItsOwn(t *testing.T) {
	r := newRig(t)
	topic := r.topicWithRollback()
	query := "SELECT n, _delivery_count FROM " + topic
	group, db := r.queueOn(topic)
	r.setForGroup(group, shareIsolation, "read_uncommitted")
	c := r.conn(db)
	r.fails(c, query, kafkasql.ErrInvalidArgument, shareIsolation+"=read_uncommitted", "IsolationLevel=ReadUncommitted")
	r.fails(c, query+" WITH (IsolationLevel = ReadCommitted)", kafkasql.ErrInvalidArgument, shareIsolation)
	r.is(kafkasql.Listen(t.Context(), db, query, kafkasql.ListenOptions{}, func(context.Context, *kafkasql.Batch) error {
		t.Error("Listen gave rows")
		return nil
	}), kafkasql.ErrInvalidArgument, shareIsolation)
	r.want(c, query+" LIMIT 2 WITH (IsolationLevel = ReadUncommitted)", "1|1 2|1")
	// One statement's leave is not the next one's.
	r.fails(c, query, kafkasql.ErrInvalidArgument, shareIsolation)
	r.wantSetting(group, shareIsolation, "read_uncommitted")

	group, db = r.queueOn(topic, "IsolationLevel=ReadUncommitted")
	r.want(db, query+" LIMIT 2", "1|1 2|1")
	r.wantSetting(group, shareIsolation, "")

	group, db = r.queueOn(topic, "IsolationLevel=ReadUncommitted")
	r.setForGroup(group, shareIsolation, "read_committed")
	r.want(db, query+" LIMIT 2", "1|1 3|1")
	r.wantNotice("whatever IsolationLevel says")
}

func TestAKeptShareReaderSeesTheIsolationLevelChange(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":1}`)
	group, db := r.queueOn(topic)
	c := r.conn(db)
	r.want(c, "SELECT n FROM "+topic+" LIMIT 1", "1")
	r.setForGroup(group, shareIsolation, "read_uncommitted")
	r.fails(c, "SELECT n FROM "+topic, kafkasql.ErrInvalidArgument, shareIsolation)
}

func TestShareGroupWhoseIsolationLevelIsOutOfReach(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicWithRollback()
	query := "SELECT n, _delivery_count FROM " + topic + " LIMIT 2"
	_, unset := r.queueOn(topic)
	group, prepared := r.queueOn(topic)
	r.setForGroup(group, shareIsolation, "read_committed")

	r.denyGroupSettings(kmsg.IncrementalAlterConfigs)
	r.fails(unset, query, kafkasql.ErrPermission, shareIsolation, "AlterConfigs", "kafka-configs")
	r.fails(unset, query+" WITH (IsolationLevel = ReadCommitted)", kafkasql.ErrPermission, shareIsolation)
	r.want(prepared, query, "1|1 3|1")

	r.denyGroupSettings(kmsg.DescribeConfigs)
	r.exec(prepared, "CALL SeekOffset(?, 'Earliest')", topic)
	r.fails(prepared, query, kafkasql.ErrPermission, shareIsolation, "DescribeConfigs")
	r.want(prepared, query+" WITH (IsolationLevel = ReadCommitted)", "1|1 3|1")
	r.wantNotice("is taken to mean")
	r.want(unset, query+" WITH (IsolationLevel = ReadUncommitted)", "1|1 2|1")
}

func TestOnlyAUserOfAShareGroupSetsItsIsolationLevel(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":1}`)
	group, inGroup := r.group()
	query := "SELECT n FROM " + topic + " WITH (GroupType = Share, IdleTimeout = 0.1)"
	r.fails(r.open(inGroup, "ReadOnly=true"), query, kafkasql.ErrReadOnly)

	cfg, err := config.Parse(r.DSN(inGroup))
	r.ok(err)
	db, err := engine.Open(cfg, kafka.Extras{})
	r.ok(err)
	defer db.Close()
	parsed, err := sqlparse.Parse(query)
	r.ok(err)
	runAsGatewayUser := func(groups ...string) error {
		s := db.NewSession(engine.SessionOptions{Client: &bridge.Client{}, Access: &engine.Access{User: "u", Groups: groups, Level: engine.Read}})
		defer s.Close()
		_, err := s.Run(t.Context(), parsed, nil)
		return err
	}
	r.is(runAsGatewayUser("another"), kafkasql.ErrPermission)
	r.wantSetting(group, shareIsolation, "")
	r.ok(runAsGatewayUser(group))
	r.wantSetting(group, shareIsolation, "read_committed")
}
