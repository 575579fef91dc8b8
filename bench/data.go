package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	partitions    = 4
	bulkRows      = 100
	customerCount = 10_000
)

var (
	cities   = strings.Fields("Oslo Lima Accra Hanoi Perth Quito Riga Tunis Osaka Porto Denver Lyon Pune Graz Cork Malmö")
	statuses = strings.Fields("placed paid packed shipped delivered returned")
)

// order is the row of every format. As flat JSON it has about 180 bytes.
type order struct {
	XMLName    xml.Name  `json:"-" xml:"order"`
	ID         int64     `json:"id" xml:"id,attr"`
	CustomerID int64     `json:"customer_id" xml:"customer_id"`
	City       string    `json:"city" xml:"city"`
	Status     string    `json:"status" xml:"status"`
	Amount     float64   `json:"amount" xml:"amount"`
	Quantity   int64     `json:"quantity" xml:"quantity"`
	Gift       bool      `json:"gift" xml:"gift"`
	CreatedAt  time.Time `json:"created_at" xml:"created_at"`
	Note       string    `json:"note" xml:"note"`
}

func cityOf(customer int64) string { return cities[customer%int64(len(cities))] }

// orderAt returns the same order for the same number.
func orderAt(n int) order {
	var random rand.PCG
	random.Seed(1, uint64(n))
	bits := random.Uint64()
	customer := int64(bits % customerCount)
	return order{
		ID: int64(n), CustomerID: customer, City: cityOf(customer), Status: statuses[bits>>16%uint64(len(statuses))],
		Amount: float64(bits>>24%4000) / 4, Quantity: int64(1 + bits>>40%9), Gift: bits>>48%10 == 0,
		CreatedAt: time.Unix(1_767_225_600+int64(n), 0).UTC(), Note: fmt.Sprintf("ref %016x", random.Uint64()),
	}
}

// totals is the answer of the GROUP BY.
type totals map[string]*total

type total struct {
	orders int64
	amount float64
}

func (t totals) add(city string, orders int64, amount float64) {
	sum := t[city]
	if sum == nil {
		sum = &total{}
		t[strings.Clone(city)] = sum
	}
	sum.orders, sum.amount = sum.orders+orders, sum.amount+amount
}

// addWhole puts a checksum of the order's other fields in place of its count.
func (t totals) addWhole(o *order) {
	sum := o.ID + 3*o.CustomerID + 5*o.Quantity + 7*o.CreatedAt.Unix()
	for _, text := range [...]string{o.Status, o.Note} {
		if text != "" {
			sum += int64(len(text)) * int64(text[len(text)-1])
		}
	}
	if o.Gift {
		sum += 11
	}
	t.add(o.City, sum, o.Amount)
}

func (t totals) outcome() outcome {
	var text strings.Builder
	for _, city := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%s %d %.2f; ", city, t[city].orders, t[city].amount)
	}
	return outcome{answer: text.String()}
}

// expected works out the GROUP BY from the generator.
func expected(d *dataset) side {
	return func(context.Context) (outcome, error) {
		t := totals{}
		for n := range d.rows {
			o := orderAt(n)
			t.add(o.City, 1, o.Amount)
		}
		return t.outcome(), nil
	}
}

func answer(text string) side {
	return func(context.Context) (outcome, error) { return outcome{answer: text}, nil }
}

// dataset is a topic and the way to fill it.
type dataset struct {
	topic                      string
	partitions, rows, messages int
	message                    func(n int) ([]byte, error)
	schema                     *sr.Schema
	schemaID                   int
	// label, if set, gives a message its key, which picks the partition, and its timestamp.
	label      func(n int, r *kgo.Record)
	batchBytes int32
	// current, if set, says whether a topic with so many messages can be kept.
	current func(ctx context.Context, b *bench, found int) (bool, error)
}

func newDataset(name string, rows int, message func(n int) ([]byte, error)) *dataset {
	return &dataset{topic: fmt.Sprintf("bench_%s_%d", name, rows), partitions: partitions, rows: rows, messages: rows, message: message, batchBytes: 256 << 10}
}

func (b *bench) flat(rows, partitions int) *dataset {
	d := newDataset(fmt.Sprint("flat", partitions), rows, func(n int) ([]byte, error) { return json.Marshal(orderAt(n)) })
	d.partitions = partitions
	return d
}

// drifting is flat, but that some quantities far from the sample are fractions.
func (b *bench) drifting() *dataset {
	return newDataset("drifting", b.messages, func(n int) ([]byte, error) {
		message, err := json.Marshal(orderAt(n))
		if n%(b.messages/10) == b.messages/20 {
			message = bytes.Replace(message, []byte(`,"gift"`), []byte(`.5,"gift"`), 1)
		}
		return message, err
	})
}

// sink is the topic that INSERTs go to. Its one message gives it columns.
func (b *bench) sink() *dataset {
	d := newDataset("sink", 1, func(n int) ([]byte, error) { return json.Marshal(orderAt(n + 1)) })
	d.partitions = 1
	return d
}

func (b *bench) nested() *dataset {
	return newDataset("nested", b.messages, func(n int) ([]byte, error) {
		o := orderAt(n)
		return fmt.Appendf(nil, `{"id":%d,"customer":{"id":%d,"city":%q},"status":%q,"amount":%v,"item":{"quantity":%d,"gift":%t},"created_at":%q,"note":%q}`,
			o.ID, o.CustomerID, o.City, o.Status, o.Amount, o.Quantity, o.Gift, o.CreatedAt.Format(time.RFC3339), o.Note), nil
	})
}

func (b *bench) customers() *dataset {
	return newDataset("customers", customerCount, func(n int) ([]byte, error) {
		return fmt.Appendf(nil, `{"id":%d,"city":%q}`, n, cityOf(int64(n))), nil
	})
}

func (b *bench) xml() *dataset {
	return newDataset("xml", b.messages, func(n int) ([]byte, error) { return xml.Marshal(orderAt(n)) })
}

func (b *bench) csv() *dataset {
	d := newDataset("csv", b.messages/bulkRows*bulkRows, func(n int) ([]byte, error) {
		text := []byte("id,customer_id,city,status,amount,quantity,gift,created_at,note\n")
		for row := range bulkRows {
			o := orderAt(n*bulkRows + row)
			text = fmt.Appendf(text, "%d,%d,%s,%s,%v,%d,%t,%s,%s\n",
				o.ID, o.CustomerID, o.City, o.Status, o.Amount, o.Quantity, o.Gift, o.CreatedAt.Format(time.RFC3339), o.Note)
		}
		return text, nil
	})
	d.messages = d.rows / bulkRows
	return d
}

// frame is the registry's header of a message.
func frame(schemaID int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(schemaID)) }
