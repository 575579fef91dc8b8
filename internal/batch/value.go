package batch

import "time"

const secondsPerDay = 24 * 60 * 60

// Value is one SQL value. The constants of Type say which fields are in use.
type Value struct {
	Type  Type
	Null  bool
	Nanos int32
	Int   int64
	Float float64
	Bytes []byte
}

// NullOf returns the NULL of a type.
func NullOf(t Type) Value { return Value{Type: t, Null: true} }

// OfInt returns a BIGINT.
func OfInt(n int64) Value { return Value{Type: Bigint, Int: n} }

// OfFloat returns a DOUBLE.
func OfFloat(f float64) Value { return Value{Type: Double, Float: f} }

// OfText returns a TEXT.
func OfText(s string) Value { return Value{Type: Text, Bytes: []byte(s)} }

// OfBytes returns a BYTEA, which is NULL for a nil slice.
func OfBytes(b []byte) Value { return Value{Type: Bytea, Null: b == nil, Bytes: b} }

// OfBool returns a BOOLEAN.
func OfBool(b bool) Value {
	if b {
		return Value{Type: Boolean, Int: 1}
	}
	return Value{Type: Boolean}
}

// OfTime returns a TIMESTAMPTZ.
func OfTime(t time.Time) Value {
	return Value{Type: TimestampTZ, Int: t.Unix(), Nanos: int32(t.Nanosecond())}
}

// Time returns a DATE, TIME, TIMESTAMP or TIMESTAMPTZ in UTC. A TIME falls on
// 1970-01-01, and an infinity millions of years away.
func (v Value) Time() time.Time {
	if sign := v.Infinite(); sign != 0 {
		return time.Unix(int64(sign)*farthestSecond, 0).UTC()
	}
	switch v.Type {
	case Date:
		return time.Unix(v.Int*secondsPerDay, 0).UTC()
	case Time:
		return time.Unix(0, v.Int).UTC()
	default:
		return time.Unix(v.Int, int64(v.Nanos)).UTC()
	}
}

// Go returns the value as database/sql hands it out. It shares no memory with v.
func (v Value) Go() any {
	if v.Null {
		return nil
	}
	switch v.Type {
	case Boolean:
		return v.Int != 0
	case Bigint:
		return v.Int
	case Double:
		return v.Float
	case Bytea:
		return append([]byte{}, v.Bytes...)
	case Date, Time, Timestamp, TimestampTZ:
		if v.Infinite() != 0 || v.OffClock() {
			return string(v.AppendText(nil)) // a time.Time would pass for another value
		}
		return v.Time()
	default:
		return string(v.Bytes)
	}
}
