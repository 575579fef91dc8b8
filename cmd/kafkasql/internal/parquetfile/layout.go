// Package parquetfile writes results as Parquet files, and reads such files as rows.
// No value changes on either way: one that does not fit is an error.
package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The most digits of a DECIMAL in each physical type. Parquet allows more than maxDigits,
// but DuckDB would round such a column and Spark refuse it.
const (
	int32Digits = 9
	int64Digits = 18
	maxDigits   = 38
)

// Parquet has no infinite dates and times. These numbers and their negatives are DuckDB's for them.
const (
	infiniteDate      = math.MaxInt32
	infiniteTimestamp = math.MaxInt64
)

// layout is how a column is stored, as far as its values so far decide that.
type layout struct {
	batch.Column
	// whole and fraction are the digits that a DECIMAL needs before its point, and after it.
	whole, fraction int
	// fine is set once a time has nanoseconds, and far once one is out of their reach.
	fine, far bool
}

// storage is the part of a layout that shows in the file's schema.
type storage struct {
	name             string
	typ              batch.Type
	precision, scale int
	nanos            bool
}

func (l *layout) storage() storage {
	s := storage{name: l.Name, typ: l.Type, nanos: l.fine}
	switch {
	case l.Type != batch.Decimal:
	case l.Precision <= maxDigits && l.whole <= l.Precision-l.Scale && l.fraction <= l.Scale && l.Precision >= max(l.Scale, 1):
		s.precision, s.scale = l.Precision, l.Scale
	default:
		s.precision, s.scale = maxDigits, l.fraction
	}
	return s
}

// widen makes the layout hold the values too.
func (l *layout) widen(v *batch.Vector) error {
	switch l.Type {
	case batch.Decimal:
		return l.widenDecimal(v)
	case batch.Time, batch.Timestamp, batch.TimestampTZ:
		return l.widenTime(v)
	}
	return nil
}

func (l *layout) widenDecimal(v *batch.Vector) error {
	for row := range v.Len() {
		whole, fraction, _ := bytes.Cut(v.Bytes(row), []byte("."))
		l.whole, l.fraction = max(l.whole, len(bytes.TrimLeft(whole, "-0"))), max(l.fraction, len(fraction))
		if l.whole+l.fraction > maxDigits {
			return sqlerr.OutOfRange.New("with %.80s it needs %d digits before the point and %d after, and a Parquet DECIMAL has %d in all",
				v.Bytes(row), l.whole, l.fraction, maxDigits).OnColumn(l.Name).WithHint("round it, or cast it to text or double precision")
		}
	}
	return nil
}

func (l *layout) widenTime(v *batch.Vector) error {
	for row := range v.Len() {
		x := v.Value(row)
		switch {
		case x.Null || x.Infinite() != 0:
		case l.Type == batch.Time:
			l.fine = l.fine || x.Int%1000 != 0
		default:
			_, near := ticks(x, true)
			l.fine, l.far = l.fine || x.Nanos%1000 != 0, l.far || !near
		}
		if l.fine && l.far {
			return sqlerr.OutOfRange.New("with %s it has both nanoseconds and a time outside the years 1677 to 2262, which no Parquet timestamp can",
				x.AppendText(nil)).OnColumn(l.Name).WithHint("use date_trunc('microseconds', ...), or cast it to text")
		}
	}
	return nil
}

// ticks counts a finite timestamp in nanoseconds or microseconds, if that fits.
func ticks(x batch.Value, nanos bool) (n int64, ok bool) {
	perSecond, rest := int64(1e9), int64(x.Nanos)
	if !nanos {
		perSecond, rest = 1e6, rest/1000
	}
	if x.Int < 0 {
		high, low := bits.Mul64(uint64(-x.Int), uint64(perSecond))
		size := low - uint64(rest)
		return -int64(size), high == 0 && size < infiniteTimestamp
	}
	high, low := bits.Mul64(uint64(x.Int), uint64(perSecond))
	return int64(low) + rest, high == 0 && low < uint64(infiniteTimestamp-rest)
}

func (s storage) node() parquet.Node {
	unit := parquet.Microsecond
	if s.nanos {
		unit = parquet.Nanosecond
	}
	switch s.typ {
	case batch.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case batch.Bigint:
		return parquet.Int(64)
	case batch.Double:
		return parquet.Leaf(parquet.DoubleType)
	case batch.Decimal:
		return parquet.Decimal(s.scale, s.precision, s.decimalType())
	case batch.Bytea:
		return parquet.Leaf(parquet.ByteArrayType)
	case batch.Date:
		return parquet.Date()
	case batch.Time:
		return parquet.TimeAdjusted(unit, false)
	case batch.Timestamp, batch.TimestampTZ:
		return parquet.TimestampAdjusted(unit, s.typ == batch.TimestampTZ)
	case batch.UUID:
		return parquet.UUID()
	case batch.JSON:
		return parquet.JSON()
	case batch.Interval:
		return parquet.IntervalNode()
	}
	return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
}

func (s storage) decimalType() parquet.Type {
	switch {
	case s.precision <= int32Digits:
		return parquet.Int32Type
	case s.precision <= int64Digits:
		return parquet.Int64Type
	}
	return parquet.FixedLenByteArrayType(16)
}

// store fills values from the rows of a vector that the layout was widened for. They may
// point into the vector, or into room. That of a NULL is of no account.
func (s *storage) store(values []parquet.Value, v *batch.Vector, start int, room [][16]byte) (err error) {
	switch s.typ {
	case batch.Boolean:
		for i := range values {
			values[i] = parquet.BooleanValue(v.Ints[start+i] != 0)
		}
	case batch.Bigint:
		for i := range values {
			values[i] = parquet.Int64Value(v.Ints[start+i])
		}
	case batch.Double:
		for i := range values {
			values[i] = parquet.DoubleValue(v.Floats[start+i])
		}
	case batch.Unknown, batch.Text, batch.Bytea, batch.JSON:
		for i := range values {
			values[i] = parquet.ByteArrayValue(v.Bytes(start + i))
		}
	default:
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = s.convert(v, start+i, &room[i])
		}
	}
	return err
}

// convert is for the types that Parquet stores otherwise than a vector does.
func (s *storage) convert(v *batch.Vector, row int, room *[16]byte) (parquet.Value, error) {
	switch {
	case v.Nulls[row]:
		return parquet.NullValue(), nil
	case s.typ == batch.Decimal:
		return s.decimal(v.Bytes(row), room), nil
	case s.typ == batch.UUID:
		id, err := uuid.ParseBytes(v.Bytes(row))
		*room = id
		return parquet.FixedLenByteArrayValue(room[:]), err
	case s.typ == batch.Interval:
		return s.interval(v.Value(row), room)
	}
	return s.time(v.Value(row))
}

func (s *storage) decimal(text []byte, room *[16]byte) parquet.Value {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	var n int128
	for _, c := range whole {
		n = n.withDigit(c - '0')
	}
	for _, c := range fraction {
		n = n.withDigit(c - '0')
	}
	for range s.scale - len(fraction) {
		n = n.withDigit(0)
	}
	if negative {
		n = n.negated()
	}
	switch {
	case s.precision <= int32Digits:
		return parquet.Int32Value(int32(n.low))
	case s.precision <= int64Digits:
		return parquet.Int64Value(int64(n.low))
	}
	binary.BigEndian.PutUint64(room[:8], n.high)
	binary.BigEndian.PutUint64(room[8:], n.low)
	return parquet.FixedLenByteArrayValue(room[:])
}

// int128 is in two's complement.
type int128 struct{ high, low uint64 }

func (n int128) withDigit(digit byte) int128 {
	high, low := bits.Mul64(n.low, 10)
	low, carry := bits.Add64(low, uint64(digit), 0)
	return int128{n.high*10 + high + carry, low}
}

func (n int128) negated() int128 {
	low, borrow := bits.Sub64(0, n.low, 0)
	return int128{-n.high - borrow, low}
}

func (s *storage) time(x batch.Value) (parquet.Value, error) {
	sign := x.Infinite()
	switch {
	case x.OffClock():
		return parquet.Value{}, s.misfit(x, "a Parquet TIME is a time of day")
	case s.typ == batch.Time && s.nanos:
		return parquet.Int64Value(x.Int), nil
	case s.typ == batch.Time:
		return parquet.Int64Value(x.Int / 1000), nil
	case s.typ == batch.Date && sign != 0:
		return parquet.Int32Value(int32(sign) * infiniteDate), nil
	case s.typ == batch.Date && max(x.Int, -x.Int) < infiniteDate:
		return parquet.Int32Value(int32(x.Int)), nil
	case sign != 0:
		return parquet.Int64Value(int64(sign) * infiniteTimestamp), nil
	}
	n, ok := ticks(x, s.nanos)
	if !ok || s.typ == batch.Date {
		return parquet.Value{}, s.misfit(x, "it is too far from 1970")
	}
	return parquet.Int64Value(n), nil
}

func (s *storage) interval(x batch.Value, room *[16]byte) (parquet.Value, error) {
	span, err := batch.ParseSpan(x.Bytes)
	if err != nil {
		return parquet.Value{}, err
	}
	millis := span.Micros / 1000
	if span.Months < 0 || span.Days < 0 || millis < 0 || millis > math.MaxUint32 || span.Micros%1000 != 0 {
		return parquet.Value{}, s.misfit(x, "a Parquet INTERVAL is not negative, and has whole milliseconds up to 1,193 hours").
			WithHint("use extract(epoch FROM ...), or cast it to text")
	}
	binary.LittleEndian.PutUint32(room[0:], uint32(span.Months))
	binary.LittleEndian.PutUint32(room[4:], uint32(span.Days))
	binary.LittleEndian.PutUint32(room[8:], uint32(millis))
	return parquet.FixedLenByteArrayValue(room[:12]), nil
}

func (s *storage) misfit(x batch.Value, why string) *sqlerr.Error {
	return sqlerr.OutOfRange.New("%s cannot be written: %s", x.AppendText(nil), why).OnColumn(s.name).WithHint("cast it to text")
}

// orderedGroup keeps the order of its fields, which a parquet.Group sorts by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// GoType is asked for only to write Go values. A Group's would panic at names that differ in case alone.
func (orderedGroup) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

func schemaOf(columns []storage) *parquet.Schema {
	root := orderedGroup{Group: parquet.Group{}}
	for _, s := range columns {
		node := parquet.Optional(s.node())
		root.Group[s.name] = node
		root.fields = append(root.fields, parquet.Group{s.name: node}.Fields()...)
	}
	return parquet.NewSchema("schema", root)
}
