//go:build cgo

package main

import (
	"database/sql"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/gateway"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

// tinyBench has its gateway in this process. Only answers are checked with it, never times.
func tinyBench(t *testing.T, messages int) *bench {
	t.Helper()
	b, err := newBench(options{brokers: strings.Join(kafkasqltest.New(t).Brokers(), ","), messages: messages, runs: 1, only: regexp.MustCompile("")})
	must(t, err)
	t.Cleanup(b.close)
	cluster, err := kafkasql.ParseDSN(b.dsn(""))
	must(t, err)
	server, err := gateway.New(cluster, gateway.Options{})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	b.atClose(func() { _ = server.Shutdown(t.Context()) })
	b.gateways[""] = listener.Addr().String()
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryQuestionHasDuckDBsAnswer(t *testing.T) {
	b := tinyBench(t, 1000)
	for _, m := range measures {
		if m == refresh {
			b.only = regexp.MustCompile("/(count by type|last 24 hours|DECIMAL arithmetic)/")
		}
		var report strings.Builder
		must(t, b.runMeasure(t.Context(), &report, m))
		if !strings.Contains(report.String(), "| Driver / DuckDB | Gateway / DuckDB |") || !strings.Contains(report.String(), "| last 24 hours |") {
			t.Errorf("the report of %s is\n%s", m.name, &report)
		}
	}
}

// A first read that found something in the cache, or a later one that did not, would measure the wrong thing.
func TestEachMeasureFindsTheCacheAsItClaims(t *testing.T) {
	const messages = 1000
	b := tinyBench(t, messages)
	b.runs, b.only = 2, regexp.MustCompile("/count by type/")
	// A refresh may fetch the end of a partition again.
	for m, want := range map[measure][2]int{firstRead: {messages, messages}, newQuestion: {0, 0}, refresh: {newMessages, messages + 2*newMessages - 1}} {
		must(t, b.runMeasure(t.Context(), io.Discard, m))
		for _, db := range []*sql.DB{b.caching, b.gatewayDB} {
			var fetched int
			must(t, db.QueryRow("SELECT Messages FROM sys_queries WHERE Statement LIKE 'SELECT type,%' ORDER BY QueryId DESC LIMIT 1").Scan(&fetched))
			if fetched < want[0] || fetched > want[1] {
				t.Errorf("%s fetched %d messages, want %d to %d", m.name, fetched, want[0], want[1])
			}
		}
	}
}

func TestWrongResultsAreNoticed(t *testing.T) {
	want := result{{"a", "1000000000000", "1.25e+06"}}
	must(t, result{{"a", "1000000000000", "1250000.000001"}}.check(want))
	for _, wrong := range []result{
		nil, {want[0], want[0]}, {want[0][:2]},
		{{"b", "1000000000000", "1250000"}}, {{"a", "1000000000001", "1250000"}}, {{"a", "1000000000000", "1250000.01"}},
	} {
		if wrong.check(want) == nil {
			t.Errorf("%v passed for %v", wrong, want)
		}
	}
}

// The sides that start a process are left out.
func TestBothSidesGiveTheSameAnswers(t *testing.T) {
	b := tinyBench(t, 10*bulkRows)
	b.large = true
	rows := slices.Concat(b.cacheRows(), b.linkRows())
	b.large = false
	for _, c := range append(rows, b.comparisons()...) {
		if strings.Contains(c.work, "gateway to") || strings.Contains(c.work, "process") || strings.Contains(c.work, "type that changes") {
			continue
		}
		c.repeat, c.once = 1, true
		if _, err := b.compare(t.Context(), c); err != nil {
			t.Errorf("%s: %v", c.work, err)
		}
	}
	wrong := comparison{ours: answer("1"), baseline: answer("2")}
	if _, err := b.compare(t.Context(), wrong); err == nil {
		t.Error("different answers went unnoticed")
	}
}
