package kafkasql_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// These tests import no analytics, so all that they run is in pure Go.

func (r *rig) explained(q testkit.Querier, query string) string {
	r.t.Helper()
	return strings.Join(testkit.Rows(r.t, q, "EXPLAIN "+query), "\n")
}

func (r *rig) wantNoMember(group string) {
	r.t.Helper()
	groups, err := kadm.NewClient(r.Client).DescribeGroups(r.t.Context(), group)
	if err != nil || len(groups[group].Members) > 0 {
		r.t.Errorf("the group is %+v, %v", groups[group], err)
	}
}

func TestAWrappedQueryRunsInPureGo(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 6)...), r.open()
	r.want(db, `SELECT "source".n FROM (SELECT * FROM `+topic+`) AS "source" LIMIT 2`, "0 1")
	r.want(db, "WITH q AS (SELECT n, n * 2 AS twice FROM "+topic+" WHERE n <> 0) SELECT sum(twice) FROM q WHERE 10 / n > 3", "6")
	if plan := r.explained(db, "SELECT o FROM (SELECT _offset AS o, n FROM "+topic+") q WHERE o > 3"); !strings.Contains(plan, "offsets 4 to 5") {
		t.Errorf("the outer condition does not narrow the read:\n%s", plan)
	}
	r.fails(db, "SELECT x, x FROM (SELECT random() AS x FROM "+topic+") q", kafkasql.ErrNeedsAnalytics, "import")
}

func TestAWrappedQueryJoinsItsGroupOnlyWhenLive(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	topic, db := r.topicOf(numbered(0, 3)...), r.open(inGroup)
	wrapped := "SELECT * FROM (SELECT n FROM " + topic + ") q"
	if plan := r.explained(db, wrapped); strings.Contains(plan, "Joins") {
		t.Errorf("a read that ends joins the group:\n%s", plan)
	}
	if plan := r.explained(db, wrapped+" WITH (ReadDuration = 1)"); !strings.Contains(plan, "Joins") {
		t.Errorf("a live read stays outside the group:\n%s", plan)
	}
	conn := r.conn(db)
	r.want(conn, wrapped, "0 1 2")
	r.wantNoMember(group)
	r.exec(conn, "CALL CommitOffset()")
	r.committed(group, topic, 3)
}

func TestAnInnerUpperBoundRefusesTheCommit(t *testing.T) {
	r := newRig(t)
	_, inGroup := r.group()
	topic, conn := r.topicOf(numbered(0, 3)...), r.conn(r.open(inGroup))
	for _, query := range []string{
		"SELECT n FROM (SELECT n FROM " + topic + " WHERE _offset < 2) q",
		"SELECT n FROM (SELECT n, _offset + 1 AS next FROM " + topic + ") q WHERE next < 3",
	} {
		r.want(conn, query, "0 1")
		r.fails(conn, "CALL CommitOffset()", kafkasql.ErrCannotCommit, "upper bound")
	}
}

func TestWrappedQueriesThatChooseOtherRowsKeepTheirOwnPlaces(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 4)...), r.open()
	conn := r.conn(db)
	query := "SELECT n FROM (SELECT n, n % 2 = $1 AS wanted FROM " + topic + ") q WHERE wanted"
	r.want(conn, query, "0 2", 0)
	r.exec(conn, "CALL CommitOffset()")
	r.want(db, query, "1 3", 1)
	r.want(db, query, "", 0)
}

func TestAggregatesWithOtherFiltersKeepTheirOwnPlaces(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 3)...), r.open("AutoCommit=true")
	query := "SELECT count(*) FILTER (WHERE n % 2 = $1) FROM " + topic
	r.want(db, query, "2", 0)
	r.want(db, query, "1", 1)
	r.want(db, query, "0", 0)
}

func TestListenGainsColumnsThroughExclude(t *testing.T) {
	r := newRig(t)
	_, inGroup := r.group()
	topic := r.topicOf(`{"a":1,"secret":0}`)
	l := r.listen(r.open(inGroup), "WITH q AS (SELECT * FROM "+topic+") SELECT * EXCLUDE (secret, _partition, _offset, _timestamp, _key) FROM q", byCount(1))
	l.handle("[[1]]", nil)
	r.Send(topic, 0, `{"a":2,"b":3}`)
	l.handle("[[2 3]]", nil)
	l.stop()
}

func TestListenRunsEveryScalarThroughAWrapper(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	topic := r.Topic(1)
	l := r.listen(r.open(inGroup), `WITH q AS (SELECT n, json_build_object('n', n) AS doc FROM `+topic+`)
		SELECT format('%s:%s', to_char(n, 'FM000'), doc #>> '{n}') FROM q WHERE doc @> '{"n":1}' OR n = ANY (ARRAY[2])`, byCount(2))
	r.Send(topic, 0, numbered(0, 3)...)
	l.handle("[[001:1] [002:2]]", nil)
	l.stop()
	r.committed(group, topic, 3)
}

func TestValuesRunsEveryScalar(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	r.exec(db, "INSERT INTO "+topic+` (day, tag, n) VALUES (to_char(DATE '2026-01-31', 'DD Mon'), '{"a":["x"]}'::json #>> '{a,0}', try_cast('1' AS int))`)
	r.want(db, "SELECT day, tag, n FROM "+topic, "31 Jan|x|1")
	r.want(db, "VALUES (1, 'a'), (2, format('%L', 'b')) ORDER BY 1 DESC", "2|'b' 1|a")
}

func TestExecutorChoosesTheBackEnd(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 1)...), r.open()
	r.want(db, "SELECT n FROM "+topic+" WITH (Executor = Go)", "0")
	r.fails(db, "SELECT rank() OVER () FROM "+topic+" WITH (Executor = Go)", kafkasql.ErrNeedsAnalytics, "a window function", "Executor is Go")
	r.fails(db, "SELECT n FROM "+topic+" WITH (Executor = Analytics)", kafkasql.ErrNeedsAnalytics, "import")
}

func TestExplainAnalyzeRunsTheQueryAndChangesNothing(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	topic, conn := r.topicOf(numbered(0, 5)...), r.conn(r.open(inGroup))
	query := "SELECT n FROM " + topic + " WHERE n > 2"
	report := r.explained(conn, "ANALYZE VERBOSE "+query+" WITH (AutoCommit = true)")
	for _, want := range []string{"offsets 0 to 4", "where (n > 2)", "Read: 5 messages", "Result: 2 rows", "Execution Time"} {
		if !strings.Contains(report, want) || strings.Contains(report, "Joins") {
			t.Errorf("the report lacks %q, or joins:\n%s", want, report)
		}
	}
	r.want(conn, `SELECT "Rows" FROM sys_queries WHERE Messages = 5`, strconv.Itoa(strings.Count(report, "\n")+1))
	r.fails(conn, "CALL CommitOffset()", kafkasql.ErrNoResultSet)
	r.wantNoMember(group)

	// The read before it is still the one to commit.
	r.want(conn, "SELECT n FROM "+topic+" LIMIT 2", "0 1")
	r.explained(conn, "ANALYZE "+query)
	r.exec(conn, "CALL CommitOffset()")
	r.committed(group, topic, 2)

	r.fails(conn, "EXPLAIN ANALYZE SELECT 1 / (n - 4) FROM "+topic, sqlerr.DivisionByZero)
	r.fails(conn, "EXPLAIN ANALYZE INSERT INTO "+topic+" (n) VALUES (9)", kafkasql.ErrUnsupported, "would write")
	r.fails(conn, "EXPLAIN ANALYZE "+query+" WITH (ReadDuration = forever)", kafkasql.ErrUnsupported, "endless")
}

func TestAnUnknownColumnInASubquerySamplesOnceMore(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"old":1}`), r.open()
	r.want(db, "SELECT old FROM "+topic, "1")
	r.Send(topic, 0, `{"old":2,"fresh":3}`)
	r.want(db, "SELECT fresh FROM (SELECT * FROM "+topic+") q WHERE old = 2", "3")
}

func TestACopyThroughAWrapperKeepsTombstones(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":1}`), r.open()
	r.SendRecords(&kgo.Record{Topic: topic, Key: []byte("gone")})
	for _, query := range []string{
		"SELECT * FROM (SELECT * FROM " + topic + " WHERE _offset >= 0) q",
		"WITH a AS (SELECT * FROM " + topic + "), b AS (SELECT * FROM a) SELECT * FROM (SELECT * FROM b) q",
	} {
		target := r.Topic(1)
		r.exec(db, "INSERT INTO "+target+" "+query)
		r.want(db, "SELECT _value IS NULL FROM "+target, "false true")
	}
}
