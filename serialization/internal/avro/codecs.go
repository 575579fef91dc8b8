package avro

import (
	"bytes"
	"compress/bzip2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/crc64"
	"io"
	"math"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz/lzma"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

var (
	errTooLarge = errors.New("too large")
	errDamaged  = errors.New("its structure or checksum is wrong")
)

// expander decompresses the blocks of containers, into memory that it reuses.
type expander struct {
	out   bytes.Buffer
	flate io.ReadCloser
	zstd  *zstd.Decoder
}

// expand returns a block's content, if that is at most room bytes.
func (e *expander) expand(codec string, block []byte, room, limit int) (content []byte, err error) {
	e.out.Reset()
	switch codec {
	case "", "null":
		content = block
	case "deflate":
		if e.flate == nil {
			e.flate = flate.NewReader(nil)
		}
		if err = e.flate.(flate.Resetter).Reset(bytes.NewReader(block), nil); err == nil {
			content, err = e.drain(e.flate, room)
		}
	case "snappy":
		content, err = e.unsnap(block, room)
	case "zstandard":
		content, err = e.unzstd(block, room, limit)
	case "bzip2":
		content, err = e.drain(bzip2.NewReader(bytes.NewReader(block)), room)
	case "xz":
		content, err = e.unxz(block, room)
	default:
		return nil, sqlerr.BadMessage.New("the Avro container has the unknown codec %.40q", codec)
	}
	if errors.Is(err, errTooLarge) || errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(content) > room {
		return nil, format.TooLarge(int64(limit))
	}
	if err != nil {
		return nil, sqlerr.BadMessage.New("a %s block of the Avro container is damaged: %s", codec, err.Error())
	}
	return content, nil
}

// drain adds to the output, up to one byte past room in all.
func (e *expander) drain(r io.Reader, room int) ([]byte, error) {
	_, err := e.out.ReadFrom(io.LimitReader(r, int64(room-e.out.Len())+1))
	return e.out.Bytes(), err
}

func (e *expander) unsnap(block []byte, room int) ([]byte, error) {
	end := len(block) - crc32.Size
	if end < 0 {
		return nil, errDamaged
	}
	size, err := snappy.DecodedLen(block[:end])
	if err != nil {
		return nil, err
	}
	if size > room {
		return nil, errTooLarge
	}
	e.out.Grow(size)
	content, err := snappy.Decode(e.out.AvailableBuffer()[:size], block[:end])
	if err == nil && crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(block[end:]) {
		err = errDamaged
	}
	return content, err
}

func (e *expander) unzstd(block []byte, room, limit int) (content []byte, err error) {
	if e.zstd == nil {
		// The bound applies to a frame's window too, and 8 MiB is a usual one.
		// With a concurrency of 1 there is no goroutine, and so nothing to close.
		e.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(max(limit, 8<<20))))
		if err != nil {
			return nil, err
		}
	}
	var h zstd.Header
	if h.Decode(block) == nil && h.HasFCS && h.FrameContentSize > uint64(room) {
		return nil, errTooLarge
	}
	return e.zstd.DecodeAll(block, e.out.AvailableBuffer())
}

// unxz walks the blocks of an xz stream itself, to learn their true sizes. The
// library's reader allocates whatever dictionary a header asks for, up to 4 GiB.
func (e *expander) unxz(stream []byte, room int) ([]byte, error) {
	const headerSize, lzma2 = 12, 0x21
	if len(stream) <= headerSize || string(stream[:6]) != "\xfd7zXZ\x00" {
		return nil, errDamaged
	}
	check, rest := stream[7], stream[headerSize:]
	for len(rest) > 0 && rest[0] != 0 { // a zero starts the index
		start := (int(rest[0]) + 1) * 4
		if start >= len(rest) || rest[1]&3 != 0 || bytes.IndexByte(rest[2:start], lzma2) < 0 {
			return nil, errDamaged
		}
		packed, size := measureLZMA2(rest[start:])
		if packed < 0 {
			return nil, errDamaged
		}
		before := e.out.Len()
		if size > room-before {
			return nil, errTooLarge
		}
		r, err := lzma.Reader2Config{DictCap: max(size, lzma.MinDictCap)}.NewReader2(bytes.NewReader(rest[start : start+packed]))
		if err != nil {
			return nil, err
		}
		content, err := e.drain(r, room)
		if err != nil {
			return nil, err
		}
		var ok bool
		padded := (start + packed + 3) / 4 * 4
		rest, ok = bytes.CutPrefix(rest[min(padded, len(rest)):], xzChecksum(check, content[before:]))
		if !ok {
			return nil, errDamaged
		}
	}
	if len(rest) == 0 || !bytes.HasSuffix(rest, []byte("YZ")) {
		return nil, errDamaged
	}
	return e.out.Bytes(), nil
}

// measureLZMA2 adds up the chunks at the start of data. packed is -1 if they
// do not end.
func measureLZMA2(data []byte) (packed, size int) {
	for packed < len(data) {
		chunk := data[packed:]
		switch control := chunk[0]; {
		case control == 0:
			return packed + 1, size
		case len(chunk) < 5 || size > math.MaxInt32/2:
			return -1, 0
		case control < 0x80: // stored as it is
			n := int(binary.BigEndian.Uint16(chunk[1:])) + 1
			packed, size = packed+3+n, size+n
		default:
			size += int(control&0x1f)<<16 + int(binary.BigEndian.Uint16(chunk[1:])) + 1
			packed += 5 + int(binary.BigEndian.Uint16(chunk[3:])) + 1
			if control >= 0xc0 {
				packed++ // a byte of properties
			}
		}
	}
	return -1, 0
}

func xzChecksum(check byte, content []byte) []byte {
	switch check {
	case 0x01:
		return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(content))
	case 0x04:
		return binary.LittleEndian.AppendUint64(nil, crc64.Checksum(content, crc64.MakeTable(crc64.ECMA)))
	case 0x0a:
		sum := sha256.Sum256(content)
		return sum[:]
	}
	return nil
}
