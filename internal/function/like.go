package function

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var likeTable = []row{
	{"like(text, text, text) boolean", like(false)},
	{"ilike(text, text, text) boolean", like(true)},
}

// likeStep is some text, after any one character (_), any run (%) or nothing (0).
type likeStep struct {
	wildcard rune
	text     []byte
}

func parseLike(pattern, escape []byte, fold bool) ([]likeStep, error) {
	escapeChar, size := utf8.DecodeRune(escape)
	if size != len(escape) {
		return nil, sqlerr.InvalidArgument.New("ESCAPE takes one character, or none").WithCode("22025")
	}
	steps, escaped := []likeStep{{}}, false
	for _, r := range string(pattern) {
		switch last := &steps[len(steps)-1]; {
		case !escaped && size > 0 && r == escapeChar:
			escaped = true
		case !escaped && (r == '%' || r == '_'):
			steps = append(steps, likeStep{wildcard: r})
		case fold:
			last.text, escaped = utf8.AppendRune(last.text, unicode.ToLower(r)), false
		default:
			last.text, escaped = utf8.AppendRune(last.text, r), false
		}
	}
	if escaped {
		return nil, sqlerr.InvalidArgument.New("a LIKE pattern cannot end with its escape character").WithCode("22025")
	}
	return steps, nil
}

// matchLike goes back only to the latest %, so no pattern takes exponential time.
func matchLike(steps []likeStep, s []byte) bool {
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
			at += skipChars(s[at:], 1)
		}
		if ok && bytes.HasPrefix(s[at:], steps[i].text) {
			at += len(steps[i].text)
			continue
		}
		if retryStep < 0 || retryAt == len(s) {
			return false
		}
		i, at = retryStep-1, retryAt+skipChars(s[retryAt:], 1)
	}
}

// likeSize returns about the bytes that a parsed pattern takes.
func likeSize(pattern []byte) int64 {
	const stepBytes = 64
	return int64(len(pattern)) + stepBytes*int64(bytes.Count(pattern, []byte("%"))+bytes.Count(pattern, []byte("_")))
}

// Like returns the test of a LIKE, or with fold an ILIKE, whose pattern is known, or nil
// if that is invalid. It is for one goroutine.
func Like(pattern, escape []byte, fold bool) func(s []byte) bool {
	steps, err := parseLike(pattern, escape, fold)
	if err != nil {
		return nil
	}
	matches := matcher(steps)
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
func matcher(steps []likeStep) func(s []byte) bool {
	last := steps[len(steps)-1]
	switch open := last.wildcard == '%' && len(last.text) == 0; {
	case open && len(steps) == 2:
		return func(s []byte) bool { return bytes.HasPrefix(s, steps[0].text) }
	case open && len(steps) == 3 && len(steps[0].text) == 0 && steps[1].wildcard == '%':
		return func(s []byte) bool { return bytes.Contains(s, steps[1].text) }
	}
	return func(s []byte) bool { return matchLike(steps, s) }
}

func like(fold bool) Scalar {
	return func(c *Call, a []value) (value, error) {
		s, pattern, escape := a[0].Bytes, a[1].Bytes, a[2].Bytes
		c.buf = append(append(append(c.buf[:0], escape...), 0xff), pattern...)
		steps, err := remember(c, 0, c.buf, func([]byte) ([]likeStep, error) {
			if err := c.weigh(0, likeSize(pattern)); err != nil {
				return nil, err
			}
			return parseLike(pattern, escape, fold)
		})
		if err != nil {
			return value{}, err
		}
		if fold {
			c.buf = lowerCase.append(c.buf[:0], s)
			s = c.buf
		}
		return truth(matchLike(steps, s))
	}
}
