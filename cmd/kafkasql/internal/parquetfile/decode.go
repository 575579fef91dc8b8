package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// decoder gives the SQL value of one that is not NULL. It is good until the next call.
type decoder func(*parquet.Value) (batch.Value, error)

// maxDecimalBytes bounds a DECIMAL's scale too. Arrow's widest has 32 bytes.
const maxDecimalBytes = 1000

// decoderOf returns the type Unknown for an annotation that the library does not know.
func (b *builder) decoderOf(column *parquet.Column, element *format.SchemaElement) (batch.Type, decoder) {
	physical := column.Type().Kind()
	if hasConverted(element, deprecated.Interval) && column.Type().Length() == 12 {
		return batch.Interval, decodeInterval
	}
	if element.LogicalType.Value == nil && !element.ConvertedType.Valid {
		return plainDecoder(physical)
	}
	logical := column.Type().LogicalType()
	if logical == nil {
		return batch.Unknown, nil
	}
	switch t := logical.Value.(type) {
	case *format.NullType:
		return batch.Text, func(*parquet.Value) (batch.Value, error) { return batch.NullOf(batch.Text), nil }
	case *format.StringType, *format.EnumType:
		return batch.Text, parsing(batch.Text, "write it as binary, or mend the text")
	case *format.JsonType:
		return batch.JSON, parsing(batch.JSON, "write it as text, or mend the JSON")
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		return plainDecoder(physical)
	case *format.UUIDType:
		return batch.UUID, func(v *parquet.Value) (batch.Value, error) { return batch.FromGo(uuid.UUID(v.ByteArray())) }
	case *format.Float16Type:
		return batch.Double, decodeFloat16
	case *format.IntType:
		return integerDecoder(physical, t.IsSigned)
	case *format.DecimalType:
		if t.Scale >= 0 && t.Scale <= maxDecimalBytes {
			return batch.Decimal, decimalDecoder(physical, int(t.Scale))
		}
	case *format.DateType:
		return batch.Date, decodeDate
	case *format.TimeType:
		return batch.Time, timeDecoder(physical, t.Unit.Value.Duration())
	case *format.TimestampType:
		unit, typ := t.Unit.Value.Duration(), batch.Timestamp
		if t.IsAdjustedToUTC {
			typ = batch.TimestampTZ
		}
		return typ, timestampDecoder(typ, unit, unit > time.Nanosecond || b.infiniteNanos)
	}
	return batch.Unknown, nil
}

func plainDecoder(physical parquet.Kind) (batch.Type, decoder) {
	switch physical {
	case parquet.Boolean:
		return batch.Boolean, func(v *parquet.Value) (batch.Value, error) { return batch.OfBool(v.Boolean()), nil }
	case parquet.Int32, parquet.Int64:
		return integerDecoder(physical, true)
	case parquet.Int96:
		return batch.TimestampTZ, decodeInt96
	case parquet.Float:
		return batch.Double, func(v *parquet.Value) (batch.Value, error) { return batch.FromGo(v.Float()) }
	case parquet.Double:
		return batch.Double, func(v *parquet.Value) (batch.Value, error) { return batch.OfFloat(v.Double()), nil }
	}
	return batch.Bytea, func(v *parquet.Value) (batch.Value, error) {
		return batch.Value{Type: batch.Bytea, Bytes: v.ByteArray()}, nil
	}
}

func parsing(typ batch.Type, hint string) decoder {
	return func(v *parquet.Value) (batch.Value, error) {
		x, err := batch.Parse(typ, v.ByteArray())
		if err != nil {
			return x, sqlerr.From(err, sqlerr.InvalidValue).WithHint("%s", hint)
		}
		return x, nil
	}
}

// integer goes by the column, since an INT32 may have been read as an INT64.
func integer(v *parquet.Value, physical parquet.Kind) int64 {
	if physical == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func integerDecoder(physical parquet.Kind, signed bool) (batch.Type, decoder) {
	switch {
	case signed:
		return batch.Bigint, func(v *parquet.Value) (batch.Value, error) { return batch.OfInt(integer(v, physical)), nil }
	case physical == parquet.Int32:
		return batch.Bigint, func(v *parquet.Value) (batch.Value, error) { return batch.OfInt(int64(v.Uint32())), nil }
	}
	var digits []byte
	return batch.Decimal, func(v *parquet.Value) (batch.Value, error) {
		digits = strconv.AppendUint(digits[:0], v.Uint64(), 10)
		return batch.Value{Type: batch.Decimal, Bytes: digits}, nil
	}
}

func decodeFloat16(v *parquet.Value) (batch.Value, error) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		f = -f
	}
	return batch.OfFloat(f), nil
}

func decimalDecoder(physical parquet.Kind, scale int) decoder {
	var text []byte
	var n, modulus big.Int
	one := big.NewInt(1)
	return func(v *parquet.Value) (batch.Value, error) {
		if physical == parquet.Int32 || physical == parquet.Int64 {
			text = strconv.AppendInt(text[:0], integer(v, physical), 10)
		} else {
			data := v.ByteArray()
			if len(data) > maxDecimalBytes {
				return batch.Value{}, damaged(errors.New("a DECIMAL has thousands of digits"))
			}
			n.SetBytes(data)
			if len(data) > 0 && data[0] >= 0x80 {
				n.Sub(&n, modulus.Lsh(one, 8*uint(len(data))))
			}
			text = n.Append(text[:0], 10)
		}
		text = placePoint(text, scale)
		return batch.Value{Type: batch.Decimal, Bytes: text}, nil
	}
}

// placePoint divides an integer's text by a power of ten.
func placePoint(text []byte, scale int) []byte {
	if scale == 0 {
		return text
	}
	first := 0
	if text[0] == '-' {
		first = 1
	}
	for len(text)-first <= scale {
		text = slices.Insert(text, first, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}

func decodeDate(v *parquet.Value) (batch.Value, error) {
	days := int64(v.Int32())
	if days == infiniteDate || days == -infiniteDate {
		return batch.Infinity(batch.Date, int(days/infiniteDate)), nil
	}
	return batch.Value{Type: batch.Date, Int: days}, nil
}

func timeDecoder(physical parquet.Kind, unit time.Duration) decoder {
	return func(v *parquet.Value) (batch.Value, error) {
		n := integer(v, physical)
		if n < 0 || n > int64(24*time.Hour/unit) {
			return batch.Value{}, damaged(errors.New("a TIME is not within a day"))
		}
		return batch.Value{Type: batch.Time, Int: n * int64(unit)}, nil
	}
}

func timestampDecoder(typ batch.Type, unit time.Duration, hasInfinity bool) decoder {
	perSecond := int64(time.Second / unit)
	return func(v *parquet.Value) (batch.Value, error) {
		n := v.Int64()
		if hasInfinity && (n == infiniteTimestamp || n == -infiniteTimestamp) {
			return batch.Infinity(typ, int(n/infiniteTimestamp)), nil
		}
		x := batch.OfTime(time.Unix(n/perSecond, n%perSecond*int64(unit)))
		x.Type = typ
		return x, nil
	}
}

// decodeInt96 reads the instant that Spark writes: nanoseconds, and a Julian day.
func decodeInt96(v *parquet.Value) (batch.Value, error) {
	const julian1970, secondsPerDay = 2_440_588, 24 * 60 * 60
	words := v.Int96()
	days := int64(int32(words[2])) - julian1970
	return batch.OfTime(time.Unix(days*secondsPerDay, int64(words[1])<<32|int64(words[0]))), nil
}

func decodeInterval(v *parquet.Value) (batch.Value, error) {
	data := v.ByteArray()
	span := batch.Span{
		Months: int32(binary.LittleEndian.Uint32(data)), Days: int32(binary.LittleEndian.Uint32(data[4:])),
		Micros: int64(binary.LittleEndian.Uint32(data[8:])) * 1000,
	}
	return span.Value(), nil
}
