package xmlfmt

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// maxNodes bounds the memory that a message of tiny elements can take.
const maxNodes = 1 << 22

// What a byte means to the parser.
const (
	nameStart = 1 << iota
	nameByte
	spaceByte
	// notable ends a run of plain text.
	notable
)

var classes = func() (t [256]uint8) {
	for c := range t {
		switch {
		case c|0x20 >= 'a' && c|0x20 <= 'z', c == '_':
			t[c] = nameStart | nameByte
		case c >= '0' && c <= '9', c == '-', c == '.':
			t[c] = nameByte
		case c == ' ', c == '\t', c == '\n':
			t[c] = spaceByte
		case c == '\r':
			t[c] = spaceByte | notable
		case c < ' ', c == '<', c == '&', c == ']', c == '"', c == '\'', c == 0xEF:
			t[c] = notable
		}
	}
	return t
}()

// parse checks a message and indexes it. It skips a DOCTYPE, so no entity is ever
// defined, let alone loaded. Each step returns the position after what it passed,
// which after an error is the end.
func (d *document) parse(b []byte) error {
	d.b, d.nodes, d.open, d.err = b, d.nodes[:0], d.open[:0], nil
	if len(b) > math.MaxInt32 {
		return format.TooLarge(math.MaxInt32)
	}
	if !utf8.Valid(b) {
		return charset.NotUTF8()
	}
	for i := 0; i < len(b); {
		switch next := d.peek(i + 1); {
		case len(d.nodes) > maxNodes:
			return sqlerr.BadMessage.New("the XML has more than %d nodes", maxNodes)
		case b[i] != '<':
			i = d.characters(i)
		case next == '/':
			i = d.endTag(i)
		case next == '!':
			i = d.declaration(i)
		case next == '?':
			_, end := d.name(i + 2)
			i = d.past(end, "?>")
		default:
			i = d.startTag(i)
		}
	}
	if d.err == nil && len(d.open) > 0 {
		d.fail(len(b))
	}
	return d.err
}

func (d *document) fail(i int) int {
	if i >= len(d.b) {
		return d.failWith(sqlerr.BadMessage.New("the XML ends too early"))
	}
	return d.failWith(sqlerr.BadMessage.New("the XML is malformed at %.20q", d.b[i:min(i+80, len(d.b))]))
}

func (d *document) failWith(err error) int {
	if d.err == nil {
		d.err = err
	}
	return len(d.b)
}

func (d *document) peek(i int) byte {
	if i < len(d.b) {
		return d.b[i]
	}
	return 0
}

func (d *document) space(i int) int {
	for b := d.b; i < len(b) && classes[b[i]]&spaceByte != 0; {
		i++
	}
	return i
}

func (d *document) past(i int, end string) int {
	n := bytes.Index(d.b[i:], []byte(end))
	if n < 0 {
		return d.fail(len(d.b))
	}
	return i + n + len(end)
}

// name passes a name, and also returns where it starts after any prefix.
func (d *document) name(start int) (local, end int) {
	b, i := d.b, start
	local = start
	for i < len(b) {
		if c := b[i]; classes[c]&nameByte != 0 {
			i++
		} else if c == ':' && local == start && i > start {
			i++
			local = i
		} else if c < utf8.RuneSelf {
			break
		} else if r, size := utf8.DecodeRune(b[i:]); isNameRune(r, i == start) {
			i += size
		} else {
			break
		}
	}
	if i == local || classes[b[start]]&(nameStart|nameByte) == nameByte {
		return len(b), d.fail(start)
	}
	return local, i
}

func isNameRune(r rune, first bool) bool {
	if r < utf8.RuneSelf {
		return classes[r]&nameStart != 0 || !first && classes[r]&nameByte != 0
	}
	return unicode.IsLetter(r) || !first && (unicode.IsMark(r) || unicode.IsDigit(r) || r == '·')
}

func isChar(r rune) bool {
	return r >= ' ' && utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF || r == '\t' || r == '\n' || r == '\r'
}

func (d *document) startTag(start int) int {
	if len(d.open) >= format.MaxDepth {
		return d.failWith(format.TooDeep())
	}
	local, i := d.name(start + 1)
	self := len(d.nodes)
	d.newest = self
	added := d.addNode(element)
	added.prefix, added.name = int32(start+1), span{int32(local), int32(i)}
	for {
		i = d.space(i)
		switch {
		case d.peek(i) == '>':
			d.open = append(d.open, self)
			return i + 1
		case d.peek(i) == '/' && d.peek(i+1) == '>':
			d.nodes[self].next = int32(len(d.nodes))
			return i + 2
		case i == len(d.b) || len(d.nodes) > maxNodes:
			return d.fail(i)
		}
		i = d.attribute(i, self)
	}
}

func (d *document) attribute(start, owner int) int {
	local, end := d.name(start)
	i := d.space(end)
	if d.peek(i) != '=' {
		return d.fail(i)
	}
	i = d.space(i + 1)
	quote := d.peek(i)
	if quote != '"' && quote != '\'' {
		return d.fail(i)
	}
	closing, escaped := d.content(i+1, quote)
	if closing == len(d.b) {
		return d.fail(closing)
	}
	n := node{
		kind: attribute, escaped: escaped, prefix: int32(start), name: span{int32(local), int32(end)},
		value: span{int32(i + 1), int32(closing)}, next: int32(len(d.nodes) + 1),
	}
	switch prefix := d.b[start:local]; {
	case string(prefix) == "xmlns:", string(d.b[start:end]) == "xmlns":
		n.kind = namespace
	case string(prefix) == "xsi:" && string(d.bytes(n.name)) != "type", len(prefix) > 0 && string(d.bytes(n.name)) == "nil":
		// These are for validators, and no part of the data.
		value := string(d.bytes(n.value))
		if string(d.bytes(n.name)) == "nil" && (value == "true" || value == "1") {
			d.nodes[owner].null = true
		}
		return closing + 1
	}
	d.nodes = append(d.nodes, n)
	return closing + 1
}

func (d *document) endTag(start int) int {
	if len(d.open) == 0 {
		return d.fail(start)
	}
	n := &d.nodes[d.open[len(d.open)-1]]
	name := d.b[n.prefix:n.name.end]
	i := d.space(start + 2 + len(name))
	if d.peek(i) != '>' || !bytes.HasPrefix(d.b[start+2:], name) {
		return d.failWith(sqlerr.BadMessage.New("the XML does not close <%.40s>", name))
	}
	n.next, d.open = int32(len(d.nodes)), d.open[:len(d.open)-1]
	return i + 1
}

// characters passes the text up to the next tag.
func (d *document) characters(start int) int {
	i := d.space(start)
	if len(d.open) == 0 {
		if i == len(d.b) || d.b[i] == '<' {
			return i
		} else if d.b[i] == 0 && i == len(d.b)-1 {
			return i + 1 // the end of a C string
		}
		return d.fail(i)
	}
	// White space next to a child element is indentation.
	if d.peek(i) == '<' && (d.peek(i+1) != '/' && d.peek(i+1) != '!' || d.newest > d.open[len(d.open)-1]) {
		return i
	}
	end, escaped := d.content(start, '<')
	d.addText(characters, start, end, escaped)
	return end
}

func (d *document) addText(k kind, start, end int, escaped bool) {
	n := d.addNode(k)
	n.escaped, n.value, n.next = escaped, span{int32(start), int32(end)}, int32(len(d.nodes))
}

// addNode returns a node to fill in place, which is much quicker than copying one in.
func (d *document) addNode(k kind) *node {
	d.nodes = append(d.nodes, node{})
	n := &d.nodes[len(d.nodes)-1]
	n.kind = k
	return n
}

// content passes text up to a closing byte, and says whether it needs unescaping.
func (d *document) content(i int, closing byte) (end int, escaped bool) {
	for b := d.b; i < len(b); i++ {
		if classes[b[i]]&notable == 0 {
			continue
		}
		switch c := b[i]; {
		case c == closing:
			return i, escaped
		case c == '\r':
			escaped = true
		case c == '&':
			if _, size := reference(b[i:]); size == 0 {
				return d.failWith(sqlerr.BadMessage.New("the XML has the undefined reference %.20q (a DOCTYPE is never read)", b[i:min(i+20, len(b))])), false
			}
			escaped = true
		case c == '<', c < ' ', c == ']' && closing == '<' && bytes.HasPrefix(b[i:], []byte("]]>")),
			c == 0xEF && b[i+1] == 0xBF && b[i+2] >= 0xBE:
			return d.fail(i), false
		}
	}
	return len(d.b), escaped
}

// reference reads &amp; or &#38;. Its size is 0 for anything else.
func reference(b []byte) (r rune, size int) {
	end := bytes.IndexByte(b, ';')
	if end < 0 {
		return 0, 0
	}
	switch name := b[1:end]; string(name) {
	case "lt":
		r = '<'
	case "gt":
		r = '>'
	case "amp":
		r = '&'
	case "apos":
		r = '\''
	case "quot":
		r = '"'
	default:
		digits, numeric := bytes.CutPrefix(name, []byte("#"))
		base := 10
		if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
			digits, base = hex, 16
		}
		n, err := strconv.ParseUint(string(digits), base, 31)
		r = rune(n)
		if !numeric || err != nil || !isChar(r) {
			return 0, 0
		}
	}
	return r, end + 1
}

// declaration passes a comment, a CDATA section or a DOCTYPE.
func (d *document) declaration(start int) int {
	switch rest := d.b[start:]; {
	case bytes.HasPrefix(rest, []byte("<!--")):
		i := d.past(start+len("<!--"), "--")
		if d.peek(i) != '>' {
			return d.fail(i)
		}
		return i + 1
	case bytes.HasPrefix(rest, []byte("<![CDATA[")) && len(d.open) > 0:
		start += len("<![CDATA[")
		end := d.past(start, "]]>")
		if d.err != nil {
			return end
		}
		text := d.b[start : end-len("]]>")]
		if i := bytes.IndexFunc(text, func(r rune) bool { return !isChar(r) }); i >= 0 {
			return d.fail(start + i)
		}
		d.addText(cdata, start, start+len(text), bytes.IndexByte(text, '\r') >= 0)
		return end
	case bytes.HasPrefix(rest, []byte("<!DOCTYPE")) && len(d.open) == 0:
		return d.doctype(start)
	}
	return d.fail(start)
}

func (d *document) doctype(i int) int {
	for depth := 0; i < len(d.b); {
		switch c := d.b[i]; {
		case c == '"' || c == '\'':
			i = d.past(i+1, string(c))
		case bytes.HasPrefix(d.b[i:], []byte("<!--")):
			i = d.past(i+len("<!--"), "-->")
		case c == '<':
			depth, i = depth+1, i+1
		case c == '>' && depth == 1:
			return i + 1
		case c == '>':
			depth, i = depth-1, i+1
		default:
			i++
		}
	}
	return d.fail(i)
}
