// Package produce writes records, in transactions or without.
package produce

import (
	"context"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
)

// Record is a message to write. Produce fills in Partition, Offset and Timestamp
// of those that it wrote. After an error the bytes of Key, Value and Headers must
// never change: franz-go may hold on to them, and still send them.
type Record struct {
	Topic     string
	TopicID   kafka.TopicID // of the topic that it was encoded for; zero takes any
	Partition int32         // -1 chooses by the key, as Java's client does
	Timestamp time.Time     // zero is now; afterwards the log's, or zero with Acks=0
	Key       []byte
	Value     []byte
	Headers   []records.Header
	Offset    int64 // -1 with Acks=0
}

// Producer writes records.
type Producer interface {
	// Produce waits until each record is written or given up. No record is
	// written twice. If any may have been sent, the error wraps a *WriteError.
	Produce(ctx context.Context, records []Record) error
}

// Producer returns a producer without transactions. It is cheap to get and safe
// for concurrent use: those of equal settings share their connections.
func (p *Pool) Producer(w config.Writing, clientID string) Producer {
	return &plainProducer{p, senderKey{acks: w.Acks, compression: w.CompressionType, clientID: clientID}, w.DeliveryTimeout}
}

type plainProducer struct {
	pool    *Pool
	key     senderKey
	timeout time.Duration
}

func (p *plainProducer) Produce(ctx context.Context, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	c := p.pool.c
	d, err := newDelivery(ctx, c, records, p.timeout)
	if err != nil {
		return err
	}
	s, err := p.pool.takeSender(p.key, d.shapes)
	if err != nil {
		return err
	}
	outcome := d.send(ctx, s)
	// A sender that has failed may be stuck, or still hold records of this call.
	p.pool.release(s, outcome != nil)
	if outcome == nil {
		return nil
	}
	for _, t := range d.shapes {
		c.ForgetShape(t.topic)
	}
	return outcome.explain(c)
}
