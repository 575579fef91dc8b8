//go:build cgo && unix

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// TestRecipes follows each section of docs/recipes.md with the page's own files and commands.
func TestRecipes(t *testing.T) {
	t.Parallel()
	checks := map[string]func(*recipe){
		"A nightly report":         checkNightlyReport,
		"A worker":                 checkWorker,
		"A dashboard":              checkDashboard,
		"Debezium's current state": checkDebezium,
		"Replaying dead letters":   checkReplay,
	}
	sections := strings.Split(testkit.Pages(t)["docs/recipes.md"], "\n## ")[1:]
	if len(sections) != len(checks) {
		t.Fatalf("the page has %d recipes, and the test %d", len(sections), len(checks))
	}
	for _, section := range sections {
		title, text, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			if checks[title] == nil {
				t.Fatal("this recipe has no check")
			}
			r := newRecipe(t, text)
			checks[title](r)
			r.wantAllUsed()
		})
	}
}

func shopOrder(id int, status, total string) string {
	return fmt.Sprintf(`{"id":%d,"status":%q,"total":%s,"customer":{"city":"Oslo"}}`, id, status, total)
}

func checkNightlyReport(r *recipe) {
	// Each night has a later status, so the rows keep their order if midnight passes.
	wantSales := func(rows string) {
		r.t.Helper()
		anyDay := regexp.MustCompile(`\d{4}-\d\d-\d\d`).ReplaceAllString(r.read("sales.csv"), "DAY")
		r.want(anyDay, "day,status,orders,revenue\n"+rows)
	}
	r.NamedTopic("orders", 2)
	r.run("CreateTopic")

	r.Send("orders", 0, shopOrder(1, "new", "0.1"))
	r.Send("orders", 1, shopOrder(2, "new", "0.2"))
	const firstNight = "DAY,new,2,0.3\n"
	for range 2 {
		r.run("nightly.sql")
		wantSales(firstNight)
	}

	r.Send("orders", 0, shopOrder(3, "paid", "30"))
	r.failAtCommit("nightly.sql")
	wantSales(firstNight)

	r.Send("orders", 1, shopOrder(4, "paid", "12.5"), shopOrder(5, "shipped", "7.25"))
	r.run("nightly.sql")
	wantSales(firstNight + "DAY,paid,2,42.5\nDAY,shipped,1,7.25\n")
}

func checkWorker(r *recipe) {
	// The module's folder gives the program its imports.
	build := exec.CommandContext(r.t.Context(), "go", "build", "-o", r.dir, filepath.Join(r.dir, r.use("worker.go")))
	build.Dir = testkit.Root()
	if out, err := build.CombinedOutput(); err != nil {
		r.t.Fatalf("%v: %s", err, out)
	}
	r.NamedTopic("orders", 1)
	r.Send("orders", 0, shopOrder(1, "paid", "40.5"), shopOrder(2, "cancelled", "9"))

	first := r.start("./worker")
	first.await("order 1")
	r.Send("orders", 0, shopOrder(3, "paid", "12.5"))
	first.await("order 3")
	r.want(first.stop(), "order 1 to Oslo: 40.50\norder 3 to Oslo: 12.50\n")

	r.Send("orders", 0, shopOrder(4, "paid", "7"))
	second := r.start("./worker")
	second.await("order 4")
	r.want(second.stop(), "order 4 to Oslo: 7.00\n")
}

func checkDashboard(r *recipe) {
	minute := time.Now().UTC().Truncate(time.Minute).Add(-3 * time.Minute)
	send := func(after time.Duration, status string) {
		r.SendRecords(&kgo.Record{Topic: "orders", Timestamp: minute.Add(after), Value: []byte(shopOrder(1, status, "5"))})
	}
	r.NamedTopic("orders", 1)
	send(-time.Hour, "paid")
	send(0, "paid")
	send(time.Second, "cancelled")
	send(59*time.Second, "new")
	send(2*time.Minute, "paid")
	r.run("CREATE OR REPLACE VIEW")

	gateway := r.start(r.command("kafkasql serve") + " --listen 127.0.0.1:0")
	address := gateway.await(`address=(\S+) `)[1]
	panel, err := pgx.Connect(r.t.Context(), "postgres://panel@"+address+"/kafka")
	if err != nil {
		r.t.Fatal(err)
	}
	wantCounts := func(first, last int) {
		r.t.Helper()
		rows, _ := panel.Query(r.t.Context(), r.read("per-minute.sql"))
		var got string
		var at time.Time
		var count int
		if _, err := pgx.ForEachRow(rows, []any{&at, &count}, func() error {
			got += fmt.Sprintln(at.Sub(minute), count)
			return nil
		}); err != nil {
			r.t.Fatal(err)
		}
		r.want(got, fmt.Sprintf("0s %d\n2m0s %d\n", first, last))
	}
	wantCounts(2, 1)
	send(2*time.Minute, "paid")
	send(30*time.Second, "paid") // a late one
	wantCounts(3, 2)
	_ = panel.Close(r.t.Context())
	gateway.stop()

	chart := r.start(r.command("--watch"))
	chart.await(minute.Format("15:04") + `:00\+00 +3 +█+\n.* 2 +█`)
	chart.stop()
}

func checkDebezium(r *recipe) {
	const (
		topic     = "shop.public.customers"
		keySchema = `{"type":"struct","name":"shop.public.customers.Key","optional":false,"fields":[{"type":"int32","optional":false,"field":"id"}]}`
		row       = `"type":"struct","name":"shop.public.customers.Value","optional":true,"fields":[` +
			`{"type":"int32","optional":false,"field":"id"},{"type":"string","optional":true,"field":"name"},` +
			`{"type":"int32","optional":true,"name":"io.debezium.time.Date","version":1,"field":"since"}]`
		valueSchema = `{"type":"struct","name":"shop.public.customers.Envelope","optional":false,"fields":[` +
			`{` + row + `,"field":"before"},{` + row + `,"field":"after"},` +
			`{"type":"struct","optional":false,"fields":[{"type":"string","optional":false,"field":"table"}],"field":"source"},` +
			`{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"}]}`
	)
	customer := func(id int, name string) string { return fmt.Sprintf(`{"id":%d,"name":%q,"since":20454}`, id, name) }
	changes := []struct {
		id                int
		op, before, after string // a tombstone has no op
	}{
		{1, "r", "null", customer(1, "Harbour")},
		{2, "r", "null", customer(2, "Juniper")},
		{3, "c", "null", customer(3, "Copper")},
		{4, "c", "null", customer(4, "Lantern")},
		{1, "u", "null", customer(1, "Harbour Hotel")},
		{2, "d", `{"id":2,"name":null,"since":null}`, "null"},
		{id: 2},
		{3, "d", `{"id":3,"name":null,"since":null}`, "null"}, // as with tombstones.on.delete=false
		{4, "d", `{"id":4,"name":null,"since":null}`, "null"},
		{id: 4},
		{4, "c", "null", customer(4, "Meadow")},
	}
	r.NamedTopic(topic, 1)
	for _, converter := range []struct {
		hasSchemas bool
		since      string
	}{{true, "2026-01-01"}, {false, "20454"}} {
		encode := func(schema, payload string) []byte {
			if converter.hasSchemas {
				payload = `{"schema":` + schema + `,"payload":` + payload + `}`
			}
			return []byte(payload)
		}
		r.Recreate(topic)
		for _, c := range changes {
			record := &kgo.Record{Topic: topic, Key: encode(keySchema, fmt.Sprintf(`{"id":%d}`, c.id))}
			if c.op != "" {
				const event = `{"before":%s,"after":%s,"source":{"table":"customers"},"op":%q,"ts_ms":1767225600000}`
				record.Value = encode(valueSchema, fmt.Sprintf(event, c.before, c.after, c.op))
			}
			r.SendRecords(record)
		}
		r.want(r.run("latest."), fmt.Sprintf("id,name,since\n1,Harbour Hotel,%[1]s\n4,Meadow,%[1]s\n", converter.since))
	}
}

func checkReplay(r *recipe) {
	headers := []kgo.RecordHeader{{Key: "try", Value: []byte("1")}, {Key: "try", Value: []byte{0xff, 0}}, {Key: "none"}, {Key: "empty", Value: []byte{}}}
	letters := []*kgo.Record{
		{Key: []byte("spaced"), Value: []byte(`{ "total": 1.10 }`), Headers: headers},
		{Key: []byte("malformed"), Value: []byte(`{"id":`)},
		{Key: []byte("tombstone")},
		{Key: []byte{0, 0xfe}, Value: []byte{0, 0, 0, 0, 7, 0x80}},
		{Value: []byte{}},
		{Key: []byte("later"), Value: []byte(shopOrder(9, "paid", "1"))},
	}
	for i, letter := range letters {
		letter.Topic, letter.Partition = "orders.dlq", int32(i%2)
	}
	early, late := letters[:5], letters[5:]
	wantWaiting := func(count int) {
		r.t.Helper()
		const headingLines = 2
		if listed := r.run("SELECT _partition"); strings.Count(listed, "\n") != headingLines+count {
			r.t.Errorf("want %d dead letters, got:\n%s", count, listed)
		}
	}
	wantCopies := func(want []*kgo.Record) {
		r.t.Helper()
		r.want(describeRecords(r.consume("orders")), describeRecords(want))
	}
	r.NamedTopic("orders", 1)
	r.NamedTopic("orders.dlq", 2)
	r.SendRecords(early...)

	wantWaiting(len(early))
	r.failAtCommit("replay.sql")
	wantCopies(nil)
	wantWaiting(len(early))
	for range 2 {
		r.run("replay.sql")
		wantCopies(early)
	}

	r.SendRecords(late...)
	wantWaiting(len(late))
	r.run("replay.sql")
	wantCopies(letters)
}

// describeRecords tells nil from empty, and ignores the records' order.
func describeRecords(records []*kgo.Record) string {
	var lines []string
	for _, m := range records {
		lines = append(lines, fmt.Sprintf("%#v %#v %#v", m.Key, m.Value, append([]kgo.RecordHeader{}, m.Headers...)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
