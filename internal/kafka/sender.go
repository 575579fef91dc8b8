package kafka

import (
	"cmp"
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// maxIdleSenders bounds what users of a gateway can pile up by varying settings.
	maxIdleSenders = 16
	// maxSenderIdle is well below the time after which a broker forgets a producer.
	maxSenderIdle = 10 * time.Minute
)

// senderKey holds the settings that a franz-go producer is made with.
type senderKey struct {
	acks                  int
	compression, clientID string

	txPrefix  string // "" without transactions
	txTimeout time.Duration
}

// sender is a franz-go producer. Without transactions it serves many calls at
// once, and with them one Tx at a time. It is never repaired: after a failure,
// or a change to one of its topics, a new one takes its place.
type sender struct {
	traffic traffic // of kc
	key     senderKey
	kc      *kgo.Client
	txID    string
	stamps  *stampBoard

	lastWrites lastWrites

	lostReplies atomic.Int64 // Produce requests that may have arrived and got no answer
	endRequests atomic.Int64 // EndTxn requests sent

	// The producerSet's lock guards the rest.
	shapes  map[string]*topicShape // each topic as franz-go first saw it
	users   int
	retired bool
	used    time.Time
}

func (s *sender) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e kgo.BrokerE2E) {
	switch {
	case kmsg.Key(key) == kmsg.EndTxn:
		s.endRequests.Add(1)
	case kmsg.Key(key) == kmsg.Produce && e.Err() != nil:
		s.lostReplies.Add(1)
	}
}

// matches reports whether franz-go's idea of the topics is still true.
func (s *sender) matches(shapes []namedShape) bool {
	return !slices.ContainsFunc(shapes, func(t namedShape) bool {
		known := s.shapes[t.topic]
		return known != nil && (known.id != t.id || known.partitions != t.partitions)
	})
}

func (s *sender) note(shapes []namedShape) {
	for _, t := range shapes {
		if s.shapes[t.topic] == nil {
			s.shapes[t.topic] = t.topicShape
		}
	}
}

// maxBatchBytes is by default what every broker's default allows.
func (c *Client) maxBatchBytes() int { return int(cmp.Or(c.cfg.MaxRequestBytes, 1_000_012)) }

// maxRequestBytes bounds a request, which has a batch for each of its partitions.
// The default is that of a broker's socket.request.max.bytes.
func (c *Client) maxRequestBytes() int { return int(cmp.Or(c.cfg.MaxRequestBytes, 100<<20)) }

// The room that a batch's own fields take, and at most a request's: its client id
// and transactional id are most of that.
const batchOverhead, requestOverhead = 100, 600

// maxMessageBytes is the largest message that fits a batch, alone in a request.
func (c *Client) maxMessageBytes(topic string) int {
	return min(c.maxBatchBytes(), c.maxRequestBytes()-requestOverhead-len(topic)) - batchOverhead
}

var compressionCodecs = map[string]kgo.CompressionCodec{
	"Snappy": kgo.SnappyCompression(), "Gzip": kgo.GzipCompression(), "LZ4": kgo.Lz4Compression(), "Zstd": kgo.ZstdCompression(),
}

func (c *Client) newSender(key senderKey) (*sender, error) {
	s := &sender{key: key, stamps: newStampBoard(), shapes: map[string]*topicShape{}}
	dial := s.traffic.claimAll(c.dial)
	if key.acks != 0 {
		dial = s.stamps.tap(dial)
	}
	opts := append(c.options(),
		kgo.ClientID(cmp.Or(key.clientID, c.cfg.ClientID)),
		kgo.Dialer(dial),
		kgo.WithHooks(s),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(compressionCodecs[key.compression]),
		kgo.ProducerBatchMaxBytes(int32(c.maxBatchBytes())),
		kgo.BrokerMaxWriteBytes(int32(c.maxRequestBytes())),
		// ProduceSync ends the linger once it has queued a call's records, so they
		// make one request and do not wait. With none, they make two.
		kgo.ProducerLinger(2*time.Millisecond),
		// Callers wait for their records, which bounds the buffer. A full one
		// would block them where no deadline reaches.
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.RetryTimeout(c.cfg.Timeout),
		kgo.RequestRetries(math.MaxInt32),
	)
	switch {
	case key.txPrefix != "":
		// An id of its own is what keeps any other producer from fencing this one.
		s.txID = key.txPrefix + "-" + rand.Text()
		// Later versions belong to the second transaction protocol alone, or name
		// topics by id. After AddOffsetsToTxn this one works under both protocols.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		opts = append(opts, kgo.TransactionalID(s.txID), kgo.TransactionTimeout(key.txTimeout), kgo.MaxVersions(versions))
	case key.acks == -1:
		// Otherwise franz-go answers a sequence error by sending again under a new epoch.
		opts = append(opts, kgo.StopProducerOnDataLossDetected())
	default:
		// Only Acks=All lets the broker drop a repeat, so nothing is sent twice.
		acks := kgo.LeaderAck()
		if key.acks == 0 {
			acks = kgo.NoAck()
		}
		opts = append(opts, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	}
	var err error
	if s.kc, err = kgo.NewClient(opts...); err != nil {
		return nil, sqlerr.InvalidArgument.New("cannot set up the producer: %w", err)
	}
	return s, nil
}

// producerSet holds a Client's senders.
type producerSet struct {
	mu      sync.Mutex
	senders []*sender
	closed  bool
}

// sharedSender returns the sender for writes without a transaction.
func (c *Client) sharedSender(key senderKey, shapes []namedShape) (*sender, error) {
	return c.takeSender(key, shapes, func(*sender) bool { return true })
}

// takeSender returns a sender of these settings that is free and knows nothing
// outdated about the topics, or a new one. The caller must release it.
func (c *Client) takeSender(key senderKey, shapes []namedShape, free func(*sender) bool) (*sender, error) {
	p := &c.producers
	p.mu.Lock()
	defer p.unlockAndSweep()
	if p.closed {
		return nil, c.explain(kgo.ErrClientClosed)
	}
	i := slices.IndexFunc(p.senders, func(s *sender) bool {
		if s.key != key || s.retired || !free(s) {
			return false
		}
		s.retired = !s.matches(shapes) || s.users == 0 && time.Since(s.used) > maxSenderIdle
		return !s.retired
	})
	if i < 0 {
		s, err := c.newSender(key)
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
func (p *producerSet) release(s *sender, retire bool) {
	p.mu.Lock()
	defer p.unlockAndSweep()
	s.users--
	s.used, s.retired = time.Now(), s.retired || retire
}

// unlockAndSweep closes the unused senders that are retired or too many.
func (p *producerSet) unlockAndSweep() {
	var oldest *sender
	idle := 0
	for _, s := range p.senders {
		if s.users == 0 && !s.retired {
			if idle++; oldest == nil || s.used.Before(oldest.used) {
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

func (p *producerSet) isClosed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// close closes every sender and returns those that a transaction was using.
func (p *producerSet) close() (inTx []*sender) {
	p.mu.Lock()
	senders := p.senders
	for _, s := range senders {
		if s.users > 0 && s.txID != "" {
			inTx = append(inTx, s)
		}
	}
	p.senders, p.closed = nil, true
	p.mu.Unlock()
	for _, s := range senders {
		s.kc.Close()
	}
	return inTx
}
