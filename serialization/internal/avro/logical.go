package avro

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/connect"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// form is how a logical type is stored in its Avro type.
type form uint8

const (
	plain       form = iota
	count            // an integer of days or units
	unscaled         // a decimal's two's complement digits
	scaleInside      // a record of a decimal's scale and digits
	bigDecimal       // bytes that hold a decimal's digits, then its scale
	spelled          // a string to be parsed
	rawUUID          // 16 bytes
	duration         // months, days and milliseconds, shown in ISO 8601
)

// meaning is the SQL side of a type.
type meaning struct {
	sql              batch.Type
	form             form
	unit             format.Unit
	precision, scale int
}

var plainTypes = [...]batch.Type{
	kindNull: batch.Text, kindBoolean: batch.Boolean, kindInt: batch.Bigint, kindLong: batch.Bigint,
	kindFloat: batch.Double, kindDouble: batch.Double, kindBytes: batch.Bytea, kindString: batch.Text,
	kindFixed: batch.Bytea, kindEnum: batch.Text, kindRecord: batch.JSON, kindArray: batch.JSON,
	kindMap: batch.JSON, kindUnion: batch.JSON,
}

// logicalTypes is keyed by the Avro type and the logical type.
var logicalTypes = map[string]meaning{
	"int date":                    {sql: batch.Date, form: count},
	"int time-millis":             {sql: batch.Time, form: count, unit: format.Unit{Step: time.Millisecond}},
	"long time-micros":            {sql: batch.Time, form: count, unit: format.Unit{Step: time.Microsecond}},
	"long timestamp-millis":       {sql: batch.TimestampTZ, form: count, unit: format.Unit{Step: time.Millisecond}},
	"long timestamp-micros":       {sql: batch.TimestampTZ, form: count, unit: format.Unit{Step: time.Microsecond}},
	"long timestamp-nanos":        {sql: batch.TimestampTZ, form: count, unit: format.Unit{Step: time.Nanosecond}},
	"long local-timestamp-millis": {sql: batch.Timestamp, form: count, unit: format.Unit{Step: time.Millisecond}},
	"long local-timestamp-micros": {sql: batch.Timestamp, form: count, unit: format.Unit{Step: time.Microsecond}},
	"long local-timestamp-nanos":  {sql: batch.Timestamp, form: count, unit: format.Unit{Step: time.Nanosecond}},
	"bytes decimal":               {sql: batch.Decimal, form: unscaled},
	"fixed decimal":               {sql: batch.Decimal, form: unscaled},
	"bytes big-decimal":           {sql: batch.Decimal, form: bigDecimal},
	"string uuid":                 {sql: batch.UUID, form: spelled},
	"fixed uuid":                  {sql: batch.UUID, form: rawUUID},
	"fixed duration":              {sql: batch.Text, form: duration},
}

// interpret gives n its logical type, else that of its Connect name. As the
// specification asks, one that is unknown or invalid is ignored.
func (n *node) interpret(object map[string]any) {
	logical, _ := object["logicalType"].(string)
	m, ok := logicalTypes[kindNames[n.kind]+" "+logical]
	switch m.form {
	case unscaled:
		m.precision, _ = integer(object["precision"])
		m.scale, _ = integer(object["scale"])
		ok = m.precision > 0 && m.scale >= 0 && m.scale <= m.precision
	case rawUUID:
		ok = n.size == 16
	case duration:
		ok = n.size == 12
	}
	if named, isNamed := n.connectMeaning(object); !ok {
		m, ok = named, isNamed
	} else if isNamed && named.sql.HasDate() && m.sql.HasDate() && named.unit.Step == m.unit.Step {
		// Connect's converter gives both, and only the name tells of infinities.
		m.unit = named.unit
	}
	if ok {
		n.meaning = m
	}
}

func (n *node) connectMeaning(object map[string]any) (m meaning, ok bool) {
	name, ok := object["connect.name"].(string)
	if !ok {
		name = n.name
	}
	l := connect.Types[name]
	m = meaning{sql: l.Type, unit: l.Unit}
	switch l.Wire {
	case connect.Count:
		m.form, ok = count, n.kind == kindInt || n.kind == kindLong
	case connect.Text:
		m.form, ok = spelled, n.kind == kindString
	case connect.Unscaled:
		parameters, _ := object["connect.parameters"].(map[string]any)
		m.precision, _ = integer(parameters[connect.PrecisionParameter])
		m.scale, ok = integer(parameters[connect.ScaleParameter])
		m.form, ok = unscaled, ok && n.kind == kindBytes
	case connect.ScaleInside:
		m.form, ok = scaleInside, len(n.fields) == 2 && n.fields[0].typ.kind == kindInt && n.fields[1].typ.kind == kindBytes
	default:
		ok = false
	}
	return m, ok
}

// integer reads a schema's attribute, which may be a number or a string.
func integer(attribute any) (int, bool) {
	n, err := strconv.ParseInt(fmt.Sprint(attribute), 10, 32)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

func appendUUID(dst, raw []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, raw = append(hex.AppendEncode(dst, raw[:size]), '-'), raw[size:]
	}
	return hex.AppendEncode(dst, raw)
}

func appendDuration(dst, raw []byte) []byte {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(raw[4*i:]) }
	return fmt.Appendf(dst, "P%dM%dDT%d.%03dS", part(0), part(1), part(2)/1000, part(2)%1000)
}

var durationSyntax = regexp.MustCompile(`^P(?:(\d+)M)?(?:(\d+)D)?(?:T(\d+)(?:\.(\d{1,3}))?S)?$`)

func parseDuration(text []byte) (raw []byte, err error) {
	invalid := sqlerr.InvalidValue.New("%.60q is not an Avro duration", text).
		WithHint("write months, days and seconds, as in P1M2DT3.004S")
	m := durationSyntax.FindStringSubmatch(string(text))
	if m == nil || len(text) == 1 {
		return nil, invalid
	}
	for _, digits := range []string{m[1], m[2], m[3] + m[4] + strings.Repeat("0", 3-len(m[4]))} {
		n, err := strconv.ParseUint("0"+digits, 10, 64)
		if err != nil || n > math.MaxUint32 {
			return nil, invalid
		}
		raw = binary.LittleEndian.AppendUint32(raw, uint32(n))
	}
	return raw, nil
}
