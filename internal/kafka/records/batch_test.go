package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// packing is one way in which producers compress a batch.
type packing struct {
	name  string
	codec int16
	pack  func([]byte) []byte
}

func packWith(codec kgo.CompressionCodec) func([]byte) []byte {
	compressor, _ := kgo.DefaultCompressor(codec)
	return func(data []byte) []byte {
		packed, _ := compressor.Compress(new(bytes.Buffer), data)
		return packed
	}
}

var packings = []packing{
	{"none", codecNone, func(data []byte) []byte { return data }},
	{"gzip", codecGzip, packWith(kgo.GzipCompression())},
	{"snappy", codecSnappy, packWith(kgo.SnappyCompression())},
	{"lz4", codecLZ4, packWith(kgo.Lz4Compression())},
	{"zstd", codecZstd, packWith(kgo.ZstdCompression())},
	{"snappy framed", codecSnappy, func(data []byte) []byte {
		out := append(slices.Clone(xerialMagic), 0, 0, 0, 1, 0, 0, 0, 1)
		for piece := range slices.Chunk(data, 32<<10) {
			block := s2.EncodeSnappy(nil, piece)
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
		}
		return out
	}},
	{"lz4 small blocks", codecLZ4, func(data []byte) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data))))
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}},
	{"zstd streamed", codecZstd, func(data []byte) []byte {
		var out bytes.Buffer
		w, _ := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10), zstd.WithEncoderLevel(zstd.SpeedFastest))
		_, _ = w.Write(data)
		_ = w.Flush()
		_ = w.Close()
		return out.Bytes()
	}},
}

func encodeBatch(header kmsg.RecordBatch, p packing, records ...kmsg.Record) []byte {
	var payload []byte
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		payload = r.AppendTo(payload)
		header.LastOffsetDelta = max(header.LastOffsetDelta, r.OffsetDelta)
	}
	header.Attributes, header.NumRecords, header.Records = header.Attributes|p.codec, int32(len(records)), p.pack(payload)
	return sealBatch(header)
}

func sealBatch(header kmsg.RecordBatch) []byte {
	header.Magic, header.Length = 2, int32(batchHeader-batchPrefix+len(header.Records))
	b := header.AppendTo(nil)
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], castagnoli))
	return b
}

// splitOurs returns the messages of a response, and the offset after them.
func splitOurs(data []byte, aborted []abortedTx, from, maxBytes int64) (all []Message, next int64, err error) {
	chunks, walkErr := NewFetched(data, slices.Clone(aborted), maxBytes).Chunks(&Chunk{From: from}, kafka.Span{To: kafka.Unbounded})
	next = from
	for _, c := range chunks {
		next = c.Next
		messages, err := c.Messages(new(Buffer))
		all = append(all, messages...)
		if err != nil {
			return all, 0, err
		}
	}
	return all, next, walkErr
}

func splitTheirs(data []byte, aborted []abortedTx, from int64) (kgo.FetchPartition, int64) {
	return kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()},
		&kmsg.FetchResponseTopicPartition{RecordBatches: data, AbortedTransactions: aborted}, kgo.DefaultDecompressor(), nil)
}

func sameMessages(t *testing.T, ours []Message, theirs []*kgo.Record) {
	t.Helper()
	if len(ours) != len(theirs) {
		t.Fatalf("%d messages, franz-go has %d", len(ours), len(theirs))
	}
	for i, r := range theirs {
		var headers []Header
		for _, h := range r.Headers {
			headers = append(headers, Header(h))
		}
		m, converted := ours[i], NewMessage(r)
		if !reflect.DeepEqual([]any{m.Offset, m.Timestamp, m.Key, m.Value, m.Headers(), converted.Headers()},
			[]any{r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, headers, headers}) {
			t.Fatalf("message %+v, franz-go has %+v", m, r)
		}
	}
}

// randomLog has gaps, empty batches and the transactions of three producers.
func randomLog(rng *rand.Rand) (data []byte, aborted []abortedTx, end int64) {
	blob := func() []byte {
		if rng.IntN(5) == 0 {
			return nil
		}
		sizes := []int{0, 3, 60, 200, 9000}
		size := sizes[rng.IntN(len(sizes))]
		return bytes.Repeat([]byte{byte(rng.Uint32()), byte(rng.Uint32()), 'x'}, size)
	}
	open := map[int64]int64{}
	for range rng.IntN(20) {
		header := kmsg.RecordBatch{FirstOffset: end + rng.Int64N(3), ProducerID: rng.Int64N(4), FirstTimestamp: 1e12, MaxTimestamp: 2e12}
		first, inTx := open[header.ProducerID]
		p := packings[rng.IntN(len(packings))]
		var records []kmsg.Record
		if inTx && rng.IntN(2) == 0 {
			kind := byte(rng.IntN(2))
			delete(open, header.ProducerID)
			if kind == 0 {
				aborted = append(aborted, abortedTx{ProducerID: header.ProducerID, FirstOffset: first})
			}
			header.Attributes, p, records = attrTransactional|attrControl, packings[0], []kmsg.Record{{Key: []byte{0, 0, 0, kind}}}
		} else {
			header.Attributes = int16(rng.IntN(2) * attrAppendTime)
			if header.ProducerID > 0 {
				header.Attributes |= attrTransactional
				if !inTx {
					open[header.ProducerID] = header.FirstOffset
				}
			}
			for range rng.IntN(8) {
				r := kmsg.Record{OffsetDelta: header.LastOffsetDelta + rng.Int32N(2), TimestampDelta64: rng.Int64N(1e6) - 5e5, Key: blob(), Value: blob()}
				for range rng.IntN(3) {
					r.Headers = append(r.Headers, kmsg.Header{Key: fmt.Sprint("h", rng.IntN(2)), Value: blob()})
				}
				records, header.LastOffsetDelta = append(records, r), r.OffsetDelta+1
			}
			if records == nil {
				p = packings[0]
			}
		}
		b := recordBatch(encodeBatch(header, p, records...))
		data, end = append(data, b...), b.next()
	}
	return data, aborted, end
}

func TestSplitterAgreesWithFranzGo(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		data, aborted, _ := randomLog(rng)
		if rng.IntN(2) == 0 {
			data = data[:rng.IntN(len(data)+1)]
		}
		from := rng.Int64N(2)
		ours, next, err := splitOurs(data, aborted, from, 1<<26)
		theirs, theirNext := splitTheirs(data, aborted, from)
		if err != nil || theirs.Err != nil || next != theirNext {
			t.Fatalf("next offset %d and error %v, franz-go has %d and %v", next, err, theirNext, theirs.Err)
		}
		sameMessages(t, ours, theirs.Records)
	}
}

func TestOldMessageFormat(t *testing.T) {
	encode := func(m kmsg.MessageV1) []byte {
		m.Magic, m.Timestamp = 1, 1e12
		b := m.AppendTo(nil)
		binary.BigEndian.PutUint32(b[8:], uint32(len(b)-batchPrefix))
		binary.BigEndian.PutUint32(b[12:], crc32.ChecksumIEEE(b[16:]))
		return b
	}
	inner := slices.Concat(encode(kmsg.MessageV1{Value: []byte("b")}), encode(kmsg.MessageV1{Offset: 1, Value: make([]byte, 5000)}))
	data := slices.Concat(
		encode(kmsg.MessageV1{Value: []byte("a")}),
		encode(kmsg.MessageV1{Offset: 2, Attributes: codecGzip, Value: packings[1].pack(inner)}),
		encodeBatch(kmsg.RecordBatch{FirstOffset: 3}, packings[0], kmsg.Record{Value: []byte("d")}),
	)
	ours, next, err := splitOurs(data, nil, 0, 1<<20)
	if err != nil || next != 4 || len(ours) != 4 {
		t.Fatal(len(ours), next, err)
	}
	theirs, _ := splitTheirs(data, nil, 0)
	sameMessages(t, ours, theirs.Records)
	if _, _, err := splitOurs(data, nil, 0, 1000); !errors.Is(err, sqlerr.Limit) {
		t.Errorf("error = %v", err)
	}
}

// librdkafka may write blocks that refer back to the ones before them.
func TestLZ4LinkedBlocks(t *testing.T) {
	frame := []byte("\x04\x22\x4d\x18\x40\x40\xc0" + "\x08\x00\x00\x80abcdefgh" + "\x09\x00\x00\x00\x04\x08\x00\x5012345" + "\x00\x00\x00\x00")
	if got, err := new(decompressor).expandLZ4([]byte("> "), frame, 100); err != nil || string(got) != "> abcdefghabcdefgh12345" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestDamagedBatchIsAnError(t *testing.T) {
	good := encodeBatch(kmsg.RecordBatch{}, packings[0], kmsg.Record{Value: []byte("a")})
	for _, attributes := range []int16{0, attrControl} {
		bad := encodeBatch(kmsg.RecordBatch{FirstOffset: 1, Attributes: attributes}, packings[0], kmsg.Record{Value: []byte("b")})
		for i := 17; i < len(bad); i++ {
			data := slices.Concat(good, bad)
			data[len(good)+i] ^= 0x21
			if ours, _, err := splitOurs(data, nil, 0, 1<<20); len(ours) != 1 || !errors.Is(err, sqlerr.Broker) {
				t.Errorf("byte %d changed: %d messages, error %v", i, len(ours), err)
			}
		}
	}
}

// It is not parallel, as it measures what the process allocates.
func TestExpansionIsBounded(t *testing.T) {
	const limit = 1 << 20
	huge := kmsg.Record{Value: make([]byte, 48<<20)}
	for _, p := range packings {
		data := encodeBatch(kmsg.RecordBatch{}, p, huge)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := splitOurs(data, nil, 0, limit)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, sqlerr.Limit) || used > 16*limit {
			t.Errorf("%s: allocated %d bytes, error %v", p.name, used, err)
		}
	}
}

func TestChunksOfWellCompressedBatchesAreBounded(t *testing.T) {
	const size = 4 << 20
	for _, p := range packings[1:] {
		one := encodeBatch(kmsg.RecordBatch{}, p, kmsg.Record{Value: make([]byte, size)})
		var data []byte
		for offset := range uint64(40) {
			data = append(binary.BigEndian.AppendUint64(data, offset), one[8:]...)
		}
		chunks, err := NewFetched(data, nil, 0).Chunks(&Chunk{}, kafka.Span{To: kafka.Unbounded})
		if err != nil || chunks[0].count*size > chunkBound {
			t.Errorf("%s: a chunk of %d batches, error %v", p.name, chunks[0].count, err)
		}
	}
}

// FuzzSplit gives its input a right checksum, so that it reaches the splitter.
func FuzzSplit(f *testing.F) {
	for _, p := range packings {
		b := recordBatch(encodeBatch(kmsg.RecordBatch{}, p, kmsg.Record{Key: []byte("k"), Value: bytes.Repeat([]byte("value"), 9)},
			kmsg.Record{OffsetDelta: 1, Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}}}))
		f.Add(b.payload(), byte(p.codec), uint8(2))
		f.Add([]byte(b), byte(0), uint8(0))
	}
	f.Fuzz(func(t *testing.T, payload []byte, codec, count uint8) {
		_, _, _ = splitOurs(payload, nil, 0, 1<<20)
		data := sealBatch(kmsg.RecordBatch{Attributes: int16(codec & attrCodec), NumRecords: int32(count), LastOffsetDelta: 1000, Records: payload})
		ours, _, err := splitOurs(data, nil, 0, 1<<20)
		if err != nil {
			return
		}
		// franz-go also looks at the compression's own checksums, and holds times in nanoseconds.
		theirs, _ := splitTheirs(data, nil, 0)
		if theirs.Err == nil && len(theirs.Records) == int(count) && len(ours) == int(count) &&
			!slices.ContainsFunc(ours, func(m Message) bool { return m.Timestamp > 1e12 || m.Timestamp < 0 }) {
			sameMessages(t, ours, theirs.Records)
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	records := make([]kmsg.Record, 1000)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Key: fmt.Append(nil, i), Value: testkit.OrderValue(rng, i)}
	}
	for _, p := range packings[:5] {
		data := encodeBatch(kmsg.RecordBatch{}, p, records...)
		b.Run(p.name+"/ours", func(b *testing.B) {
			b.ReportAllocs()
			c, buf := &Chunk{Next: kafka.Unbounded, batches: []recordBatch{data}, maxBytes: 1 << 26}, new(Buffer)
			for b.Loop() {
				if messages, err := c.Messages(buf); len(messages) != len(records) {
					b.Fatal(err)
				}
			}
		})
		b.Run(p.name+"/franz-go", func(b *testing.B) {
			b.ReportAllocs()
			part, decompressor := &kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor()
			for b.Loop() {
				if got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, part, decompressor, nil); len(got.Records) != len(records) {
					b.Fatal(got.Err)
				}
			}
		})
	}
}
