package records

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// recordBatch is one whole batch of the log, in Kafka's format 2. Reading it in
// place lets the decode workers split it into memory that they reuse, where
// franz-go would allocate a record for each message as it fetches.
type recordBatch []byte

const (
	batchPrefix = 12 // the base offset and the length
	batchMagic  = 16
	batchHeader = 61

	attrCodec         = 0x07
	attrAppendTime    = 0x08
	attrTransactional = 0x10
	attrControl       = 0x20
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errChecksum  = errors.New("its checksum is wrong")
	errMalformed = errors.New("it is malformed")
)

func (b recordBatch) int32At(at int) int64 { return int64(int32(binary.BigEndian.Uint32(b[at:]))) }
func (b recordBatch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b recordBatch) base() int64      { return b.int64At(0) }
func (b recordBatch) next() int64      { return b.base() + b.int32At(23) + 1 }
func (b recordBatch) is(a byte) bool   { return b[22]&a != 0 }
func (b recordBatch) codec() byte      { return b[22] & attrCodec }
func (b recordBatch) firstTime() int64 { return b.int64At(27) }
func (b recordBatch) maxTime() int64   { return b.int64At(35) }
func (b recordBatch) producer() int64  { return b.int64At(43) }
func (b recordBatch) count() int64     { return b.int32At(57) }
func (b recordBatch) payload() []byte  { return b[batchHeader:] }

// legacy reports the formats from before Kafka 0.11, which have other fields.
func (b recordBatch) legacy() bool { return b[batchMagic] < 2 }

// epoch is that of the leader which wrote the batch.
func (b recordBatch) epoch() kafka.Epoch {
	if b.legacy() {
		return 0
	}
	return kafka.EpochOf(int32(b.int32At(batchPrefix)))
}

func (b recordBatch) intact() bool {
	return crc32.Checksum(b[21:], castagnoli) == binary.BigEndian.Uint32(b[17:])
}

// cutBatch takes the first batch off data. It returns nil for a part of one,
// which is how a broker ends a response that reaches the size asked for.
func cutBatch(data []byte) (b recordBatch, rest []byte, err error) {
	if len(data) <= batchMagic {
		return nil, nil, nil
	}
	size := batchPrefix + recordBatch(data).int32At(8)
	magic := data[batchMagic]
	switch {
	case size <= batchMagic, magic > 2, magic == 2 && size < batchHeader:
		return nil, nil, errMalformed
	case size > int64(len(data)):
		return nil, nil, nil
	}
	return data[:size:size], data[size:], nil
}

// countIn returns how many messages lie in [from, to), and whether the header
// is enough to be sure: after compaction, which offsets are left is not in it.
func (b recordBatch) countIn(from, to int64) (n int64, exact bool) {
	width, inside := b.next()-b.base(), max(0, min(to, b.next())-max(from, b.base()))
	return min(inside, max(b.count(), 0)), inside == width || b.count() == width
}

// split appends the messages in [from, to). records is the batch's payload,
// decompressed.
func (b recordBatch) split(out []Message, records []byte, from, to int64) ([]Message, error) {
	base, firstTime, appendTime := b.base(), b.firstTime(), b.is(attrAppendTime)
	at := 0
	for range b.count() {
		var record []byte
		record, at = field(records, at)
		if record == nil {
			return out, errMalformed
		}
		timeDelta, i := varint(record, 1)
		offsetDelta, i := varint(record, i)
		offset := base + offsetDelta
		key, i := field(record, i)
		value, i := field(record, i)
		var headers []byte
		if i != len(record)-1 || record[i] != 0 {
			if !validHeaders(record, i) {
				return out, errMalformed
			}
			headers = record[i:]
		}
		if offset < from {
			continue
		}
		if offset >= to {
			return out, nil
		}
		timestamp := firstTime + timeDelta
		if appendTime {
			timestamp = b.maxTime()
		}
		// Filling it in place is quicker than copying it in.
		out = append(out, Message{})
		m := &out[len(out)-1]
		m.Offset, m.Timestamp, m.Key, m.Value, m.headers = offset, timestamp, key, value, headers
	}
	if at != len(records) {
		return out, errMalformed
	}
	return out, nil
}

func validHeaders(record []byte, at int) bool {
	count, at := varint(record, at)
	for ; count > 0 && at < len(record); count-- {
		_, at = field(record, at)
		_, at = field(record, at)
	}
	return count == 0 && at == len(record)
}

// endsAbort reports whether a control batch is the marker of an aborted
// transaction. Its one key is a version and a type, of which 0 is abort.
func (b recordBatch) endsAbort() bool {
	record, _ := field(b.payload(), 0)
	_, at := varint(record, 1)
	_, at = varint(record, at)
	key, _ := field(record, at)
	return len(key) >= 4 && key[2] == 0 && key[3] == 0
}

type abortedTx = kmsg.FetchResponseTopicPartitionAbortedTransaction

// abortFilter hides what a reader must not see of one partition's response.
// A broker sends aborted batches like any others, with a list of where each
// aborted transaction begins. It lasts until its producer's next abort marker.
type abortFilter struct {
	ahead    []abortedTx
	aborting map[int64]bool // by producer
}

func newAbortFilter(aborted []abortedTx) abortFilter {
	if len(aborted) == 0 {
		return abortFilter{}
	}
	slices.SortFunc(aborted, func(a, b abortedTx) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return abortFilter{aborted, map[int64]bool{}}
}

// hides must see every batch, in order.
func (f *abortFilter) hides(b recordBatch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset < b.next() {
		f.aborting[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	if b.is(attrControl) {
		if b.endsAbort() {
			delete(f.aborting, b.producer())
		}
		return true
	}
	return b.count() == 0 || b.is(attrTransactional) && f.aborting[b.producer()]
}
