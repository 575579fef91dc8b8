package batch

import (
	"encoding/binary"
	"math"
)

// Pack appends row i in a compact form, for keeping rows outside of vectors.
func (v *Vector) Pack(dst []byte, i int) []byte {
	if v.Nulls[i] {
		return append(dst, 0)
	}
	switch v.Type.Storage() {
	case InInt:
		return binary.LittleEndian.AppendUint64(append(dst, 1), uint64(v.Ints[i]))
	case InFloat:
		return binary.LittleEndian.AppendUint64(append(dst, 1), math.Float64bits(v.Floats[i]))
	case InIntAndNanos:
		dst = binary.LittleEndian.AppendUint64(append(dst, 1), uint64(v.Ints[i]))
		return binary.LittleEndian.AppendUint32(dst, uint32(v.Nanos[i]))
	default:
		text := v.Bytes(i)
		return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
	}
}

// Unpack adds the row at the start of src, which a vector of the same type
// packed, and returns the rest of src.
func (v *Vector) Unpack(src []byte) []byte {
	if src[0] == 0 {
		v.AppendNull()
		return src[1:]
	}
	switch v.Type.Storage() {
	case InInt:
		v.AppendInt(int64(binary.LittleEndian.Uint64(src[1:])))
		return src[9:]
	case InFloat:
		v.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(src[1:])))
		return src[9:]
	case InIntAndNanos:
		v.AppendTime(int64(binary.LittleEndian.Uint64(src[1:])), int32(binary.LittleEndian.Uint32(src[9:])))
		return src[13:]
	default:
		size, start := binary.Uvarint(src)
		end := start + int(size) - 1
		v.AppendBytes(src[start:end])
		return src[end:]
	}
}
