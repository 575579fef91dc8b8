package batch

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// AppendText appends what PostgreSQL's cast to text gives, in UTC and with
// nanoseconds kept. A NULL appends nothing.
func (v Value) AppendText(dst []byte) []byte { return v.AppendTextIn(dst, nil) }

// AppendTextIn is AppendText with the zone in which to show a TIMESTAMPTZ. Nil is UTC.
func (v Value) AppendTextIn(dst []byte, zone *time.Location) []byte {
	if v.Null {
		return dst
	}
	switch v.Type {
	case Boolean:
		return strconv.AppendBool(dst, v.Int != 0)
	case Bigint:
		return strconv.AppendInt(dst, v.Int, 10)
	case Double:
		return appendFloat(dst, v.Float, 1e-4, 1e15)
	case Bytea:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes)
	case Time:
		if v.Int < 0 {
			dst, v.Int = append(dst, '-'), -v.Int
		}
		return appendClock(dst, v.Int/1e9, v.Int%1e9)
	case Date, Timestamp, TimestampTZ:
		return v.appendDateTime(dst, zone)
	default:
		return append(dst, v.Bytes...)
	}
}

func (v Value) appendDateTime(dst []byte, zone *time.Location) []byte {
	if v.Infinite() != 0 {
		return v.appendInfinity(dst)
	}
	wall := v
	if v.Type == TimestampTZ {
		wall = WallClock(v, zone)
	}
	year, month, day := wall.Time().Date()
	dst = appendDate(dst, max(year, 1-year), month, day)
	if v.Type != Date {
		dst = appendClock(append(dst, ' '), secondOfDay(wall.Int), int64(v.Nanos))
	}
	if v.Type == TimestampTZ {
		offset, sign := wall.Int-v.Int, byte('+')
		if offset < 0 {
			offset, sign = -offset, '-'
		}
		dst = appendClock(append(dst, sign), offset, 0)
		for string(dst[len(dst)-3:]) == ":00" {
			dst = dst[:len(dst)-3]
		}
	}
	if year < 1 {
		dst = append(dst, " BC"...)
	}
	return dst
}

// AppendISO is AppendText with dates and times in ISO 8601.
func (v Value) AppendISO(dst []byte) []byte {
	if v.Null || v.Type != Date && v.Type.Storage() != InIntAndNanos || v.Infinite() != 0 {
		return v.AppendText(dst)
	}
	year, month, day := v.Time().Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	dst = appendDate(dst, year, month, day)
	if v.Type != Date {
		dst = appendClock(append(dst, 'T'), secondOfDay(v.Int), int64(v.Nanos))
	}
	if v.Type == TimestampTZ {
		dst = append(dst, 'Z')
	}
	return dst
}

// AppendJSON appends the value as JSON. BYTEA is in base64, and NaN and the
// infinities are strings.
func (v Value) AppendJSON(dst []byte) []byte {
	if v.Null {
		return append(dst, "null"...)
	}
	switch v.Type {
	case Boolean, Bigint, Decimal, JSON:
		return v.AppendText(dst)
	case Text:
		return AppendJSONString(dst, v.Bytes)
	case Bytea:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes), '"')
	case Double:
		if !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0) {
			return appendFloat(dst, v.Float, 1e-6, 1e21)
		}
	}
	return append(v.AppendISO(append(dst, '"')), '"')
}

// AppendJSONString appends s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(s[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= '\b' && c <= '\r' && c != '\v':
			dst = append(dst, '\\', "btnvfr"[c-'\b'])
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), s[i:i+1])
		default:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
	}
	return append(append(dst, s[start:]...), '"')
}

// appendFloat writes the shortest digits, with an exponent outside [small, large).
func appendFloat(dst []byte, f, small, large float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= large || size < small && f != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

func secondOfDay(seconds int64) int64 {
	return (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
}

// appendPadded writes n with at least two digits.
func appendPadded(dst []byte, n int64) []byte {
	if n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendDate(dst []byte, year int, month time.Month, day int) []byte {
	dst = appendPadded(appendPadded(dst, int64(year/100)), int64(year%100))
	return appendPadded(append(appendPadded(append(dst, '-'), int64(month)), '-'), int64(day))
}

func appendClock(dst []byte, seconds, nanos int64) []byte {
	dst = append(appendPadded(dst, seconds/3600), ':')
	dst = appendPadded(append(appendPadded(dst, seconds/60%60), ':'), seconds%60)
	if nanos != 0 {
		dst = append(dst, '.')
		for unit := int64(1e8); nanos != 0; unit /= 10 {
			dst, nanos = append(dst, byte('0'+nanos/unit)), nanos%unit
		}
	}
	return dst
}
