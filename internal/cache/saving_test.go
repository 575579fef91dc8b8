package cache_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	events     = 60_000
	smallBatch = 16 << 10
)

// shop is a topic of events over thirty days, whose times are a little out of order.
type shop struct {
	t        *testing.T
	kit      *testkit.Kit
	producer *kgo.Client
	topic    string
	written  int
}

func newShop(t *testing.T, batchBytes int32) *shop {
	t.Parallel()
	kit := testkit.New(t)
	s := &shop{kit: kit, topic: kit.Topic(1), producer: kit.NewClient(kgo.ProducerBatchMaxBytes(batchBytes)), t: t}
	s.write(events)
	return s
}

func (s *shop) write(n int) {
	records := make([]*kgo.Record, n)
	for i := range records {
		id := s.written + i
		at := firstTime.Add(30 * 24 * time.Hour / events * time.Duration(id-id%7*20))
		value := fmt.Appendf(nil, `{"id":%d,"city":"c%d","n":%d,"at":%q,"note":"%x"}`, id, id%11, id%97, at.Format(time.RFC3339), uint64(id)*0x9e3779b97f4a7c15)
		records[i] = &kgo.Record{Topic: s.topic, Key: fmt.Appendf(nil, "k%d", id%20_000), Timestamp: at, Value: value}
	}
	s.written += n
	must(s.t, s.producer.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *shop) sql(query string) string { return strings.ReplaceAll(query, "@", s.topic) }

func (s *shop) connect(t *testing.T, eager bool, properties ...string) *client {
	return connect(t, open(t, s.kit, eager, properties...), nil)
}

func (c *client) number(query string) int64 {
	c.t.Helper()
	n, err := strconv.ParseInt(c.run(query).text(), 10, 64)
	must(c.t, err)
	return n
}

func TestWhatIsFetchedAgain(t *testing.T) {
	s := newShop(t, smallBatch)
	// A range has 8,192 messages, and the rest of the chunk that gets it there.
	const twoRanges = 19_000
	t.Run("the driver keeps columns from the second read", func(t *testing.T) {
		c := s.connect(t, false)
		c.wantFetched(s.sql("SELECT city, sum(n) FROM @ GROUP BY 1"), events, events)
		if bytes := c.number("SELECT sum(ColumnBytes) FROM sys_cache"); bytes != 0 {
			t.Errorf("%d bytes of columns after one read", bytes)
		}
		c.wantFetched(s.sql("SELECT city, sum(n) FROM @ GROUP BY 1"), 0, 0)
		c.wantFetched(s.sql("SELECT city, max(n) FROM @ GROUP BY 1"), events, events)
		c.wantFetched(s.sql("SELECT n, city, _offset FROM @ WHERE n = 3"), 0, 0)
		if bytes := c.number("SELECT sum(ColumnBytes) FROM sys_cache"); bytes > 3*events {
			t.Errorf("two narrow columns take %d bytes", bytes)
		}
	})
	t.Run("summaries and filters outlive the columns", func(t *testing.T) {
		c := s.connect(t, true, "CacheSize=900KiB")
		c.wantFetched(s.sql("SELECT * FROM @ WHERE n < 1"), events, events)
		// Any range may be one that still has its columns, as workers finish in any order.
		c.wantFetched(s.sql("SELECT * FROM @ WHERE _key = 'k8'"), 0, 30)
		c.wantFetched(s.sql("SELECT note FROM @ WHERE _key IN ('k9', 'k19000')"), 0, 30)
		c.wantFetched(s.sql("SELECT max(note) FROM @ WHERE _timestamp::date = '2018-02-18'"), 0, twoRanges)
		c.wantFetched(s.sql("SELECT max(note) FROM @ WHERE at BETWEEN '2018-02-18 10:00Z' AND '2018-02-18 11:00Z'"), 0, twoRanges)
		c.wantFetched(s.sql("SELECT note FROM @ ORDER BY _timestamp DESC, id LIMIT 5"), 0, twoRanges)
		c.wantFetched(s.sql("SELECT count(note) FROM @ WHERE n > 100"), 0, 0)
		// This fetches more than any of those, so it was not columns that spared them.
		c.wantFetched(s.sql("SELECT min(note) FROM @"), twoRanges+1, events)
	})
	t.Run("a look-up in a cached column fetches its matches", func(t *testing.T) {
		c := s.connect(t, true)
		c.wantFetched(s.sql("SELECT * FROM @ WHERE id = 5"), events, events)
		c.wantFetched(s.sql("SELECT * FROM @ WHERE id BETWEEN 40000 AND 40009"), 10, 10)
		c.run(s.sql("SELECT max(note) FROM @"))
		c.wantFetched(s.sql("SELECT * FROM @ WHERE note LIKE '%abcd%'"), 1, 100)
	})
	t.Run("a scan larger than the cache does not flush it", func(t *testing.T) {
		c := s.connect(t, true, "CacheSize=1MiB")
		c.run(s.sql("SELECT city, sum(n) FROM @ GROUP BY 1"))
		for range 3 {
			c.run(s.sql("SELECT note, _value FROM @"))
		}
		c.wantFetched(s.sql("SELECT city, min(n) FROM @ GROUP BY 1"), 0, 0)
		if bytes := c.number("SELECT sum(Bytes) FROM sys_cache"); bytes > 1<<20 {
			t.Errorf("the cache holds %d bytes", bytes)
		}
	})
	t.Run("clearing", func(t *testing.T) {
		c, query := s.connect(t, true, "ReadOnly=true"), s.sql("SELECT count(*) FROM @")
		c.run(query)
		c.run(query)
		if got := c.run("SELECT Messages, Cached FROM sys_queries WHERE Statement LIKE 'SELECT count%'").text(); got != "60000|0 0|60000" {
			t.Errorf("sys_queries has %s", got)
		}
		for _, explain := range []string{"EXPLAIN ", "EXPLAIN ANALYZE "} {
			if plan := c.run(explain + query).text(); strings.Count(plan, "Cached: 60000 messages") != 1 {
				t.Errorf("%sgives %s", explain, plan)
			}
		}
		if held := c.number("SELECT sum(Bytes) FROM sys_cache"); c.number(s.sql("CALL ClearCache('@')")) != held {
			t.Errorf("ClearCache has not freed %d bytes", held)
		}
		c.wantFetched(query, events, events)
	})
}

func TestManyMatchesInALargeBatchUnpackItOnce(t *testing.T) {
	s := newShop(t, 1_000_000)
	c := s.connect(t, true)
	for range 2 {
		c.run(s.sql("SELECT * FROM @ WHERE n = 7"))
	}
	if got := c.run("SELECT max(Bytes) < 3 * min(Bytes) FROM sys_queries WHERE Rows > 1").text(); got != "true" {
		t.Error("the second look-up has unpacked far more than the first")
	}
}

func TestARefreshCostsTheNewMessages(t *testing.T) {
	s := newShop(t, smallBatch)
	// The columns do not fit, so only partials can help.
	c := s.connect(t, true, "CacheSize=400KiB")
	whole := s.sql("SELECT city, count(*), max(note) FROM @ GROUP BY 1")
	sliding := func(minutes int) string {
		return s.sql(fmt.Sprintf("SELECT city, max(note) FROM @ WHERE at > timestamptz '2018-02-16' + interval '%d minutes' GROUP BY 1", minutes))
	}
	c.run(whole)
	c.run(sliding(0))
	for minutes := range 12 {
		s.write(100)
		c.wantFetched(whole, 100, 100)
		c.wantFetched(sliding(1+minutes), 0, events/3)
	}
}

func TestManyGroupsGetLongerPartials(t *testing.T) {
	s := newShop(t, smallBatch)
	c, query := s.connect(t, true), s.sql("SELECT id % 5000, max(n) FROM @ GROUP BY 1")
	c.run(query)
	c.wantFetched(query, 0, 0)
	// One partial of 5,000 groups, where one for each range would be several times that.
	if bytes := c.number("SELECT PartialBytes FROM sys_cache"); bytes < 5000*8 || bytes > 2*5000*32 {
		t.Errorf("the partials take %d bytes", bytes)
	}
	s.write(100)
	c.wantFetched(query, 100, 100)
}

func TestPanelsShareOneFetch(t *testing.T) {
	s := newShop(t, smallBatch)
	// A host that is starved of the processor sends its guests away, so one opening may be dear.
	fetched := []int64{s.openDashboard(), s.openDashboard(), s.openDashboard()}
	slices.Sort(fetched)
	// A panel that starts late fetches what it has missed, and there are four sets of columns.
	if median := fetched[1]; median > 5*events {
		t.Errorf("twenty panels fetched %d of %d messages", fetched, events)
	}
}

// openDashboard runs twenty panels at once on an empty cache.
func (s *shop) openDashboard() (fetched int64) {
	db := open(s.t, s.kit, false)
	var panels sync.WaitGroup
	answers, clients := make([]answer, 20), make([]*client, 20)
	query := func(i int) string {
		return s.sql(fmt.Sprintf("SELECT max(%s) FROM @ WHERE id > %d", []string{"city", "n", "at", "note"}[i%4], i))
	}
	for i := range answers {
		clients[i] = connect(s.t, db, nil)
		panels.Go(func() { answers[i] = clients[i].ask(query(i)) })
	}
	panels.Wait()
	for _, got := range answers {
		must(s.t, got.err)
		fetched += got.fetched
	}
	for i, got := range answers[:4] {
		if want := clients[i].run(query(i) + " WITH (Cache = false)"); !got.same(want) {
			s.t.Errorf("%s gives %s; want %s", query(i), got.text(), want.text())
		}
	}
	return fetched
}

func TestExplainSaysWhyNot(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	plain, compacted := kit.Topic(1), kit.Topic(1, "cleanup.policy=compact")
	kit.Send(plain, 0, `{"n":1}`)
	kit.SendRecords(&kgo.Record{Topic: compacted, Key: []byte("k"), Value: []byte(`{"n":1}`)})
	c, off := connect(t, open(t, kit, true), nil), connect(t, open(t, kit, true, "CacheSize=0"), nil)
	for _, test := range []struct {
		client    *client
		from, why string
	}{
		{c, compacted, "cleanup.policy is compact"},
		{c, plain + " WITH (Cache = false)", "Cache is false"},
		{c, plain + " WITH (MaxMessages = 5)", "MaxMessages"},
		{c, plain + " WITH (ReadDuration = 0.01)", "waits for new messages"},
		{off, plain, "CacheSize is 0"},
	} {
		test.client.run("SELECT n FROM " + test.from)
		if plan := test.client.run("EXPLAIN SELECT n FROM " + test.from).text(); !strings.Contains(plan, "not cached: ") || !strings.Contains(plan, test.why) {
			t.Errorf("%s: %s", test.from, plan)
		}
		if held := test.client.run("SELECT * FROM sys_cache").text(); held != "" {
			t.Errorf("%s has left %s", test.from, held)
		}
	}
}
