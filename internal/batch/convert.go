package batch

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Convert gives v another type, or fails if that would lose something. Text is
// parsed, and anything becomes TEXT or JSON, with times in ISO 8601. Between TEXT
// and BYTEA the bytes are kept, apart from the \x form. The result may share
// memory with v.
func Convert(v Value, to Type) (Value, error) {
	switch {
	case v.Type == to || to == Unknown:
		return v, nil
	case v.Null:
		return NullOf(to), nil
	case to == Text:
		if v.Type.Storage() != InBytes || !utf8.Valid(v.Bytes) {
			v.Bytes = v.AppendISO(nil)
		}
		return Value{Type: Text, Bytes: v.Bytes}, nil
	case to == Bytea:
		return toBytea(v)
	case v.Type == Text:
		return fromText(v.Bytes, to)
	case to == JSON:
		if v.Type == Bytea && json.Valid(v.Bytes) {
			return Parse(JSON, v.Bytes)
		}
		return Value{Type: JSON, Bytes: v.AppendJSON(nil)}, nil
	case v.Type == Bytea && to == UUID && len(v.Bytes) == len(uuid.UUID{}):
		return FromGo(uuid.UUID(v.Bytes))
	case v.Type.IsNumber() && to.IsNumber():
		return convertNumber(v, to)
	case v.Type.HasDate() && (to.HasDate() || to == Time):
		return convertTime(v, to)
	}
	return Value{}, sqlerr.TypeMismatch.New("a value of type %s cannot be used as %s", v.Type, to).WithHint("add a cast")
}

func toBytea(v Value) (Value, error) {
	if v.Type == Text && bytes.HasPrefix(v.Bytes, []byte(`\x`)) {
		if parsed, ok := parseBytea(v.Bytes); ok {
			return OfBytes(parsed), nil
		}
	}
	return OfBytes(v.AppendISO([]byte{})), nil
}

// fromText goes through the widest type of the kind, so that a loss is noticed.
func fromText(text []byte, to Type) (Value, error) {
	v, err := Parse(to, text)
	var wide Type
	switch {
	case to == Date && err == nil:
		wide = Timestamp
	case to == Bigint && err != nil:
		wide = Decimal
	default:
		return v, err
	}
	if w, wideErr := Parse(wide, text); wideErr == nil {
		return Convert(w, to)
	}
	return v, err
}

func inexact(v Value, to Type) error {
	return sqlerr.OutOfRange.New("%.80s does not fit type %s exactly", v.AppendText(nil), to).
		WithHint("round it, or add a cast")
}

// TrimDecimal drops the zeros that end a DECIMAL's fraction, which leaves equal
// numbers with equal text.
func TrimDecimal(digits []byte) []byte {
	if bytes.IndexByte(digits, '.') < 0 {
		return digits
	}
	return bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
}

// convertNumber takes a DOUBLE to mean the shortest digits that give it back.
func convertNumber(v Value, to Type) (Value, error) {
	digits := v.Bytes
	switch {
	case v.Type == Bigint:
		digits = strconv.AppendInt(nil, v.Int, 10)
	case v.Type == Double && (math.IsNaN(v.Float) || math.IsInf(v.Float, 0)):
		return Value{}, inexact(v, to)
	case v.Type == Double && v.Float == 0:
		digits = []byte("0")
	case v.Type == Double:
		digits = strconv.AppendFloat(nil, v.Float, 'f', -1, 64)
	}
	if to == Decimal {
		return Value{Type: Decimal, Bytes: digits}, nil
	}
	digits = TrimDecimal(digits)
	out, err := parseNumber(to, digits)
	var back [32]byte
	if err != nil || to == Double && !bytes.Equal(strconv.AppendFloat(back[:0], out.Float, 'f', -1, 64), digits) {
		return Value{}, inexact(v, to)
	}
	return out, nil
}

func convertTime(v Value, to Type) (Value, error) {
	if sign := v.Infinite(); sign != 0 && to != Time {
		return Infinity(to, sign), nil
	}
	seconds := v.Int
	if v.Type == Date {
		seconds *= secondsPerDay
	}
	switch to {
	case Date:
		if seconds%secondsPerDay != 0 || v.Nanos != 0 {
			return Value{}, inexact(v, to)
		}
		return Value{Type: Date, Int: seconds / secondsPerDay}, nil
	case Time:
		// Go has no time of day: it stands on 1970-01-01, or in the year 0 or 1.
		if t := v.Time(); t.YearDay() != 1 || t.Year() > 1 && t.Year() != 1970 {
			return Value{}, inexact(v, to)
		}
		return Value{Type: Time, Int: secondOfDay(seconds)*1e9 + int64(v.Nanos)}, nil
	}
	return Value{Type: to, Int: seconds, Nanos: v.Nanos}, nil
}

// FromGo returns the SQL value of a Go value. Slices, maps and structs become JSON.
func FromGo(x any) (Value, error) {
	switch x := x.(type) {
	case nil:
		return NullOf(Unknown), nil
	case int64:
		return OfInt(x), nil
	case string:
		return Parse(Text, []byte(x))
	case []byte:
		return OfBytes(x), nil
	case json.RawMessage:
		if x == nil {
			return NullOf(JSON), nil
		}
		return Parse(JSON, x)
	case json.Number:
		return Parse(Decimal, []byte(x))
	case time.Time:
		return OfTime(x), nil
	case time.Duration:
		return Span{Micros: x.Microseconds()}.Value(), nil
	case uuid.UUID:
		return Value{Type: UUID, Bytes: []byte(x.String())}, nil
	}
	return fromKind(reflect.ValueOf(x))
}

func fromKind(r reflect.Value) (Value, error) {
	switch kind := r.Kind(); {
	case r.CanInt():
		return OfInt(r.Int()), nil
	case r.CanUint() && r.Uint() > math.MaxInt64:
		return Value{Type: Decimal, Bytes: strconv.AppendUint(nil, r.Uint(), 10)}, nil
	case r.CanUint():
		return OfInt(int64(r.Uint())), nil
	case kind == reflect.Float32:
		// By its digits, or 0.1 would become 0.10000000149011612.
		return Parse(Double, strconv.AppendFloat(nil, r.Float(), 'g', -1, 32))
	case kind == reflect.Float64:
		return OfFloat(r.Float()), nil
	case kind == reflect.Bool:
		return OfBool(r.Bool()), nil
	case kind == reflect.String:
		return FromGo(r.String())
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && r.IsNil():
		return NullOf(Unknown), nil
	case kind == reflect.Pointer:
		return FromGo(r.Elem().Interface())
	case kind == reflect.Slice && r.Type().Elem().Kind() == reflect.Uint8:
		return OfBytes(r.Bytes()), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r.Interface()); err != nil {
		return Value{}, sqlerr.InvalidArgument.New("a Go %s has no SQL value: %w", r.Type(), err)
	}
	return Value{Type: JSON, Bytes: bytes.TrimSpace(text.Bytes())}, nil
}
