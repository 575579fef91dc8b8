package fetch

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// A read holds at most about prefetchBytes in its queue and in flight, however
// many partitions it has. Its fetches start small, as many reads end early, and
// double up to maxFetch. On a slow link, their lane makes them smaller.
const (
	prefetchBytes = 16 << 20
	maxFetch      = 4 << 20
	firstFetch    = 1 << 20
	tightFetch    = 512 << 10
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
	size      int           // of the next fetch
	largest   int           // batch so far
	perOffset int64         // bytes, in the last response
	quickest  time.Duration // answer so far
	turns     int64
	busy      map[int32]time.Time // when each broker's request began
	inFlight  int                 // bytes asked for
	held      memory.Meter        // what is queued and in flight
	// pollLanes are the read's own, for fetches that wait and so would hold up other reads.
	pollLanes  *link.Lanes
	relocating bool
}

func newFetcher(pollLanes *link.Lanes, wanted ...int64) fetcher {
	size := int64(firstFetch)
	for _, n := range wanted {
		if n > 0 {
			size = min(size, max(minFetch, min(n, firstFetch)*bytesPerOffset))
		}
	}
	return fetcher{size: int(size), perOffset: bytesPerOffset, quickest: notAnswered, busy: map[int32]time.Time{}, pollLanes: pollLanes}
}

// fetch sends the requests that there is room for.
func (p *pump) fetch(now time.Time, wake *alarm) {
	size, tight := p.size, p.Memory.Tight()
	if tight {
		size = min(size, tightFetch)
	}
	full := func() bool {
		if tight {
			return p.queued+p.inFlight > 0 // one small fetch at a time
		}
		// The queue may hold a few fetches, so that it grows only as the read does.
		return p.queued >= 3*size || p.queued+p.inFlight+size > prefetchBytes
	}
	if full() {
		return
	}
	var byNode map[int32][]*cursor
	var lost []*cursor
	for _, cur := range p.cursors {
		switch {
		case cur.fetching || cur.pos >= cur.limit(p.live) || p.atKnownLeg(cur) || !wake.due(now, cur.retryAt):
		case cur.lost || cur.leader.Node < 0:
			lost = append(lost, cur)
		case p.busy[cur.leader.Node].IsZero():
			if byNode == nil {
				byNode = map[int32][]*cursor{}
			}
			byNode[cur.leader.Node] = append(byNode[cur.leader.Node], cur)
		}
	}
	if len(lost) > 0 && !p.relocating {
		p.relocate(lost)
	}
	for node, cursors := range byNode {
		if !full() {
			p.send(node, cursors, size)
		}
	}
}

func (p *pump) send(node int32, cursors []*cursor, size int) {
	cursors = doubtfulFirst(cursors)
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.turn, b.turn) })
	order := &link.FetchOrder{Request: p.request(cursors, size), Need: p.need(cursors), LargestBatch: p.largest, Timeout: p.Window.Timeout}
	waits := !slices.ContainsFunc(cursors, func(cur *cursor) bool { return cur.backlog(p.live) > 0 && !cur.doubtful() })
	var via *link.Lane
	var err error
	reserved := size
	if waits {
		order.Request.MaxWaitMillis, order.Request.MinBytes = int32(longPoll.Milliseconds()), 1
		order.Request.MaxBytes = min(order.Request.MaxBytes, firstFetch)
		order.Timeout += longPoll
		reserved = 0 // an idle broker's request must not use up the room of the busy ones
		via, err = p.pollLanes.To(node)
	} else {
		via, err = p.c.LaneFor(node, order)
	}
	if err != nil {
		p.fail(p.c.Explain(err))
		return
	}
	for _, cur := range cursors {
		cur.fetching = true
	}
	p.busy[node] = time.Now()
	p.inFlight += reserved
	// This is not among p.tasks, so that closing the read does not wait for the answer.
	go func() {
		resp, since, err := via.Fetch(p.ctx, order)
		p.report(func() {
			p.quickest = min(p.quickest, time.Since(p.busy[node]))
			delete(p.busy, node)
			p.inFlight -= reserved
			p.receive(cursors, resp, err, since)
		})
	}()
}

func (p *pump) request(cursors []*cursor, size int) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.IsolationLevel, req.SessionEpoch = int32(size), kafka.IsolationLevel(p.stable()), -1
	for _, cur := range cursors {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != cur.Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: cur.Topic, TopicID: cur.leader.TopicID})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.CurrentLeaderEpoch, part.FetchOffset = cur.Partition, cur.leader.Epoch, cur.pos
		// Only the first partition with messages gets a batch over its size.
		wanted := min(p.bytesAhead(cur, int64(size)), cur.quota)
		if cur.stopTime != kafka.Unbounded && !p.live && cur.pos == cur.began {
			wanted = minFetch
		}
		part.PartitionMaxBytes = int32(min(int64(size), max(wanted, int64(p.largest+p.largest/4))))
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, part)
	}
	return req
}

// need guesses the bytes that the read has still to fetch for some cursors.
func (p *pump) need(cursors []*cursor) int64 {
	const plenty = 1 << 30 // offsets; it keeps the product in range
	var need int64
	for _, cur := range cursors {
		if cur.guided {
			need += min(p.bytesAhead(cur, maxFetch), cur.backlog(p.live)*p.perOffset)
			continue
		}
		need += min(min(cur.backlog(p.live), plenty)*p.perOffset, cur.quota)
	}
	if p.size < firstFetch {
		return min(need, int64(p.size)) // a LIMIT may well be met by this fetch
	}
	return need
}

// receivingPoll reports whether the answer to a fetch that waited is coming in
// slowly. Nothing else shows that new messages are on their way.
func (p *pump) receivingPoll() bool {
	for node, sent := range p.busy {
		if p.pollLanes.ReceivingSince(node, sent) {
			return true
		}
	}
	return false
}

// answers indexes a response, which names topics by id since version 13.
func answers(resp *kmsg.FetchResponse) func(*cursor) *kmsg.FetchResponseTopicPartition {
	type key struct {
		kafka.TP
		id [16]byte
	}
	parts := map[key]*kmsg.FetchResponseTopicPartition{}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if resp.Version >= 13 {
				t.Topic = ""
			}
			parts[key{kafka.TP{Topic: t.Topic, Partition: t.Partitions[i].Partition}, t.TopicID}] = &t.Partitions[i]
		}
	}
	return func(cur *cursor) *kmsg.FetchResponseTopicPartition {
		if resp.Version >= 13 {
			return parts[key{kafka.TP{Topic: "", Partition: cur.Partition}, cur.leader.TopicID}]
		}
		return parts[key{TP: cur.TP}]
	}
}

// receive takes the answer to a request that had made no progress since sent.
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
	var offsets int64
	for _, cur := range cursors {
		part, from := answer(cur), cur.pos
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
		offsets += cur.pos - from
	}
	if offsets > 0 {
		p.perOffset = min(int64(size)/offsets+1, firstFetch)
	}
	if len(p.queue) > before {
		// The response stays in memory for as long as any of its chunks.
		weight := size + responseWeight
		p.queue[len(p.queue)-1].weight = weight
		p.queued += weight
		p.size = min(2*p.size, maxFetch)
	}
}

// visibleEnd is where the log ended for this read when the broker answered.
func (p *pump) visibleEnd(part *kmsg.FetchResponseTopicPartition) int64 {
	if p.stable() && part.LastStableOffset >= 0 {
		return part.LastStableOffset
	}
	return part.HighWatermark
}

// take queues a partition's answer, and reports whether the cursor moved.
func (p *pump) take(cur *cursor, part *kmsg.FetchResponseTopicPartition) bool {
	if end := p.visibleEnd(part); end > cur.known {
		cur.known, cur.knownEpoch = end, kafka.EpochOf(cur.leader.Epoch)
	}
	aborted := part.AbortedTransactions
	if !p.stable() {
		aborted = nil
	}
	fetched, from := records.NewFetched(part.RecordBatches, aborted, p.Window.MaxMessageBytes), cur.pos
	if cur.guided {
		p.takeLegs(cur, fetched)
	} else {
		p.takeUntil(cur, fetched, cur.limit(p.live), nil)
	}
	p.largest = max(p.largest, fetched.LargestBatch)
	return cur.pos > from
}

func (p *pump) takeUntil(cur *cursor, fetched *records.Fetched, to int64, note any) {
	chunks, err := fetched.Chunks(cur.here(), kafka.Span{From: cur.first, To: to})
	for _, c := range chunks {
		c.Note = note
	}
	p.fail(err)
	p.enqueue(cur, chunks...)
}

func (p *pump) enqueue(cur *cursor, chunks ...*records.Chunk) {
	for _, c := range chunks {
		// After an error, whoever decodes the chunk gets the messages before the fault, and then meets it.
		cut, err := c.KeepBefore(&p.buf, cur.stopTime)
		p.fail(err)
		if n := len(p.queue); n > 0 && p.queue[n-1].TP == c.TP && p.queue[n-1].Next == c.From {
			p.queue[n-1].Followed = true
		}
		p.queue, p.turns = append(p.queue, queuedChunk{Chunk: c}), p.turns+1
		cur.pos, cur.epoch, cur.resume = c.Next, c.Epoch, kafka.Resume{}
		cur.turn, cur.quota = p.turns, cur.quota-int64(c.Bytes)
		if cut || err != nil || cur.quota <= 0 {
			cur.stop = cur.pos
			return
		}
	}
}
