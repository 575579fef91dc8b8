//go:build cgo

package analytics

import (
	"fmt"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// Each statement reads a million rows from memory.
func BenchmarkStatement(b *testing.B) {
	facts := exectest.Table(b, "facts", "id BIGINT | city TEXT | note TEXT | amount DOUBLE | price DECIMAL | loose DECIMAL | at TIMESTAMPTZ | items JSON")
	facts.Columns[4].Precision, facts.Columns[4].Scale = 10, 2
	for i := range int64(1_000_000) {
		price := batch.Value{Type: batch.Decimal, Bytes: fmt.Append(nil, i%1000, ".25")}
		facts.Rows.AppendRow(batch.OfInt(i%1000), batch.OfText(fmt.Sprint("city ", i%50)), batch.OfText(fmt.Sprint("a longer note, number ", i)),
			batch.OfFloat(float64(i)), price, price, batch.Value{Type: batch.TimestampTZ, Int: 1_700_000_000 + i},
			batch.Value{Type: batch.JSON, Bytes: fmt.Appendf(nil, `[{"sku":"s%d","n":1,"note":"some text"},{"sku":"s%d","n":2}]`, i%100, i%7)})
	}
	r := newRunner(b, facts)
	for _, c := range [][2]string{
		{"scan", "SELECT max(id) FROM facts"},
		{"join", "SELECT g % 10, city, sum(amount) FROM facts JOIN generate_series(0, 999) g ON g = id GROUP BY 1, 2"},
		{"like", "SELECT count(*) FROM facts WHERE note LIKE '%99%'"},
		{"days", "SELECT to_char(date_trunc('day', at), 'YYYY-MM-DD'), count(*) FROM facts GROUP BY 1"},
		{"fixed decimal", "SELECT sum(price * 2) FROM facts"},
		{"loose decimal", "SELECT sum(loose) FROM facts"},
		{"elements", "SELECT e->>'sku', max(e->>'n') FROM facts, json_array_elements(items) e GROUP BY 1"},
		{"first rows", "SELECT id, note FROM facts QUALIFY row_number() OVER (PARTITION BY id ORDER BY at DESC) = 1"},
		{"distinct on", "SELECT DISTINCT ON (id) id, note FROM facts ORDER BY id, at DESC"},
		{"mixed scales", "SELECT sum(CASE WHEN id > 5 THEN price ELSE 0 END) FROM facts"},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				if err := r.run(c[1]).Err; err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// With little memory DuckDB picks the messages, and otherwise Go does.
func BenchmarkLatest(b *testing.B) {
	events := exectest.Table(b, "events", "n BIGINT | "+metaHeader+" | _row BIGINT")
	for i := range int64(1_000_000) {
		key := i * 7919 % 200_000
		events.Rows.AppendRow(batch.OfInt(i), batch.OfInt(key%4), batch.OfInt(i), batch.Value{Type: batch.TimestampTZ, Int: i},
			batch.OfText(fmt.Sprint("user-", key)), batch.OfText("events"), batch.OfBytes([]byte("{}")), batch.OfInt(0))
	}
	r := newRunner(b, events)
	for _, maxMemory := range []int64{64 << 20, 1 << 30} {
		b.Run(fmt.Sprint(maxMemory>>20, "MiB"), func(b *testing.B) {
			r.query.MaxMemory = maxMemory
			for b.Loop() {
				if err := r.run("SELECT sum(n) FROM latest.events").Err; err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
