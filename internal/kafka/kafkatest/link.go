package kafkatest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Mishap is what happens to a request on its way.
type Mishap int

// The mishaps.
const (
	Arrives     Mishap = iota
	ReplyLost          // the broker acts on it, and the connection ends before the reply
	RequestLost        // the connection ends before the broker has it
)

// FaultyLink is a dialer that loses requests and replies, in front of any cluster.
type FaultyLink struct {
	mu    sync.Mutex
	plans map[kmsg.Key][]Mishap
	seen  map[kmsg.Key]int
}

// Plan sets the fates of the next requests of a kind. The last one repeats.
func (l *FaultyLink) Plan(key kmsg.Key, fates ...Mishap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.plans == nil {
		l.plans, l.seen = map[kmsg.Key][]Mishap{}, map[kmsg.Key]int{}
	}
	l.plans[key], l.seen[key] = fates, 0
}

// Count returns how many requests of a kind have come since its plan.
func (l *FaultyLink) Count(key kmsg.Key) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seen[key]
}

func (l *FaultyLink) fate(key kmsg.Key) Mishap {
	l.mu.Lock()
	defer l.mu.Unlock()
	fates := l.plans[key]
	if fates == nil {
		return Arrives
	}
	l.seen[key]++
	return fates[min(l.seen[key], len(fates))-1]
}

// Dial is for Extras.Dialer.
func (l *FaultyLink) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &faultyConn{Conn: conn, link: l}, nil
}

type faultyConn struct {
	net.Conn
	link *FaultyLink
	deaf atomic.Bool
}

// Write relies on franz-go writing each request in one piece.
func (c *faultyConn) Write(request []byte) (int, error) {
	switch c.link.fate(kmsg.Key(binary.BigEndian.Uint16(request[4:]))) {
	case RequestLost:
		return len(request), c.Close()
	case ReplyLost:
		c.deaf.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.deaf.Load() {
		_ = c.Close()
		return 0, io.EOF
	}
	return n, err
}
