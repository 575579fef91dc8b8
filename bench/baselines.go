package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

// loop is the consumer that a programmer would write with franz-go.
func (b *bench) loop(d *dataset, handle func(value []byte, t totals) error) side {
	return func(ctx context.Context) (outcome, error) {
		client, err := b.client(kgo.ConsumeTopics(d.topic))
		if err != nil {
			return outcome{}, err
		}
		defer client.Close()
		t := totals{}
		for seen := 0; seen < d.messages && err == nil; {
			fetches := client.PollFetches(ctx)
			err = fetches.Err()
			fetches.EachRecord(func(r *kgo.Record) {
				seen++
				if handle != nil && err == nil {
					err = handle(r.Value, t)
				}
			})
		}
		return t.outcome(), err
	}
}

func (b *bench) bareFetch(d *dataset) side { return b.loop(d, nil) }

func (b *bench) structLoop(d *dataset, unmarshal func([]byte, any) error, add func(totals, *order)) side {
	return b.loop(d, func(value []byte, t totals) error {
		var o order
		err := unmarshal(value, &o)
		add(t, &o)
		return err
	})
}

func (b *bench) jsonLoop(d *dataset) side { return b.structLoop(d, json.Unmarshal, totals.addWhole) }
func (b *bench) xmlLoop(d *dataset) side {
	return b.structLoop(d, xml.Unmarshal, func(t totals, o *order) { t.add(o.City, 1, o.Amount) })
}

func (b *bench) csvLoop(d *dataset) side {
	const city, amount = 2, 4
	return b.loop(d, func(value []byte, t totals) error {
		reader := csv.NewReader(bytes.NewReader(value))
		reader.ReuseRecord = true
		_, err := reader.Read()
		for err == nil {
			var record []string
			record, err = reader.Read()
			if err == nil {
				var f float64
				f, err = strconv.ParseFloat(record[amount], 64)
				t.add(record[city], 1, f)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func (b *bench) protobufLoop(d *dataset) side {
	const header, city, amount = 6, 2, 4
	return b.loop(d, func(value []byte, t totals) error {
		descriptor, err := protobufOrder()
		if err != nil {
			return err
		}
		message, fields := dynamicpb.NewMessage(descriptor), descriptor.Fields()
		err = proto.Unmarshal(value[header:], message)
		t.add(message.Get(fields.Get(city)).String(), 1, message.Get(fields.Get(amount)).Float())
		return err
	})
}

// produce encodes and writes some orders, and waits for them as an INSERT does.
func (b *bench) produce(rows int) side {
	connect := sync.OnceValues(func() (*kgo.Client, error) {
		client, err := b.client()
		if err == nil {
			b.atClose(client.Close)
		}
		return client, err
	})
	orders, topic := firstOrders(rows), b.sink().topic
	return func(ctx context.Context) (outcome, error) {
		client, err := connect()
		records := make([]*kgo.Record, rows)
		for i := 0; i < rows && err == nil; i++ {
			records[i] = &kgo.Record{Topic: topic}
			records[i].Value, err = json.Marshal(&orders[i])
		}
		if err != nil {
			return outcome{}, err
		}
		results := client.ProduceSync(ctx, records...)
		return outcome{answer: strconv.Itoa(len(results))}, results.FirstErr()
	}
}

func firstOrders(n int) []order {
	orders := make([]order, n)
	for i := range orders {
		orders[i] = orderAt(i)
	}
	return orders
}
