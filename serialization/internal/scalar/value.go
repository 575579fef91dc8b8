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
		v.AppendBytes(text)
		return nil
	}
	text = Trim(text)
	if len(text) == 0 && c.Type != batch.Bytea {
		v.AppendNull()
		return nil
	}
	return Append(v, c, text, declared)
}

// Append adds text, which is valid UTF-8, as a value of the column's type. An
// inferred column takes only what it can hold unchanged. A declared one also
// takes every spelling that SQL has for the type, such as 00120 for 120.
func Append(v *batch.Vector, c *schema.Column, text []byte, declared bool) error {
	var n number
	switch c.Type {
	case batch.Text:
		v.AppendBytes(text)
		return nil
	case batch.Bigint:
		if n.scan(text) {
			i, ok := n.int64()
			if !ok {
				return appendWhole(v, c, text)
			}
			v.AppendInt(i)
			return nil
		}
	case batch.Double:
		if n.scan(text) {
			f, exact := n.float64(text)
			if !exact && (!declared || math.IsInf(f, 0)) {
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
			return appendDecimal(v, c, text)
		}
	case batch.Boolean:
		if b, ok := boolean(text); ok {
			v.AppendInt(b)
			return nil
		}
	case batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ:
		if t, ok := batch.ParseISOTime(text); ok {
			return appendTime(v, c, t, text)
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
	v.Data = data
	v.EndBytes()
	return nil
}

func fitsDecimal(c *schema.Column, plain []byte) bool {
	if c.Precision == 0 {
		return true
	}
	whole, fraction, _ := bytes.Cut(plain, []byte("."))
	return len(bytes.TrimLeft(whole, "-0")) <= c.Precision-c.Scale && len(bytes.TrimRight(fraction, "0")) <= c.Scale
}

func appendTime(v *batch.Vector, c *schema.Column, t batch.Value, text []byte) error {
	switch stamp := c.Type.Storage() == batch.InIntAndNanos; {
	case stamp && t.Type == batch.Date:
		v.AppendTime(t.Time().Unix(), 0)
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
