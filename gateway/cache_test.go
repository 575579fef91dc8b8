//go:build cgo

package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestUsersShareTheCacheWithinTheirRights(t *testing.T) {
	t.Parallel()
	all := []string{".*"}
	f := start(t, Options{Users: []User{newUser(t, "alice", Read, all, nil), newUser(t, "bob", Read, all, nil), newUser(t, "eve", Read, []string{"hers"}, nil)}})
	topic, alice, bob, eve := f.numbers(10), f.client(), f.client("user=bob"), f.client("user=eve")
	alice.want("SELECT max(n) FROM "+topic, "(max), 9, SELECT 1, <I>")
	eve.want("SELECT max(n) FROM "+topic, "ERROR 42P01, <I>")
	eve.want("CALL ClearCache('"+topic+"')", "ERROR 42P01, <I>")
	eve.want("SELECT Topic FROM sys_cache", "(Topic), SELECT 0, <I>")
	bob.want("SELECT min(n) FROM "+topic, "(min), 0, SELECT 1, <I>")
	bob.want("SELECT Messages, Cached FROM sys_queries LIMIT 1", "(Messages|Cached), 0|10, SELECT 1, <I>")
	_, body := f.get("/metrics")
	if !strings.Contains(body, "gateway_cached_messages_total 10\n") || !strings.Contains(body, "gateway_fetched_messages_total 10\n") ||
		strings.Contains(body, "gateway_cache_bytes 0\n") {
		t.Errorf("/metrics: %s", body)
	}
}

func TestTheCacheGivesWayToStatements(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Memory: leastMemory}})
	f.client().want("SELECT max(n) FROM "+f.numbers(10), "(max), 9, SELECT 1, <I>")
	account := f.server.budget.Open(f.context(), 0, 0)
	defer account.Close()
	before, meter := f.server.db.Cache().Totals().Bytes, account.Working(forConnection)
	meter.Note(leastMemory)
	if after := f.server.db.Cache().Totals().Bytes; before == 0 || after != 0 {
		t.Errorf("the cache went from %d to %d bytes", before, after)
	}
}

func TestAnalyticsReadsFromTheCache(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.Topic(1), f.client()
	for i, value := range [][]byte{[]byte(`{"n":1}`), []byte(`{"n":2}`), []byte(`{"n":3}`), nil} {
		f.SendRecords(&kgo.Record{Topic: topic, Key: fmt.Append(nil, "k", i%3), Value: value})
	}
	c.want("SELECT count(*), max(n), max(_key), count(_timestamp) FROM "+topic, "(count|max|max|count), 4|3|k2|4, SELECT 1, <I>")
	for range 2 {
		c.want("SELECT sum(n) FROM latest."+topic, "(sum), 5, SELECT 1, <I>")
		c.want(fmt.Sprintf("SELECT count(*) FROM %s a LEFT JOIN %[1]s b ON b.n = a.n + 1 AND b.n > 2 WHERE b.n IS NULL", topic), "(count), 3, SELECT 1, <I>")
	}
	// Only the first read of the latest table fetches again, to mark the tombstone.
	c.want("SELECT Messages FROM sys_queries LIMIT 5", "(Messages), 4, 4, 0, 0, 0, SELECT 5, <I>")
}
