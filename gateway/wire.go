package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// flushSize is how much output waits before it is written. The write blocks
	// while the client does not read, and so slows the fetch.
	flushSize  = 64 << 10
	maxNotices = 100
	// farewellTimeout is how long a connection that is ending may take to say why.
	farewellTimeout = 3 * time.Second
)

// noticeQueue holds the notices of other goroutines until the next write.
type noticeQueue struct {
	mu      sync.Mutex
	texts   []string
	dropped int
}

func (q *noticeQueue) add(text string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.texts) < maxNotices {
		q.texts = append(q.texts, text)
	} else {
		q.dropped++
	}
}

func (q *noticeQueue) take() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	texts := q.texts
	if q.dropped > 0 {
		texts = append(texts, fmt.Sprintf("%d more notices were left out", q.dropped))
	}
	q.texts, q.dropped = nil, 0
	return texts
}

// send adds a message to the output.
func (c *conn) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.end(sqlerr.Limit.New("cannot send a reply: %w", err))
		return
	}
	c.out = out
}

func (c *conn) sendNotices() {
	for _, text := range c.notices.take() {
		c.send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: cString(text)})
	}
}

func (c *conn) warn(code, text string) {
	c.send(&pgproto3.NoticeResponse{Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: code, Message: text})
}

// flush writes the output, and returns an error once the connection has ended.
// A client that has hung up gets none, but its last messages are still handled.
func (c *conn) flush() error {
	c.sendNotices()
	c.countOutput()
	if len(c.out) > 0 && !c.broken {
		c.writeOutput()
	}
	c.out = c.out[:0]
	return context.Cause(c.ctx)
}

func (c *conn) writeOutput() {
	// Set before the check, so that it cannot undo the short deadline of an ending connection.
	c.setWriteDeadline(c.server.opts.Limits.Idle)
	if c.ctx.Err() != nil {
		c.setWriteDeadline(farewellTimeout)
	}
	listening := c.in.hungUp.Err() == nil
	n, err := c.socket.Write(c.out)
	c.server.metrics.bytes.Add(float64(n))
	c.broken = err != nil
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		if c.ctx.Err() == nil {
			c.log.Warn("the client stopped reading")
		}
		c.end(errGone)
	case err != nil:
		c.in.hangUp()
	case listening:
		c.unsentRows = false
	}
}

func (c *conn) setWriteDeadline(limit time.Duration) { _ = c.socket.SetWriteDeadline(deadline(limit)) }

func deadline(limit time.Duration) time.Time {
	if limit <= 0 {
		return time.Time{}
	}
	return time.Now().Add(limit)
}
