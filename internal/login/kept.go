package login

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// Kept holds credentials for all connections until four fifths of their life have
// passed. A broker ends a session when its credentials expire, so none are used late.
type Kept[T any] struct {
	fetch func(context.Context) (T, time.Time, error)

	turn  *semaphore.Weighted
	value T
	renew time.Time
}

// Keep returns a Kept that calls fetch, one call at a time, for credentials and their
// expiry. Those with a zero expiry are not kept.
func Keep[T any](fetch func(context.Context) (T, time.Time, error)) *Kept[T] {
	return &Kept[T]{fetch: fetch, turn: semaphore.NewWeighted(1)}
}

// Get returns the credentials, and fetches them if it is time.
func (k *Kept[T]) Get(ctx context.Context) (T, error) {
	var none T
	if err := k.turn.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer k.turn.Release(1)
	if !Now().Before(k.renew) {
		value, expiry, err := k.fetch(ctx)
		if err != nil {
			return none, err
		}
		k.value, k.renew = value, RenewalTime(expiry)
	}
	return k.value, nil
}

// RenewalTime returns when to replace credentials that were issued just now.
func RenewalTime(expiry time.Time) time.Time {
	now := Now()
	return now.Add(expiry.Sub(now) / 5 * 4)
}

// Now leaves out the monotonic clock, which stands still while a laptop sleeps.
func Now() time.Time { return time.Now().Round(0) }
