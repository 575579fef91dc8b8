package translate

import (
	"slices"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// spread gives the parts of each element of some arrays. It reads each byte once, where
// jsonwalk would pass over an element to find its end, and again for its members.
func (el *elements) spread(args *batch.Batch, out storage.Records) error {
	arrays := &args.Cols[0]
	for row, null := range arrays.Nulls {
		if !null {
			if err := el.spreadArray(arrays.Bytes(row), out); err != nil {
				return err
			}
		}
		out.EndList()
	}
	return nil
}

func (el *elements) spreadArray(doc []byte, out storage.Records) error {
	at := skipGap(doc, 0)
	if doc[at] != '[' {
		_, refusal := el.set.Run(&function.Call{}, []batch.Value{{Type: batch.JSON, Bytes: doc}})
		return sqlerr.From(refusal, sqlerr.Internal).At(el.pos)
	}
	fields := out.Fields()
	hasMembers := slices.ContainsFunc(el.parts, func(p part) bool { return p.member })
	var members [storage.MaxTexts]span
	for at = skipGap(doc, at+1); doc[at] != ']'; {
		element := span{from: at}
		clear(members[:len(el.parts)])
		if hasMembers && doc[at] == '{' {
			element.to = el.findMembers(doc, at, &members)
		} else {
			element = valueAt(doc, at)
		}
		for i := range el.parts {
			if p := &el.parts[i]; p.member {
				members[i].appendTo(&fields[i], doc, p.typ)
			} else {
				element.appendTo(&fields[i], doc, p.typ)
			}
		}
		if err := out.EndRecord(); err != nil {
			return err
		}
		at = skipGap(doc, element.to)
	}
	return nil
}

// findMembers finds the last member of each part's name, and returns the end of the object.
func (el *elements) findMembers(doc []byte, at int, members *[storage.MaxTexts]span) int {
	for at = skipGap(doc, at+1); doc[at] != '}'; {
		key := stringAt(doc, at)
		name, member := key.text(doc), valueAt(doc, skipGap(doc, key.to))
		for i := range el.parts {
			if el.parts[i].name == string(name) {
				members[i] = member
			}
		}
		at = skipGap(doc, member.to)
	}
	return at + 1
}

// span is the place of a value in valid JSON. The zero one is of none.
type span struct {
	from, to int
	escaped  bool // a string with a backslash
}

func (s span) text(doc []byte) []byte {
	if s.escaped {
		return jsonwalk.Unquote(doc[s.from:s.to])
	}
	return doc[s.from+1 : s.to-1]
}

func (s span) appendTo(v *batch.Vector, doc []byte, as batch.Type) {
	switch {
	case s.to == 0, as == batch.Text && doc[s.from] == 'n':
		v.AppendNull()
	case as == batch.Text && doc[s.from] == '"':
		v.AppendBytes(s.text(doc))
	default:
		v.AppendBytes(doc[s.from:s.to])
	}
}

// The bytes between two values, and those that follow a number or a word.
var (
	isGap      = [256]bool{',': true, ':': true, ' ': true, '\t': true, '\r': true, '\n': true}
	endsScalar = [256]bool{',': true, ']': true, '}': true, ' ': true, '\t': true, '\r': true, '\n': true}
)

func skipGap(doc []byte, at int) int {
	for isGap[doc[at]] {
		at++
	}
	return at
}

func stringAt(doc []byte, at int) span {
	s := span{from: at}
	for at++; doc[at] != '"'; at++ {
		if doc[at] == '\\' {
			s.escaped = true
			at++
		}
	}
	s.to = at + 1
	return s
}

// valueAt takes a value within an array or an object.
func valueAt(doc []byte, from int) span {
	at := from + 1
	switch doc[from] {
	case '"':
		return stringAt(doc, from)
	case '{', '[':
		for depth := 1; depth > 0; at++ {
			switch doc[at] {
			case '"':
				at = stringAt(doc, at).to - 1
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
		}
	default:
		for !endsScalar[doc[at]] {
			at++
		}
	}
	return span{from: from, to: at}
}
