package produce

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// loginWatch gives up a sender's waiting records when a login fails for good, which
// franz-go would try again without end. It cancels their context: an idempotent
// producer then fails exactly those that cannot have been written.
type loginWatch struct {
	connected atomic.Bool // a login has worked

	mu      sync.Mutex
	ctx     context.Context // of the records since the last failure
	cancel  context.CancelFunc
	failure error // the last
}

func (w *loginWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		w.connected.Store(true)
	}
	if !kafka.LoginFailed(err) || kafka.WorthRetrying(err) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
	if w.ctx != nil {
		w.cancel()
		w.ctx = nil
	}
}

// recordContext returns the context for the records of a delivery. Without
// idempotence, franz-go would cut off the requests that are under way, and it
// tries nothing again anyway.
func (s *sender) recordContext() context.Context {
	if s.key.acks != -1 {
		return context.Background()
	}
	w := &s.logins
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx == nil {
		w.ctx, w.cancel = context.WithCancel(context.Background())
	}
	return w.ctx
}

// causeOf returns the failed login in place of the cancellation that it led to.
func (w *loginWatch) causeOf(result error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil && errors.Is(result, context.Canceled) {
		return w.failure
	}
	return result
}

// stoppedAtLogin reports whether a failed login kept a record from being sent. Without
// idempotence, franz-go also fails the records that are under way on other connections.
func (s *sender) stoppedAtLogin(result error) bool {
	return kafka.LoginFailed(s.logins.causeOf(result)) && (s.key.acks == -1 || !s.logins.connected.Load())
}
