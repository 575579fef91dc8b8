package pgcatalog

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
)

// The OIDs of types that have a measure, and no values here.
const (
	timeTZOID = 1266
	bitOID    = 1560
	varbitOID = 1562
)

// A modifier below 0 is none. That of a numeric or of characters starts at modifierBase.
const modifierBase = 4

// measures are what information_schema says of a type and its modifier, both in a
// column and by a function. Each gives nil for a type that has no such measure.
var measures = []struct {
	column, function string
	of               func(typ uint32, modifier int64) any
}{
	{"character_maximum_length", "_pg_char_max_length", maxLength},
	{"character_octet_length", "_pg_char_octet_length", octetLength},
	{"numeric_precision", "_pg_numeric_precision", numericPrecision},
	{"numeric_precision_radix", "_pg_numeric_precision_radix", numericRadix},
	{"numeric_scale", "_pg_numeric_scale", numericScale},
	{"datetime_precision", "_pg_datetime_precision", datetimePrecision},
}

func measureFunctions() (all []sessionFunction) {
	for _, m := range measures {
		all = append(all, sessionFunction{m.function, 2, int4Type, false, func(_ *Catalog, a arguments) any {
			if a[1].Null {
				return nil
			}
			return m.of(uint32(as(batch.Bigint, a[0]).Int), as(batch.Bigint, a[1]).Int)
		}})
	}
	return all
}

func maxLength(typ uint32, modifier int64) any {
	switch {
	case modifier < 0:
	case typ == pgoid.BPChar || typ == pgoid.Varchar:
		return modifier - modifierBase
	case typ == bitOID || typ == varbitOID:
		return modifier
	}
	return nil
}

func octetLength(typ uint32, modifier int64) any {
	const longestText, longestCharacter = 1 << 30, 4
	if typ != pgoid.Text && typ != pgoid.BPChar && typ != pgoid.Varchar {
		return nil
	}
	if modifier < 0 {
		return longestText
	}
	if length, ok := maxLength(typ, modifier).(int64); ok {
		return length * longestCharacter
	}
	return nil
}

// binaryDigits has the types whose precision is in bits.
var binaryDigits = map[uint32]int{pgoid.Int2: 16, pgoid.Int4: 32, pgoid.Int8: 64, pgoid.Float4: 24, pgoid.Float8: 53}

func numericPrecision(typ uint32, modifier int64) any {
	if bits, ok := binaryDigits[typ]; ok {
		return bits
	}
	if typ == pgoid.Numeric && modifier >= 0 {
		return (modifier - modifierBase) >> 16
	}
	return nil
}

func numericRadix(typ uint32, _ int64) any {
	if _, ok := binaryDigits[typ]; ok {
		return 2
	}
	if typ == pgoid.Numeric {
		return 10
	}
	return nil
}

func numericScale(typ uint32, modifier int64) any {
	switch {
	case typ == pgoid.Int2 || typ == pgoid.Int4 || typ == pgoid.Int8:
		return 0
	case typ == pgoid.Numeric && modifier >= 0:
		return (modifier - modifierBase) & 0xffff
	}
	return nil
}

func datetimePrecision(typ uint32, modifier int64) any {
	// An interval's modifier has its fields above its precision, which may be unset.
	const micros, unset = 6, 0xffff
	switch typ {
	case pgoid.Date:
		return 0
	case pgoid.Time, timeTZOID, pgoid.Timestamp, pgoid.TimestampTZ, pgoid.Interval:
		if modifier < 0 || modifier&unset == unset {
			return micros
		}
		return modifier & unset
	}
	return nil
}
