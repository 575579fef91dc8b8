package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd

	// The most that one compressed byte can stand for.
	gzipRatio   = 1032
	snappyRatio = 32
	lz4Ratio    = 255
	zstdBlock   = 128 << 10
)

var errTooLarge = errors.New("too large")

// decompressor keeps the state that is costly to make for each batch.
type decompressor struct {
	source    bytes.Reader
	gzip      gzip.Reader
	zstd      *zstd.Decoder
	zstdLimit int
	// Ask, if set, may refuse to let the data grow to so many bytes.
	Ask func(bytes int64) error
}

// expand appends src, decompressed, to dst. It gives errTooLarge, without
// using much more memory than limit, if that would add over limit bytes.
func (d *decompressor) expand(dst, src []byte, codec byte, limit int) (out []byte, err error) {
	end := len(dst) + limit
	switch codec {
	case codecGzip:
		out, err = d.expandGzip(dst, src, end)
	case codecSnappy:
		out, err = d.expandSnappy(dst, src, end)
	case codecLZ4:
		out, err = d.expandLZ4(dst, src, end)
	case codecZstd:
		out, err = d.expandZstd(dst, src, limit)
	default:
		err = errMalformed
	}
	if err == nil && len(out) > end {
		err = errTooLarge
	}
	return out, err
}

// reserve makes room for n more bytes. It doubles, as append's small steps
// would leave several times a large batch behind as garbage.
func (d *decompressor) reserve(b []byte, n, end int) ([]byte, error) {
	if cap(b)-len(b) >= n {
		return b, nil
	}
	size := max(len(b)+n, min(2*cap(b), end+n))
	if d.Ask != nil {
		if err := d.Ask(int64(cap(b)) + int64(size)); err != nil {
			return nil, err
		}
	}
	return append(make([]byte, 0, size), b...), nil
}

func (d *decompressor) expandGzip(dst, src []byte, end int) ([]byte, error) {
	d.source.Reset(src)
	defer d.source.Reset(nil)
	if err := d.gzip.Reset(&d.source); err != nil {
		return nil, errMalformed
	}
	return d.readAll(dst, &d.gzip, end)
}

// readAll appends what r gives to dst, and stops once that is longer than end.
func (d *decompressor) readAll(dst []byte, r io.Reader, end int) (_ []byte, err error) {
	for err == nil && len(dst) <= end {
		if dst, err = d.reserve(dst, 32<<10, end); err != nil {
			return nil, err
		}
		var n int
		n, err = r.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return dst, err
}

// xerialMagic starts the framing that Java puts around Snappy blocks.
var xerialMagic = []byte("\x82SNAPPY\x00")

func (d *decompressor) expandSnappy(dst, src []byte, end int) (_ []byte, err error) {
	if len(src) < 16 || !bytes.HasPrefix(src, xerialMagic) {
		return d.expandSnappyBlock(dst, src, end)
	}
	for src = src[16:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, errMalformed
		}
		size := 4 + int(binary.BigEndian.Uint32(src))
		dst, err = d.expandSnappyBlock(dst, src[4:size], end)
		src = src[size:]
	}
	return dst, err
}

func (d *decompressor) expandSnappyBlock(dst, block []byte, end int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	switch {
	case err != nil || size/snappyRatio > len(block):
		return nil, errMalformed
	case size > end-len(dst):
		return nil, errTooLarge
	}
	if dst, err = d.reserve(dst, size, end); err != nil {
		return nil, err
	}
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}

// expandLZ4 reads the frame itself, so that blocks go straight into dst. The
// frame's checksums are passed over: the batch's own covers the same bytes.
//
// For franz-go's frames, lz4.Reader takes twice the time (see BenchmarkExpand),
// and 8 MiB of buffers that Ask would not hear of.
func (d *decompressor) expandLZ4(dst, src []byte, end int) (_ []byte, err error) {
	const (
		magic = 0x184D2204
		// The frame's flags. One with a dictionary is refused with other versions.
		versionAndDictionary = 0xC1
		version1             = 0x40
		independent          = 0x20
		blockChecksum        = 0x10
		hasSize              = 0x08

		stored = 1 << 31 // in a block's size: it is not compressed
	)
	if len(src) < 7 || binary.LittleEndian.Uint32(src) != magic || src[4]&versionAndDictionary != version1 {
		return nil, errMalformed
	}
	flags, maxBlock, start := src[4], 1<<(8+2*(src[5]>>4&7)), len(dst)
	at := 7
	if flags&hasSize != 0 {
		at += 8
	}
	for len(dst) <= end {
		if at+4 > len(src) {
			return nil, errMalformed
		}
		word := binary.LittleEndian.Uint32(src[at:])
		size := int(word &^ stored)
		at += 4
		if word == 0 {
			break
		}
		if size > len(src)-at {
			return nil, errMalformed
		}
		block := src[at : at+size]
		at += size
		if flags&blockChecksum != 0 {
			at += 4
		}
		if word&stored != 0 {
			if dst, err = d.reserve(dst, size, end); err != nil {
				return nil, err
			}
			dst = append(dst, block...)
			continue
		}
		earlier := len(dst)
		if flags&independent == 0 {
			earlier = start
		}
		if dst, err = d.expandLZ4Block(dst, block, earlier, maxBlock, end); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// expandLZ4Block may refer back to dst[earlier:]. A block does not tell its
// size, and the most that it may be is often 4 MiB, so less is tried first.
func (d *decompressor) expandLZ4Block(dst, block []byte, earlier, maxBlock, end int) (_ []byte, err error) {
	bound := int(min(int64(maxBlock), lz4Ratio*int64(len(block))))
	for room := min(bound, 2*usualRatio*len(block)); ; room = bound {
		if dst, err = d.reserve(dst, room, end); err != nil {
			return nil, err
		}
		free := dst[len(dst):min(cap(dst), len(dst)+bound)]
		n, err := lz4.UncompressBlockWithDict(block, free, dst[earlier:])
		if err == nil {
			return dst[:len(dst)+n], nil
		}
		if len(free) == bound {
			return nil, err
		}
	}
}

func (d *decompressor) expandZstd(dst, src []byte, limit int) (_ []byte, err error) {
	// The decoder also holds a frame's window to its limit, and producers
	// declare windows far larger than their batches.
	const usualWindow = 8 << 20
	limit = max(limit, usualWindow)
	if d.zstdLimit != limit {
		d.zstdLimit = limit
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.IgnoreChecksum(true),
			zstd.WithDecoderMaxMemory(uint64(limit)))
		if err != nil {
			return nil, err
		}
	}
	if dst, err = d.reserve(dst, int(min(zstdBound(src), int64(limit)))+2*zstdBlock, len(dst)+limit); err != nil {
		return nil, err
	}
	out, err := d.zstd.DecodeAll(src, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		err = errTooLarge
	}
	return out, err
}

// expandedBound returns the most that a batch's payload can decompress to.
func expandedBound(b recordBatch) int64 {
	size := int64(len(b.payload()))
	switch b.codec() {
	case codecGzip:
		return size * gzipRatio
	case codecSnappy:
		return size * snappyRatio
	case codecLZ4:
		return size * lz4Ratio
	case codecZstd:
		return zstdBound(b.payload())
	}
	return size
}

// zstdBound counts the blocks of src, which the library does not tell. Frames
// need not state their size, and zstd's greatest ratio is so large that each
// small batch would need a chunk of its own. That costs a query a sixth more time.
func zstdBound(src []byte) (bound int64) {
	const unknown, runLength = math.MaxInt32, 1
	for len(src) > 0 {
		var frame zstd.Header
		if frame.Decode(src) != nil || frame.Skippable {
			return unknown
		}
		at, blocks := frame.HeaderSize, int64(0)
		for last := false; !last; blocks++ {
			if at+3 > len(src) {
				return unknown
			}
			word := int(src[at]) | int(src[at+1])<<8 | int(src[at+2])<<16
			size := word >> 3
			if word>>1&3 == runLength {
				size = 1
			}
			at, last = at+3+size, word&1 != 0
		}
		if frame.HasCheckSum {
			at += 4
		}
		size := uint64(blocks * zstdBlock)
		if frame.HasFCS {
			size = min(size, frame.FrameContentSize)
		}
		bound += int64(size)
		src = src[min(at, len(src)):]
	}
	return bound
}
