package produce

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

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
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
	traffic link.Traffic // of kc
	key     senderKey
	kc      *kgo.Client
	txID    string
	stamps  *stampBoard
	logins  loginWatch

	lastWrites sync.Map // topic -> the time of the last write to it

	lostReplies atomic.Int64 // Produce requests that may have arrived and got no answer
	endRequests atomic.Int64 // EndTxn requests sent

	// The Pool's lock guards the rest.
	shapes  map[string]*kafka.Shape // each topic as franz-go first saw it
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
		return known != nil && (known.ID != t.ID || known.Partitions != t.Partitions)
	})
}

func (s *sender) note(shapes []namedShape) {
	for _, t := range shapes {
		if s.shapes[t.topic] == nil {
			s.shapes[t.topic] = t.Shape
		}
	}
}

// maxBatchBytes is by default what every broker's default allows.
func maxBatchBytes(c *kafka.Client) int { return int(cmp.Or(c.Config.MaxRequestBytes, 1_000_012)) }

// maxRequestBytes bounds a request, which has a batch for each of its partitions.
// The default is that of a broker's socket.request.max.bytes.
func maxRequestBytes(c *kafka.Client) int { return int(cmp.Or(c.Config.MaxRequestBytes, 100<<20)) }

// The room that a batch's own fields take, and at most a request's: its client id
// and transactional id are most of that.
const batchOverhead, requestOverhead = 100, 600

// maxMessageBytes is the largest message that fits a batch, alone in a request.
func maxMessageBytes(c *kafka.Client, topic string) int {
	return min(maxBatchBytes(c), maxRequestBytes(c)-requestOverhead-len(topic)) - batchOverhead
}

var compressionCodecs = map[string]kgo.CompressionCodec{
	"Gzip": kgo.GzipCompression(), "LZ4": kgo.Lz4Compression(), "Zstd": kgo.ZstdCompression(),
}

func newSender(c *kafka.Client, key senderKey) (*sender, error) {
	s := &sender{key: key, stamps: newStampBoard(), shapes: map[string]*kafka.Shape{}}
	dial := c.Dialer(&s.traffic)
	if key.acks != 0 {
		dial = s.stamps.tap(dial)
	}
	opts := []kgo.Opt{
		kgo.ClientID(cmp.Or(key.clientID, c.Config.ClientID)),
		kgo.Dialer(dial),
		kgo.WithHooks(s, &s.logins),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(compressionCodecs[key.compression]),
		kgo.ProducerBatchMaxBytes(int32(maxBatchBytes(c))),
		kgo.BrokerMaxWriteBytes(int32(maxRequestBytes(c))),
		// ProduceSync ends the linger once it has queued a call's records, so they
		// make one request and do not wait. With none, they make two.
		kgo.ProducerLinger(2 * time.Millisecond),
		// Callers wait for their records, which bounds the buffer. A full one
		// would block them where no deadline reaches.
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.RetryTimeout(c.Config.Timeout),
		kgo.RequestRetries(math.MaxInt32),
	}
	if key.compression == "Snappy" {
		opts = append(opts, kgo.WithCompressor(framedSnappy{}))
	}
	switch {
	case key.txPrefix != "":
		// An id of its own is what keeps any other producer from fencing this one.
		s.txID = key.txPrefix + "-" + rand.Text()
		// Later versions belong to the second transaction protocol alone, or name
		// topics by id. After AddOffsetsToTxn this one works under both protocols.
		versions := kafka.Versions()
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
	if s.kc, err = c.Connect(opts...); err != nil {
		return nil, sqlerr.InvalidArgument.New("cannot set up the producer: %w", err)
	}
	return s, nil
}
