package produce

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// namedShape is a topic as a delivery found it.
type namedShape struct {
	topic string
	*kafka.Shape
	unkeyed    int32 // where records without a key go
	encodedFor bool  // the records fit only the topic with this id
}

// delivery is one call of Produce. It has records of its own, since franz-go
// may fill them in after the call has given up.
type delivery struct {
	client   *kafka.Client
	from     []Record
	records  []kgo.Record
	shapes   []namedShape
	size     int64 // about what the records take in requests
	began    time.Time
	timeout  time.Duration
	deadline time.Time // zero is none

	receipts []receipt
	left     atomic.Int64
	done     chan struct{}
}

// receipt travels as a record's context, so that one callback serves them all.
type receipt struct {
	context.Context
	of     *delivery
	result atomic.Pointer[error] // nil until the record is settled
}

// headerOverhead is the room that a header's lengths take.
const headerOverhead = 10

// lastTimestamp is the latest that franz-go can write: it counts in nanoseconds.
var lastTimestamp = time.Unix(0, math.MaxInt64)

// javaHash is stateless for records that have a key.
var javaHash = kgo.StickyKeyPartitioner(nil).ForTopic("")

// newDelivery checks and places every record, so that a mistake in any of them
// is found before one is sent.
func newDelivery(ctx context.Context, c *kafka.Client, records []Record, timeout time.Duration) (*delivery, error) {
	now := time.Now()
	d := &delivery{
		client: c, began: now, from: records, records: make([]kgo.Record, len(records)), timeout: timeout,
		receipts: make([]receipt, len(records)), done: make(chan struct{}),
	}
	if timeout > 0 {
		d.deadline = now.Add(timeout)
	}
	total, headerCount := 0, 0
	for i := range records {
		r := &records[i]
		size, err := checkRecord(c, r, i+1)
		if err != nil {
			return nil, err
		}
		total += size
		headerCount += len(r.Headers)
	}
	d.size = int64(total + len(records)*headerOverhead)
	headers := make([]kgo.RecordHeader, headerCount)
	for i := range records {
		r, out := &records[i], &d.records[i]
		out.Topic, out.Key, out.Value, out.Timestamp = r.Topic, r.Key, r.Value, r.Timestamp
		if out.Timestamp.IsZero() {
			out.Timestamp = now
		}
		out.Headers, headers = headers[:len(r.Headers):len(r.Headers)], headers[len(r.Headers):]
		for j, h := range r.Headers {
			out.Headers[j] = kgo.RecordHeader{Key: h.Key, Value: h.Value}
		}
	}
	err := d.place(ctx)
	if errors.Is(err, sqlerr.OutOfRange) {
		// The partition may be newer than what we know of the topic.
		for _, t := range d.shapes {
			c.ForgetShape(t.topic)
		}
		err = d.place(ctx)
	}
	if err != nil {
		return nil, err
	}
	return d, ctx.Err()
}

// Check tells why Produce would refuse a record, for a caller that has its own numbers for rows.
func Check(c *kafka.Client, r *Record) error {
	if _, fault := writableSize(c, r); fault != nil {
		return fault.Prefix("the row ")
	}
	return nil
}

// checkRecord returns the size of a record that can be written. Errors give row as its number.
func checkRecord(c *kafka.Client, r *Record, row int) (int, error) {
	size, fault := writableSize(c, r)
	if fault != nil {
		fault.Message = fmt.Sprintf("row %d %s; nothing was written", row, fault.Message)
		return 0, fault
	}
	return size, nil
}

// writableSize leaves it to the caller to start an error's message with the row.
func writableSize(c *kafka.Client, r *Record) (int, *sqlerr.Error) {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + headerOverhead
	}
	if limit := maxMessageBytes(c, r.Topic); size > limit {
		return 0, sqlerr.Limit.New("makes a message of %d bytes, too large for the producer's limit of %d", size, limit).
			WithHint("raise max.request.size in ProducerProperties, and max.message.bytes of topic %q", r.Topic)
	}
	if !r.Timestamp.IsZero() && r.Timestamp.UnixMilli() < 0 {
		return 0, sqlerr.OutOfRange.New("has a _timestamp before 1970, which Kafka cannot store")
	}
	if r.Timestamp.After(lastTimestamp) {
		return 0, sqlerr.OutOfRange.New("has a _timestamp after %s, the last day that can be written", lastTimestamp.UTC().Format(time.DateOnly))
	}
	return size, nil
}

func (d *delivery) place(ctx context.Context) error {
	d.shapes = d.shapes[:0]
	var t namedShape
	for i := range d.records {
		out, partition := &d.records[i], d.from[i].Partition
		if i == 0 || out.Topic != t.topic {
			var err error
			if t, err = d.shape(ctx, &d.from[i]); err != nil {
				return err
			}
		}
		switch {
		case partition < -1 || int(partition) >= t.Partitions:
			return sqlerr.OutOfRange.New("topic %q has no partition %d; nothing was written", t.topic, partition).
				WithHint("its partitions are 0 to %d", t.Partitions-1)
		case partition >= 0:
			out.Partition = partition
		case out.Key != nil:
			out.Partition = int32(javaHash.Partition(out, t.Partitions))
		default:
			out.Partition = t.unkeyed
		}
	}
	return nil
}

// shape looks a topic up once for the call. The call's records without a key go
// to one partition, which keeps their order and makes full batches.
func (d *delivery) shape(ctx context.Context, first *Record) (namedShape, error) {
	c, topic := d.client, first.Topic
	for _, t := range d.shapes {
		if t.topic == topic {
			return t, nil
		}
	}
	shape := c.CachedShape(topic)
	if shape == nil {
		err := d.withinDeadline(ctx, func(ctx context.Context) (err error) {
			shape, err = c.ShapeOf(ctx, topic)
			return err
		})
		if err != nil {
			return namedShape{}, err
		}
	}
	if shape.ID.Differs(first.TopicID) {
		return namedShape{}, kafka.StalePlan(topic)
	}
	t := namedShape{topic: topic, Shape: shape, encodedFor: first.TopicID != kafka.TopicID{}}
	if len(shape.WithLeader) > 0 {
		t.unkeyed = shape.WithLeader[rand.N(len(shape.WithLeader))]
	}
	d.shapes = append(d.shapes, t)
	return t, nil
}

// withinDeadline runs a step that comes before sending.
func (d *delivery) withinDeadline(ctx context.Context, step func(context.Context) error) error {
	if d.deadline.IsZero() {
		return step(ctx)
	}
	limited, cancel := context.WithDeadline(ctx, d.deadline)
	defer cancel()
	err := step(limited)
	if err != nil && kafka.ContextEnded(err) && ctx.Err() == nil {
		return sqlerr.Timeout.New("the cluster was not ready within DeliveryTimeout (%v); nothing was written", d.timeout).
			WithHint("check the brokers, or raise DeliveryTimeout")
	}
	return err
}

// noError is the result of every written record, so that those need no memory.
var noError error

// OnProduceRecordUnbuffered settles each record as franz-go does, where
// ProduceSync would report none before it has them all.
func (*sender) OnProduceRecordUnbuffered(r *kgo.Record, err error) {
	result := &noError
	if err != nil {
		result = new(err)
	}
	rc := r.Context.(*receipt)
	rc.result.Store(result)
	if rc.of.left.Add(-1) == 0 {
		close(rc.of.done)
	}
}

// send hands the records to s and waits. It returns nil when all are written.
//
// The caller's context stays out of franz-go, where it would cancel whole
// batches, with the records of other calls in them.
func (d *delivery) send(ctx context.Context, s *sender) *WriteError {
	if err := d.checkOrigins(ctx, s); err != nil {
		return d.unsent(err)
	}
	lostBefore := s.lostReplies.Load()
	s.stamps.watch(d)
	d.left.Store(int64(len(d.records)))
	records := make([]*kgo.Record, len(d.records))
	untilLoginFails := s.recordContext()
	for i := range d.records {
		d.receipts[i].Context, d.receipts[i].of = untilLoginFails, d
		d.records[i].Context, records[i] = &d.receipts[i], &d.records[i]
	}
	leaving := s.traffic.WhileSending(s.kc.BufferedProduceBytes() + d.size)
	// It cannot be interrupted, but ends when a retired sender closes.
	go s.kc.ProduceSync(context.Background(), records...)

	var expired <-chan struct{}
	if !d.deadline.IsZero() {
		// The time starts again while the records are still leaving over a slow link.
		limited, cancel := link.UntilSilent(context.Background(), d.began, d.timeout, leaving)
		defer cancel()
		expired = limited.Done()
	}
	var cause error
	select {
	case <-d.done:
	case <-ctx.Done():
		cause = ctx.Err()
	case <-expired:
		cause = sqlerr.Timeout.New("no acknowledgement within DeliveryTimeout (%v)", d.timeout).
			WithHint("check the brokers and the topic's in-sync replicas, or raise DeliveryTimeout")
	}
	outcome := d.collect(s, lostBefore, cause)
	d.restamp(s.stamps.take(d))
	if outcome != nil {
		d.blameOrigin(ctx, outcome)
		return outcome
	}
	for _, t := range d.shapes {
		s.lastWrites.Store(t.topic, time.Now())
	}
	return nil
}

// collect reports on the records as they stand. cause is why any are unsettled.
func (d *delivery) collect(s *sender, lostBefore int64, cause error) *WriteError {
	var e *WriteError
	for i := range d.records {
		result := d.receipts[i].result.Load()
		if result == &noError {
			from, r := &d.from[i], &d.records[i]
			from.Partition, from.Offset, from.Timestamp = r.Partition, r.Offset, r.Timestamp
			if s.key.acks == 0 {
				// The broker tells nothing, and may have put its own time on the message.
				from.Offset, from.Timestamp = -1, time.Time{}
			}
			if e != nil {
				e.Written = append(e.Written, i)
			}
			continue
		}
		if e == nil {
			e = &WriteError{topic: d.from[i].Topic, started: d.began, cause: cause}
			if result != nil {
				e.cause = s.logins.causeOf(*result)
			}
			for j := range i {
				e.Written = append(e.Written, j)
			}
		}
		// A refusal says nothing about an earlier attempt whose reply was lost.
		if result != nil && (refusedUnwritten(*result) || s.stoppedAtLogin(*result)) && s.lostReplies.Load() == lostBefore {
			e.Failed = append(e.Failed, i)
		} else {
			e.Unknown = append(e.Unknown, i)
		}
	}
	return e
}
