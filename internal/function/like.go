package function

import (
	"bytes"
	"encoding/binary"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var likeTable = []row{
	{"like(text, text, text) boolean", like(likeText)},
	{"like(bytea, bytea, bytea) boolean", like(likeBytes)},
	{"ilike(text, text, text) boolean", like(likeFolded)},
}

// likeKind says what a pattern's characters are.
type likeKind uint8

const (
	likeText   likeKind = iota
	likeFolded          // letters of either case
	likeBytes           // each byte is a character
)

// firstSize returns the bytes of the first character, or 0 if there is none.
func (k likeKind) firstSize(s []byte) int {
	if k == likeBytes {
		return min(len(s), 1)
	}
	return skipChars(s, 1)
}

// likeStep is some text, after any one character (_), any run (%) or nothing (0).
type likeStep struct {
	wildcard byte
	text     []byte
}

func parseLike(pattern, escape []byte, kind likeKind) ([]likeStep, error) {
	if kind.firstSize(escape) != len(escape) {
		return nil, sqlerr.InvalidArgument.New("ESCAPE takes one character, or none").WithCode("22025")
	}
	steps, escaped := []likeStep{{}}, false
	for len(pattern) > 0 {
		char := pattern[:kind.firstSize(pattern)]
		pattern = pattern[len(char):]
		switch last := &steps[len(steps)-1]; {
		case !escaped && bytes.Equal(char, escape):
			escaped = true
		case !escaped && (char[0] == '%' || char[0] == '_'):
			steps = append(steps, likeStep{wildcard: char[0]})
		case kind == likeFolded:
			last.text, escaped = lowerCase.append(last.text, char), false
		default:
			last.text, escaped = append(last.text, char...), false
		}
	}
	if escaped {
		return nil, sqlerr.InvalidArgument.New("a LIKE pattern cannot end with its escape character").WithCode("22025")
	}
	return steps, nil
}

// matchLike goes back only to the latest %, so no pattern takes exponential time.
func matchLike(steps []likeStep, s []byte, kind likeKind) bool {
	retryStep, retryAt := -1, 0
	for i, at := 0, 0; ; i++ {
		ok := i < len(steps)
		switch {
		case !ok && at == len(s):
			return true
		case !ok:
		case steps[i].wildcard == '%' && i == len(steps)-1:
			return bytes.HasSuffix(s[at:], steps[i].text)
		case steps[i].wildcard == '%':
			skipped := bytes.Index(s[at:], steps[i].text)
			if skipped < 0 {
				return false
			}
			at += skipped
			retryStep, retryAt = i, at
		case steps[i].wildcard == '_':
			ok = at < len(s)
			at += kind.firstSize(s[at:])
		}
		if ok && bytes.HasPrefix(s[at:], steps[i].text) {
			at += len(steps[i].text)
			continue
		}
		if retryStep < 0 || retryAt == len(s) {
			return false
		}
		i, at = retryStep-1, retryAt+kind.firstSize(s[retryAt:])
	}
}

// likeSize returns about the bytes that a parsed pattern takes.
func likeSize(pattern []byte) int64 {
	const stepBytes = 64
	return int64(len(pattern)) + stepBytes*int64(bytes.Count(pattern, []byte("%"))+bytes.Count(pattern, []byte("_")))
}

// Like returns the test of a LIKE, or with fold an ILIKE, whose pattern is known, or nil
// if that is invalid. It is for one goroutine.
func Like(pattern, escape batch.Value, fold bool) func(s []byte) bool {
	kind := likeText
	if fold {
		kind = likeFolded
	} else if pattern.Type == batch.Bytea {
		kind = likeBytes
	}
	steps, err := parseLike(pattern.Bytes, escape.Bytes, kind)
	if err != nil {
		return nil
	}
	matches := matcher(steps, kind)
	if !fold {
		return matches
	}
	var lower []byte
	return func(s []byte) bool {
		lower = lowerCase.append(lower[:0], s)
		return matches(lower)
	}
}

// matcher has a short way for 'start%' and '%inside%'.
func matcher(steps []likeStep, kind likeKind) func(s []byte) bool {
	last := steps[len(steps)-1]
	switch open := last.wildcard == '%' && len(last.text) == 0; {
	case open && len(steps) == 2:
		return func(s []byte) bool { return bytes.HasPrefix(s, steps[0].text) }
	case open && len(steps) == 3 && len(steps[0].text) == 0 && steps[1].wildcard == '%':
		return func(s []byte) bool { return bytes.Contains(s, steps[1].text) }
	}
	return func(s []byte) bool { return matchLike(steps, s, kind) }
}

func like(kind likeKind) Scalar {
	return func(c *Call, a []value) (value, error) {
		s, pattern, escape := a[0].Bytes, a[1].Bytes, a[2].Bytes
		c.buf = binary.AppendUvarint(c.buf[:0], uint64(len(escape)))
		c.buf = append(append(c.buf, escape...), pattern...)
		steps, err := remember(c, 0, c.buf, func([]byte) ([]likeStep, error) {
			if err := c.weigh(0, likeSize(pattern)); err != nil {
				return nil, err
			}
			return parseLike(pattern, escape, kind)
		})
		if err != nil {
			return value{}, err
		}
		if kind == likeFolded {
			c.buf = lowerCase.append(c.buf[:0], s)
			s = c.buf
		}
		return truth(matchLike(steps, s, kind))
	}
}
