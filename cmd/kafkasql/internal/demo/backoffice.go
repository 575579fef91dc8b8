package demo

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

const paymentsPerMessage = 25

// paymentRecords has a payment for each order that got so far, as a bank would batch them.
func (s *shop) paymentRecords(orders []order) []*kgo.Record {
	orders = slices.DeleteFunc(slices.Clone(orders), func(o order) bool { return o.Status == "new" || o.Status == "cancelled" })
	methods := []string{"card", "transfer", "direct debit", "voucher"}
	var records []*kgo.Record
	id := 0
	for group := range slices.Chunk(orders, paymentsPerMessage) {
		r := &kgo.Record{Topic: "payments", Value: []byte("id,order_id,method,amount,paid_at\n")}
		for _, o := range group {
			id++
			at := s.notAfterNow(o.CreatedAt.Add(s.between(time.Minute, time.Hour)))
			r.Value = fmt.Appendf(r.Value, "%d,%d,%s,%g,%s\n", id, o.ID, methods[s.favouring(len(methods))], o.Total, at.Format(time.RFC3339))
		}
		r.Timestamp = s.notAfterNow(group[len(group)-1].CreatedAt.Add(time.Hour))
		records = append(records, r)
	}
	return records
}

func (s *shop) notAfterNow(t time.Time) time.Time {
	if t.After(s.now) {
		return s.now
	}
	return t
}

const shipmentSchema = `{"type": "record", "name": "Shipment", "namespace": "demo", "fields": [
	{"name": "id", "type": "long"},
	{"name": "order_id", "type": "long"},
	{"name": "warehouse", "type": "string"},
	{"name": "carrier", "type": {"type": "enum", "name": "Carrier", "symbols": ["road", "rail", "courier"]}},
	{"name": "weight_kg", "type": "double"},
	{"name": "shipped_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "delivered_at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "default": null}
]}`

func (s *shop) shipmentRecords(orders []order, schemaID int) ([]*kgo.Record, error) {
	codec, err := goavro.NewCodec(shipmentSchema)
	if err != nil {
		return nil, err
	}
	carriers := []string{"road", "courier", "rail"}
	var records []*kgo.Record
	for _, o := range orders {
		if o.Status != "shipped" && o.Status != "delivered" {
			continue
		}
		at := o.CreatedAt.Add(s.between(20*time.Hour, day))
		shipment := map[string]any{
			"id": len(records) + 1, "order_id": o.ID, "warehouse": s.customers[o.Customer.ID-1].warehouse,
			"carrier": carriers[s.favouring(len(carriers))], "weight_kg": math.Round(o.Total/4+1) / 4,
			"shipped_at": at, "delivered_at": nil,
		}
		if o.Status == "delivered" {
			shipment["delivered_at"] = goavro.Union("long.timestamp-millis", at.Add(s.between(8*time.Hour, 2*day)))
		}
		value, err := codec.BinaryFromNative(binary.BigEndian.AppendUint32([]byte{0}, uint32(schemaID)), shipment)
		if err != nil {
			return nil, err
		}
		records = append(records, &kgo.Record{Topic: "shipments", Key: key(o.ID), Value: value, Timestamp: at})
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	return records, nil
}

// readingRecords has each warehouse's climate, hour by hour.
func (s *shop) readingRecords() []*kgo.Record {
	var records []*kgo.Record
	for age := span - time.Hour; age >= 0; age -= time.Hour {
		at, swing := s.now.Add(-age), math.Sin(2*math.Pi*float64(age)/float64(day))
		for i, warehouse := range []string{"Leipzig", "Tilburg", "Lyon", "Zaragoza"} {
			sensor := fmt.Sprintf("sensor-%02d", i+1)
			value := fmt.Appendf(nil,
				`<reading sensor=%q><warehouse>%s</warehouse><temperature>%g</temperature><humidity>%d</humidity><taken_at>%s</taken_at></reading>`,
				sensor, warehouse, math.Round(10*(16+float64(i)+2*swing+s.random.NormFloat64()/2))/10,
				55-3*i+s.random.IntN(8), at.Format(time.RFC3339))
			records = append(records, &kgo.Record{Topic: "readings", Key: []byte(sensor), Value: value, Timestamp: at})
		}
	}
	return records
}
