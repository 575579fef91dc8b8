package records

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const testLimit = 64 << 20

// expander returns src decompressed, in dst's memory if it can.
type expander struct {
	name   string
	expand func(dst, src []byte) ([]byte, error)
}

// expanders returns our way to decompress, and then the libraries' own. Their
// readers are kept between calls and fill the same buffer, as ours does.
func expanders(codec byte) []expander {
	d, source, franz := new(decompressor), new(bytes.Reader), kgo.DefaultDecompressor()
	lz4Reader := lz4.NewReader(nil)
	zstdReader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.IgnoreChecksum(true), zstd.WithDecoderMaxMemory(testLimit))
	return []expander{
		{"ours", func(dst, src []byte) ([]byte, error) { return d.expand(dst, src, codec, testLimit) }},
		{"reader", func(dst, src []byte) ([]byte, error) {
			source.Reset(src)
			if codec == codecLZ4 {
				lz4Reader.Reset(source)
				return d.readAll(dst, lz4Reader, testLimit)
			}
			if err := zstdReader.Reset(source); err != nil {
				return nil, err
			}
			return d.readAll(dst, zstdReader, testLimit)
		}},
		{"franz-go", func(_, src []byte) ([]byte, error) { return franz.Decompress(src, kgo.CompressionCodecType(codec)) }},
	}
}

func orders(size int) []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for id := 0; len(data) < size; id++ {
		data = append(data, testkit.OrderValue(rng, id)...)
	}
	return data
}

// framedPackings are the ways in which franz-go and Java's client frame LZ4 and zstd.
var framedPackings = []packing{
	{"lz4 franz-go", codecLZ4, packWith(kgo.Lz4Compression())},
	{"lz4 java", codecLZ4, func(data []byte) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}},
	{"zstd franz-go", codecZstd, packWith(kgo.ZstdCompression())},
	{"zstd java", codecZstd, func(data []byte) []byte {
		var out bytes.Buffer
		w, _ := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithEncoderCRC(false))
		_, _ = w.Write(data)
		_ = w.Flush()
		_ = w.Close()
		return out.Bytes()
	}},
}

func TestFramesAreReadAsByTheLibraries(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 200<<10) // it is stored uncompressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	inputs := [][]byte{orders(1), orders(16 << 10), orders(1 << 20), make([]byte, 300<<10), noise}
	for _, p := range framedPackings {
		ways := expanders(byte(p.codec))
		for _, data := range inputs {
			packed := p.pack(data)
			for _, e := range ways {
				if got, err := e.expand(nil, packed); err != nil || !bytes.Equal(got, data) {
					t.Errorf("%s, %s: %d of %d bytes, error %v", p.name, e.name, len(got), len(data), err)
				}
			}
			// A loose bound would give each small batch a chunk of its own.
			size := int64(len(data))
			if bound := zstdBound(packed); p.codec == codecZstd && (bound < size || bound > size+2*zstdBlock) {
				t.Errorf("%s: a bound of %d for %d bytes", p.name, bound, size)
			}
		}
	}
}

func BenchmarkExpand(b *testing.B) {
	for _, p := range framedPackings {
		for _, size := range []int{1 << 10, 16 << 10, 1 << 20} {
			data := orders(size)
			packed := p.pack(data)
			for _, e := range expanders(byte(p.codec)) {
				b.Run(fmt.Sprintf("%s/%dkB/%s", p.name, size>>10, e.name), func(b *testing.B) {
					b.ReportAllocs()
					b.SetBytes(int64(len(data)))
					var out []byte
					var err error
					for b.Loop() {
						out, err = e.expand(out[:0], packed)
					}
					if err != nil || !bytes.Equal(out, data) {
						b.Fatalf("%d of %d bytes, error %v", len(out), len(data), err)
					}
				})
			}
		}
	}
}
