//go:build cgo

package analytics

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// store has the topics that its statements call {orders} and {customers}.
type store struct {
	*testkit.Kit
	t                        *testing.T
	conn                     *sql.Conn
	orders, customers, group string
}

func newStore(t *testing.T, named bool) *store {
	t.Parallel()
	kit := testkit.New(t)
	s := &store{Kit: kit, t: t, orders: kit.Topic(2), customers: kit.Topic(1)}
	if named {
		s.group = kit.Name("g")
	}
	s.addCustomer(1, "Oslo")
	s.addCustomer(2, "Rome")
	s.Send(s.orders, 0, `{"id":1,"customer":1}`, `{"id":2,"customer":2}`)
	s.Send(s.orders, 1, `{"id":3,"customer":1}`)
	conn, err := open(t, "kafka", kit.DSN("ConsumerGroupId="+s.group)).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	s.conn = conn
	return s
}

// begin puts the connection's next statements into a transaction.
func (s *store) begin() (rollBack func()) {
	tx, err := s.conn.BeginTx(s.t.Context(), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return func() { _ = tx.Rollback() }
}

func (s *store) addCustomer(id int, city string) {
	s.SendRecords(&kgo.Record{Topic: s.customers, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d,"city":%q}`, id, city)})
}

func (s *store) spell(text string) string {
	return strings.NewReplacer("{orders}", s.orders, "{customers}", s.customers).Replace(text)
}

func (s *store) want(query, want string) {
	s.t.Helper()
	if got := strings.Join(testkit.Rows(s.t, s.conn, s.spell(query)), " "); got != s.spell(want) {
		s.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

const (
	commit   = "CALL CommitOffset()"
	joinFrom = " FROM {orders} o JOIN latest.{customers} c ON c.id = o.customer"
)

func TestAJoinCommitsTheWindowOfItsOneTable(t *testing.T) {
	for name, named := range map[string]bool{"named group": true, "own group": false} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, named)
			s.want("SELECT o.id, city"+joinFrom+" ORDER BY 1", "1|Oslo 2|Rome 3|Oslo")
			s.Send(s.orders, 1, `{"id":4,"customer":2}`)
			s.want(commit, "{orders}|0|2 {orders}|1|1")

			var city string
			query := "SELECT city FROM {orders} o JOIN topics('{customers}', StartFrom => 'Earliest') c ON c.id = o.customer"
			if err := s.conn.QueryRowContext(t.Context(), s.spell(query)).Scan(&city); err != nil || city != "Rome" {
				t.Fatalf("got %q and %v", city, err)
			}
			s.want("CALL CommitOffset(Topic => '{orders}')", "{orders}|0|2 {orders}|1|2")
			s.want("SELECT count(*)"+joinFrom, "0")
			s.want("SELECT count(*) FROM {customers}", "2")
		})
	}
}

func TestAJoinCommitsWhatItsWindowCovers(t *testing.T) {
	s := newStore(t, true)
	s.want("SELECT o.id FROM topics('{orders}', EndAt => 1) o JOIN latest.{customers} c ON c.id = customer WHERE o._partition = 0", "1")
	s.want(commit, "{orders}|0|1")

	var ids []string
	for range 2 {
		ids = append(ids, testkit.Rows(t, s.conn, s.spell("SELECT o.id FROM topics('{orders}', MaxMessages => 1) o JOIN latest.{customers} c ON c.id = customer"))...)
		testkit.Rows(t, s.conn, commit)
	}
	if got := strings.Join(ids, " "); got != "2 3" && got != "3 2" {
		t.Errorf("two runs of one message gave %s", got)
	}
	if got := s.Committed(s.group, s.orders); !maps.Equal(got, map[int32]int64{0: 2, 1: 1}) {
		t.Errorf("committed %v", got)
	}
}

func TestAJoinResumesWithinABulkMessage(t *testing.T) {
	s := newStore(t, true)
	s.orders = s.Topic(1)
	s.Send(s.orders, 0, "id,customer\n1,1\n2,2\n3,1\n", "id,customer\n4,2\n")
	s.want("SELECT id FROM {orders} LIMIT 2", "1 2")
	s.want(commit, "{orders}|0|0")
	s.want("SELECT o.id FROM topics('{orders}', MaxMessages => 1) o JOIN latest.{customers} c ON c.id = customer", "3")
	s.want("SELECT o.id"+joinFrom+" ORDER BY 1", "3 4")
	s.want(commit, "{orders}|0|2")
}

func TestAfterACommitAJoinLooksThingsUpAfresh(t *testing.T) {
	s := newStore(t, true)
	defer s.begin()()
	s.want("SELECT count(*)"+joinFrom, "3")
	s.addCustomer(3, "Lima")
	s.Send(s.orders, 0, `{"id":4,"customer":3}`)
	s.want("SELECT count(*) FROM latest.{customers}", "2")
	s.want("SELECT count(*) FROM {orders}", "3")
	s.want("SELECT max(o.id)"+joinFrom, "3")
	s.want(commit, "{orders}|0|2 {orders}|1|1")
	s.want("SELECT o.id, city"+joinFrom, "4|Lima")
}

func TestAJoinsPartnersAreNoOlderThanItsWindow(t *testing.T) {
	s := newStore(t, true)
	defer s.begin()()
	s.want("SELECT count(*) FROM latest.{customers}", "2")
	s.addCustomer(3, "Lima")
	s.Send(s.orders, 0, `{"id":4,"customer":3}`)
	s.want("SELECT city"+joinFrom+" WHERE o.id = 4", "Lima")
}

func TestWhichJoinsCanBeCommitted(t *testing.T) {
	s := newStore(t, true)
	const lookUp = "topics('{customers}', StartFrom => Earliest) c"
	for query, refusal := range map[string]string{
		"SELECT 1 FROM {orders} o JOIN {customers} c ON c.id = o.customer":                          "topics('{customers}', StartFrom => 'Earliest')",
		"SELECT 1 FROM {orders} a JOIN {orders} b USING (id)":                                       "latest.{orders}",
		"WITH o AS (SELECT id FROM {orders}) SELECT 1 FROM o a, o b":                                "straddle",
		"SELECT 1 FROM {orders} WHERE id > (SELECT avg(id) FROM {orders})":                          "straddle",
		"SELECT 1 FROM latest.{customers}":                                                          "no table",
		"SELECT 1 FROM latest.{customers} l, " + lookUp:                                             "no table",
		"SELECT 1" + joinFrom + " LIMIT 9":                                                          "LIMIT",
		"SELECT 1" + joinFrom + " OFFSET 1":                                                         "OFFSET",
		"SELECT 1" + joinFrom + " WITH (MaxMessages = 1)":                                           "MaxMessages",
		"SELECT 1 FROM (SELECT * FROM {orders} LIMIT 1) o, " + lookUp:                               "LIMIT",
		"WITH o AS (SELECT * FROM {orders} OFFSET 1) SELECT 1 FROM o, " + lookUp:                    "OFFSET",
		"SELECT (SELECT id FROM {orders} LIMIT 1) FROM " + lookUp:                                   "LIMIT",
		"SELECT 1" + joinFrom + " AND o._offset < 1":                                                "upper bound",
		"SELECT 1" + joinFrom + " WHERE o._offset <= c.id":                                          "upper bound",
		"SELECT 1" + joinFrom + " GROUP BY city HAVING max(o._timestamp) < now()":                   "upper bound",
		"SELECT 1 FROM (SELECT -_offset AS n FROM {orders}) o, " + lookUp + " WHERE n > -1":         "upper bound",
		"SELECT 1 FROM (SELECT _offset AS n FROM {orders} UNION SELECT 5) o WHERE n < 1":            "upper bound",
		"SELECT 1 FROM " + lookUp + " WHERE EXISTS (SELECT FROM {orders} o WHERE o._offset < 1)":    "upper bound",
		"SELECT 1 FROM " + lookUp + " LEFT JOIN {orders} o ON o._offset < 1":                        "upper bound",
		"SELECT 1 FROM {orders} o LEFT JOIN " + lookUp + " ON o._timestamp < c._timestamp":          "",
		"SELECT 1 FROM {orders} o JOIN " + lookUp + " ON c._timestamp <= o._timestamp":              "",
		"SELECT 1" + joinFrom + " WHERE o._offset >= 0 AND c._offset < 9":                           "",
		"SELECT 1 FROM {orders} QUALIFY row_number() OVER (PARTITION BY id ORDER BY _offset) = 1":   "",
		"WITH unused AS (SELECT id FROM {orders}) SELECT (SELECT max(id) FROM {orders}) ORDER BY 1": "",
	} {
		s.wantCommitOf(query, refusal)
	}
}

func TestAJoinIsCommittedOnlyAtItsEnd(t *testing.T) {
	s := newStore(t, true)
	rows, err := s.conn.QueryContext(t.Context(), s.spell("SELECT o.id"+joinFrom))
	if err != nil || !rows.Next() {
		t.Fatal(err, rows.Err())
	}
	defer func() { _ = rows.Close() }()
	if _, err := s.conn.ExecContext(t.Context(), commit); !errors.Is(err, sqlerr.CannotCommit) {
		t.Errorf("a commit after one row gives %v", err)
	}
	if got := s.Committed(s.group, s.orders); len(got) > 0 {
		t.Errorf("committed %v", got)
	}
}
