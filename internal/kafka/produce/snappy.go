package produce

import (
	"bytes"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
)

// framedSnappy compresses a batch in blocks of 32 KiB, as Java's client does. A broker
// expands each batch to check it, and franz-go's single block costs it far more memory and time.
type framedSnappy struct{}

func (framedSnappy) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	dst.Grow(s2.MaxEncodedLen(len(src)))
	return xerial.Encode(dst.AvailableBuffer(), src), kgo.CodecSnappy
}
