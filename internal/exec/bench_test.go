package exec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// events has values in no order, so that no branch on them can be guessed. at rises
// over thirty days, and born is anywhere in forty years.
func events(t testing.TB, rows int) *bridgetest.Table {
	table := exectest.Table(t, "events", "id BIGINT | uid BIGINT | quantity BIGINT | country TEXT | kind TEXT | coupon TEXT | "+
		"session TEXT | url TEXT | weight DOUBLE | price DECIMAL | at TIMESTAMPTZ | born TIMESTAMPTZ | device JSON")
	r := rand.New(rand.NewPCG(1, 2))
	for id := range int64(rows) {
		uid := r.Int64N(int64(rows) / 5)
		coupon := batch.OfText(fmt.Sprint("SAVE", r.IntN(50)))
		if r.IntN(3) > 0 {
			coupon = batch.NullOf(batch.Text)
		}
		table.Rows.AppendRow(batch.OfInt(id), batch.OfInt(uid), batch.OfInt(1+r.Int64N(9)),
			batch.OfText(fmt.Sprintf("%c%c", 'A'+r.IntN(6), 'A'+r.IntN(5))),
			batch.OfText(oneOf(r, "view", "click", "add_to_cart", "purchase", "refund")), coupon,
			batch.OfText(fmt.Sprintf("session-%x", uid*7919)),
			batch.OfText(fmt.Sprintf("https://shop.example/%s/%d", oneOf(r, "product", "search", "cart"), r.IntN(300))),
			batch.OfFloat(100*r.Float64()),
			batch.Value{Bytes: batch.TrimDecimal(fmt.Appendf(nil, "%d.%02d", r.IntN(oneOf(r, 10, 100, 2000)), r.IntN(100)))},
			batch.Value{Int: now.Unix() + id*30*86400/int64(rows) + r.Int64N(5), Nanos: 1e6 * r.Int32N(1000)},
			batch.Value{Int: r.Int64N(40 * 365 * 86400)},
			batch.Value{Bytes: fmt.Appendf(nil, `{"os":%q,"version":%d,"mobile":true}`, oneOf(r, "ios", "android", "linux"), r.IntN(20))})
	}
	return table
}

var benchmarks = [][2]string{
	{"star", "* FROM events"},
	{"filter", "id, weight * 2 FROM events WHERE weight > 80 AND kind <> 'view'"},
	{"equal", "count(*) FROM events WHERE kind = 'purchase'"},
	{"and", "count(*) FROM events WHERE quantity > 4 AND weight < 50 AND country = 'AB'"},
	{"or", "count(*) FROM events WHERE quantity > 7 OR coupon IS NOT NULL"},
	{"in text", "count(*) FROM events WHERE country IN ('AB', 'CD', 'EE')"},
	{"in bigint", "count(*) FROM events WHERE quantity IN (1, 4, 7)"},
	{"like prefix", "count(*) FROM events WHERE coupon LIKE 'SAVE1%'"},
	{"like inside", "count(*) FROM events WHERE url LIKE '%/cart/%'"},
	{"ilike", "count(*) FROM events WHERE url ILIKE '%/Cart/%'"},
	{"compare time", "count(*) FROM events WHERE born >= '1990-01-01' AND born < '2000-01-01'"},
	{"compare decimal", "count(*) FROM events WHERE price > 50"},
	{"by text", "kind, count(*) FROM events GROUP BY 1"},
	{"by long text", "url, count(*) FROM events GROUP BY 1"},
	{"by bigint", "quantity, count(*) FROM events GROUP BY 1"},
	{"by two", "country, kind, count(*) FROM events GROUP BY 1, 2"},
	{"by nullable", "coupon, count(*) FROM events GROUP BY 1"},
	{"sum bigint", "sum(quantity), avg(uid) FROM events"},
	{"sum double", "sum(weight) FROM events"},
	{"sum decimal", "sum(price) FROM events"},
	{"sum product", "sum(price * quantity) FROM events"},
	{"sum round", "sum(round(price * 1.19, 2)) FROM events"},
	{"sum quotient", "sum(price / quantity) FROM events"},
	{"sum cast", "sum(price::float8) FROM events"},
	{"sum fit", "sum(price::numeric(12, 2)) FROM events"},
	{"sum from double", "sum((quantity / 4::float8)::numeric) FROM events"},
	{"sum fit from double", "sum((uid / 100::float8)::numeric(12, 2)) FROM events"},
	{"sum round double", "sum(round(weight::numeric, 2)) FROM events"},
	{"extremes", "min(uid), max(weight), max(at) FROM events"},
	{"extreme decimal", "min(price), max(price) FROM events"},
	{"report", "country, count(*), sum(price), avg(price), max(weight) FROM events WHERE kind <> 'view' GROUP BY 1"},
	{"aggregate filter", "count(*) FILTER (WHERE kind = 'view'), sum(quantity) FILTER (WHERE weight > 50) FROM events"},
	{"case bigint", "sum(CASE WHEN kind = 'click' THEN 1 ELSE 0 END) FROM events"},
	{"case decimal", "sum(CASE WHEN quantity > 4 THEN price ELSE 0 END) FROM events"},
	{"case text", "CASE WHEN weight < 30 THEN 'light' WHEN weight < 70 THEN 'medium' ELSE 'heavy' END, count(*) FROM events GROUP BY 1"},
	{"coalesce", "coalesce(coupon, 'none'), count(*) FROM events GROUP BY 1"},
	{"histogram", "floor(price / 100), count(*) FROM events GROUP BY 1"},
	{"date_trunc", "date_trunc('hour', at), count(*) FROM events GROUP BY 1"},
	{"date_trunc scattered", "date_trunc('month', born), count(*) FROM events GROUP BY 1"},
	{"date_trunc zone", "date_trunc('day', at AT TIME ZONE 'Europe/Paris'), count(*) FROM events GROUP BY 1"},
	{"date_bin", "date_bin('15 minutes', at, '2000-01-01'), count(*) FROM events GROUP BY 1"},
	{"extract", "extract(hour FROM at), count(*) FROM events GROUP BY 1"},
	{"extract scattered", "extract(dow FROM born), count(*) FROM events GROUP BY 1"},
	{"date", "at::date, count(*) FROM events GROUP BY 1"},
	{"to_char", "to_char(at, 'YYYY-MM-DD'), count(*) FROM events GROUP BY 1"},
	{"elapsed", "avg(extract(epoch FROM at - born)) FROM events"},
	{"upper", "upper(kind), count(*) FROM events GROUP BY 1"},
	{"lower", "count(lower(session)) FROM events"},
	{"length", "avg(length(url)) FROM events"},
	{"split_part", "split_part(url, '/', 4), count(*) FROM events GROUP BY 1"},
	{"regexp", "count(*) FROM events WHERE url ~ 'cart/[0-9]$'"},
	{"concat", "count(country || kind) FROM events"},
	{"scalar", "sum(abs(uid - 500)) FROM events"},
	{"json", "device ->> 'os', count(*) FROM events GROUP BY 1"},
	{"distinct bigint", "count(DISTINCT uid) FROM events"},
	{"distinct text", "count(DISTINCT session) FROM events"},
	{"distinct by", "kind, count(DISTINCT uid) FROM events GROUP BY 1"},
	{"distinct rows", "DISTINCT country, kind FROM events"},
	{"many groups", "uid, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 10"},
	{"many sums", "session, sum(price) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 10"},
	{"top double", "* FROM events ORDER BY weight DESC LIMIT 10"},
	{"top decimal", "id FROM events ORDER BY price DESC, id LIMIT 10"},
	{"top latest", "id, url FROM events ORDER BY at DESC LIMIT 10"},
	{"sort", "id FROM events ORDER BY uid"},
}

// BenchmarkSelect adds up the quickest run of each batch, which others on the machine
// have disturbed least.
func BenchmarkSelect(b *testing.B) { benchmarkSelect(b, false) }

// BenchmarkCoded has texts with codes, as the cache gives them.
func BenchmarkCoded(b *testing.B) { benchmarkSelect(b, true) }

func benchmarkSelect(b *testing.B, fromCache bool) {
	table := events(b, 1_000_000)
	for _, c := range benchmarks {
		b.Run(c[0], func(b *testing.B) {
			plan := compileFor(b, "SELECT "+c[1], on(table))
			batches := exectest.Batches(table.Rows, plan.Used, 2048)
			if fromCache {
				spell(batches)
			}
			quickest := slices.Repeat([]time.Duration{time.Hour}, len(batches)+1)
			for b.Loop() {
				// Two workers take turns, so that their merge counts too.
				workers := []*exec.Worker{plan.NewWorker(), plan.NewWorker()}
				for i := range quickest {
					began := time.Now()
					var err error
					switch {
					case i < len(batches) && plan.Blocking:
						_, err = workers[i%2].Consume(batches[i])
					case i < len(batches):
						_, _, err = workers[i%2].Apply(batches[i])
					case plan.Blocking:
						_, err = plan.Finish(b.Context(), workers)
					}
					if err != nil {
						b.Fatal(err)
					}
					quickest[i] = min(quickest[i], time.Since(began))
				}
			}
			var total time.Duration
			for _, d := range quickest {
				total += d
			}
			b.ReportMetric(float64(total)/float64(table.Rows.Len), "ns/row")
		})
	}
}

// BenchmarkPartial is the price of a partial for 8,192 rows, on top of consuming them.
func BenchmarkPartial(b *testing.B) {
	table := events(b, 8192)
	for _, c := range [][2]string{
		{"total", "count(*), sum(price) FROM events"},
		{"150 groups", "country, kind, count(*), sum(price), max(weight) FROM events GROUP BY 1, 2"},
		{"top", "* FROM events ORDER BY weight DESC LIMIT 10"},
	} {
		b.Run(c[0], func(b *testing.B) {
			plan := compileFor(b, "SELECT "+c[1], on(table))
			w := plan.NewWorker()
			_, err := w.Consume(exectest.Batches(table.Rows, plan.Used, table.Rows.Len)[0])
			for b.Loop() && err == nil {
				err = w.AddPartial(w.TakePartial())
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkFinish is the wait after the last row, while workers are merged.
func BenchmarkFinish(b *testing.B) {
	const count = 2
	table := events(b, 1_000_000)
	for _, c := range [][2]string{
		{"distinct", "kind, count(DISTINCT session) FROM events GROUP BY 1"},
		{"groups", "session, count(*), sum(quantity) FROM events GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10"},
	} {
		b.Run(c[0], func(b *testing.B) {
			plan := compileFor(b, "SELECT "+c[1], on(table))
			batches := exectest.Batches(table.Rows, plan.Used, 2048)
			for b.Loop() {
				b.StopTimer()
				workers := make([]*exec.Worker, count)
				for i := range workers {
					workers[i] = plan.NewWorker()
				}
				for i, rows := range batches {
					if _, err := workers[i%count].Consume(rows); err != nil {
						b.Fatal(err)
					}
				}
				b.StartTimer()
				finished(b, plan, workers...)
			}
		})
	}
}
