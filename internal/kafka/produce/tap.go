package produce

import (
	"encoding/binary"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// produceTap is a sender's connection. It pairs Produce requests with their
// replies and tells the board. It changes no byte, and leaves complaints about
// what it cannot read to franz-go.
type produceTap struct {
	net.Conn
	board *stampBoard

	unread []byte // the start of a reply; only Read uses it

	mu    sync.Mutex
	asked []sentRequest
}

type sentRequest struct {
	correlation int32
	version     int16
	batches     []sentBatch
}

type sentBatch struct {
	batchID
	count, maxTime int64
	again          bool
}

// frameLength is the size of the length in front of a request or reply.
const frameLength = 4

// Write relies on franz-go writing each request whole.
func (t *produceTap) Write(frame []byte) (int, error) {
	t.noteRequest(frame)
	return t.Conn.Write(frame)
}

func (t *produceTap) noteRequest(frame []byte) {
	r := kbin.Reader{Src: frame}
	r.Span(frameLength)
	if kmsg.Key(r.Int16()) != kmsg.Produce {
		return
	}
	request := kmsg.ProduceRequest{Version: r.Int16()}
	sent := sentRequest{correlation: r.Int32(), version: request.Version}
	r.UnsafeNullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || request.ReadFrom(r.Src) != nil {
		return
	}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			var b kmsg.RecordBatch
			if b.ReadFrom(p.Records) != nil || b.Magic < 2 {
				continue
			}
			id := batchID{topicRef{topic.Topic, topic.TopicID}, p.Partition, b.FirstSequence}
			again := b.ProducerID >= 0 && t.board.sent(id)
			sent.batches = append(sent.batches, sentBatch{id, int64(b.NumRecords), b.MaxTimestamp, again})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asked = append(t.asked, sent)
}

func (t *produceTap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.unread = append(t.unread, p[:n]...)
	for len(t.unread) >= frameLength {
		end := frameLength + int64(binary.BigEndian.Uint32(t.unread))
		if int64(len(t.unread)) < end {
			break
		}
		t.noteReply(t.unread[frameLength:end])
		t.unread = slices.Delete(t.unread, 0, int(end))
	}
	return n, err
}

func (t *produceTap) noteReply(frame []byte) {
	r := kbin.Reader{Src: frame}
	sent, found := t.answered(r.Int32())
	if !found {
		return
	}
	reply := kmsg.ProduceResponse{Version: sent.version}
	if reply.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || reply.ReadFrom(r.Src) != nil {
		return
	}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			i := slices.IndexFunc(sent.batches, func(b sentBatch) bool {
				return b.partition == p.Partition && b.topic == topicRef{topic.Topic, topic.TopicID}
			})
			if i >= 0 && p.ErrorCode == 0 {
				t.board.written(sent.batches[i], p.BaseOffset, p.LogAppendTime)
			}
		}
	}
}

// answered takes the request that a reply is for. Replies come in order.
func (t *produceTap) answered(correlation int32) (sentRequest, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.asked) == 0 || t.asked[0].correlation != correlation {
		return sentRequest{}, false
	}
	sent := t.asked[0]
	t.asked = slices.Delete(t.asked, 0, 1)
	return sent, true
}
