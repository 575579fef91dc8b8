// Package link watches the bytes on the connections to brokers, so that deadlines
// limit silence and not the length of a transfer, and shares a slow link among fetches.
package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slowTransfer is how long a request or response must have been moving to
	// count as progress. Quick ones are left out because they may be anybody's,
	// or refusals, and must not keep a request to a dead broker waiting.
	slowTransfer = 20 * time.Millisecond
	// writePiece is how much of a large request is written between two looks.
	writePiece = 64 << 10

	// rateMemory is how much time spent receiving a rate is taken from.
	rateMemory = 500 * time.Millisecond
	// Until responses show better, a link is taken to move guessedRate bytes a
	// second. The guess weighs as much as a transfer that took guessWeight.
	guessedRate = 1 << 20
	guessWeight = 10 * time.Millisecond
)

// Traffic is what is known of the bytes on some connections. It tells a slow
// link, which is worth waiting for, from a silent one.
type Traffic struct {
	sent atomic.Int64 // bytes of requests

	mu    sync.Mutex
	moved time.Time // when a slow transfer last did
	// The latest responses, and the time from their first bytes to their last.
	// That leaves out distance and the broker's thinking, which smaller
	// responses would not shorten.
	received  float64
	receiving time.Duration
}

// LastMoved is when a slow transfer last made progress.
func (t *Traffic) LastMoved() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.moved
}

// FetchLimit returns the most that a lone fetch should ask for.
func (t *Traffic) FetchLimit() int { return max(minShare, t.bytesIn(roundTime)) }

// bytesIn returns how many bytes of responses the link moves in d.
func (t *Traffic) bytesIn(d time.Duration) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	rate := (t.received + guessedRate*guessWeight.Seconds()) / (t.receiving + guessWeight).Seconds()
	return int(min(rate*d.Seconds(), 1<<29))
}

func (t *Traffic) noteResponse(size int, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if room := max(0, rateMemory-took); t.receiving > room {
		t.received *= float64(room) / float64(t.receiving)
		t.receiving = room
	}
	t.received += float64(size)
	t.receiving += took
}

func (t *Traffic) noteMoved(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moved = now
}

// Patiently is context.WithTimeout with a time that starts again whenever a
// slow transfer moves.
func (t *Traffic) Patiently(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return UntilSilent(ctx, time.Now(), timeout, t.LastMoved)
}

// WhileSending is LastMoved for the next so many bytes of requests. Bytes far
// beyond those are being sent again, which is no progress.
func (t *Traffic) WhileSending(size int64) func() time.Time {
	enough := t.sent.Load() + 2*size + writePiece
	return func() time.Time {
		if t.sent.Load() > enough {
			return time.Time{}
		}
		return t.LastMoved()
	}
}

// UntilSilent returns a context that ends with DeadlineExceeded once timeout
// has passed since both began and the last progress.
func UntilSilent(parent context.Context, began time.Time, timeout time.Duration, progress func() time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	var mu sync.Mutex // guards timer
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(timeout-time.Since(began), func() {
		mu.Lock()
		defer mu.Unlock()
		if left := timeout - time.Since(Later(began, progress())); left > 0 && ctx.Err() == nil {
			timer.Reset(left)
		} else {
			cancel(context.DeadlineExceeded)
		}
	})
	return silenceContext{ctx}, func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		cancel(nil)
	}
}

// silenceContext ends with the same error as a context with a deadline.
type silenceContext struct{ context.Context }

func (c silenceContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

type trafficKey struct{}

// claim returns a context for requests that have a connection to themselves,
// as fetches do. A connection opened for one of them reports to t.
func (t *Traffic) claim(ctx context.Context) context.Context {
	return context.WithValue(ctx, trafficKey{}, t)
}

// ClaimAll returns a dialer for a franz-go client whose connections all report to t.
func (t *Traffic) ClaimAll(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(t.claim(ctx), network, address)
	}
}

// Watch returns a dialer whose connections report to t, unless they are claimed.
func (t *Traffic) Watch(dial DialFunc) DialFunc {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		limitUnsent(conn)
		if owner, claimed := ctx.Value(trafficKey{}).(*Traffic); claimed {
			return &watchedConn{Conn: conn, traffic: owner}, nil
		}
		return &watchedConn{Conn: conn, traffic: t}, nil
	}
}

// watchedConn makes deadlines limit silence. franz-go sets one before each
// request or response and clears it after, so by itself it would give a
// megabyte no more time than a byte. It interrupts with a deadline that has
// passed, and such a one stays as it is.
type watchedConn struct {
	net.Conn
	traffic *Traffic

	mu                sync.Mutex
	request, response transfer
}

// transfer is a request or response on its way.
type transfer struct {
	patience    time.Duration // of its deadline, or 0
	first, last time.Time     // when bytes moved
	size        int
}

func newTransfer(deadline time.Time) transfer {
	if deadline.IsZero() {
		return transfer{}
	}
	return transfer{patience: max(0, time.Until(deadline))}
}

func (t *transfer) add(size int, now time.Time) (slow bool) {
	if t.size == 0 {
		t.first = now
	}
	t.last, t.size = now, t.size+size
	return now.Sub(t.first) >= slowTransfer
}

// renew starts the transfer's deadline again. If that fails, so does the transfer.
func (t *transfer) renew(now time.Time, setDeadline func(time.Time) error) {
	if t.patience > 0 {
		_ = setDeadline(now.Add(t.patience))
	}
}

func (c *watchedConn) SetDeadline(deadline time.Time) error {
	return errors.Join(c.SetReadDeadline(deadline), c.SetWriteDeadline(deadline))
}

func (c *watchedConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if done := c.response; done.size > 0 && done.patience > 0 {
		c.traffic.noteResponse(done.size, done.last.Sub(done.first))
	}
	c.response = newTransfer(deadline)
	return c.Conn.SetReadDeadline(deadline)
}

func (c *watchedConn) SetWriteDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.request = newTransfer(deadline)
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.arrived(n, time.Now())
	}
	return n, err
}

func (c *watchedConn) arrived(size int, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.response.add(size, now) {
		c.traffic.noteMoved(now)
	}
	c.response.renew(now, c.Conn.SetReadDeadline)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		piece := p[written:]
		if len(piece) >= 2*writePiece {
			piece = piece[:writePiece]
		}
		n, err := c.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
		c.left(n, time.Now())
	}
	return written, nil
}

func (c *watchedConn) left(size int, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traffic.sent.Add(int64(size))
	// The kernel takes a small request at once even if the broker is gone.
	if c.request.add(size, now) {
		c.traffic.noteMoved(now)
		c.request.renew(now, c.Conn.SetWriteDeadline)
		c.response.renew(now, c.Conn.SetReadDeadline)
	}
}

// DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)
