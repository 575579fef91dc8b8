package pgcatalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// expect runs a query in pure Go. Those that clients send need joins, so analytics tests them.
func expect(t *testing.T, sql, want string) {
	t.Helper()
	tables := bridgetest.New(exectest.Table(t, "orders", "id BIGINT"))
	result := exectest.Run(sql, exectest.Query{Tables: tables, Client: &bridge.Client{User: "reader", Database: "kafka"}})
	if got := strings.Join(result.Lines(), "\n"); got != want || result.Err != nil {
		t.Errorf("%s\ngot %s, %v\nwant %s", sql, got, result.Err, want)
	}
}

func TestTypesThatHaveOnlyAName(t *testing.T) {
	t.Parallel()
	for name, oid := range map[string]int{
		"trigger": 2279, "event_trigger": 3838, "void": 2278, "record": 2249, "record[]": 2287, "internal": 2281, "cstring": 2275,
		"anyelement": 2283, "regclass": 2205, "xml": 142, "inet": 869, "time with time zone": 1266, "integer": 23,
	} {
		expect(t, fmt.Sprintf("SELECT '%s'::regtype::oid, %d::regtype", name, oid), fmt.Sprint(oid, " | ", name))
	}
}

func TestATableThatSamplesNothingNeedsNoAnalytics(t *testing.T) {
	t.Parallel()
	expect(t, "SELECT oid::regclass, relacl, cardinality(reloptions), current_schemas(false) FROM pg_class WHERE relname = 'orders'",
		"orders | NULL | NULL | {public}")
}

func TestTablesWithOneHashBothLeaveIt(t *testing.T) {
	t.Parallel()
	oids := func(names ...string) []string {
		var tables []*bridgetest.Table
		for _, name := range names {
			tables = append(tables, exectest.Table(t, name, "id BIGINT"))
		}
		query := exectest.Query{Tables: bridgetest.New(tables...), Client: &bridge.Client{Database: "kafka"}}
		return exectest.Run("SELECT oid FROM pg_class WHERE relnamespace = 2200 ORDER BY relname", query).Lines()
	}
	got := fmt.Sprint(oids("t109231"), oids("t346430"), oids("t109231", "t346430"))
	if want := "[2122142604] [2122142604] [2122142605 2122142606]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
