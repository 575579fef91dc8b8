package function

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var patternTable = []row{
	{"like(text, text, text) boolean", like(false)},
	{"ilike(text, text, text) boolean", like(true)},
	{"~(text, text) boolean", matches(false, true)},
	{"~*(text, text) boolean", matches(true, true)},
	{"!~(text, text) boolean", matches(false, false)},
	{"!~*(text, text) boolean", matches(true, false)},
	{"substring(text, text) text", firstMatch},
	{"regexp_replace(text, text, text) text", replaceMatches},
	{"regexp_replace(text, text, text, text) text", replaceMatches},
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

// LikeSize returns about the bytes that a parsed pattern takes.
func LikeSize(pattern []byte) int64 {
	const stepBytes = 64
	return int64(len(pattern)) + stepBytes*int64(bytes.Count(pattern, []byte("%"))+bytes.Count(pattern, []byte("_")))
}

// Like returns the test of a LIKE whose pattern is known, or nil if that is invalid.
func Like(pattern, escape []byte) func(s []byte) bool {
	steps, err := parseLike(pattern, escape, false)
	if err != nil {
		return nil
	}
	return func(s []byte) bool { return matchLike(steps, s) }
}

func like(fold bool) Scalar {
	return func(c *Call, a []value) (value, error) {
		s, pattern, escape := a[0].Bytes, a[1].Bytes, a[2].Bytes
		c.buf = append(append(append(c.buf[:0], escape...), 0xff), pattern...)
		steps, err := remember(c, 0, c.buf, func([]byte) ([]likeStep, error) {
			if err := c.weigh(0, LikeSize(pattern)); err != nil {
				return nil, err
			}
			return parseLike(pattern, escape, fold)
		})
		if err != nil {
			return value{}, err
		}
		if fold {
			c.buf = appendMapped(c.buf[:0], s, unicode.ToLower)
			s = c.buf
		}
		return truth(matchLike(steps, s))
	}
}

func (c *Call) regexp(pattern []byte, fold bool) (*regexp.Regexp, error) {
	flags := "(?s)"
	if fold {
		flags = "(?is)"
	}
	c.buf = append(append(c.buf[:0], flags...), pattern...)
	return remember(c, 0, c.buf, func(source []byte) (*regexp.Regexp, error) {
		if err := c.weighRegexp(source); err != nil {
			return nil, err
		}
		re, err := regexp.Compile(string(source))
		if err != nil {
			return nil, sqlerr.InvalidArgument.New("%s", strings.Replace(err.Error(), flags, "", 1)).WithCode("2201B").
				WithHint("patterns are in RE2's syntax")
		}
		return re, nil
	})
}

// weighRegexp asks for what a pattern takes to compile and to match with. Counted
// repeats are written out, so a short one can take much.
func (c *Call) weighRegexp(source []byte) error {
	const fixedBytes, parseBytes, instructionBytes = 1 << 10, 128, 256
	if err := c.weigh(0, parseBytes*int64(len(source))); err != nil {
		return err
	}
	tree, err := syntax.Parse(string(source), syntax.Perl)
	if err != nil {
		return nil //nolint:nilerr // compiling reports it
	}
	// Each thread of a match has the places of all groups.
	perInstruction := instructionBytes + 32*int64(tree.MaxCap())
	return c.weigh(0, fixedBytes+instructions(tree)*perInstruction)
}

func instructions(tree *syntax.Regexp) int64 {
	n := 1 + int64(len(tree.Rune))
	if tree.Op == syntax.OpCharClass {
		n = 1 + n/64
	}
	for _, sub := range tree.Sub {
		n += instructions(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= int64(max(tree.Min, tree.Max, 1))
	}
	return n
}

func matches(fold, want bool) Scalar {
	return func(c *Call, a []value) (value, error) {
		re, err := c.regexp(a[1].Bytes, fold)
		if err != nil {
			return value{}, err
		}
		return truth(re.Match(a[0].Bytes) == want)
	}
}

// firstMatch gives the first group if the pattern has one, and else the whole match.
func firstMatch(c *Call, a []value) (value, error) {
	re, err := c.regexp(a[1].Bytes, false)
	if err != nil {
		return value{}, err
	}
	at, group := re.FindSubmatchIndex(a[0].Bytes), 2*min(re.NumSubexp(), 1)
	if at == nil || at[group] < 0 {
		return batch.NullOf(batch.Text), nil
	}
	return text(a[0].Bytes[at[group]:at[group+1]])
}

func replaceMatches(c *Call, a []value) (value, error) {
	s, flags, limit := a[0].Bytes, "", 1
	if len(a) > 3 {
		flags = string(a[3].Bytes)
	}
	if strings.Trim(flags, "gi") != "" {
		return value{}, sqlerr.InvalidArgument.New("regexp_replace takes the flags g and i, not %.80q", flags)
	}
	if strings.Contains(flags, "g") {
		limit = -1
	}
	re, err := c.regexp(a[1].Bytes, strings.Contains(flags, "i"))
	if err != nil {
		return value{}, err
	}
	matches, err := c.findMatches(re, s, limit)
	if err != nil {
		return value{}, err
	}
	template := a[2].Bytes
	size, references := int64(len(s)), int64(bytes.Count(template, []byte(`\`)))
	for _, at := range matches {
		size += int64(len(template)) + references*int64(at[1]-at[0])
	}
	if err := c.reserve(size, 1); err != nil {
		return value{}, err
	}
	out, done := c.buf[:0], 0
	for _, at := range matches {
		out, done = appendReplacement(append(out, s[done:at[0]]...), template, s, at), at[1]
	}
	return c.keep(batch.Text, append(out, s[done:]...))
}

// findMatches finds up to limit matches, or all for -1. The list of them can be far
// larger than the text, so it asks each time before it looks for more.
func (c *Call) findMatches(re *regexp.Regexp, s []byte, limit int) ([][]int, error) {
	if limit >= 0 {
		return re.FindAllSubmatchIndex(s, limit), nil
	}
	matchBytes := 48 + 16*int64(re.NumSubexp()+1)
	for most := int(small/matchBytes) + 1; ; most *= 8 {
		most = min(most, len(s)+2)
		if err := c.ask(int64(most) * matchBytes); err != nil {
			return nil, err
		}
		if matches := re.FindAllSubmatchIndex(s, most); len(matches) < most {
			return matches, nil
		}
	}
}

// appendReplacement fills in \1 to \9, and \& for the whole match.
func appendReplacement(dst, template, s []byte, at []int) []byte {
	for i := 0; i < len(template); i++ {
		if template[i] != '\\' || i+1 == len(template) {
			dst = append(dst, template[i])
			continue
		}
		i++
		switch group := 2 * strings.IndexByte("&123456789", template[i]); {
		case template[i] == '\\':
			dst = append(dst, '\\')
		case group < 0:
			dst = append(dst, '\\', template[i])
		case group < len(at) && at[group] >= 0:
			dst = append(dst, s[at[group]:at[group+1]]...)
		}
	}
	return dst
}
