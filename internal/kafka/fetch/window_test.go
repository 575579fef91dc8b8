package fetch_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestWindowProperties(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(3)
	r.Kit.Send(topic, 0, "a0", "a1", "a2", "a3")
	r.Kit.Send(topic, 1, "b0", "b1")
	for properties, want := range map[string]string{
		"":                           "a0 a1 a2 a3 b0 b1",
		"StartFrom=Latest":           "",
		"OffsetResetStrategy=Latest": "",
		"StartFrom=3":                "a3",
		"StartFrom=99":               "",
		"StartFrom=-3":               "a1 a2 a3 b0 b1",
		"EndAt=1":                    "a0 b0",
		"StartFrom=2;EndAt=3":        "a2",
		"Partitions=1-2":             "b0 b1",
		"MaxMessages=6":              "a0 a1 a2 a3 b0 b1",
		"EndAt=2;Partitions=0,1;ReadDuration=forever": "a0 a1 b0 b1",
	} {
		g := r.Open(r.Spec(topic, properties)).Want(want)
		if s := g.Stats(); s.Done != s.Total || s.Messages != int64(len(g.Values)) {
			t.Errorf("%s: %+v", properties, s)
		}
		r.WantNotice("")
	}
	_, err := fetch.Read(r.Ctx, r.Client, r.Spec(topic, "Partitions=3"))
	r.WantError(err, sqlerr.InvalidArgument, "partition 3")
	_, err = fetch.Read(r.Ctx, r.Client, r.Spec(r.Kit.Name("missing")))
	r.WantError(err, sqlerr.UnknownTable, "missing")
}

func TestSnapshotEndsAreFixed(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(2)
	r.Kit.Send(topic, 0, "a", "b")
	g := r.Open(r.Spec(topic))
	ranges, err := fetch.Plan(r.Ctx, r.Client, r.Spec(topic, "EndAt=1"))
	r.Check(err)
	for i := range ranges {
		ranges[i].Leader = kafka.Leader{}
	}
	want := []fetch.Range{{TP: kafka.TP{Topic: topic}, Span: kafka.Span{To: 1}, LogEnd: 2}, {TP: kafka.TP{Topic: topic, Partition: 1}}}
	if !slices.Equal(ranges, want) {
		t.Errorf("plan = %v, want %v", ranges, want)
	}
	r.Kit.Send(topic, 0, "late")
	r.Kit.Send(topic, 1, "later")
	g.Want("a b").WantEnded(fetch.EndedWindow)
	if starts := g.Starts(); len(starts) != 2 {
		t.Errorf("starts = %v, want the empty partition too", starts)
	}
	spec := r.Spec(topic, "ReadDuration=forever")
	spec.Ends = map[kafka.TP]int64{{Topic: topic, Partition: 0}: 2}
	r.Open(spec).Want("a b")
}

func TestTransactionsInTheWindow(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	openTx(r, topic, "a", "b")(true)
	openTx(r, topic, "c")(false)
	if g := r.Open(r.Spec(topic)).Want("a b"); g.Commits()[0].Offset != 5 {
		t.Errorf("ended at %v, want past both markers", g.Commits())
	}
	r.Open(r.Spec(topic, "MaxMessages=2")).Want("a b")
	r.WantNotice("")

	end := openTx(r, topic, "d")
	r.Open(r.Spec(topic)).Want("a b")
	r.WantNotice("open transaction")
	r.Open(r.Spec(topic, "IsolationLevel=ReadUncommitted")).Want("a b c d")
	end(true)
	r.Open(r.Spec(topic, "StartFrom=3")).Want("d")
}

// The abort's marker lies behind the open transaction, where no fetch may go.
func TestWindowEndsInsideAnAbortedTransaction(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	r.Kit.Send(topic, 0, "a", "b")
	endFirst := openTx(r, topic, "x", "y")
	endSecond := openTx(r, topic, "z")
	endFirst(false)
	if g := r.Open(r.Spec(topic)).Want("a b"); g.Commits()[0].Offset != 4 {
		t.Errorf("ended at %v, want 4", g.Commits())
	}
	endSecond(true)
}

func TestCompactionGaps(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1, "cleanup.policy=compact", "segment.ms=60000", "min.cleanable.dirty.ratio=0")
	var records []*kgo.Record
	old := time.Now().Add(-time.Hour)
	for i, key := range "aaabbbcccc" {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte{byte(key)}, Value: []byte(strconv.Itoa(i)), Timestamp: old})
	}
	r.Kit.SendRecords(records[:2]...)
	r.Kit.SendRecords(records[2:8]...)
	r.Kit.SendRecords(records[8:]...)
	// A much later message closes the segment, which lets the broker clean it.
	r.Kit.SendRecords(&kgo.Record{Topic: topic, Key: []byte("d"), Value: []byte("x")})
	testkit.Eventually(t, "compaction", func() bool {
		if r.Kit.Cluster != nil {
			r.Kit.Cluster.Fake().Compact()
		}
		g := r.Open(r.Spec(topic))
		return g.Rest() == nil && len(g.Values) == 4
	})
	r.Open(r.Spec(topic, "EndAt=10")).Want("2 5 9")
	spec := r.Spec(topic)
	spec.Bounds.MinOffset, spec.Bounds.MaxOffset = 3, 7
	r.Open(spec).Want("5")
	r.Open(r.Spec(topic, "StartFrom=6", "EndAt=9")).Want("")
	r.Open(r.Spec(topic, "StartFrom=3", "MaxMessages=2")).Want("5 9")
}

func TestDeletedMessages(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	r.Kit.Send(topic, 0, "a", "b", "c", "d", "e")
	resumed := func(offset int64, properties ...string) fetch.ReadSpec {
		spec := r.Spec(topic, properties...)
		spec.Staged = map[kafka.TP]kafka.Commit{{Topic: topic, Partition: 0}: {Offset: offset}}
		return spec
	}
	deleteBefore(r, topic, 3)
	r.Open(r.Spec(topic)).Want("d e")
	r.Open(resumed(3)).Want("d e")
	r.WantNotice("")
	r.Open(r.Spec(topic, "StartFrom=1")).Want("d e")
	r.WantNotice("no longer")

	_, err := fetch.Read(r.Ctx, r.Client, resumed(1))
	r.WantError(err, sqlerr.DataLoss, "partition 0: offsets 1 to 2")
	_, err = fetch.Read(r.Ctx, r.Client, resumed(6))
	r.WantError(err, sqlerr.DataLoss, "past the log's end")
	r.Open(resumed(1, "OnDataLoss=Continue")).Want("d e")
	r.WantNotice("offsets 1 to 2")
	narrowed := resumed(1)
	narrowed.Bounds.MinOffset = 4
	r.Open(narrowed).Want("e")

	deleteBefore(r, topic, 5)
	r.Open(r.Spec(topic)).Want("")
}

func TestDeletionAheadOfARead(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	const n = 3000 // 24 MB, more than a read fetches ahead
	fill(r, topic, 1, n, 8<<10)
	failing, continuing := r.Open(r.Spec(topic)), r.Open(r.Spec(topic, "OnDataLoss=Continue"))
	failing.Until(10)
	continuing.Until(10)
	deleteBefore(r, topic, n-1)
	err := failing.Rest()
	r.WantError(err, sqlerr.DataLoss, fmt.Sprintf("partition 0: offsets %d to %d", len(failing.Values), n-2))
	r.Check(continuing.Rest())
	r.WantNotice("were deleted")
	if last := strings.TrimSpace(continuing.Values[len(continuing.Values)-1]); last != strconv.Itoa(n-1) {
		t.Errorf("the last value is %s", last)
	}
}

func TestTimesOutOfOrder(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	at := func(minute int) time.Time { return time.Date(2024, 5, 1, 10, minute, 0, 0, time.UTC) }
	for i, minute := range []int{0, 9, 1, 10} {
		r.Kit.SendRecords(&kgo.Record{Topic: topic, Value: []byte(strconv.Itoa(i)), Timestamp: at(minute)})
	}
	spec := r.Spec(topic)
	spec.Bounds.MinTime = at(5).UnixMilli()
	r.Open(spec).Want("1 2 3")
	spec.Bounds.MinTime = at(11).UnixMilli()
	r.Open(spec).Want("")
	r.Open(r.Spec(topic, "StartFrom=2024-05-01T10:05:00Z")).Want("1 2 3")
	r.Open(r.Spec(topic, "EndAt=2024-05-01T10:05:00Z")).Want("0")
	r.Open(r.Spec(topic, "StartFrom=2", "EndAt=2024-05-01T10:05:00Z")).Want("2")

	// A condition must not move the window's end.
	spec = r.Spec(topic, "EndAt=2024-05-01T10:05:00Z")
	spec.Bounds.MinOffset = 2
	r.Open(spec).Want("")

	live := r.Open(r.Spec(topic, "EndAt=2024-05-01T10:30:00Z", "ReadDuration=forever"))
	r.Kit.SendRecords(&kgo.Record{Topic: topic, Value: []byte("4"), Timestamp: at(29)}, &kgo.Record{Topic: topic, Value: []byte("5"), Timestamp: at(30)})
	live.Want("0 1 2 3 4")
}

// A marker has the time of its commit, long after these messages' own.
func TestMarkerTimesAreNoMessageTimes(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	openTx(r, topic, "a")(true)
	openTx(r, topic, "b")(true)
	r.Kit.Send(topic, 0, "now")
	r.Open(r.Spec(topic, "EndAt=2001-01-01T00:00:00Z")).Want("a b")
	r.Open(r.Spec(topic, "StartFrom=2001-01-01T00:00:00Z")).Want("now")
}

func TestTailFetchesOnlyTheTail(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	fill(r, topic, 1, 20000, 100)
	openTx(r, topic, "x", "y", "z")(true)
	spec := r.Spec(topic)
	spec.Spans = map[kafka.TP]kafka.Span{{Topic: topic, Partition: 0}: {From: 20000, To: 20004}}
	if s := r.Open(spec).Want("x y z").Stats(); s.Bytes > 1000 {
		t.Errorf("fetched %d bytes", s.Bytes)
	}
}

func TestMaxMessagesIsExact(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(4)
	fill(r, topic, 4, 2000, 200)
	for _, n := range []int{1, 500, 777, 1999} {
		g := r.Open(r.Spec(topic, fmt.Sprint("MaxMessages=", n)))
		r.Check(g.Rest())
		var passed int64
		for _, c := range g.Commits() {
			passed += c.Offset
		}
		if len(g.Values) != n || passed != int64(n) {
			t.Errorf("MaxMessages=%d gave %d messages and passed %d", n, len(g.Values), passed)
		}
		g.WantEnded(fetch.EndedMaxMessages)
		r.WantNotice("there are more")
	}
	g := r.Open(r.Spec(topic, "MaxMessages=2000", "ReadDuration=forever"))
	r.Check(g.Rest())
	g.WantEnded(fetch.EndedMaxMessages)
	r.WantNotice("")
}

func TestMaxReadTime(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	r.Kit.Send(topic, 0, "a")
	// Nothing is taken from these until they have run out of time.
	spec := r.Spec(topic, "MaxReadTime=20ms")
	g := r.Open(spec)
	<-g.Done()
	g.Want("").WantEnded(fetch.EndedMaxTime)
	r.WantNotice("there are more")

	spec.Complete = true
	g = r.Open(spec)
	<-g.Done()
	r.WantError(g.Rest(), sqlerr.Limit, "MaxReadTime")

	r.Open(r.Spec(topic, "StartFrom=Latest", "ReadDuration=forever", "MaxReadTime=50ms")).Want("").WantEnded(fetch.EndedMaxTime)
	r.WantNotice("")
}

func TestLiveReads(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(2)
	r.Kit.Send(topic, 0, "a")

	began := time.Now()
	r.Open(r.Spec(topic, "ReadDuration=300ms")).Want("a").WantEnded(fetch.EndedDuration)
	r.Open(r.Spec(topic, "ReadDuration=forever", "IdleTimeout=200ms")).Want("a").WantEnded(fetch.EndedIdle)
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("both ended after %v", took)
	}

	g := r.Open(r.Spec(topic, "ReadDuration=forever"))
	ahead := r.Open(r.Spec(topic, "ReadDuration=forever", "StartFrom=2", "MaxMessages=1"))
	g.Until(1)
	r.Kit.Send(topic, 1, "b")
	g.Until(2)
	ctx, cancel := context.WithCancel(r.Ctx)
	time.AfterFunc(20*time.Millisecond, cancel)
	_, err := g.Next(ctx)
	r.WantError(err, context.Canceled, "")
	r.Kit.Send(topic, 0, "c", "d")
	g.Until(4)
	ahead.Want("d")
	g.Close()
	r.WantError(g.Rest(), sqlerr.Canceled, "closed")
}

func TestLiveReadFindsTopicsAndPartitions(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	first, second := r.Kit.Topic(1), r.Kit.Name("second")
	r.Kit.Send(first, 0, "old")
	more := func(context.Context) ([]string, error) { return []string{first, second}, nil }
	properties := []string{"ReadDuration=forever", "OffsetResetStrategy=Latest", "MaxMessages=2"}
	alone, member := r.Spec(first, properties...), r.SpecFor(r.Join(r.Kit.Name("g"), first), first, properties...)
	alone.MoreTopics, member.MoreTopics = more, more
	readings := []*kafkatest.Reading{r.Open(alone), r.Open(member)}

	r.Kit.Send(r.Kit.NamedTopic(second, 1), 0, "a")
	_, err := r.Kit.Admin.UpdatePartitions(r.Ctx, 2, first)
	r.Check(err)
	testkit.Eventually(t, "the new partition", func() bool {
		kc := r.Kit.NewClient()
		defer kc.Close()
		return kc.ProduceSync(r.Ctx, &kgo.Record{Topic: first, Partition: 1, Value: []byte("b")}).FirstErr() == nil
	})
	for _, g := range readings {
		g.Want("a b")
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic := r.Kit.Topic(2)
	r.Kit.Send(topic, 0, "a", "b", "c")
	for text, want := range map[string][2]int64{"Earliest": {0, 0}, "Latest": {3, 0}, "-1": {2, 0}, "2999-01-01": {3, 0}} {
		to, err := config.ParsePoint(text)
		r.Check(err)
		got, err := fetch.Resolve(r.Ctx, r.Client, topic, nil, to)
		r.Check(err)
		if len(got) != 2 || got[kafka.TP{Topic: topic, Partition: 0}] != want[0] || got[kafka.TP{Topic: topic, Partition: 1}] != want[1] {
			t.Errorf("%s = %v, want %v", text, got, want)
		}
	}
	_, err := fetch.Resolve(r.Ctx, r.Client, topic, []int32{0}, config.Point{Kind: config.AtOffset, N: 4})
	r.WantError(err, sqlerr.InvalidArgument, "0 to 3")
	_, err = fetch.Resolve(r.Ctx, r.Client, topic, []int32{2}, config.Point{Kind: config.Latest})
	r.WantError(err, sqlerr.InvalidArgument, "no partition 2")
}

func TestSample(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	sample := func(topic string, depth int) (values []string, size int) {
		messages, err := fetch.Sample(r.Ctx, r.Client, topic, depth)
		r.Check(err)
		for _, m := range messages {
			values, size = append(values, strings.TrimSpace(string(m.Value))), size+len(m.Value)
		}
		return values, size
	}
	want := func(topic string, depth int, want string) {
		t.Helper()
		if got, _ := sample(topic, depth); strings.Join(got, " ") != want {
			t.Errorf("a sample of %d = %q, want %q", depth, got, want)
		}
	}
	topic := r.Kit.Topic(3)
	want(topic, 10, "")
	fill(r, topic, 2, 1000, 10)
	want(topic, 8, "0 2 996 998 1 3 997 999")
	for _, depth := range []int{0, 1000, 5000} {
		if got, _ := sample(topic, depth); len(got) != 1000 {
			t.Errorf("a sample of %d has %d messages", depth, len(got))
		}
	}

	topic = r.Kit.Topic(1)
	aborted := strings.Fields(strings.Repeat("x ", 20))
	openTx(r, topic, aborted...)(false)
	r.Kit.Send(topic, 0, "a", "b", "c", "d")
	openTx(r, topic, aborted...)(false)
	want(topic, 2, "a d")

	topic = r.Kit.Topic(1)
	fill(r, topic, 1, 100, 300<<10)
	if got, size := sample(topic, 100); size > fetch.SampleBytes+1<<20 || got[0] != "0" || got[len(got)-1] != "99" {
		t.Errorf("a sample of large messages has %d bytes: %q", size, got)
	}
	_, err := fetch.Sample(r.Ctx, kafkatest.NewRig(t, r.Kit, "MaxMemory=4MiB").Client, topic, 0)
	r.WantError(err, sqlerr.Limit, "RowScanDepth")
}
