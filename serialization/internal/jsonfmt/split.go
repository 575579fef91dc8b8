package jsonfmt

import (
	"strings"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// splitter finds the rows of a message: values one after another, the items of
// an array, what lies at the RowPath, and the payload of an envelope.
type splitter struct {
	scanner
	// takeRow passes the row at b[i], which has depth levels around it.
	takeRow func(b []byte, i, depth int) int
	path    []string
	// wholeArrays makes an array one row.
	wholeArrays bool
	// envelopes is nil when they are not to be opened.
	envelopes *envelopes

	values int
	found  bool
}

func (s *splitter) split(b []byte) error {
	s.values = 0
	return s.splitFrom(b, 0)
}

func (s *splitter) splitFrom(b []byte, i int) error {
	for i = s.between(b, i); i < len(b); i = s.between(b, i) {
		if i = s.top(b, i); i == failed {
			return s.failure(b)
		}
		s.values++
	}
	return nil
}

// top passes one of a message's outermost values.
func (s *splitter) top(b []byte, i int) int {
	if b[i] == '{' && s.envelopes != nil && mayBeEnvelope(b[s.space(b, i+1):]) {
		payload, end, err := s.envelopes.open(b, i)
		if err != nil {
			return s.fail(i, err)
		}
		if end != failed {
			if s.root(payload, 0) == failed {
				return s.fail(i, s.failure(payload))
			}
			return end
		}
	}
	end := s.root(b, i)
	// 1-2 and truefalse are not two values each.
	if c := b[i]; c != '{' && c != '[' && c != '"' && end != failed && peek(b, end) > ' ' {
		return s.fail(end, nil)
	}
	return end
}

func (s *splitter) root(b []byte, i int) int {
	if len(s.path) == 0 {
		return s.rows(b, i, 0)
	}
	s.found = false
	end := s.follow(b, i, 0, s.path)
	if end != failed && !s.found {
		return s.fail(i, format.PathMissing(strings.Join(s.path, "/")))
	}
	return end
}

func (s *splitter) rows(b []byte, i, depth int) int {
	if peek(b, i) != '[' || s.wholeArrays {
		return s.takeRow(b, i, depth)
	}
	return s.items(b, i, depth, func(i int) int { return s.takeRow(b, i, depth+1) })
}

func (s *splitter) follow(b []byte, i, depth int, path []string) int {
	switch c := peek(b, i); {
	case c == 'n' && depth > 0, c == '[' && peek(b, s.space(b, i+1)) == ']':
		s.found = true // null or an empty array on the path means no rows
	case len(path) == 0:
		s.found = true
		return s.rows(b, i, depth)
	case c == '[':
		return s.items(b, i, depth, func(i int) int { return s.follow(b, i, depth+1, path) })
	case c == '{':
		return s.members(b, i, depth, func(name []byte, i int) int {
			if string(name) != path[0] {
				return s.value(b, i, depth+1)
			}
			return s.follow(b, i, depth+1, path[1:])
		})
	}
	return s.value(b, i, depth)
}
