package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A read holds at most about prefetchBytes in its queue and in flight, however
// many partitions it has. Its fetches start small, as many reads end early, and
// double up to maxFetch.
const (
	prefetchBytes = 16 << 20
	maxFetch      = 4 << 20
	firstFetch    = 1 << 20
	minFetch      = 16 << 10
	// bytesPerOffset is a guess that sizes the fetch of a few messages.
	bytesPerOffset = 1 << 10
	// responseWeight is the least that a queued response counts for.
	responseWeight = 1 << 10

	longPoll = 500 * time.Millisecond
)

// fetcher is the part of a pump that asks brokers for messages, one request to
// each at a time. It sends plain Fetch requests because only those always show
// the next offset, whatever markers and aborted messages lie before it.
type fetcher struct {
	size     int // of the next fetch
	largest  int // batch so far
	turns    int64
	busy     map[int32]bool // by broker
	inFlight int            // bytes asked for
	// poller has connections of its own for fetches that wait. A broker answers
	// a connection's requests in order, so they would hold up other reads.
	poller     *kgo.Client
	relocating bool
}

func newFetcher(wanted ...int64) fetcher {
	size := int64(firstFetch)
	for _, n := range wanted {
		if n > 0 {
			size = min(size, max(minFetch, min(n, firstFetch)*bytesPerOffset))
		}
	}
	return fetcher{size: int(size), busy: map[int32]bool{}}
}

// fetch sends the requests that there is room for.
func (p *pump) fetch(now time.Time, wake *alarm) {
	// The queue may hold a few fetches, so that it grows only as the read does.
	full := func() bool { return p.queued >= 3*p.size || p.queued+p.inFlight+p.size > prefetchBytes }
	if full() {
		return
	}
	var byNode map[int32][]*cursor
	var lost []*cursor
	for _, cur := range p.cursors {
		switch {
		case cur.fetching || cur.pos >= cur.limit(p.live) || !wake.due(now, cur.retryAt):
		case cur.lost || cur.leader.node < 0:
			lost = append(lost, cur)
		case !p.busy[cur.leader.node]:
			if byNode == nil {
				byNode = map[int32][]*cursor{}
			}
			byNode[cur.leader.node] = append(byNode[cur.leader.node], cur)
		}
	}
	if len(lost) > 0 && !p.relocating {
		p.relocate(lost)
	}
	for node, cursors := range byNode {
		if !full() {
			p.send(node, cursors)
		}
	}
}

func (p *pump) send(node int32, cursors []*cursor) {
	cursors = doubtfulFirst(cursors)
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.turn, b.turn) })
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.IsolationLevel, req.SessionEpoch = int32(p.size), isolation(p.stable()), -1
	waits := true
	for _, cur := range cursors {
		cur.fetching, waits = true, waits && (cur.backlog(p.live) == 0 || cur.doubtful())
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != cur.Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: cur.Topic, TopicID: cur.leader.topicID})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.CurrentLeaderEpoch, part.FetchOffset = cur.Partition, cur.leader.epoch, cur.pos
		// Only the first partition with messages gets a batch over its size.
		wanted := min(min(cur.limit(p.live)-cur.pos, maxFetch)*bytesPerOffset, cur.quota)
		if cur.stopTime != unbounded && !p.live && cur.pos == cur.began {
			wanted = minFetch
		}
		part.PartitionMaxBytes = int32(min(int64(p.size), max(wanted, int64(p.largest+p.largest/4))))
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, part)
	}
	// Cancelling a request closes its connection, which the next statement would
	// have to open again. One that does not wait is left to finish.
	client, ctx, reserved := p.c.kc, p.c.kc.Context(), p.size
	if waits {
		if p.poller == nil {
			var err error
			if p.poller, err = kgo.NewClient(p.c.options()...); err != nil {
				p.fail(p.c.explain(err))
				return
			}
		}
		// An idle broker's request must not use up the room of the busy ones.
		client, ctx, reserved = p.poller, p.ctx, 0
		req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(longPoll.Milliseconds()), 1, min(req.MaxBytes, firstFetch)
	}
	p.busy[node], p.inFlight = true, p.inFlight+reserved
	sent := time.Now()
	go func() {
		ctx, cancel := context.WithTimeout(ctx, p.Config.Timeout+time.Duration(req.MaxWaitMillis)*time.Millisecond)
		defer cancel()
		resp, err := req.RequestWith(ctx, client.Broker(int(node)))
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		p.report(func() {
			p.busy[node], p.inFlight = false, p.inFlight-reserved
			p.receive(cursors, resp, err, sent)
		})
	}()
}

// answers indexes a response, which names topics by id since version 13.
func answers(resp *kmsg.FetchResponse) func(*cursor) *kmsg.FetchResponseTopicPartition {
	type key struct {
		TP
		id [16]byte
	}
	parts := map[key]*kmsg.FetchResponseTopicPartition{}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if resp.Version >= 13 {
				t.Topic = ""
			}
			parts[key{TP{t.Topic, t.Partitions[i].Partition}, t.TopicID}] = &t.Partitions[i]
		}
	}
	return func(cur *cursor) *kmsg.FetchResponseTopicPartition {
		if resp.Version >= 13 {
			return parts[key{TP{"", cur.Partition}, cur.leader.topicID}]
		}
		return parts[key{TP: cur.TP}]
	}
}

func (p *pump) receive(cursors []*cursor, resp *kmsg.FetchResponse, err error, sent time.Time) {
	defer p.publish()
	for _, cur := range cursors {
		cur.fetching = false
	}
	if err != nil {
		for _, cur := range cursors {
			p.stalled(cur, err, sent)
		}
		return
	}
	answer, before, size := answers(resp), len(p.queue), 0
	for _, cur := range cursors {
		part := answer(cur)
		switch {
		case p.failure != nil || cur.pos >= cur.limit(p.live):
		case part == nil && size == 0 && resp.ThrottleMillis == 0:
			p.stalled(cur, errNoMessages, sent)
		case part == nil:
		case part.ErrorCode == kerr.OffsetOutOfRange.Code:
			p.outOfRange(cur, sent)
		case part.ErrorCode != 0:
			p.stalled(cur, kerr.ErrorForCode(part.ErrorCode), sent)
		case p.take(cur, part) || size > 0 || cur.backlog(p.live) == 0:
			cur.stall = stall{}
		default:
			p.unanswered(cur, part, resp.ThrottleMillis > 0, sent)
		}
		if part != nil {
			size += len(part.RecordBatches)
		}
	}
	if len(p.queue) > before {
		// The response stays in memory for as long as any of its chunks.
		weight := size + responseWeight
		p.queue[len(p.queue)-1].weight = weight
		p.queued += weight
		p.size = min(2*p.size, maxFetch)
	}
}
