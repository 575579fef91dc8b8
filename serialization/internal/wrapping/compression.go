package wrapping

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type compression string

const (
	uncompressed compression = ""
	gzipped      compression = "gzip"
	zstandard    compression = "zstd"
)

const (
	// A sample is left with fewer messages once it has expanded to maxSampleBytes,
	// or has had maxOversized of them that expand past the limit.
	maxSampleBytes = 64 << 20
	maxOversized   = 4
	// usualWindow is what a zstd stream may ask for, however little it holds.
	usualWindow = 8 << 20
)

func compressionOf(message []byte) compression {
	switch {
	case len(message) <= 8: // too short for either, and it may be a number
		return uncompressed
	case string(message[:3]) == "\x1f\x8b\x08":
		return gzipped
	case string(message[:4]) == "\x28\xb5\x2f\xfd":
		return zstandard
	}
	return uncompressed
}

// IsCompressed reports that a message starts as gzip or zstd does.
func IsCompressed(message []byte) bool { return compressionOf(message) != uncompressed }

// Expand makes the layers open compressed messages of up to limit bytes, and opens
// those of a sample in place. One that is to be left out becomes nil.
func (l *Layers) Expand(sample [][]byte, limit int64) error {
	l.expands, l.limit = true, limit
	e := expander{limit: limit}
	counts := map[compression]int{}
	var size, oversized, kept int
	for i, message := range sample {
		kind := compressionOf(message)
		if kind != uncompressed && (size >= maxSampleBytes || oversized >= maxOversized) {
			sample[i] = nil
			counts[kind]++
			continue
		}
		switch content, err := e.expand(message); {
		case errors.Is(err, sqlerr.Limit):
			sample[i] = nil
			oversized++
		case err != nil || kind == uncompressed:
			kind = uncompressed
			kept++
		default:
			sample[i] = bytes.Clone(content)
			size += len(content)
			kept++
		}
		counts[kind]++
	}
	if oversized > 0 && kept == 0 {
		return format.TooLarge(limit)
	}
	if format.AtLeastHalf(counts[gzipped]+counts[zstandard], len(sample)) {
		l.compression = gzipped
		if counts[zstandard] > counts[gzipped] {
			l.compression = zstandard
		}
	}
	return nil
}

// expander decompresses into memory that it reuses.
type expander struct {
	limit int64 // 0 is no bound
	in    bytes.Reader
	out   bytes.Buffer
	gzip  *gzip.Reader
	zstd  *zstd.Decoder
}

// expand returns a message's content, or the message if it is not compressed.
func (e *expander) expand(message []byte) (content []byte, err error) {
	if e.out.Cap() > maxKeptBuffer {
		e.out = bytes.Buffer{}
	}
	kind := compressionOf(message)
	if kind == uncompressed {
		return message, nil
	}
	room := int64(math.MaxInt32)
	if e.limit > 0 {
		room = min(room, e.limit)
	}
	e.out.Reset()
	if kind == gzipped {
		content, err = e.gunzip(message, room)
	} else {
		content, err = e.unzstd(message, room)
	}
	if int64(len(content)) > room || errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, format.TooLarge(room)
	}
	if err != nil {
		// The cause is not wrapped, as an io.EOF would pass for the end of the rows.
		return nil, sqlerr.BadMessage.New("the message is compressed with %s, and cannot be opened: %s", kind, err.Error())
	}
	return content, nil
}

// gunzip stops one byte past room.
func (e *expander) gunzip(message []byte, room int64) ([]byte, error) {
	if e.gzip == nil {
		e.gzip = new(gzip.Reader)
	}
	e.in.Reset(message)
	if err := e.gzip.Reset(&e.in); err != nil {
		return nil, err
	}
	_, err := e.out.ReadFrom(io.LimitReader(e.gzip, room+1))
	return e.out.Bytes(), err
}

func (e *expander) unzstd(message []byte, room int64) (content []byte, err error) {
	if e.zstd == nil {
		// With a concurrency of 1 there is no goroutine, and so nothing to close.
		e.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(max(room, usualWindow))))
		if err != nil {
			return nil, err
		}
	}
	content, err = e.zstd.DecodeAll(message, e.out.AvailableBuffer())
	e.out = *bytes.NewBuffer(content)
	return content, err
}

// compressor keeps its writers, which are costly to make.
type compressor struct {
	gzip *gzip.Writer
	zstd *zstd.Encoder
}

func (c *compressor) compress(out *bytes.Buffer, content []byte, kind compression) (err error) {
	if kind == zstandard {
		if c.zstd == nil {
			// Some readers need the size in the frame, which a single segment always has.
			c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithSingleSegment(true), zstd.WithZeroFrames(true))
			if err != nil {
				return err
			}
		}
		out.Write(c.zstd.EncodeAll(content, out.AvailableBuffer()))
		return nil
	}
	if c.gzip == nil {
		c.gzip = gzip.NewWriter(nil)
	}
	c.gzip.Reset(out)
	if _, err := c.gzip.Write(content); err != nil {
		return err
	}
	return c.gzip.Close()
}
