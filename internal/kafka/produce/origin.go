package produce

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Records that were encoded for one topic must not land in a later one of the
// same name, whose format may be another. From version 13, Produce names a topic
// by the id that the sender first saw, and the broker refuses an old one. In every
// other case the id is looked up before sending.

// trustedPause spares a run of writes by name that look-up. No topic is deleted,
// created and filled again in so short a time.
const trustedPause = 20 * time.Millisecond

// safeFromNamesakes reports that a write by s cannot reach a later topic of this name.
func (s *sender) safeFromNamesakes(topic string) bool {
	at, written := s.lastWrites.Load(topic)
	return written && (s.stamps.byID.Load() || time.Since(at.(time.Time)) < trustedPause)
}

// checkOrigins comes before sending.
func (d *delivery) checkOrigins(ctx context.Context, s *sender) error {
	for _, t := range d.shapes {
		if !t.encodedFor || t.Seen.After(d.began) || s.safeFromNamesakes(t.topic) {
			continue
		}
		if err := d.checkOrigin(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// checkOrigin asks whether the topic is still the one that the delivery found.
func (d *delivery) checkOrigin(ctx context.Context, t namedShape) error {
	d.client.ForgetShape(t.topic)
	return d.withinDeadline(ctx, func(ctx context.Context) error {
		now, err := d.client.ShapeOf(ctx, t.topic)
		if err == nil && now.ID.Differs(t.ID) {
			return kafka.StalePlan(t.topic)
		}
		return err
	})
}

// blameOrigin names the cause when the broker has refused every record because
// their topic is a new one.
func (d *delivery) blameOrigin(ctx context.Context, e *WriteError) {
	if len(e.Failed) < len(d.records) || !errors.Is(e.cause, kerr.UnknownTopicID) {
		return
	}
	for _, t := range d.shapes {
		if err := d.checkOrigin(ctx, t); errors.Is(err, kafka.ErrStalePlan) {
			e.cause = err
		}
	}
}

// unsent is the outcome of a delivery that ended before it sent anything.
func (d *delivery) unsent(cause error) *WriteError {
	e := &WriteError{topic: d.from[0].Topic, started: d.began, cause: cause}
	for i := range d.records {
		e.Failed = append(e.Failed, i)
	}
	return e
}
