package protobuf

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// wellKnown is a message type that stands for one value.
type wellKnown struct {
	sql batch.Type
	// fields lists the kinds of its fields, so that a namesake is not taken for it.
	fields string
}

var (
	// wrapper is the value of its only field.
	wrapper          = &wellKnown{}
	anyValue         = &wellKnown{batch.JSON, "enum double string bool message message"}
	timestamp        = &wellKnown{batch.TimestampTZ, "int64 int32"}
	duration         = &wellKnown{batch.Decimal, "int64 int32"} // in seconds
	date             = &wellKnown{batch.Date, "int32 int32 int32"}
	timeOfDay        = &wellKnown{batch.Time, "int32 int32 int32 int32"}
	spelledDecimal   = &wellKnown{batch.Decimal, "string"}
	confluentDecimal = &wellKnown{batch.Decimal, "bytes uint32 int32"}
)

var wellKnownTypes = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.BoolValue":   wrapper,
	"google.protobuf.BytesValue":  wrapper,
	"google.protobuf.DoubleValue": wrapper,
	"google.protobuf.FloatValue":  wrapper,
	"google.protobuf.Int32Value":  wrapper,
	"google.protobuf.Int64Value":  wrapper,
	"google.protobuf.StringValue": wrapper,
	"google.protobuf.UInt32Value": wrapper,
	"google.protobuf.UInt64Value": wrapper,
	"google.protobuf.ListValue":   wrapper,
	"google.protobuf.Struct":      wrapper,
	"google.protobuf.Value":       anyValue,
	"google.protobuf.Timestamp":   timestamp,
	"google.protobuf.Duration":    duration,
	"google.type.Date":            date,
	"google.type.TimeOfDay":       timeOfDay,
	"google.type.Decimal":         spelledDecimal,
	"confluent.type.Decimal":      confluentDecimal,
}

// The range of google.protobuf.Timestamp and Duration, in seconds.
const (
	firstSecond = -62135596800
	lastSecond  = 253402300799
	longest     = 315576000000
)

func recognise(desc protoreflect.MessageDescriptor) *wellKnown {
	known, fields := wellKnownTypes[desc.FullName()], desc.Fields()
	if known == wrapper {
		if fields.Len() == 1 && (fields.Get(0).Message() == nil || fields.Get(0).Cardinality() == protoreflect.Repeated) {
			return wrapper
		}
		return nil
	}
	var kinds []string
	for i := range fields.Len() {
		if known != nil && fields.Get(i).Cardinality() != protoreflect.Repeated {
			kinds = append(kinds, fields.Get(i).Kind().String())
		}
	}
	if known == nil || len(kinds) != fields.Len() || strings.Join(kinds, " ") != known.fields {
		return nil
	}
	return known
}

// wellKnown returns the value of a date, time or decimal.
func (r *reader) wellKnown(m *Message, cells []cell) batch.Value {
	v, ok := batch.Value{Type: m.known.sql}, true
	part := func(i int) int { return int(int32(cells[i].number)) }
	within := func(i, limit int) bool { return part(i) >= 0 && part(i) < limit }
	switch seconds := int64(cells[0].number); m.known {
	case timestamp:
		v.Int, v.Nanos = seconds, int32(part(1))
		ok = seconds >= firstSecond && seconds <= lastSecond && within(1, 1e9)
	case duration:
		nanos := int64(part(1))
		ok = seconds >= -longest && seconds <= longest && nanos > -1e9 && nanos < 1e9 && (seconds <= 0 || nanos >= 0) && (seconds >= 0 || nanos <= 0)
		r.scratch = decimal.New(seconds, 0).Add(decimal.New(nanos, 9)).Append(r.scratch[:0])
		v.Bytes = batch.TrimDecimal(r.scratch)
	case date:
		if part(0) == 0 && part(1) == 0 && part(2) == 0 {
			return batch.NullOf(batch.Date)
		}
		t := time.Date(part(0), time.Month(part(1)), part(2), 0, 0, 0, 0, time.UTC)
		v.Int = t.Unix() / (24 * 60 * 60)
		ok = part(0) > 0 && within(0, 10000) && t.Year() == part(0) && int(t.Month()) == part(1) && t.Day() == part(2)
	case timeOfDay:
		v.Int = int64(part(0)*3600+part(1)*60+part(2))*1e9 + int64(part(3))
		ok = within(0, 25) && within(1, 60) && within(2, 60) && within(3, 1e9) && v.Int <= int64(24*time.Hour)
	case spelledDecimal:
		v.Bytes = []byte("0")
		if len(cells[0].bytes) > 0 {
			r.scratch, ok = batch.AppendPlainDecimal(r.scratch[:0], cells[0].bytes)
			v.Bytes = r.scratch
		}
	case confluentDecimal:
		if string(cells[0].bytes) == format.Unavailable {
			return batch.OfText(format.Unavailable)
		}
		r.scratch, ok = format.AppendUnscaled(r.scratch[:0], cells[0].bytes, part(2))
		v.Bytes = r.scratch
	}
	if !ok {
		r.stop(sqlerr.BadMessage.New("the %s does not fit the type %s", m.Name(), v.Type))
		return batch.NullOf(v.Type)
	}
	return v
}

// split is the inverse of reader.wellKnown: it returns the fields of a value.
func (k *wellKnown) split(v batch.Value) ([]cell, error) {
	numbers := func(values ...int64) (cells []cell) {
		for _, n := range values {
			cells = append(cells, cell{number: uint64(n)})
		}
		return cells
	}
	whole, fraction, _ := bytes.Cut(v.Bytes, []byte("."))
	switch k {
	case timestamp:
		if v.Int >= firstSecond && v.Int <= lastSecond {
			return numbers(v.Int, int64(v.Nanos)), nil
		}
	case duration:
		seconds, err := strconv.ParseInt(string(whole), 10, 64)
		fraction = bytes.TrimRight(fraction, "0")
		if err == nil && len(fraction) <= 9 && seconds >= -longest && seconds <= longest {
			nanos, err := strconv.ParseInt((string(fraction) + "000000000")[:9], 10, 64)
			if whole[0] == '-' {
				nanos = -nanos
			}
			return numbers(seconds, nanos), err
		}
	case date:
		if year, month, day := v.Time().Date(); year > 0 && year < 10000 {
			return numbers(int64(year), int64(month), int64(day)), nil
		}
	case timeOfDay:
		if seconds := v.Int / 1e9; v.Int >= 0 && v.Int <= int64(24*time.Hour) {
			return numbers(seconds/3600, seconds/60%60, seconds%60, v.Int%1e9), nil
		}
	case spelledDecimal:
		return []cell{{bytes: v.Bytes}}, nil
	case confluentDecimal:
		digits, err := format.Unscaled(v.Bytes, len(fraction))
		precision := max(len(strings.TrimLeft(string(whole)+string(fraction), "-0")), 1)
		return append([]cell{{bytes: digits}}, numbers(int64(precision), int64(len(fraction)))...), err
	}
	return nil, sqlerr.OutOfRange.New("%.60s is beyond what the Protobuf field can hold", v.AppendText(nil))
}
