package function

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Target is a type as a cast names it.
type Target struct {
	// Name is PostgreSQL's own, which also names a result column.
	Name string
	Type sqltype.Type
	// length is that of a text type that has one unless it is given.
	length int
}

// typeAliases gives the names that a type has besides the two in pgoid.Types.
var typeAliases = map[string]string{
	"int": "int4", "float": "float8", "double": "float8", "decimal": "numeric", "dec": "numeric", "char varying": "varchar",
	"char": "character", "sql_identifier": "name", "character_data": "varchar", "yes_or_no": "varchar",
	"cardinal_number": "int4", "time_stamp": "timestamptz",
}

// TargetNamed finds a type by any of its lower-case names. Only "char" has quotes.
func TargetNamed(name string) (Target, bool) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "pg_catalog."), "information_schema.")
	name = cmp.Or(typeAliases[name], name)
	for _, known := range pgoid.Types {
		if name != known.Name && name != known.SQLName {
			continue
		}
		t := Target{Name: known.Name, Type: sqltype.OfPostgres(known)}
		if name == "character" || known.OID == pgoid.Char {
			t.length = 1
		}
		return t, true
	}
	return Target{}, false
}

// Cast returns the conversion between two different types, or nil if there is none.
// One array becomes another by OnElements.
func Cast(from, to sqltype.Type) *Function {
	from, to = from.Plain(), to.Plain()
	var run Scalar
	switch {
	case from.Numbered || to.Numbered:
	case from.Scalar() && to.Scalar():
		run = castScalar(from.Base, to.Base)
	case to == sqltype.Text:
		run = withElement(from.Base, arrayText)
	case to == sqltype.JSON:
		run = withElement(from.Base, arrayToJSON)
	case from == sqltype.Text:
		run = withElement(to.Base, parseArray)
	case from == sqltype.JSON && to == sqltype.Texts:
		run = eachMember('[', valueAsText)
	}
	if run == nil {
		return nil
	}
	return &Function{Name: "::", Args: []sqltype.Type{from}, Result: to, Run: run}
}

// CutToMicros returns what drops the nanoseconds of a type of time.
func CutToMicros(t sqltype.Type) *Function {
	run := func(_ *Call, a []value) (value, error) { return a[0].CutToMicros(), nil }
	return &Function{Name: "to microseconds", Args: []sqltype.Type{t}, Result: t, Run: run}
}

func castScalar(from, to batch.Type) Scalar {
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
func (t Target) Fit(mods []int) (*Function, error) {
	const maxDigits, realBits, microDigits = 1000, 24, 6
	if len(mods) == 0 && t.length > 0 {
		mods = []int{t.length}
	}
	var size, scale int
	if len(mods) > 0 {
		size = mods[0]
	}
	if len(mods) > 1 {
		scale = mods[1]
	}
	f := &Function{Name: fmt.Sprint("fit ", t.Name, mods), Args: []sqltype.Type{t.Type.Plain()}, Result: t.Type}
	switch base := t.Type.Base; {
	case len(mods) == 0 && t.Name == "int2":
		f.Run = fitInt(math.MaxInt16, "SMALLINT")
	case len(mods) == 0 && t.Name == "int4":
		f.Run = fitInt(math.MaxInt32, "INTEGER")
	case len(mods) == 0 && t.Name == "float4", len(mods) == 1 && t.Name == "float8" && size <= realBits:
		f.Run, f.Result.OID = fitReal, pgoid.Float4
	case len(mods) == 0, len(mods) == 1 && t.Name == "float8":
		return nil, nil
	case base == batch.Decimal && len(mods) <= 2 && size >= 1 && max(size, scale, -scale) <= maxDigits:
		f.Run, f.Result.Size = fitDecimal(size, scale), pgoid.Modifier(size, scale)+1
		if scale >= 0 {
			f.Result.Precision, f.Result.Scale = int16(max(size, scale)), int16(scale)
		}
	case len(mods) == 1 && size >= 1 && (t.Name == "varchar" || t.Name == "bpchar" || t.Name == "char"):
		if t.Name != "char" {
			f.Result.Size = pgoid.LengthModifier(size) + 1
		}
		// char(n) is not padded, since PostgreSQL would only ignore the padding.
		f.Run = func(_ *Call, a []value) (value, error) { return text(a[0].Bytes[:skipChars(a[0].Bytes, int64(size))]) }
	case len(mods) == 1 && size >= 0 && (base == batch.Time || base.Storage() == batch.InIntAndNanos):
		f.Run, f.Result.Size = fitFraction(int64(math.Pow10(9-min(size, 9)))), int32(min(size, microDigits))+1
	default:
		return nil, sqlerr.InvalidArgument.New("type %s does not take the size %v", t.Name, mods)
	}
	return f, nil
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
		digits := len(wholeDigits(v.Bytes)) + scale
		if len(wholeDigits(v.Bytes)) == 0 {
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
			half := unit / 2 * int64(cmp.Compare(v.Int, 0))
			v.Int = (v.Int + half) / unit * unit
			return v, nil
		}
		if v.Infinite() != 0 {
			return v, nil
		}
		return timestamp(v.Type, v.Int, (int64(v.Nanos)+unit/2)/unit*unit)
	}
}
