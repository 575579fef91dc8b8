package serialization_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

type order struct {
	ID       int64     `json:"id" xml:"id"`
	Customer string    `json:"customer" xml:"customer"`
	Status   string    `json:"status" xml:"status"`
	Amount   float64   `json:"amount" xml:"amount"`
	Quantity int64     `json:"quantity" xml:"quantity"`
	Paid     bool      `json:"paid" xml:"paid"`
	Country  string    `json:"country" xml:"country"`
	Created  time.Time `json:"created" xml:"created"`
	Note     string    `json:"note" xml:"note"`
}

type twoFields struct {
	Status string  `json:"status" xml:"status"`
	Amount float64 `json:"amount" xml:"amount"`
}

// orders returns 1,000 rows, enough to defeat the branch predictor: as JSON of about
// 180 bytes each, as XML, or as CSV of 100 rows a message.
func orders(format string) (messages []string) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 1000 {
		o := order{
			r.Int64N(1e7), fmt.Sprint("customer-", r.IntN(1e5)), list("new", "paid", "shipped", "returned")[r.IntN(4)], float64(r.IntN(1e5)) / 100,
			r.Int64N(20), r.IntN(2) == 0, list("DE", "FR", "US")[r.IntN(3)], time.Unix(1.7e9+r.Int64N(1e7), 0).UTC(), "leave at the door"[:8+r.IntN(10)],
		}
		var text []byte
		switch format {
		case "JSON":
			text, _ = json.Marshal(o)
		case "XML":
			text, _ = xml.Marshal(o)
		default:
			if i%100 == 0 {
				messages = append(messages, "id,customer,status,amount,quantity,paid,country,created,note\n")
			}
			messages[i/100] += fmt.Sprintf("%d,%s,%s,%v,%d,%t,%s,%s,%s\n", o.ID, o.Customer, o.Status, o.Amount, o.Quantity, o.Paid, o.Country, o.Created.Format(time.RFC3339), o.Note)
			continue
		}
		messages = append(messages, string(text))
	}
	return messages
}

// decodeAll returns a function that decodes the messages into reused vectors.
func decodeAll(t testing.TB, messages []string, names ...string) func() {
	codec := infer(t, options{}, messages...)
	w, out := wanting(t, codec, names...)
	decoder, all, ctx := codec.NewDecoder(w), toBytes(messages), t.Context()
	return func() {
		for i := range out {
			out[i].Reset(out[i].Type)
		}
		for _, message := range all {
			if _, err := decoder.Decode(ctx, message, out); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	for _, format := range list("JSON", "CSV", "XML") {
		if n := testing.AllocsPerRun(5, decodeAll(t, orders(format))); n > 10 {
			t.Errorf("1,000 rows of %s take %v allocations", format, n)
		}
	}
}

func perRow(b *testing.B, name string, thousandRows func()) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			thousandRows()
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/1000, "ns/row")
	})
}

func unmarshalAll[T any](b *testing.B, messages [][]byte, unmarshal func([]byte, any) error) func() {
	return func() {
		for _, message := range messages {
			if err := unmarshal(message, new(T)); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, format := range list("JSON", "CSV", "XML") {
		messages := orders(format)
		all := toBytes(messages)
		perRow(b, format+"/two", decodeAll(b, messages, "status", "amount"))
		perRow(b, format+"/all", decodeAll(b, messages))
		switch format {
		case "JSON":
			perRow(b, "JSON/library-two", unmarshalAll[twoFields](b, all, json.Unmarshal))
			perRow(b, "JSON/library-all", unmarshalAll[order](b, all, json.Unmarshal))
		case "XML":
			perRow(b, "XML/library-two", unmarshalAll[twoFields](b, all, xml.Unmarshal))
			perRow(b, "XML/library-all", unmarshalAll[order](b, all, xml.Unmarshal))
		default:
			perRow(b, "CSV/library-two", func() {
				for _, message := range all {
					in := csv.NewReader(bytes.NewReader(message))
					in.ReuseRecord = true
					for record, err := in.Read(); err == nil; record, err = in.Read() {
						_, _ = strconv.ParseFloat(record[3], 64)
					}
				}
			})
		}
	}
}

func BenchmarkInfer(b *testing.B) {
	for _, format := range list("JSON", "CSV", "XML") {
		messages := orders(format)
		perRow(b, format, func() { infer(b, options{}, messages...) })
	}
	lines := strings.Split(strings.Join(orders("CSV"), ""), "\n")
	perRow(b, "CSV/lines", func() { infer(b, options{}, lines...) })
}

func BenchmarkEncode(b *testing.B) {
	for _, format := range list("JSON", "CSV", "XML") {
		messages := orders(format)
		codec := infer(b, options{}, messages...)
		w, out := wanting(b, codec)
		_, err := codec.NewDecoder(w).Decode(b.Context(), []byte(messages[0]), out)
		encoder, _ := codec.NewEncoder(b.Context(), schema.WithoutWholes(codec.Columns()))
		var row []batch.Value
		for _, v := range out {
			row = append(row, v.Value(0))
		}
		var buf []byte
		perRow(b, format, func() {
			for range 1000 {
				if buf, err = encoder.Encode(buf[:0], row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
