package translate

import (
	"bytes"
	"math"
	"strconv"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// The functions that DuckDB needs to compare and add numbers as PostgreSQL does.
var (
	// decimalKey gives a text that sorts as the number does.
	decimalKey = helper("decimal key", sqltype.Text, keyOfDecimal, sqltype.Decimal)
	// limbsOf gives the scale and the runs of the digits, and joinLimbs takes a scale and their sums.
	limbsOf    = helper("limbs", sqltype.Bigint, nil)
	joinLimbs  = helper("join limbs", sqltype.Decimal, totalOfLimbs, sqltype.Bigint, sqltype.Text)
	sumOfArray = helper("sum of array", sqltype.Decimal, totalOfArray, sqltype.Decimal.ArrayOf())
	// checkSum takes a sum of DOUBLEs and the largest size of its terms.
	checkSum = helper("check sum", sqltype.Double, failOnOverflow, sqltype.Double, sqltype.Double)
	// fitRange passes on a number that rangeType holds exactly, and fails on any other.
	fitRange = helper("fit range", sqltype.Decimal, failOutsideRange, sqltype.Decimal)
)

func helper(name string, result sqltype.Type, run function.Scalar, args ...sqltype.Type) *function.Function {
	return &function.Function{Name: name, Args: args, Result: result, Run: run}
}

// rangeType is the DECIMAL in which a RANGE frame is measured.
var rangeType = storage.Fixed(storage.MaxDigits, 18)

func failOutsideRange(_ *function.Call, a []batch.Value) (batch.Value, error) {
	number := batch.TrimDecimal(a[0].Bytes)
	before, after, _ := digits(rangeType)
	if _, whole, fraction := split(number); len(whole) > before || len(fraction) > after {
		err := sqlerr.OutOfRange.New("a RANGE frame takes %d digits before the point and %d after it, not %.60s", before, after, number)
		return batch.Value{}, err.WithHint("round the key, or cast it to double precision")
	}
	return batch.Value{Type: batch.Decimal, Bytes: number}, nil
}

func failOnOverflow(_ *function.Call, a []batch.Value) (batch.Value, error) {
	finite := func(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }
	if finite(a[1].Float) && !finite(a[0].Float) {
		return batch.Value{}, function.Overflow(batch.Double)
	}
	return a[0], nil
}

// A sum is taken in so many BIGINT limbs, half of them after the point.
const (
	limbCount  = 6
	limbDigits = 18
	sideDigits = limbCount / 2 * limbDigits
)

// split is on the path of every row, and its numbers are too short for the
// searches of package bytes to pay.
func split(number []byte) (negative bool, whole, fraction []byte) {
	negative = number[0] == '-'
	for len(number) > 0 && (number[0] == '-' || number[0] == '0') {
		number = number[1:]
	}
	for i, c := range number {
		if c == '.' {
			return negative, number[:i], number[i+1:]
		}
	}
	return negative, number, nil
}

// A key is a sign, the count of whole digits, and the digits. After the sign of a
// negative number each digit is subtracted from 9, and a last byte sorts above them.
const countBase = 1_000_000

func keyOfDecimal(_ *function.Call, a []batch.Value) (batch.Value, error) {
	negative, whole, fraction := split(a[0].Bytes)
	fraction = bytes.TrimRight(fraction, "0")
	key := strconv.AppendInt(make([]byte, 0, len(a[0].Bytes)+8), int64(countBase+len(whole)), 10)
	key = append(append(key, whole...), fraction...)
	if negative && len(whole)+len(fraction) > 0 {
		for i, c := range key {
			key[i] = '9' - c + '0'
		}
		key[0] = '0'
		key = append(key, '~')
	}
	return batch.Value{Type: batch.Text, Bytes: key}, nil
}

func spreadLimbs(args *batch.Batch, out storage.Records) error {
	numbers, fields := &args.Cols[0], out.Fields()
	for row, null := range numbers.Nulls {
		var record [1 + limbCount]int64
		if !null {
			negative, whole, fraction := split(numbers.Bytes(row))
			if len(whole) > sideDigits || len(fraction) > sideDigits {
				return sqlerr.OutOfRange.New("analytics cannot add up numbers with over %d digits on a side of the point", sideDigits).
					WithHint("round them, or cast them to double precision")
			}
			record[0] = int64(len(fraction))
			fillLimbs(record[1:], negative, whole, fraction)
		}
		for i, n := range record {
			fields[i].Nulls, fields[i].Ints = append(fields[i].Nulls, null), append(fields[i].Ints, n)
		}
		if err := out.EndRecord(); err != nil {
			return err
		}
	}
	return nil
}

// fillLimbs works outwards from the point, and leaves the limbs beyond the digits alone.
func fillLimbs(limbs []int64, negative bool, whole, fraction []byte) {
	parse := func(digits []byte) (n int64) {
		for _, c := range digits {
			n = n*10 + int64(c-'0')
		}
		if negative {
			return -n
		}
		return n
	}
	for i := limbCount/2 - 1; len(whole) > 0; i-- {
		at := max(len(whole)-limbDigits, 0)
		limbs[i], whole = parse(whole[at:]), whole[:at]
	}
	for i := limbCount / 2; len(fraction) > 0; i++ {
		at := min(len(fraction), limbDigits)
		limbs[i], fraction = parse(fraction[:at])*int64(math.Pow10(limbDigits-at)), fraction[at:]
	}
}

func totalOfLimbs(_ *function.Call, a []batch.Value) (batch.Value, error) {
	var total decimal.Number
	base := decimal.New(1e18, 0)
	for _, sum := range a[1:] {
		total = total.Mul(base).Add(decimal.Parse(sum.Bytes))
	}
	total = total.Mul(decimal.New(1, sideDigits)).Round(int(a[0].Int), decimal.Down)
	return batch.Value{Type: batch.Decimal, Bytes: total.Append(nil)}, nil
}

func totalOfArray(_ *function.Call, a []batch.Value) (batch.Value, error) {
	var sum decimal.Sum
	empty := true
	for term, err := range function.EachElement(a[0], batch.Decimal) {
		if err != nil {
			return batch.Value{}, err
		}
		if !term.Null {
			sum.Add(decimal.Parse(term.Bytes))
			empty = false
		}
	}
	return batch.Value{Type: batch.Decimal, Null: empty, Bytes: sum.Total().Append(nil)}, nil
}
