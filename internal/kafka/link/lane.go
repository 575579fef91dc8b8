package link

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
	// scanBytes is the need from which a read counts as a scan.
	scanBytes = 1 << 20
)

// FetchOrder is what a read wants of one fetch.
type FetchOrder struct {
	Request      *kmsg.FetchRequest
	Need         int64 // a guess at the bytes that the read has still to get from the broker
	LargestBatch int   // batch so far, or 0
	Timeout      time.Duration

	cost     int           // the bytes expected, once it is admitted
	admitted chan struct{} // closed then
}

// Scans tells a long read from a look-up, a sample or a small LIMIT.
func (o *FetchOrder) Scans() bool { return o.Need >= scanBytes }

// fit returns the size of the fetch within a share of the link, and the bytes
// to expect: a broker sends the first batch whole, however large.
func (o *FetchOrder) fit(share int) (size, cost int) {
	wanted := int(o.Request.MaxBytes)
	size = min(wanted, max(share, minShare))
	if o.LargestBatch == 0 {
		return size, int(min(int64(wanted), o.Need))
	}
	if size < wanted && size > o.LargestBatch {
		size -= size % o.LargestBatch // the broker would fill the rest with a batch cut short
	}
	return size, max(int(min(int64(size), o.Need)), o.LargestBatch)
}

// Lane is one connection for fetches to one broker, which answers them in order.
//
// It keeps about two rounds of bytes in flight, so a fast link holds nothing
// back. Other fetches wait here and not at the broker, where they could be
// neither overtaken, shrunk nor dropped.
type Lane struct {
	kc          *kgo.Client
	node        int32
	onlyFetches bool // kc does nothing else
	traffic     Traffic

	mu       sync.Mutex
	waiting  []*FetchOrder // oldest first
	flying   int
	inFlight int // bytes expected
	scans    int // waiting or flying
	// Turns go to the oldest fetch and to the read with least to get alternately,
	// so that short reads end soon and long ones never starve.
	shortestNext bool
	answered     time.Time
	opened       time.Time
}

// progress is when the lane last moved. That is progress for all who are in it.
func (l *Lane) progress() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Later(l.answered, l.traffic.LastMoved())
}

// HasScans reports whether a scan is waiting or being answered.
func (l *Lane) HasScans() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scans > 0
}

// Fetch sends a request in its turn, for a read that lasts as long as ctx. It
// also returns since when the request had been waiting without progress.
func (l *Lane) Fetch(ctx context.Context, o *FetchOrder) (resp *kmsg.FetchResponse, since time.Time, err error) {
	began := time.Now()
	limited, cancel := UntilSilent(l.traffic.claim(l.kc.Context()), began, o.Timeout, l.progress)
	defer cancel()
	l.enter(o)
	select {
	case <-o.admitted:
		stop := context.AfterFunc(ctx, func() { l.abandon(limited, cancel) })
		resp, err = o.Request.RequestWith(limited, l.kc.Broker(int(l.node)))
		stop()
	case <-limited.Done():
		err = limited.Err()
	case <-ctx.Done():
		err = ctx.Err()
	}
	since = Later(began, l.progress())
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
func (l *Lane) abandon(request context.Context, cancel context.CancelFunc) {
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

func (l *Lane) enter(o *FetchOrder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.admitted = make(chan struct{})
	l.waiting = append(l.waiting, o)
	if o.Scans() {
		l.scans++
	}
	l.admit()
}

func (l *Lane) leave(o *FetchOrder, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.waiting, o); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	} else {
		l.flying--
		l.inFlight -= o.cost
	}
	if o.Scans() {
		l.scans--
	}
	if answered {
		l.answered = time.Now()
	}
	l.admit()
}

// admit lets go the fetches that there is room for. It needs l.mu.
func (l *Lane) admit() {
	round := l.traffic.bytesIn(roundTime)
	for len(l.waiting) > 0 {
		next := l.waiting[0]
		if l.shortestNext {
			next = slices.MinFunc(l.waiting, func(a, b *FetchOrder) int { return cmp.Compare(a.Need, b.Need) })
		}
		size, cost := next.fit(round / (l.flying + len(l.waiting)))
		if l.flying > 0 && l.inFlight+cost > 2*round {
			return
		}
		l.waiting = slices.DeleteFunc(l.waiting, func(o *FetchOrder) bool { return o == next })
		l.flying++
		l.inFlight += cost
		l.shortestNext = !l.shortestNext
		next.Request.MaxBytes, next.cost = int32(size), cost
		close(next.admitted)
	}
}

// Lanes is a lane to each broker. franz-go keeps one connection to a broker
// for fetches, so each set needs a client of its own.
type Lanes struct {
	connect func(...kgo.Opt) (*kgo.Client, error) // nil if kc was given

	mu     sync.Mutex
	kc     *kgo.Client
	byNode map[int32]*Lane
	closed bool
}

// LanesOn returns the lanes of a client that also does other work. Close closes it.
func LanesOn(kc *kgo.Client) *Lanes { return &Lanes{kc: kc, byNode: map[int32]*Lane{}} }

// OwnLanes returns lanes whose client is made on first use.
func OwnLanes(connect func(...kgo.Opt) (*kgo.Client, error)) *Lanes {
	return &Lanes{connect: connect, byNode: map[int32]*Lane{}}
}

// To returns the lane to a broker.
func (s *Lanes) To(node int32) (*Lane, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, kgo.ErrClientClosed
	}
	if s.kc == nil {
		kc, err := s.connect()
		if err != nil {
			return nil, err
		}
		s.kc = kc
	}
	if s.byNode[node] == nil {
		s.byNode[node] = &Lane{kc: s.kc, node: node, onlyFetches: s.connect != nil}
	}
	return s.byNode[node], nil
}

// ReceivingSince reports whether a slow response has moved on a lane after t.
func (s *Lanes) ReceivingSince(node int32, t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.byNode[node]
	return l != nil && l.traffic.LastMoved().After(t)
}

// Close ends the connections. It may be called more than once.
func (s *Lanes) Close() {
	s.mu.Lock()
	kc := s.kc
	s.kc, s.closed = nil, true
	s.mu.Unlock()
	if kc != nil {
		kc.Close()
	}
}
