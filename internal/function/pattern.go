package function

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var patternTable = []row{
	{"~(text, text) boolean", matches(false, true)},
	{"~*(text, text) boolean", matches(true, true)},
	{"!~(text, text) boolean", matches(false, false)},
	{"!~*(text, text) boolean", matches(true, false)},
	{"substring(text, text) text", firstMatch},
	{"regexp_replace(text, text, text, text?) text", replaceMatches},
	{"regexp_like(text, text, text?) boolean", regexpLike},
	{"regexp_count(text, text) bigint", countMatches},
	{"regexp_match(text, text, text?) text[]", matchGroups},
	{"regexp_split_to_array(text, text, text?) text[]", splitAtMatches},
	{"similar_to_escape(text, text?) text", copying(similarToRegexp)},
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

// flaggedRegexp compiles the pattern of the arguments text, pattern and perhaps flags.
func (c *Call) flaggedRegexp(a []value) (*regexp.Regexp, error) {
	flags := ""
	if len(a) > 2 {
		flags = string(a[2].Bytes)
	}
	if flags != "" && flags != "i" && flags != "c" {
		return nil, sqlerr.Unsupported.New("the flags of this function can be only 'i' or 'c'")
	}
	return c.regexp(a[1].Bytes, flags == "i")
}

func regexpLike(c *Call, a []value) (value, error) {
	re, err := c.flaggedRegexp(a)
	if err != nil {
		return value{}, err
	}
	return truth(re.Match(a[0].Bytes))
}

// matchGroups gives the groups of the first match, or all of it if the pattern has none.
func matchGroups(c *Call, a []value) (value, error) {
	re, err := c.flaggedRegexp(a)
	if err != nil {
		return value{}, err
	}
	groups := re.FindSubmatchIndex(a[0].Bytes)
	if groups == nil {
		return batch.NullOf(batch.Text), nil
	}
	b := c.build("[")
	for at := range slices.Chunk(groups[2*min(re.NumSubexp(), 1):], 2) {
		group := batch.NullOf(batch.Text)
		if at[0] >= 0 {
			group = value{Type: batch.Text, Bytes: a[0].Bytes[at[0]:at[1]]}
		}
		b.addElement(group)
	}
	return b.array()
}

func (c *Call) allMatches(a []value) ([][]int, error) {
	re, err := c.flaggedRegexp(a)
	if err != nil {
		return nil, err
	}
	return c.findMatches(re, a[0].Bytes, -1)
}

func countMatches(c *Call, a []value) (value, error) {
	matches, err := c.allMatches(a)
	return batch.OfInt(int64(len(matches))), err
}

// splitAtMatches passes over an empty match at either end of the text.
func splitAtMatches(c *Call, a []value) (value, error) {
	matches, err := c.allMatches(a)
	if err != nil {
		return value{}, err
	}
	b, s, done := c.build("["), a[0].Bytes, 0
	for _, at := range matches {
		if at[1] > 0 && at[0] < len(s) {
			b.addElement(value{Type: batch.Text, Bytes: s[done:at[0]]})
			done = at[1]
		}
	}
	b.addElement(value{Type: batch.Text, Bytes: s[done:]})
	return b.array()
}

func similarToRegexp(_ *Call, a []value) (value, error) {
	escape := `\`
	if len(a) == 2 {
		escape = string(a[1].Bytes)
	}
	var out strings.Builder
	escaped, inClass := false, false
	for _, r := range string(a[0].Bytes) {
		switch c := string(r); {
		case escaped:
			out.WriteString(regexp.QuoteMeta(c))
			escaped = false
		case c == escape:
			escaped = true
		case inClass && r != '\\' || r == '[':
			out.WriteRune(r)
			inClass = r != ']'
		case r == '%':
			out.WriteString(".*")
		case r == '_':
			out.WriteString(".")
		case strings.ContainsRune(`.^$\`, r):
			out.WriteString(`\` + c)
		default:
			out.WriteRune(r)
		}
	}
	return batch.OfText("^(?:" + out.String() + ")$"), nil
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
