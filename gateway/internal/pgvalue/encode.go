// Package pgvalue converts between our values and PostgreSQL's wire formats.
package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays    = 10957
	epochSeconds = epochDays * 24 * 60 * 60
)

// appender writes row i of a vector, which is not NULL.
type appender func(dst []byte, v *batch.Vector, i int) []byte

// Encoder writes rows as DataRow messages, straight from their vectors.
type Encoder struct {
	// SentZero is set once text had a zero byte, where clients written in C end it.
	SentZero bool

	columns   []batch.Column
	appenders []appender
	zone      *time.Location
	err       *sqlerr.Error
}

// NewEncoder takes one format for each column. The zone shows in text only.
func NewEncoder(columns []batch.Column, formats []int16, zone *time.Location) *Encoder {
	e := &Encoder{columns: columns, zone: zone, appenders: make([]appender, len(columns))}
	for i, column := range columns {
		if formats[i] == pgtype.BinaryFormatCode {
			e.appenders[i] = e.binary(column)
		} else {
			e.appenders[i] = e.text(column)
		}
	}
	return e
}

// AppendRow appends one DataRow. On an error dst is as it was.
func (e *Encoder) AppendRow(dst []byte, b *batch.Batch, row int) ([]byte, error) {
	start, n := len(dst), len(e.appenders)
	dst = append(dst, 'D', 0, 0, 0, 0, byte(n>>8), byte(n))
	for i, appendValue := range e.appenders {
		v := &b.Cols[i]
		dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		if v.Nulls[row] {
			continue
		}
		at := len(dst)
		dst = appendValue(dst, v, row)
		if e.err != nil {
			return dst[:start], e.err.OnColumn(e.columns[i].Name)
		}
		binary.BigEndian.PutUint32(dst[at-4:], uint32(len(dst)-at))
	}
	if len(dst)-start > math.MaxInt32 {
		return dst[:start], sqlerr.Limit.New("a row is larger than the 2 GiB that the protocol can carry")
	}
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-1))
	return dst, nil
}

func appendBytes(dst []byte, v *batch.Vector, i int) []byte { return append(dst, v.Bytes(i)...) }

// appendReal writes the shortest digits that stand for the same real, which may have an exponent.
func appendReal(dst []byte, v *batch.Vector, i int) []byte {
	if math.IsInf(v.Floats[i], 0) {
		return v.Value(i).AppendText(dst)
	}
	return strconv.AppendFloat(dst, v.Floats[i], 'g', -1, 32)
}

func (e *Encoder) text(column batch.Column) appender {
	if column.OID == pgoid.Float4 {
		return appendReal
	}
	switch column.Type {
	case batch.Boolean:
		return func(dst []byte, v *batch.Vector, i int) []byte { return append(dst, "ft"[v.Ints[i]&1]) }
	case batch.Bigint:
		return func(dst []byte, v *batch.Vector, i int) []byte { return strconv.AppendInt(dst, v.Ints[i], 10) }
	case batch.Double, batch.Bytea, batch.Date:
		return func(dst []byte, v *batch.Vector, i int) []byte { return v.Value(i).AppendText(dst) }
	case batch.Time, batch.Timestamp, batch.TimestampTZ:
		return func(dst []byte, v *batch.Vector, i int) []byte {
			return v.Value(i).CutToMicros().AppendTextIn(dst, e.zone)
		}
	case batch.Text:
		return func(dst []byte, v *batch.Vector, i int) []byte {
			text := v.Bytes(i)
			e.SentZero = e.SentZero || bytes.IndexByte(text, 0) >= 0
			return append(dst, text...)
		}
	}
	return appendBytes
}

func (e *Encoder) binary(column batch.Column) appender {
	oid := pgoid.Of(column)
	if element, isArray := pgoid.Element(oid); isArray {
		return e.array(element)
	}
	switch column.Type {
	case batch.Boolean:
		return func(dst []byte, v *batch.Vector, i int) []byte { return append(dst, byte(v.Ints[i])) }
	case batch.Bigint:
		if oid == pgoid.Int8 {
			return func(dst []byte, v *batch.Vector, i int) []byte { return appendInt64(dst, v.Ints[i]) }
		}
		if oid == pgoid.Int4 {
			return e.appendInt32
		}
	case batch.Double:
		if oid == pgoid.Float8 {
			return func(dst []byte, v *batch.Vector, i int) []byte {
				return binary.BigEndian.AppendUint64(dst, floatBits(v.Floats[i]))
			}
		}
	case batch.Decimal:
		return e.appendNumeric
	case batch.Date:
		return e.appendDate
	case batch.Time:
		return func(dst []byte, v *batch.Vector, i int) []byte { return appendInt64(dst, v.Ints[i]/1000) }
	case batch.Timestamp, batch.TimestampTZ:
		return e.appendTimestamp
	case batch.UUID:
		return appendUUID
	case batch.Text, batch.Bytea, batch.JSON, batch.Unknown:
		if oid != pgoid.JSONB {
			return appendBytes
		}
	}
	return e.throughText(column)
}

// throughText is the slow way, for the rarer types.
func (e *Encoder) throughText(column batch.Column) appender {
	oid, text, types := pgoid.Of(column), e.text(column), pgtype.NewMap()
	return func(dst []byte, v *batch.Vector, i int) []byte {
		if oid == pgoid.JSONB {
			return text(append(dst, jsonbVersion), v, i)
		}
		out, err := transcode(types, oid, text([]byte{}, v, i), pgtype.TextFormatCode, dst)
		if err != nil {
			e.err = sqlerr.InvalidValue.New("the value has no binary form: %w", err).WithHint("cast it to text")
			return dst
		}
		return out
	}
}

// floatBits gives NaN the bits that it has in PostgreSQL, which are not Go's.
func floatBits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0x7ff8 << 48
	}
	return math.Float64bits(f)
}

func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }

func (e *Encoder) appendInt32(dst []byte, v *batch.Vector, i int) []byte {
	if n := v.Ints[i]; n != int64(int32(n)) {
		e.err = sqlerr.OutOfRange.New("%d is out of range for type INTEGER", n).WithHint("cast it to bigint")
	}
	return binary.BigEndian.AppendUint32(dst, uint32(v.Ints[i]))
}

func (e *Encoder) outOfRange(t batch.Type) {
	e.err = sqlerr.OutOfRange.New("the value is outside the range of PostgreSQL's %v", t).WithHint("cast it to text")
}

func (e *Encoder) appendDate(dst []byte, v *batch.Vector, i int) []byte {
	switch (batch.Value{Type: v.Type, Int: v.Ints[i]}).Infinite() {
	case 1:
		return binary.BigEndian.AppendUint32(dst, math.MaxInt32)
	case -1:
		return binary.BigEndian.AppendUint32(dst, -math.MinInt32)
	}
	days := v.Ints[i] - epochDays
	if days <= math.MinInt32 || days >= math.MaxInt32 {
		e.outOfRange(v.Type)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days))
}

func (e *Encoder) appendTimestamp(dst []byte, v *batch.Vector, i int) []byte {
	switch (batch.Value{Type: v.Type, Int: v.Ints[i]}).Infinite() {
	case 1:
		return appendInt64(dst, math.MaxInt64)
	case -1:
		return appendInt64(dst, math.MinInt64)
	}
	const maxSeconds = math.MaxInt64/1_000_000 - 1
	seconds := v.Ints[i] - epochSeconds
	if seconds < -maxSeconds || seconds > maxSeconds {
		e.outOfRange(v.Type)
	}
	return appendInt64(dst, seconds*1e6+int64(v.Nanos[i])/1000)
}

func appendUUID(dst []byte, v *batch.Vector, i int) []byte {
	for part := range bytes.SplitSeq(v.Bytes(i), []byte("-")) {
		dst, _ = hex.AppendDecode(dst, part) // a UUID vector holds only valid text
	}
	return dst
}

// appendNumeric writes groups of four digits, counted from the decimal point,
// after a header: their number, the weight of the first, the sign and the scale.
func (e *Encoder) appendNumeric(dst []byte, v *batch.Vector, i int) []byte {
	const negative, maxScale = 0x4000, 0x3fff
	digits, isNegative := bytes.CutPrefix(v.Bytes(i), []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	weight := (len(whole)+3)/4 - 1
	if weight+len(fraction)/4+2 > math.MaxInt16 || len(fraction) > maxScale {
		e.outOfRange(v.Type)
		return dst
	}

	header := len(dst)
	dst = append(dst, make([]byte, 8)...)
	first := len(dst)
	for at := len(whole) - 4*(weight+1); at < len(whole)+len(fraction); at += 4 {
		var group uint16
		for j := at; j < at+4; j++ {
			group *= 10
			if j >= 0 && j < len(whole) {
				group += uint16(whole[j] - '0')
			} else if k := j - len(whole); k >= 0 && k < len(fraction) {
				group += uint16(fraction[k] - '0')
			}
		}
		if group == 0 && len(dst) == first {
			weight--
		} else {
			dst = binary.BigEndian.AppendUint16(dst, group)
		}
	}
	for len(dst) > first && binary.BigEndian.Uint16(dst[len(dst)-2:]) == 0 {
		dst = dst[:len(dst)-2]
	}
	if groups := (len(dst) - first) / 2; groups > 0 {
		binary.BigEndian.PutUint16(dst[header:], uint16(groups))
		binary.BigEndian.PutUint16(dst[header+2:], uint16(weight))
		if isNegative {
			binary.BigEndian.PutUint16(dst[header+4:], negative)
		}
	}
	binary.BigEndian.PutUint16(dst[header+6:], uint16(len(fraction)))
	return dst
}
