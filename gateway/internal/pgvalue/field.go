package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// AppendValue appends one value, which is not NULL, with no length before it.
func (e *Encoder) AppendValue(dst []byte, b *batch.Batch, column, row int) ([]byte, error) {
	dst = e.appenders[column](dst, &b.Cols[column], row)
	if e.err != nil {
		return dst, e.err.OnColumn(e.columns[column].Name)
	}
	return dst, nil
}

// Times within a thousand years of 2000 need no check of their range.
const (
	nearDays   = 365_000
	nearMicros = nearDays * 24 * 60 * 60 * 1e6
)

// DecodeField reads a field of a binary COPY, which is nil for NULL. The value may share
// memory with it. A field names no type, so a number's width tells int4 from int8.
//
// The common types are read here, as Decode goes through text and is ten times slower.
func (d *Decoder) DecodeField(t batch.Type, field []byte) (batch.Value, error) {
	n, isInt := signed(field)
	switch {
	case field == nil:
		return batch.NullOf(t), nil
	case t == batch.Bytea:
		return batch.OfBytes(field), nil
	case t == batch.Text && bytes.IndexByte(field, 0) >= 0:
		return batch.Value{}, wrongField("the text has a zero byte")
	case t == batch.Text:
		return batch.Parse(t, field)
	case t == batch.JSON:
		return batch.Parse(t, bytes.TrimPrefix(field, []byte{jsonbVersion}))
	case t == batch.Boolean && len(field) == 1:
		return batch.OfBool(field[0] != 0), nil
	case t == batch.Bigint && isInt:
		return batch.OfInt(n), nil
	case t == batch.Double && len(field) == 8:
		return batch.OfFloat(math.Float64frombits(uint64(n))), nil
	case t == batch.Double && len(field) == 4:
		return decodeReal(uint32(n))
	case t == batch.Decimal:
		return decodeNumeric(field)
	case t == batch.Date && len(field) == 4 && n > -nearDays && n < nearDays:
		return batch.Value{Type: t, Int: n + epochDays}, nil
	case (t == batch.Timestamp || t == batch.TimestampTZ) && len(field) == 8 && n > -nearMicros && n < nearMicros:
		at := time.UnixMicro(n)
		return batch.Value{Type: t, Int: at.Unix() + epochSeconds, Nanos: int32(at.Nanosecond())}, nil
	}
	return d.Decode(pgoid.For(t).OID, pgtype.BinaryFormatCode, field, nil)
}

func wrongField(why string) error {
	return sqlerr.InvalidValue.New("incorrect binary data: %s", why).WithCode("22P03").WithHint("send a value of the column's type")
}

func signed(field []byte) (n int64, ok bool) {
	switch len(field) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(field))), true
	case 4:
		return int64(int32(binary.BigEndian.Uint32(field))), true
	case 8:
		return int64(binary.BigEndian.Uint64(field)), true
	}
	return 0, false
}

func decodeReal(bits uint32) (batch.Value, error) {
	// As a real, a small int4 would be below 1e-38, and a small negative one NaN.
	if n := int32(bits); n != 0 && n > -1<<22 && n < 1<<23 {
		return batch.Value{}, wrongField("it looks like an integer, and the column is DOUBLE")
	}
	return batch.FromGo(math.Float32frombits(bits))
}

// decodeNumeric undoes appendNumeric.
func decodeNumeric(field []byte) (batch.Value, error) {
	const header, negative, base = 8, 0x4000, 10000
	word := func(i int) int { return int(binary.BigEndian.Uint16(field[2*i:])) }
	if len(field) < header || len(field) != header+2*word(0) || word(3) > batch.MaxDecimalScale {
		return batch.Value{}, wrongField("it is not a numeric")
	}
	groups, weight, sign, scale := word(0), int(int16(word(1))), word(2), word(3)
	if sign != 0 && sign != negative {
		return batch.Value{}, sqlerr.InvalidValue.New("DECIMAL has no NaN and no infinity")
	}
	digits := make([]byte, 0, 64)
	if sign == negative {
		digits = append(digits, '-')
	}
	point := 0
	for power := max(weight, 0); power >= -(scale+3)/4; power-- {
		group := 0
		if i := weight - power; i >= 0 && i < groups {
			group = word(header/2 + i)
		}
		if group >= base {
			return batch.Value{}, wrongField("it is not a numeric")
		}
		digits = append(digits, byte('0'+group/1000), byte('0'+group/100%10), byte('0'+group/10%10), byte('0'+group%10))
		if power == 0 {
			digits = append(digits, '.')
			point = len(digits)
		}
	}
	return batch.Parse(batch.Decimal, digits[:point+scale])
}
