package produce

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

const (
	// maxIdleSenders bounds what users of a gateway can pile up by varying settings.
	maxIdleSenders = 16
	// maxSenderIdle is well below the time after which a broker forgets a producer.
	maxSenderIdle = 10 * time.Minute
)

// Pool holds the senders that a Client's writes share. It is safe for concurrent use.
type Pool struct {
	c *kafka.Client

	mu      sync.Mutex
	senders []*sender
	closed  bool
}

// NewPool returns an empty pool, which must be closed before the client.
func NewPool(c *kafka.Client) *Pool { return &Pool{c: c} }

// Close closes every sender, and aborts the open transactions.
func (p *Pool) Close() {
	p.mu.Lock()
	senders := p.senders
	inTx := slices.DeleteFunc(slices.Clone(senders), func(s *sender) bool { return s.users == 0 || s.txID == "" })
	p.senders, p.closed = nil, true
	p.mu.Unlock()
	for _, s := range senders {
		s.kc.Close()
	}
	for _, s := range inTx {
		abandon(context.Background(), p.c, s)
	}
}

// takeSender returns a sender of these settings that is free and knows nothing
// outdated about the topics, or a new one. The caller must release it.
func (p *Pool) takeSender(key senderKey, shapes []namedShape) (*sender, error) {
	p.mu.Lock()
	defer p.unlockAndSweep()
	if p.closed {
		return nil, p.c.Explain(kgo.ErrClientClosed)
	}
	i := slices.IndexFunc(p.senders, func(s *sender) bool {
		inTx := s.txID != "" && s.users > 0
		if s.key != key || s.retired || inTx {
			return false
		}
		s.retired = !s.matches(shapes) || s.users == 0 && time.Since(s.used) > maxSenderIdle
		return !s.retired
	})
	if i < 0 {
		s, err := newSender(p.c, key)
		if err != nil {
			return nil, err
		}
		i, p.senders = len(p.senders), append(p.senders, s)
	}
	s := p.senders[i]
	s.users++
	s.note(shapes)
	return s, nil
}

// release ends a use of s. A retired sender closes when its last user has left.
func (p *Pool) release(s *sender, retire bool) {
	p.mu.Lock()
	defer p.unlockAndSweep()
	s.users--
	s.used, s.retired = time.Now(), s.retired || retire
}

// unlockAndSweep closes the unused senders that are retired or too many.
func (p *Pool) unlockAndSweep() {
	var oldest *sender
	idle := 0
	for _, s := range p.senders {
		if s.users == 0 && !s.retired {
			idle++
			if oldest == nil || s.used.Before(oldest.used) {
				oldest = s
			}
		}
	}
	if idle > maxIdleSenders {
		oldest.retired = true
	}
	var done []*sender
	p.senders = slices.DeleteFunc(p.senders, func(s *sender) bool {
		if s.users > 0 || !s.retired {
			return false
		}
		done = append(done, s)
		return true
	})
	p.mu.Unlock()
	for _, s := range done {
		s.kc.Close()
	}
}

func (p *Pool) isClosed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}
