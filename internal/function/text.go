package function

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var textTable = []row{
	{"||(text, text) text", join},
	{"||(bytea, bytea) bytea", join},
	{"||(text, any) text", join},
	{"||(any, text) text", join},
	{"concat(any...) text nulls", func(c *Call, a []value) (value, error) { return c.concat(nil, a) }},
	{"concat_ws(text, any...) text nulls", concatWith},
	{"length char_length character_length(text) bigint", func(_ *Call, a []value) (value, error) { return count(countChars(a[0].Bytes)) }},
	{"octet_length(text) bigint", byteLength},
	{"length octet_length(bytea) bigint", byteLength},
	{"lower(text) text", growing(1, lowerCase.run)},
	{"upper(text) text", growing(1, upperCase.run)},
	{"initcap(text) text", growing(1, initcap)},
	{"btrim trim(text, text?) text", trim(bytes.Trim)},
	{"ltrim(text, text?) text", trim(bytes.TrimLeft)},
	{"rtrim(text, text?) text", trim(bytes.TrimRight)},
	{"substring substr(text, bigint, bigint?) text", substring},
	{"substring substr(bytea, bigint, bigint?) bytea", substring},
	{"overlay(text, text, bigint, bigint?) text", overlay},
	{"left(text, bigint) text", left},
	{"right(text, bigint) text", right},
	{"strpos(text, text) bigint", func(_ *Call, a []value) (value, error) { return position(a[0].Bytes, a[1].Bytes) }},
	{"position(text, text) bigint", func(_ *Call, a []value) (value, error) { return position(a[1].Bytes, a[0].Bytes) }},
	{"starts_with(text, text) boolean", func(_ *Call, a []value) (value, error) { return truth(bytes.HasPrefix(a[0].Bytes, a[1].Bytes)) }},
	{"replace(text, text, text) text", replace},
	{"translate(text, text, text) text", growing(4, translate)},
	{"split_part(text, text, bigint) text", splitPart},
	{"lpad(text, bigint, text?) text", pad(true)},
	{"rpad(text, bigint, text?) text", pad(false)},
	{"repeat(text, bigint) text", repeat},
	{"reverse(text) text", growing(1, reverse)},
	{"ascii(text) bigint", ascii},
	{"chr(bigint) text", chr},
}

func text(b []byte) (value, error) { return value{Type: batch.Text, Bytes: b}, nil }
func count(n int) (value, error)   { return batch.OfInt(int64(n)), nil }
func truth(b bool) (value, error)  { return batch.OfBool(b), nil }

func byteLength(_ *Call, a []value) (value, error) { return count(len(a[0].Bytes)) }

// skipChars returns the offset in bytes of the character after the first n.
func skipChars(s []byte, n int64) int {
	for i, c := range s {
		if utf8.RuneStart(c) {
			if n <= 0 {
				return i
			}
			n--
		}
	}
	return len(s)
}

func join(c *Call, a []value) (value, error) {
	if err := c.reserve(1, textSize(a[0])+textSize(a[1])); err != nil {
		return value{}, err
	}
	if a[0].Type == batch.Bytea && a[1].Type == batch.Bytea {
		return c.keep(batch.Bytea, append(append(c.buf[:0], a[0].Bytes...), a[1].Bytes...))
	}
	return c.keep(batch.Text, a[1].AppendTextIn(a[0].AppendTextIn(c.buf[:0], c.Zone), c.Zone))
}

func concatWith(c *Call, a []value) (value, error) {
	if a[0].Null {
		return a[0], nil
	}
	return c.concat(a[0].Bytes, a[1:])
}

func (c *Call) concat(separator []byte, parts []value) (value, error) {
	size := int64(0)
	for _, part := range parts {
		if !part.Null {
			size += int64(len(separator) + textSize(part))
		}
	}
	if err := c.reserve(size, 1); err != nil {
		return value{}, err
	}
	out, first := c.buf[:0], true
	for _, part := range parts {
		if part.Null {
			continue
		}
		if !first {
			out = append(out, separator...)
		}
		out, first = c.appendOutput(out, part), false
	}
	return c.keep(batch.Text, out)
}

func appendMapped(dst, s []byte, to func(rune) rune) []byte {
	for _, r := range string(s) {
		if mapped := to(r); mapped >= 0 {
			dst = utf8.AppendRune(dst, mapped)
		}
	}
	return dst
}

func initcap(c *Call, a []value) (value, error) {
	inWord := false
	return c.keep(batch.Text, appendMapped(c.buf[:0], a[0].Bytes, func(r rune) rune {
		to := unicode.ToUpper
		if inWord {
			to = unicode.ToLower
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
		return to(r)
	}))
}

func translate(c *Call, a []value) (value, error) {
	from, to := a[1].Bytes, a[2].Bytes
	return c.keep(batch.Text, appendMapped(c.buf[:0], a[0].Bytes, func(r rune) rune {
		i := bytes.IndexRune(from, r)
		if i < 0 {
			return r
		}
		if r, size := utf8.DecodeRune(to[skipChars(to, int64(utf8.RuneCount(from[:i]))):]); size > 0 {
			return r
		}
		return -1
	}))
}

func trim(cut func([]byte, string) []byte) Scalar {
	return func(_ *Call, a []value) (value, error) {
		if len(a) == 1 {
			return text(cut(a[0].Bytes, " "))
		}
		return text(cut(a[0].Bytes, string(a[1].Bytes)))
	}
}

func substring(_ *Call, a []value) (value, error) {
	const far = 1 << 60
	v, from, to := a[0], max(-far, min(a[1].Int, far))-1, int64(far)
	if len(a) > 2 {
		if a[2].Int < 0 {
			return value{}, sqlerr.InvalidArgument.New("a substring cannot have a negative length").WithCode("22011")
		}
		to = from + min(a[2].Int, far)
	}
	if v.Type == batch.Bytea {
		size := int64(len(v.Bytes))
		v.Bytes = v.Bytes[max(0, min(from, size)):max(0, min(to, size))]
	} else {
		v.Bytes = v.Bytes[skipChars(v.Bytes, from):skipChars(v.Bytes, to)]
	}
	return v, nil
}

func overlay(c *Call, a []value) (value, error) {
	const far = 1 << 60
	s, placed, before := a[0].Bytes, a[1].Bytes, min(a[2].Int, far)-1
	if a[2].Int < 1 {
		return value{}, sqlerr.InvalidArgument.New("overlay counts characters from 1").WithCode("22011")
	}
	replaced := int64(utf8.RuneCount(placed))
	if len(a) > 3 {
		replaced = min(a[3].Int, far)
	}
	b := c.build("")
	b.addBytes(s[:skipChars(s, before)])
	b.addBytes(placed)
	b.addBytes(s[skipChars(s, before+replaced):])
	return b.done(batch.Text, "")
}

func left(_ *Call, a []value) (value, error) {
	s, n := a[0].Bytes, a[1].Int
	if n < 0 {
		n += int64(utf8.RuneCount(s))
	}
	return text(s[:skipChars(s, n)])
}

func right(_ *Call, a []value) (value, error) {
	s, skip := a[0].Bytes, -max(a[1].Int, -1<<60)
	if skip <= 0 {
		skip += int64(utf8.RuneCount(s))
	}
	return text(s[skipChars(s, skip):])
}

func position(s, part []byte) (value, error) {
	if i := bytes.Index(s, part); i >= 0 {
		return count(utf8.RuneCount(s[:i]) + 1)
	}
	return count(0)
}

func replace(c *Call, a []value) (value, error) {
	s, from, to := a[0].Bytes, a[1].Bytes, a[2].Bytes
	if len(from) == 0 {
		return a[0], nil
	}
	growth := int64(bytes.Count(s, from)) * int64(len(to)-len(from))
	if err := c.reserve(int64(len(s))+growth, 1); err != nil {
		return value{}, err
	}
	out := c.buf[:0]
	for {
		before, after, found := bytes.Cut(s, from)
		out = append(out, before...)
		if !found {
			return c.keep(batch.Text, out)
		}
		out, s = append(out, to...), after
	}
}

func splitPart(_ *Call, a []value) (value, error) {
	s, separator, n := a[0].Bytes, a[1].Bytes, a[2].Int
	switch {
	case n == 0:
		return value{}, sqlerr.InvalidArgument.New("split_part counts fields from 1, or back from -1")
	case len(separator) == 0 && (n == 1 || n == -1):
		return a[0], nil
	case len(separator) == 0:
		return text(nil)
	case n < 0:
		n += int64(bytes.Count(s, separator)) + 2
	}
	for part := range bytes.SplitSeq(s, separator) {
		n--
		if n == 0 {
			return text(part)
		}
	}
	return text(nil)
}

func pad(before bool) Scalar {
	return func(c *Call, a []value) (value, error) {
		width, fill := max(a[1].Int, 0), []byte(" ")
		if len(a) > 2 {
			fill = a[2].Bytes
		}
		s := a[0].Bytes[:skipChars(a[0].Bytes, width)]
		if len(fill) == 0 {
			return text(s)
		}
		missing, fillChars := width-int64(utf8.RuneCount(s)), int64(utf8.RuneCount(fill))
		if err := c.reserve(min(missing/fillChars, maxValueBytes)+int64(len(s)/len(fill))+2, len(fill)); err != nil {
			return value{}, err
		}
		out := c.buf[:0]
		if !before {
			out = append(out, s...)
		}
		for ; missing > 0; missing -= fillChars {
			out = append(out, fill[:skipChars(fill, missing)]...)
		}
		if before {
			out = append(out, s...)
		}
		return c.keep(batch.Text, out)
	}
}

func repeat(c *Call, a []value) (value, error) {
	if err := c.reserve(a[1].Int, len(a[0].Bytes)); err != nil || a[1].Int <= 0 || len(a[0].Bytes) == 0 {
		return batch.OfText(""), err
	}
	out, size := append(c.buf[:0], a[0].Bytes...), len(a[0].Bytes)*int(a[1].Int)
	for len(out) < size {
		out = append(out, out[:min(len(out), size-len(out))]...)
	}
	return c.keep(batch.Text, out)
}

func reverse(c *Call, a []value) (value, error) {
	out := c.buf[:0]
	for s := a[0].Bytes; len(s) > 0; {
		_, size := utf8.DecodeLastRune(s)
		out, s = append(out, s[len(s)-size:]...), s[:len(s)-size]
	}
	return c.keep(batch.Text, out)
}

func ascii(_ *Call, a []value) (value, error) {
	r, size := utf8.DecodeRune(a[0].Bytes)
	return count(int(r) * min(size, 1))
}

func chr(c *Call, a []value) (value, error) {
	if n := a[0].Int; n < 1 || n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
		return value{}, sqlerr.InvalidArgument.New("%d is not the code of a character", n)
	}
	return c.keep(batch.Text, utf8.AppendRune(c.buf[:0], rune(a[0].Int)))
}
