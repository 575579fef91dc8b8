package kafka

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// roundTime is how long the link should take for one fetch of every read in
	// a lane. Less would leave a distant link idle between a lone read's fetches.
	roundTime = time.Second
	// minShare is the least that a fetch shrinks to.
	minShare = 32 << 10
)

// fetchOrder is what a read wants of one fetch.
type fetchOrder struct {
	req     *kmsg.FetchRequest
	need    int64 // a guess at the bytes that the read has still to get from the broker
	largest int   // batch so far, or 0
	timeout time.Duration

	cost     int           // the bytes expected, once it is admitted
	admitted chan struct{} // closed then
}

// scans tells a long read from a look-up, a sample or a small LIMIT.
func (o *fetchOrder) scans() bool { return o.need >= firstFetch }

// fit returns the size of the fetch within a share of the link, and the bytes
// to expect: a broker sends the first batch whole, however large.
func (o *fetchOrder) fit(share int) (size, cost int) {
	wanted := int(o.req.MaxBytes)
	size = min(wanted, max(share, minShare))
	if o.largest == 0 {
		return size, int(min(int64(wanted), o.need))
	}
	if size < wanted && size > o.largest {
		size -= size % o.largest // the broker would fill the rest with a batch cut short
	}
	return size, max(int(min(int64(size), o.need)), o.largest)
}

// lane is one connection for fetches to one broker, which answers them in order.
//
// It keeps about two rounds of bytes in flight, so a fast link holds nothing
// back. Other fetches wait here and not at the broker, where they could be
// neither overtaken, shrunk nor dropped.
type lane struct {
	kc          *kgo.Client
	node        int32
	onlyFetches bool // kc does nothing else
	traffic     traffic

	mu       sync.Mutex
	waiting  []*fetchOrder // oldest first
	flying   int
	inFlight int // bytes expected
	scans    int // waiting or flying
	// Turns go to the oldest fetch and to the read with least to get alternately,
	// so that short reads end soon and long ones never starve.
	shortestNext bool
	answered     time.Time
}

// progress is when the lane last moved. That is progress for all who are in it.
func (l *lane) progress() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return later(l.answered, l.traffic.lastMoved())
}

func (l *lane) hasScans() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scans > 0
}

// fetch sends a request in its turn, for a read that lasts as long as ctx. It
// also returns since when the request had been waiting without progress.
func (l *lane) fetch(ctx context.Context, o *fetchOrder) (resp *kmsg.FetchResponse, since time.Time, err error) {
	began := time.Now()
	limited, cancel := untilSilent(l.traffic.claim(l.kc.Context()), began, o.timeout, l.progress)
	defer cancel()
	l.enter(o)
	select {
	case <-o.admitted:
		stop := context.AfterFunc(ctx, func() { l.abandon(limited, cancel) })
		resp, err = o.req.RequestWith(limited, l.kc.Broker(int(l.node)))
		stop()
	case <-limited.Done():
		err = limited.Err()
	case <-ctx.Done():
		err = ctx.Err()
	}
	since = later(began, l.progress())
	l.leave(o, err == nil)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	} else if l.onlyFetches && ctx.Err() == nil {
		l.kc.ForceMetadataRefresh() // nothing else would tell it that a broker has moved
	}
	return resp, since, err
}

// abandon deals with a request whose read has ended. To cancel it closes the
// connection, which is worth it only if it drags on and takes no other along.
func (l *lane) abandon(request context.Context, cancel context.CancelFunc) {
	select {
	case <-request.Done():
	case <-time.After(roundTime):
		l.mu.Lock()
		alone := l.flying == 1
		l.mu.Unlock()
		if alone {
			cancel()
		}
	}
}

func (l *lane) enter(o *fetchOrder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.admitted = make(chan struct{})
	l.waiting = append(l.waiting, o)
	if o.scans() {
		l.scans++
	}
	l.admit()
}

func (l *lane) leave(o *fetchOrder, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.waiting, o); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	} else {
		l.flying--
		l.inFlight -= o.cost
	}
	if o.scans() {
		l.scans--
	}
	if answered {
		l.answered = time.Now()
	}
	l.admit()
}

// admit lets go the fetches that there is room for. It needs l.mu.
func (l *lane) admit() {
	round := l.traffic.bytesIn(roundTime)
	for len(l.waiting) > 0 {
		next := l.waiting[0]
		if l.shortestNext {
			next = slices.MinFunc(l.waiting, func(a, b *fetchOrder) int { return cmp.Compare(a.need, b.need) })
		}
		size, cost := next.fit(round / (l.flying + len(l.waiting)))
		if l.flying > 0 && l.inFlight+cost > 2*round {
			return
		}
		l.waiting = slices.DeleteFunc(l.waiting, func(o *fetchOrder) bool { return o == next })
		l.flying++
		l.inFlight += cost
		l.shortestNext = !l.shortestNext
		next.req.MaxBytes, next.cost = int32(size), cost
		close(next.admitted)
	}
}

// laneSet is a lane to each broker. franz-go keeps one connection to a broker
// for fetches, so each set needs a client of its own.
type laneSet struct {
	mu     sync.Mutex
	kc     *kgo.Client // made on first use, unless it is given
	byNode map[int32]*lane
	closed bool
}

func (s *laneSet) to(c *Client, node int32) (*lane, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, kgo.ErrClientClosed
	}
	if s.kc == nil {
		kc, err := kgo.NewClient(append(c.options(), kgo.RetryTimeout(ownRetries))...)
		if err != nil {
			return nil, err
		}
		s.kc = kc
	}
	if s.byNode == nil {
		s.byNode = map[int32]*lane{}
	}
	if s.byNode[node] == nil {
		s.byNode[node] = &lane{kc: s.kc, node: node, onlyFetches: s.kc != c.kc}
	}
	return s.byNode[node], nil
}

// receivingSince reports whether a slow response has moved on a lane after t.
func (s *laneSet) receivingSince(node int32, t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.byNode[node]
	return l != nil && l.traffic.lastMoved().After(t)
}

func (s *laneSet) close() {
	s.mu.Lock()
	kc := s.kc
	s.closed = true
	s.mu.Unlock()
	if kc != nil {
		kc.Close()
	}
}

// laneFor picks the lane for a fetch that does not wait. A small one takes the
// second lane only to pass scans, so that most programs never open it.
func (c *Client) laneFor(node int32, o *fetchOrder) (*lane, error) {
	main, err := c.mainLanes.to(c, node)
	if err != nil || o.scans() || !main.hasScans() {
		return main, err
	}
	return c.passingLanes.to(c, node)
}
