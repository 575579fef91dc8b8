package function

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var quoteTable = []row{
	{"format(text, any?...) text nulls", format},
	{"quote_ident(text) text", copying(func(_ *Call, a []value) (value, error) { return batch.OfText(QuoteIdent(string(a[0].Bytes))), nil })},
	{"quote_literal(any) text", copying(quoteValue)},
	{"quote_nullable(any) text nulls", copying(quoteValue)},
	{"parse_ident(text, boolean?) text[]", copying(parseIdent)},
}

var (
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	namePart  = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))\s*`)
	specifier = regexp.MustCompile(`(?s)^%(?:(\d{1,4})\$)?(-?)(\d{0,4})(.?)`)
)

// QuoteIdent quotes a name if PostgreSQL's lexer would change it otherwise.
func QuoteIdent(name string) string {
	if plainName.MatchString(name) && !sqlparse.IsReserved(name) && name != "user" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// ParseIdent splits a dotted name, and folds the parts that are not quoted.
func ParseIdent(name string) (parts []string, err error) {
	err = eachNamePart(name, true, func(part string) { parts = append(parts, part) })
	return parts, err
}

// eachNamePart allows anything after the name, unless it is strict.
func eachNamePart(name string, strict bool, use func(part string)) error {
	for rest := name; ; {
		m := namePart.FindStringSubmatch(rest)
		if m == nil {
			break
		}
		use(strings.ReplaceAll(m[1], `""`, `"`) + strings.ToLower(m[2]))
		var dotted bool
		rest, dotted = strings.CutPrefix(rest[len(m[0]):], ".")
		if !dotted && (rest == "" || !strict) {
			return nil
		}
		if !dotted {
			break
		}
	}
	return sqlerr.InvalidArgument.New("%.60q is not a valid name", name)
}

func parseIdent(c *Call, a []value) (value, error) {
	b, strict := c.build("["), len(a) == 1 || a[1].Int != 0
	b.ok(eachNamePart(string(a[0].Bytes), strict, func(part string) { b.addElement(batch.OfText(part)) }))
	return b.array()
}

func quoteValue(c *Call, a []value) (value, error) {
	return batch.OfText(quoteLiteral(string(a[0].AppendTextIn(nil, c.Zone)), a[0].Null)), nil
}

func quoteLiteral(s string, isNull bool) string {
	if isNull {
		return "NULL"
	}
	s = "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if strings.Contains(s, `\`) {
		return "E" + strings.ReplaceAll(s, `\`, `\\`)
	}
	return s
}

func format(c *Call, a []value) (value, error) {
	if a[0].Null {
		return a[0], nil
	}
	b, rest, next := c.build(""), a[0].Bytes, 1
	for b.err == nil {
		at := bytes.IndexByte(rest, '%')
		if at < 0 {
			b.addBytes(rest)
			break
		}
		b.addBytes(rest[:at])
		m := specifier.FindSubmatch(rest[at:min(at+len("%9999$-9999s"), len(rest))])
		whole, place, alignLeft, kind := m[0], m[1], len(m[2]) > 0, string(m[4])
		rest = rest[at+len(whole):]
		if string(whole) == "%%" {
			b.add("%")
			continue
		}
		if place != nil {
			next, _ = strconv.Atoi(string(place))
		}
		if next < 1 || next >= len(a) || kind != "s" && kind != "L" && kind != "I" {
			return value{}, sqlerr.InvalidArgument.New("format cannot fill in %q", whole).WithHint("give each %%s, %%I and %%L an argument")
		}
		width, _ := strconv.Atoi(string(m[3]))
		b.addFormatted(a[next], kind, width, alignLeft)
		next++
	}
	return b.done(batch.Text, "")
}

func (b *builder) addFormatted(v value, kind string, width int, alignLeft bool) {
	if !b.ok(b.call.ask(int64(cap(b.out) + textCopies*textSize(v)))) {
		return
	}
	s := string(b.call.appendOutput(nil, v))
	switch kind {
	case "I":
		if v.Null {
			b.ok(sqlerr.InvalidArgument.New("format cannot make a name of NULL").WithCode("22004"))
		}
		s = QuoteIdent(s)
	case "L":
		s = quoteLiteral(s, v.Null)
	}
	if alignLeft {
		b.add(s)
	}
	for range width - utf8.RuneCountInString(s) {
		b.add(" ")
	}
	if !alignLeft {
		b.add(s)
	}
}
