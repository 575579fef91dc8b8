package scalar

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// AppendCell is Append for a format in which everything is text: white space
// around any other type is dropped, and a blank is NULL.
func AppendCell(v *batch.Vector, c *schema.Column, text []byte, declared bool) error {
	if c.Type == batch.Text {
		if c.Watched && changesText(c, text) {
			return format.Misfit(c, text)
		}
		v.AppendBytes(text)
		return nil
	}
	text = Trim(text)
	switch {
	case len(text) == 0 && c.Type != batch.Bytea:
		v.AppendNull()
		return nil
	case c.Watched && c.Type != batch.Bigint && c.Type.IsNumber() && isCode(text):
		return format.Misfit(c, text)
	}
	return Append(v, c, text, declared)
}

// changesText reports a cell that may give a TEXT column another type, or a Doubt.
func changesText(c *schema.Column, text []byte) bool {
	if c.Seen.Has(batch.Text) {
		if c.Seen&schema.Numbers != 0 || len(text) > 0 && text[0] > '9' {
			return false
		}
		var n number
		text = Trim(text)
		return n.scan(text) && !isCode(text)
	}
	var g Guess
	g.Cell(text)
	return g.kinds&^c.Seen != 0
}

// StringChanges reports a value, marked as text by its format, that would give a column
// another type. Append finds that out for times.
func StringChanges(c *schema.Column, text []byte) bool {
	return !c.Seen.Has(batch.Text) && (c.Type == batch.Text || c.Type == batch.Double) && otherString(c, text)
}

func otherString(c *schema.Column, text []byte) bool {
	var g Guess
	g.String(text)
	return g.kinds&^c.Seen != 0
}

// AppendSpelled adds a cell of a column to a JSON vector: a number as it was written,
// where JSON allows that, and any other value but a boolean as a string.
func AppendSpelled(v *batch.Vector, c *schema.Column, text []byte) {
	var n number
	if c.Type != batch.Text {
		text = Trim(text)
	}
	switch b, isBoolean := boolean(text); {
	case len(text) == 0 && c.Type != batch.Text:
		v.Data = append(v.Data, "null"...)
	case c.Type.IsNumber() && n.scan(text):
		v.Data = append(v.Data, text...)
	case c.Type == batch.Boolean && isBoolean:
		v.Data = strconv.AppendBool(v.Data, b != 0)
	default:
		if f, ok := notFinite(text); ok && c.Type == batch.Double {
			text = batch.OfFloat(f).AppendText(nil)
		}
		v.Data = batch.AppendJSONString(v.Data, text)
	}
	v.EndBytes()
}

// Append adds text, which is valid UTF-8, as a value of the column's type. An
// inferred column takes only what it can hold unchanged. A declared one also
// takes every spelling that SQL has for the type, such as 00120 for 120.
func Append(v *batch.Vector, c *schema.Column, text []byte, declared bool) error {
	var n number
	declared = declared || c.Declared
	switch c.Type {
	case batch.Text:
		v.AppendBytes(text)
		return nil
	case batch.Bigint:
		if n.scan(text) {
			i, ok := n.int64()
			if c.Watched && (!ok || n.mantissa > 1<<53 && firstWideInteger(c, &n, text)) {
				return format.Misfit(c, text)
			}
			if !ok {
				return appendWhole(v, c, text)
			}
			v.AppendInt(i)
			return nil
		}
	case batch.Double:
		if n.scan(text) {
			f, exact := n.float64(text)
			if !exact && (!declared || math.IsInf(f, 0)) || c.Watched && n.integer && n.digits > 18 && !fitsBigint(&n) {
				return format.Misfit(c, text)
			}
			v.AppendFloat(f)
			return nil
		}
		if f, ok := notFinite(text); ok {
			v.AppendFloat(f)
			return nil
		}
	case batch.Decimal:
		if n.scan(text) {
			if c.Watched && -n.exponent > c.Scale {
				return format.Misfit(c, text)
			}
			return appendDecimal(v, c, text)
		}
	case batch.Boolean:
		if b, ok := boolean(text); ok {
			v.AppendInt(b)
			return nil
		}
	case batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ:
		if t, ok := batch.ParseISOTime(text); ok {
			if c.Watched && t.Type != c.Type {
				return format.Misfit(c, text)
			}
			return appendTime(v, c, t, text)
		}
		if declared && c.Type.HasDate() && n.scan(text) {
			return appendEpoch(v, c, text)
		}
	case batch.Bytea:
		if data, err := base64.StdEncoding.AppendDecode(v.Data, text); err == nil {
			v.Data = data
			v.EndBytes()
			return nil
		}
		declared = bytes.HasPrefix(text, []byte(`\x`))
	default:
		declared = true
	}
	if !declared {
		return format.Misfit(c, text)
	}
	x, err := batch.Parse(c.Type, text)
	if err != nil {
		return format.Misfit(c, text)
	}
	if c.Type == batch.Decimal {
		return appendDecimal(v, c, x.Bytes)
	}
	v.Append(x)
	return nil
}

// firstWideInteger reports an integer that rules out DOUBLE for the column.
func firstWideInteger(c *schema.Column, n *number, text []byte) bool {
	if c.Seen&schema.WideInteger != 0 {
		return false
	}
	_, exact := n.float64(text)
	return !exact
}

func fitsBigint(n *number) bool {
	_, ok := n.int64()
	return ok
}

// appendWhole adds a BIGINT that was written like 2.0 or 1e3.
func appendWhole(v *batch.Vector, c *schema.Column, text []byte) error {
	var room [32]byte
	plain, ok := batch.AppendPlainDecimal(room[:0], text)
	n, err := strconv.ParseInt(string(batch.TrimDecimal(plain)), 10, 64)
	if !ok || err != nil {
		return format.Misfit(c, text)
	}
	v.AppendInt(n)
	return nil
}

func appendDecimal(v *batch.Vector, c *schema.Column, text []byte) error {
	data, ok := batch.AppendPlainDecimal(v.Data, text)
	if !ok || !fitsDecimal(c, data[len(v.Data):]) {
		return format.Misfit(c, text)
	}
	if c.Precision > 0 {
		data = withScale(data, len(v.Data), c.Scale)
	}
	v.Data = data
	v.EndBytes()
	return nil
}

// AppendBounded adds a value that Check has passed to the vector of a DECIMAL(p,s).
func AppendBounded(v *batch.Vector, c *schema.Column, digits []byte) {
	v.Data = withScale(append(v.Data, digits...), len(v.Data), c.Scale)
	v.EndBytes()
}

// withScale adds or drops zeros until the number in data[start:] has so many digits after its point.
func withScale(data []byte, start, scale int) []byte {
	point := start + bytes.IndexByte(data[start:], '.')
	if point < start {
		point = len(data)
		data = append(data, '.')
	}
	if scale == 0 {
		return data[:point]
	}
	for len(data) <= point+scale {
		data = append(data, '0')
	}
	return data[:point+1+scale]
}

func fitsDecimal(c *schema.Column, plain []byte) bool {
	if c.Precision == 0 {
		return true
	}
	whole, fraction, _ := bytes.Cut(plain, []byte("."))
	return len(bytes.TrimLeft(whole, "-0")) <= c.Precision-c.Scale && len(bytes.TrimRight(fraction, "0")) <= c.Scale
}

func appendTime(v *batch.Vector, c *schema.Column, t batch.ISOTime, text []byte) error {
	switch stamp := c.Type.Storage() == batch.InIntAndNanos; {
	case stamp && t.Type == batch.Date:
		v.AppendTime(t.Value().Time().Unix(), 0)
	case stamp && t.Type != batch.Time:
		v.AppendTime(t.Int, t.Nanos)
	case t.Type == c.Type:
		v.AppendInt(t.Int)
	default:
		return format.Misfit(c, text)
	}
	return nil
}

// Check refuses to write a value that its column could not read back.
func Check(c *schema.Column, v *batch.Value) error {
	switch {
	case v.Null && c.NotNull:
		return sqlerr.InvalidValue.New("the schema does not allow NULL").WithCode("23502").OnColumn(c.Name)
	case !v.Null && v.Type == batch.Decimal && !fitsDecimal(c, v.Bytes):
		return sqlerr.OutOfRange.New("%s does not fit DECIMAL(%d,%d)", v.Bytes, c.Precision, c.Scale).OnColumn(c.Name)
	}
	return nil
}

// AppendText appends a value that is not NULL as the text that Append reads.
func AppendText(dst []byte, v batch.Value) []byte {
	switch v.Type {
	case batch.Text:
		return append(dst, v.Bytes...)
	case batch.Bytea:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes)
	case batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ:
		return v.AppendISO(dst)
	case batch.Double:
		// With its point, a whole double is not inferred as a BIGINT later.
		start := len(dst)
		dst = v.AppendText(dst)
		if !bytes.ContainsAny(dst[start:], ".eNI") {
			dst = append(dst, ".0"...)
		}
		return dst
	default:
		return v.AppendText(dst)
	}
}
