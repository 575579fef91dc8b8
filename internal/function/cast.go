package function

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Target is a type as a cast names it.
type Target struct {
	// Name is PostgreSQL's own, which also names a result column.
	Name string
	Type batch.Type
}

var targets = func() map[string]Target {
	byName := map[string]Target{}
	for names, t := range map[string]batch.Type{
		"bool,boolean": batch.Boolean, "int2,smallint": batch.Bigint, "int4,int,integer": batch.Bigint,
		"int8,bigint": batch.Bigint, "float4,real": batch.Double, "float8,float,double,double precision": batch.Double,
		"numeric,decimal,dec": batch.Decimal, "text": batch.Text, "varchar,character varying,char varying": batch.Text,
		"bytea": batch.Bytea, "date": batch.Date, "time,time without time zone": batch.Time,
		"timestamp,timestamp without time zone": batch.Timestamp, "timestamptz,timestamp with time zone": batch.TimestampTZ,
		"uuid": batch.UUID, "json": batch.JSON, "jsonb": batch.JSON, "interval": batch.Interval,
	} {
		own, _, _ := strings.Cut(names, ",")
		for name := range strings.SplitSeq(names, ",") {
			byName[name] = Target{own, t}
		}
	}
	return byName
}()

// TargetNamed finds a type by any of its lower-case names.
func TargetNamed(name string) (Target, bool) {
	t, ok := targets[strings.TrimPrefix(name, "pg_catalog.")]
	return t, ok
}

// Cast returns the conversion between two different types, or nil if there is none.
func Cast(from, to batch.Type) Scalar {
	switch {
	case to == batch.Text:
		return func(c *Call, a []value) (value, error) {
			if err := c.reserve(1, textSize(a[0])); err != nil {
				return value{}, err
			}
			return c.keep(to, a[0].AppendTextIn(c.buf[:0], c.Zone))
		}
	case from == batch.Text:
		return func(c *Call, a []value) (value, error) { return batch.ParseIn(to, a[0].Bytes, c.Zone) }
	case from == batch.JSON && (to.IsNumber() || to == batch.Boolean):
		return func(_ *Call, a []value) (value, error) { return fromJSON(a[0].Bytes, to) }
	case from.IsNumber() && to.IsNumber():
		return func(c *Call, a []value) (value, error) { return c.castNumber(a[0], to) }
	case from == batch.Bigint && to == batch.Boolean:
		return func(_ *Call, a []value) (value, error) { return truth(a[0].Int != 0) }
	case from == batch.Boolean && to == batch.Bigint:
		return func(_ *Call, a []value) (value, error) { return batch.OfInt(a[0].Int), nil }
	case from.HasDate() && (to.HasDate() || to == batch.Time && from != batch.Date):
		return func(c *Call, a []value) (value, error) { return c.fromWall(c.wall(a[0]), to), nil }
	case from == batch.Time && to == batch.Interval:
		return func(c *Call, a []value) (value, error) { return c.interval(0, 0, a[0].Int/1000) }
	case from == batch.Interval && to == batch.Time:
		return func(c *Call, a []value) (value, error) { return shift(1)(c, []value{{Type: to}, a[0]}) }
	}
	return nil
}

func fromJSON(doc []byte, to batch.Type) (value, error) {
	switch kind := jsonwalk.Kind(doc); {
	case kind == "null":
		return batch.NullOf(to), nil
	case kind == "number" && to == batch.Bigint:
		v, err := batch.Parse(batch.Decimal, doc)
		if err != nil {
			return value{}, err
		}
		return roundToInt(v)
	case kind == "number" && to.IsNumber() || kind == "boolean" && to == batch.Boolean:
		return batch.Parse(to, doc)
	default:
		return value{}, sqlerr.InvalidArgument.New("cannot cast a JSON %s to %s", kind, to).WithHint("take its text with ->> first")
	}
}

func roundToInt(v value) (value, error) {
	var n int64
	var ok bool
	if v.Type == batch.Decimal {
		n, ok = exact(v).Int()
	} else {
		f := math.RoundToEven(v.Float)
		n, ok = int64(f), f >= math.MinInt64 && f < math.MaxInt64
	}
	if !ok {
		return value{}, Overflow(batch.Bigint)
	}
	return batch.OfInt(n), nil
}

func (c *Call) castNumber(v value, to batch.Type) (value, error) {
	const reliableDigits = 15
	switch {
	case to == batch.Bigint:
		return roundToInt(v)
	case v.Type == batch.Bigint && to == batch.Double:
		return batch.OfFloat(float64(v.Int)), nil
	case v.Type == batch.Bigint:
		return c.keep(to, strconv.AppendInt(c.buf[:0], v.Int, 10))
	case v.Type == batch.Decimal:
		return batch.Parse(to, v.Bytes)
	}
	var room [32]byte
	digits, ok := batch.AppendPlainDecimal(c.buf[:0], strconv.AppendFloat(room[:0], v.Float, 'g', reliableDigits, 64))
	if !ok {
		return value{}, sqlerr.OutOfRange.New("a DECIMAL cannot be %s", v.AppendText(nil))
	}
	return c.keep(to, digits)
}

// Fit returns what makes a value of the target's Type obey a narrower type such as
// int4, or its numbers as in numeric(10,2). It is nil if there is nothing to do.
func (t Target) Fit(mods []int) (Scalar, error) {
	switch {
	case len(mods) == 0 && t.Name == "int2":
		return fitInt(math.MaxInt16, "SMALLINT"), nil
	case len(mods) == 0 && t.Name == "int4":
		return fitInt(math.MaxInt32, "INTEGER"), nil
	case len(mods) == 0 && t.Name == "float4", len(mods) == 1 && t.Name == "float8" && mods[0] <= 24:
		return fitReal, nil
	case len(mods) == 0, len(mods) == 1 && t.Name == "float8":
		return nil, nil
	case t.Type == batch.Decimal && len(mods) <= 2 && mods[0] >= 1 && mods[0] <= 1000:
		if scale := append(mods[:len(mods):len(mods)], 0)[1]; scale >= -1000 && scale <= 1000 {
			return fitDecimal(mods[0], scale), nil
		}
	case len(mods) == 1 && t.Name == "varchar" && mods[0] >= 1:
		return func(_ *Call, a []value) (value, error) {
			return text(a[0].Bytes[:skipChars(a[0].Bytes, int64(mods[0]))])
		}, nil
	case len(mods) == 1 && mods[0] >= 0 && (t.Type == batch.Time || t.Type.Storage() == batch.InIntAndNanos):
		return fitFraction(int64(math.Pow10(9 - min(mods[0], 9)))), nil
	}
	return nil, sqlerr.InvalidArgument.New("type %s does not take the size %v", t.Name, mods)
}

func fitInt(limit int64, name string) Scalar {
	return func(_ *Call, a []value) (value, error) {
		if n := a[0].Int; n > limit || n < -limit-1 {
			return value{}, sqlerr.OutOfRange.New("%d is out of range for type %s", n, name).WithHint("cast to bigint")
		}
		return a[0], nil
	}
}

func fitReal(c *Call, a []value) (value, error) {
	single := float64(float32(a[0].Float))
	if _, err := checked(single, a, false); err != nil {
		return value{}, sqlerr.OutOfRange.New("%v is out of range for type REAL", a[0].Float).WithHint("cast to double precision")
	}
	c.buf = strconv.AppendFloat(c.buf[:0], single, 'g', -1, 32)
	return batch.Parse(batch.Double, c.buf)
}

func fitDecimal(precision, scale int) Scalar {
	return func(c *Call, a []value) (value, error) {
		v, err := c.Decimal(exact(a[0]).Round(scale, decimal.HalfAway))
		digits := wholeDigits(v.Bytes) + scale
		if wholeDigits(v.Bytes) == 0 {
			digits = len(bytes.TrimLeft(v.Bytes, "-0."))
		}
		if digits > precision {
			return value{}, sqlerr.OutOfRange.New("%.80s does not fit numeric(%d,%d)", a[0].Bytes, precision, scale)
		}
		return v, err
	}
}

func fitFraction(unit int64) Scalar {
	return func(_ *Call, a []value) (value, error) {
		v := a[0]
		if v.Type == batch.Time {
			v.Int = (v.Int + unit/2) / unit * unit
			return v, nil
		}
		return timestamp(v.Type, v.Int, (int64(v.Nanos)+unit/2)/unit*unit)
	}
}
