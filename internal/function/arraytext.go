package function

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// arrayText gives PostgreSQL's text of an array: {1,"a b",NULL}.
func arrayText(c *Call, a []value) (value, error) {
	b := c.build("{")
	for element := range b.elements(a[0], c.element) {
		b.separate(",")
		if element.Null {
			b.add("NULL")
		} else if b.ok(c.reserve(1, textSize(element))) {
			c.buf = c.appendOutput(c.buf[:0], element)
			b.addArrayText(c.buf)
		}
	}
	return b.done(batch.Text, "}")
}

func isNullWord(s []byte) bool { return bytes.EqualFold(s, []byte("null")) }

func (b *builder) addArrayText(s []byte) {
	if len(s) > 0 && !bytes.ContainsAny(s, "{},\"\\ \t\n\r\v\f") && !isNullWord(s) {
		b.addBytes(s)
		return
	}
	if !b.room(quotedSize(s)) {
		return
	}
	b.out = append(b.out, '"')
	for _, c := range s {
		if c == '"' || c == '\\' {
			b.out = append(b.out, '\\')
		}
		b.out = append(b.out, c)
	}
	b.out = append(b.out, '"')
}

// parseArray is the inverse of arrayText.
func parseArray(c *Call, a []value) (value, error) {
	if err := c.ask(2 * int64(len(a[0].Bytes))); err != nil {
		return value{}, err
	}
	rest, opened := bytes.CutPrefix(bytes.TrimSpace(a[0].Bytes), []byte("{"))
	rest, closed := bytes.CutSuffix(rest, []byte("}"))
	rest = bytes.TrimSpace(rest)
	b, valid := c.build("["), opened && closed
	for more := len(rest) > 0; more && valid && b.err == nil; rest, more = bytes.CutPrefix(rest, []byte(",")) {
		var element value
		element, rest, valid = cutElement(bytes.TrimSpace(rest))
		if valid && !element.Null {
			var err error
			element, err = batch.ParseIn(c.element, element.Bytes, c.Zone)
			b.ok(err)
		}
		b.addElement(element)
	}
	if !valid || len(rest) > 0 {
		b.ok(sqlerr.InvalidValue.New("%.60q is not an array of one dimension", a[0].Bytes).WithHint("write it as '{a,b}'"))
	}
	return b.array()
}

func cutElement(s []byte) (element value, rest []byte, ok bool) {
	s, quoted := bytes.CutPrefix(s, []byte(`"`))
	var text []byte
	for ; len(s) > 0; s = s[1:] {
		c := s[0]
		if quoted && c == '"' {
			return value{Bytes: text}, bytes.TrimSpace(s[1:]), true
		}
		if !quoted && (c == ',' || c == '{' || c == '}' || c == '"') {
			break
		}
		if c == '\\' && len(s) > 1 {
			s = s[1:]
		}
		text = append(text, s[0])
	}
	text = bytes.TrimSpace(text)
	return value{Bytes: text, Null: isNullWord(text)}, s, !quoted && len(text) > 0
}
