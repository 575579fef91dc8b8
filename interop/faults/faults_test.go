//go:build interop && unix

// Package faults passes numbered rows through worker processes on three real
// brokers while it harms both and the link between them, and counts what comes out.
package faults

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

var rounds = flag.Int("rounds", 1, "how often the fault run goes through its faults")

const (
	totalRows        = 200_000
	messageRows      = 100
	firstPartitions  = 6
	outputPartitions = 3
	closingKey       = "end"

	// deliveryLimit is the attempt after which a share group gives a message up.
	deliveryLimit = 10
	// The run fails only when nothing at all has happened for this long.
	stallLimit = 3 * time.Minute
)

// The timeouts are short so that the run is: recovery does not depend on them.
var brokerProperties = fmt.Sprintf(`
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
group.consumer.min.session.timeout.ms=6000
group.consumer.session.timeout.ms=6000
group.share.min.session.timeout.ms=3000
group.share.session.timeout.ms=3000
group.share.record.lock.duration.ms=4000
group.share.delivery.count.limit=%d
`, deliveryLimit)

type run struct {
	t          *testing.T
	began      time.Time
	cluster    []string // the options of scripts/kafka
	kit        *testkit.Kit
	link       *testkit.Link // between the workers and the brokers
	input      string
	partitions int32 // of the input
	feeder     *kgo.Client
	java       *javaMember // nil while it is away
	crews      []*crew
	fed        int // rows
	victim     int // the last broker harmed
}

func TestFaultRun(t *testing.T) {
	r := startRun(t)
	counts := map[string]int{}
	all := slices.Repeat(faults, *rounds)
	for i, f := range all {
		// Each fault comes with a share of the input, and one is left to spare.
		share := (totalRows - r.fed) / (len(all) - i + 1)
		behind := r.fed - 2*share
		r.await("the workers to keep up", func(c *crew) bool { return c.distinct >= behind })
		if i%javaStint == javaStint-1 {
			r.toggleJava()
		}
		r.log("%s", f.name)
		counts[f.name]++
		f.strike(r, share)
	}
	r.feed(totalRows - r.fed)
	r.finish()

	r.log("%d rows in %d messages; faults: %v", totalRows, totalRows/messageRows, counts)
	for _, c := range r.crews {
		c.judge()
	}
}

func startRun(t *testing.T) *run {
	dir := t.TempDir()
	properties := filepath.Join(dir, "broker.properties")
	if err := os.WriteFile(properties, []byte(brokerProperties), 0o600); err != nil {
		t.Fatal(err)
	}
	r := &run{t: t, began: time.Now(), cluster: []string{
		"--port", strconv.Itoa(testkit.FreePorts(t, 6)), "--nodes", "3", "--dir", filepath.Join(dir, "kafka"), "--properties", properties,
	}}
	t.Cleanup(func() { r.kafka("stop") })
	r.kit = testkit.On(t, strings.Split(r.kafka("start"), ",")...)
	r.link = testkit.NewLink(t, 0)
	fronts := r.link.Front(r.kit.Brokers...)
	r.input, r.partitions, r.feeder = r.kit.Topic(firstPartitions), firstPartitions, r.kit.Client
	r.feed(firstPartitions * messageRows) // for the table to have columns
	for _, w := range ways {
		c := newCrew(t, r.kit, fronts, w, r.input)
		r.crews = append(r.crews, c)
		// The groups start at the end wherever they have no offset, so that they
		// would miss the first messages of a partition not known to be an added one.
		db := open(t, r.kit.DSN("Timeout=120", "ConsumerGroupId="+c.group, w.properties))
		testkit.Rows(t, db, "CALL SeekOffset(?, 'Earliest')", r.input)
		for range 3 {
			c.hire()
		}
	}
	return r
}

func open(t *testing.T, dsn string) *sql.DB {
	db, err := sql.Open("kafka", dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func (r *run) log(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%3.0f s: %s", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

func (r *run) kafka(args ...string) string {
	return kafkaScript(r.t, slices.Concat(r.cluster, args)...)
}

func kafkaScript(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command(filepath.Join(testkit.Root(), "scripts", "kafka"), args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("scripts/kafka %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// feed writes about n more rows, as JSON Lines in whole messages.
func (r *run) feed(n int) {
	var records []*kgo.Record
	for range n / messageRows {
		record := &kgo.Record{Topic: r.input, Partition: int32(r.fed/messageRows) % r.partitions}
		for range messageRows {
			record.Value = fmt.Appendf(record.Value, "{\"n\":%d}\n", r.fed)
			r.fed++
		}
		records = append(records, record)
	}
	if err := r.feeder.ProduceSync(r.t.Context(), records...).FirstErr(); err != nil {
		r.t.Fatal(err)
	}
}

// finish waits until the groups have nothing left, ends the workers, and has
// all of their output counted.
func (r *run) finish() {
	for _, c := range r.crews {
		r.until("group "+c.group+" to reach the input's end", func(ctx context.Context) bool { return r.caughtUp(ctx, c) })
		r.log("%s has reached the end", c.name)
		c.retire((*worker).dismiss)
	}
	if r.java != nil {
		r.toggleJava()
	}
	r.await("the workers to stop", func(c *crew) bool { return len(c.workers) == 0 })
	for _, c := range r.crews {
		for p := range int32(outputPartitions) {
			r.kit.SendRecords(&kgo.Record{Topic: c.output, Partition: p, Key: []byte(closingKey)})
		}
	}
	r.await("the output to be counted", func(c *crew) bool { return c.ends == outputPartitions })
}

// caughtUp asks the brokers whether a crew's group is done with every message.
func (r *run) caughtUp(ctx context.Context, c *crew) bool {
	var done int64
	if c.name == "share" {
		// The lag is exact, while the start offset is stored lazily.
		groups, _ := r.kit.Admin.DescribeShareGroupOffsets(ctx, c.group)
		for _, o := range groups[c.group].Offsets[r.input] {
			if o.Err == nil && o.Lag == 0 {
				done++
			}
		}
		return done == int64(r.partitions)
	}
	offsets, _ := r.kit.Admin.FetchOffsets(ctx, c.group)
	for _, o := range offsets[r.input] {
		done += o.At
	}
	return done == totalRows/messageRows
}

// await waits until done is true of every crew.
func (r *run) await(what string, done func(*crew) bool) {
	r.until(what, func(context.Context) bool { return !r.someCrew(func(c *crew) bool { return !done(c) }) })
}

// someCrew reports whether something is true of some crew.
func (r *run) someCrew(is func(*crew) bool) bool {
	return slices.ContainsFunc(r.crews, func(c *crew) bool { return locked(c, func() bool { return is(c) }) })
}

// until waits for as long as new rows keep coming out.
func (r *run) until(what string, done func(context.Context) bool) {
	for seen, since := -1, time.Now(); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Second)
		ok := done(ctx)
		cancel()
		if ok {
			return
		}
		rows := 0
		for _, c := range r.crews {
			rows += locked(c, func() int { return c.distinct })
		}
		if rows != seen {
			seen, since = rows, time.Now()
		}
		if r.t.Failed() || time.Since(since) > stallLimit {
			for _, c := range r.crews {
				r.t.Log(locked(c, c.report))
			}
			r.t.Fatalf("gave up waiting for %s, with %d rows fed", what, r.fed)
		}
	}
}

// report tells the counts, and the errors that workers recovered from.
func (c *crew) report() string {
	text := fmt.Sprintf("%-6s  %d rows out, %d missing, %d repeated, at most %d attempts",
		c.name, c.written, totalRows-c.distinct, c.written-c.distinct, c.attempts)
	if c.byJava > 0 {
		text += fmt.Sprintf(", %d written by Java", c.byJava)
	}
	for _, failure := range slices.Sorted(maps.Keys(c.failures)) {
		text += fmt.Sprintf("\n\t%d times: %.160s", c.failures[failure], failure)
	}
	return text
}

func (c *crew) judge() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.t.Log(c.report())
	if n := slices.Index(c.copies, 0); n >= 0 {
		c.t.Errorf("%s lost rows, of which the first is %d", c.name, n)
	}
	if n := slices.IndexFunc(c.copies, func(n int) bool { return n > 1 }); n >= 0 && c.name == "tx" {
		c.t.Errorf("tx repeated rows, of which the first is %d", n)
	}
	if c.name == "listen" && c.byJava == 0 {
		c.t.Error("the Java member never had rows to copy")
	}
	// A share group is done with a message that is accepted, rejected or given
	// up. The workers reject none.
	if c.attempts >= deliveryLimit {
		c.t.Errorf("%s used up a message's attempts, so it may not have been accepted", c.name)
	}
}
