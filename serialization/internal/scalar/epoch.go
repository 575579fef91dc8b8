package scalar

import (
	"bytes"
	"strconv"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

const (
	// secondDigits reach the year 5138 as seconds. With one more, they are milliseconds
	// after March 1973.
	secondDigits      = 11
	millisecondDigits = secondDigits + 3
	nanoDigits        = 9
)

// appendEpoch adds a number of seconds or milliseconds since 1970 as a date or timestamp.
func appendEpoch(v *batch.Vector, c *schema.Column, text []byte) error {
	const compactDate = len("20260131")
	if len(text) == compactDate {
		if day, err := batch.Parse(c.Type, text); err == nil {
			v.Append(day)
			return nil
		}
	}
	var room [48]byte
	plain, ok := batch.AppendPlainDecimal(room[:0], text)
	plain, negative := bytes.CutPrefix(plain, []byte("-"))
	whole, fraction, _ := bytes.Cut(plain, []byte("."))
	if !ok || len(whole) > millisecondDigits {
		return sqlerr.From(format.Misfit(c, text), sqlerr.BadMessage).WithHint("a time may be seconds or milliseconds since 1970; declare a finer count as BIGINT")
	}
	digits, point := string(whole)+string(fraction)+"000000000", len(whole)
	if point > secondDigits {
		point -= 3
	}
	seconds, _ := strconv.ParseInt(digits[:point], 10, 64)
	nanos, _ := strconv.ParseInt(digits[point:point+nanoDigits], 10, 64)
	if negative {
		seconds, nanos = -seconds, -nanos
	}
	at := time.Unix(seconds, nanos)
	if c.Type != batch.Date {
		v.AppendTime(at.Unix(), int32(at.Nanosecond()))
		return nil
	}
	// A small number may as well count days, as it does in Avro and Connect.
	const secondsInDay = 24 * 60 * 60
	if at.Unix()%secondsInDay != 0 || nanos != 0 {
		return format.Misfit(c, text)
	}
	v.AppendInt(at.Unix() / secondsInDay)
	return nil
}
