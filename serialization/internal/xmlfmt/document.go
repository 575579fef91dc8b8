package xmlfmt

import (
	"bytes"
	"iter"
	"unicode/utf8"
)

type kind uint8

const (
	element kind = iota
	attribute
	namespace // a declaration of one
	characters
	cdata
)

type span struct{ start, end int32 }

// node is a piece of a document. What is within an element follows it, up to next.
type node struct {
	kind    kind
	escaped bool  // the value has references or carriage returns
	null    bool  // the element has xsi:nil
	prefix  int32 // where the name starts with its prefix
	name    span
	value   span
	next    int32
}

// document is a message with an index of its nodes, reused from one to the next.
// It may have several roots.
type document struct {
	b     []byte
	nodes []node

	open    []int // the elements not yet closed
	newest  int   // the element last opened
	err     error
	scratch []byte
}

func (d *document) bytes(s span) []byte { return d.b[s.start:s.end] }

func (d *document) nameOf(n int) []byte { return d.bytes(d.nodes[n].name) }

// qualified returns a name with its prefix.
func (d *document) qualified(n int) []byte { return d.b[d.nodes[n].prefix:d.nodes[n].name.end] }

// key is the step of a path that leads to an element or attribute.
func (d *document) key(n int) string {
	if d.nodes[n].kind == attribute {
		return attributeMark + string(d.nameOf(n))
	}
	return string(d.nameOf(n))
}

// top stands for the parent of the roots.
const top = -1

// fields yields the attributes and the child elements of a node.
func (d *document) fields(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		end := len(d.nodes)
		if n != top {
			end = int(d.nodes[n].next)
		}
		for i := n + 1; i < end; i = int(d.nodes[i].next) {
			if d.nodes[i].kind <= attribute && !yield(i) {
				return
			}
		}
	}
}

// attributes yields those of an element, and none for top.
func (d *document) attributes(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		if n == top {
			return
		}
		for i := n + 1; i < int(d.nodes[n].next) && d.nodes[i].kind != element; i++ {
			if d.nodes[i].kind == attribute && !yield(i) {
				return
			}
		}
	}
}

func (d *document) hasFields(n int) bool {
	for range d.fields(n) {
		return true
	}
	return false
}

// text returns a node's own text, which is valid until the next call. An element
// with fields and no text has none, and an empty one has the empty text.
func (d *document) text(n int) (text []byte, ok bool) {
	nd := &d.nodes[n]
	if nd.kind != element {
		return d.unescaped(nd, d.bytes(nd.value)), true
	}
	if nd.null {
		return nil, false
	}
	pieces, first, last := 0, 0, 0
	for i := n + 1; i < int(nd.next); i = int(d.nodes[i].next) {
		if d.nodes[i].kind >= characters {
			pieces++
			if pieces == 1 {
				first = i
			}
			last = i
		}
	}
	switch pieces {
	case 0:
		return nil, !d.hasFields(n)
	case 1:
		return d.unescaped(&d.nodes[first], d.trimmed(first, true, true)), true
	}
	d.scratch = d.scratch[:0]
	for i := first; i <= last; i = int(d.nodes[i].next) {
		if d.nodes[i].kind >= characters {
			d.scratch = unescape(d.scratch, d.trimmed(i, i == first, i == last), d.nodes[i].kind != cdata)
		}
	}
	return d.scratch, true
}

// trimmed drops the white space at the ends of a piece of text where it has a line
// break, since that is a pretty-printer's.
func (d *document) trimmed(n int, left, right bool) []byte {
	text := d.bytes(d.nodes[n].value)
	if d.nodes[n].kind == cdata || text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	const white = " \t\r\n"
	if rest := bytes.TrimLeft(text, white); left && bytes.ContainsAny(text[:len(text)-len(rest)], "\r\n") {
		text = rest
	}
	if rest := bytes.TrimRight(text, white); right && bytes.ContainsAny(text[len(rest):], "\r\n") {
		text = rest
	}
	return text
}

func (d *document) unescaped(n *node, text []byte) []byte {
	if !n.escaped {
		return text
	}
	d.scratch = unescape(d.scratch[:0], text, n.kind != cdata)
	return d.scratch
}

// unescape appends checked text, with its line ends as XML defines them.
func unescape(dst, text []byte, references bool) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '&' && references:
			r, size := reference(text[i:])
			dst, i = utf8.AppendRune(dst, r), i+size-1
		case c != '\r':
			dst = append(dst, c)
		case i+1 == len(text) || text[i+1] != '\n':
			dst = append(dst, '\n')
		}
	}
	return dst
}
