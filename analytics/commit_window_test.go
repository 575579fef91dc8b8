//go:build cgo

package analytics

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// waitingLookUp makes a join wait, so that a test can act between its plan and its scans.
const waitingLookUp = "topics('{customers}', StartFrom => Earliest, ReadDuration => 1) c"

func TestAJoinWhoseOtherTablesAreCutShortIsNotCommitted(t *testing.T) {
	s := newStore(t, true)
	const lookUp = " JOIN topics('{customers}', StartFrom => Earliest%s) c ON c.id = o.customer"
	for query, refusal := range map[string]string{
		joinFrom + " WITH (EndAt = 1)":                                                           "EndAt also",
		joinFrom + " WITH (Partitions = 0)":                                                      "Partitions also",
		" FROM {orders} o" + fmt.Sprintf(lookUp, "") + " WITH (EndAt = 1)":                       "EndAt also",
		joinFrom + " WITH (EndAt = '2100-01-01T00:00:00Z')":                                      "",
		" FROM topics('{orders}', EndAt => 1, Partitions => 0) o" + fmt.Sprintf(lookUp, ""):      "",
		" FROM topics('{orders}', Partitions => 0) o" + fmt.Sprintf(lookUp, ", Partitions => 0"): "",
		" FROM {orders} o" + fmt.Sprintf(lookUp, ", EndAt => 9") + " WITH (EndAt = 1)":           "",
	} {
		s.wantCommitOf("SELECT 1"+query, refusal)
	}
	testkit.Rows(t, s.conn, s.spell("CREATE TEMP VIEW both_cut AS SELECT o.id"+joinFrom+" WITH (EndAt = 1)"))
	s.wantCommitOf("SELECT id FROM both_cut", "EndAt also")
}

// wantCommitOf tries a commit and takes it back. The refusal "" stands for none.
func (s *store) wantCommitOf(query, refusal string) {
	s.t.Helper()
	defer s.begin()()
	testkit.Rows(s.t, s.conn, s.spell(query))
	_, err := testkit.TryRows(s.t.Context(), s.conn, commit)
	if refusal == "" && err != nil || refusal != "" && (!errors.Is(err, sqlerr.CannotCommit) || !strings.Contains(err.Error(), s.spell(refusal))) {
		s.t.Errorf("%s: got %v, want %q", query, err, refusal)
	}
}

func TestAJoinSeesTheFirstMessagesOfATableThatHadNone(t *testing.T) {
	s := newStore(t, true)
	s.orders = s.Topic(1)
	rows, err := s.conn.QueryContext(t.Context(), s.spell("SELECT o.id FROM {orders} o JOIN "+waitingLookUp+" ON c.id = o.customer"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = rows.Close() }()
	s.Send(s.orders, 0, `{"id":1,"customer":1}`)
	var seen int64
	for rows.Next() {
		seen++
	}
	testkit.Rows(t, s.conn, commit)
	if got := s.Committed(s.group, s.orders); rows.Err() != nil || got[0] != seen {
		t.Errorf("committed %v after %d rows and %v", got, seen, rows.Err())
	}
}

func TestAJoinThatIsPlannedAgainKeepsItsWindow(t *testing.T) {
	s := newStore(t, false)
	s.orders = s.Topic(1)
	for id := range 40 {
		s.Send(s.orders, 0, fmt.Sprintf(`{"id":%d,"customer":1,"note":%s}`, id, map[bool]string{true: `"n/a"`, false: "1"}[id == 20]))
	}
	query := "SELECT min(o.id), count(o.note) FROM topics('{orders}', MaxMessages => 15, RowScanDepth => 2) o JOIN " + waitingLookUp + " ON c.id = o.customer WITH (AutoCommit = true)"
	db := open(t, "kafka", s.DSN())
	for _, want := range []string{"0|15", "15|15"} {
		if got := testkit.Rows(t, db, s.spell(query)); got[0] != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestASeekWhileAJoinWaitsIsNotUndone(t *testing.T) {
	s := newStore(t, true)
	rows, err := s.conn.QueryContext(t.Context(), s.spell("SELECT o._offset FROM raw.{orders} o, raw."+waitingLookUp))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = rows.Close() }()
	if _, err := s.conn.ExecContext(t.Context(), s.spell("CALL SeekOffset('{orders}', 'Earliest')")); err != nil {
		t.Fatal(err)
	}
	for rows.Next() {
	}
	if _, err := testkit.TryRows(t.Context(), s.conn, commit); rows.Err() != nil || !errors.Is(err, sqlerr.CannotCommit) {
		t.Errorf("the read gives %v, and its commit %v", rows.Err(), err)
	}
	if got := s.Committed(s.group, s.orders); !maps.Equal(got, map[int32]int64{0: 0, 1: 0}) {
		t.Errorf("committed %v", got)
	}
}

func TestAJoinCommitsPastTheMarkersAtTheEnd(t *testing.T) {
	s := newStore(t, true)
	for _, orders := range []string{"{orders}", "topics('{orders}', MaxMessages => 9)"} {
		s.orders = s.Topic(1)
		s.Transact(s.orders, `{"id":1,"customer":1}`)(kgo.TryCommit)
		s.Transact(s.orders, `{"id":2,"customer":1}`)(kgo.TryAbort)
		end := s.Transact(s.orders, `{"id":3,"customer":1}`)
		query := "SELECT o.id FROM " + orders + " o JOIN latest.{customers} c ON c.id = o.customer"
		s.want(query, "1")
		s.want(commit, "{orders}|0|4")
		end(kgo.TryCommit)
		s.want(query, "3")
		s.want(commit, "{orders}|0|6")
	}
}
