package kafka

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka/link"
)

// The bounds of a pause between attempts.
const (
	MinBackoff = 10 * time.Millisecond
	MaxBackoff = 500 * time.Millisecond
)

// secondChance keeps one dropped connection from passing for a wrong setting.
const secondChance = 200 * time.Millisecond

// Retry calls try until it succeeds, fails for good, or Timeout has passed
// without progress. The context that try gets ends then. Errors come back explained.
func (c *Client) Retry(ctx context.Context, try func(context.Context) error) error {
	limited, cancel := c.traffic.Patiently(ctx, c.Config.Timeout)
	defer cancel()
	started := time.Now()
	var last error
	var failingSince time.Time
	for tries := 1; ; tries++ {
		err := try(limited)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case limited.Err() != nil && ContextEnded(err):
			return c.TimedOut(started, last)
		case !WorthRetrying(err):
			return c.Explain(err)
		case LinkFailed(err) && c.health.hopeless() && time.Since(started) > secondChance:
			return c.Explain(err)
		case last == nil:
			failingSince = link.Later(started, c.traffic.LastMoved())
		case time.Since(failingSince) >= c.Config.Timeout:
			// Refusals are no progress, however many bytes they take.
			return c.TimedOut(started, err)
		}
		last = err
		if err := Sleep(limited, retryPause(tries)); err != nil {
			return cmp.Or(ctx.Err(), c.TimedOut(started, last))
		}
	}
}

// Sleep waits for so long, or returns ctx's error once it has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryPause grows from 20 ms to half a second, with jitter.
func retryPause(tries int) time.Duration {
	pause := min(MinBackoff<<min(max(tries, 1), 6), MaxBackoff)
	return pause - rand.N(pause/4)
}

// Patiently limits one attempt to so long without progress.
func (c *Client) Patiently(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return c.traffic.Patiently(ctx, timeout)
}
