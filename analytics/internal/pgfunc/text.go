package pgfunc

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var (
	oneText    = types{sqltype.Text}
	twoTexts   = types{sqltype.Text, sqltype.Text}
	threeTexts = types{sqltype.Text, sqltype.Text, sqltype.Text}
)

var textFunctions = map[string]*Func{
	"format": {Args: types{sqltype.Text, sqltype.Any}, Optional: 1, Variadic: true, TakesNull: true, Result: sqltype.Text, Call: format},
	"quote_ident": {Args: oneText, Result: sqltype.Text, Call: func(_ *Env, a []value) (value, error) {
		return text(QuoteIdent(string(a[0].Bytes)))
	}},
	"quote_literal":  {Args: types{sqltype.Any}, Result: sqltype.Text, Call: quoteValue},
	"quote_nullable": {Args: types{sqltype.Any}, TakesNull: true, Result: sqltype.Text, Call: quoteValue},
	"parse_ident": {Args: types{sqltype.Text, sqltype.Boolean}, Optional: 1, Result: sqltype.Texts, Call: func(_ *Env, a []value) (value, error) {
		parts, err := ParseIdent(string(a[0].Bytes))
		return Strings(parts...), err
	}},
	"sha256": {Args: types{sqltype.Bytea}, Result: sqltype.Bytea, Call: func(_ *Env, a []value) (value, error) {
		sum := sha256.Sum256(a[0].Bytes)
		return of(batch.Bytea, sum[:])
	}},
	"string_to_array": stringToArray,
	"array_to_string": {
		Args: types{sqltype.Texts, sqltype.Text, sqltype.Text}, Optional: 1, TakesNull: true, Result: sqltype.Text, Call: arrayToString,
	},
	"similar_to_escape":     {Args: twoTexts, Optional: 1, Result: sqltype.Text, Call: similarToRegexp},
	"regexp_match":          {Args: threeTexts, Optional: 1, Result: sqltype.Texts, Call: withPattern(firstMatch)},
	"regexp_split_to_array": regexpSplit,
	"regexp_like": {Args: threeTexts, Optional: 1, Result: sqltype.Boolean, Call: withPattern(func(re *regexp.Regexp, s []byte) value {
		return batch.OfBool(re.Match(s))
	})},
	"regexp_count": {Args: twoTexts, Result: sqltype.Bigint, Call: withAllMatches(func(re *regexp.Regexp, s []byte) value {
		return batch.OfInt(int64(len(re.FindAllIndex(s, -1))))
	})},
}

var textSets = map[string][]Column{
	"string_to_table":       {{"", stringToArray}},
	"regexp_split_to_table": {{"", regexpSplit}},
}

var (
	stringToArray = &Func{Args: threeTexts, Optional: 1, TakesNull: true, Result: sqltype.Texts, Call: splitText}
	regexpSplit   = &Func{Args: threeTexts, Optional: 1, Result: sqltype.Texts, Call: withAllMatches(func(re *regexp.Regexp, s []byte) value {
		if len(s) == 0 {
			return Strings("")
		}
		return Strings(re.Split(string(s), -1)...)
	})}
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// QuoteIdent quotes a name if PostgreSQL's lexer would change it otherwise.
func QuoteIdent(name string) string {
	if plainName.MatchString(name) && !syntax.Reserved(name) && name != "user" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// ParseIdent splits a dotted name, and folds the parts that are not quoted.
func ParseIdent(name string) (parts []string, err error) {
	tokens, err := sqlparse.Lex(name)
	valid := err == nil && len(tokens)%2 == 1
	for i, t := range tokens {
		if i%2 == 1 {
			valid = valid && t.Kind == sqlparse.SymbolToken && t.Text == "."
			continue
		}
		valid = valid && (t.Kind == sqlparse.WordToken || t.Kind == sqlparse.QuotedToken)
		parts = append(parts, syntax.Folded(syntax.Name{Text: t.Text, Quoted: t.Kind == sqlparse.QuotedToken}))
	}
	if !valid {
		return nil, sqlerr.InvalidArgument.New("%.60q is not a valid name", name)
	}
	return parts, nil
}

func quoteValue(env *Env, a []value) (value, error) {
	return text(quoteLiteral(string(a[0].AppendTextIn(nil, env.Zone)), a[0].Null))
}

func quoteLiteral(s string, isNull bool) string {
	s = "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if isNull {
		return "NULL"
	} else if strings.Contains(s, `\`) {
		return "E" + strings.ReplaceAll(s, `\`, `\\`)
	}
	return s
}

var specifier = regexp.MustCompile(`(?s)%(?:(\d{1,4})\$)?(-?)(\d{0,4})(.?)`)

func format(env *Env, a []value) (value, error) {
	if a[0].Null {
		return null, nil
	}
	var err error
	next := 1
	out := specifier.ReplaceAllStringFunc(string(a[0].Bytes), func(spec string) string {
		m := specifier.FindStringSubmatch(spec)
		if err != nil {
			return ""
		} else if spec == "%%" {
			return "%"
		} else if m[1] != "" {
			next, _ = strconv.Atoi(m[1])
		}
		if next < 1 || next >= len(a) || m[4] != "s" && m[4] != "L" && (m[4] != "I" || a[next].Null) {
			err = sqlerr.InvalidArgument.New("format cannot fill in %q", spec).WithHint("give each %%s, %%I and %%L an argument")
			return ""
		}
		s := string(a[next].AppendTextIn(nil, env.Zone))
		if a[next].Type == batch.Boolean && s != "" {
			s = s[:1]
		}
		switch m[4] {
		case "I":
			s = QuoteIdent(s)
		case "L":
			s = quoteLiteral(s, a[next].Null)
		}
		next++
		width, _ := strconv.Atoi(m[3])
		err = env.need(textCopies * (len(s) + width))
		padding := strings.Repeat(" ", max(width-utf8.RuneCountInString(s), 0))
		if m[2] == "-" {
			return s + padding
		}
		return padding + s
	})
	return batch.OfText(out), err
}

func splitText(env *Env, a []value) (value, error) {
	if err := env.need(ElementBytes * bytes.Count(a[0].Bytes, a[1].Bytes)); err != nil {
		return null, err
	}
	var pieces [][]byte
	switch {
	case a[0].Null:
		return null, nil
	case len(a[0].Bytes) == 0:
	case a[1].Null:
		pieces = bytes.Split(a[0].Bytes, nil)
	case len(a[1].Bytes) == 0:
		pieces = [][]byte{a[0].Bytes}
	default:
		pieces = bytes.Split(a[0].Bytes, a[1].Bytes)
	}
	values := make([]value, len(pieces))
	for i, piece := range pieces {
		values[i] = value{Bytes: piece, Null: len(a) == 3 && !a[2].Null && bytes.Equal(piece, a[2].Bytes)}
	}
	return Array(values), nil
}

func arrayToString(env *Env, a []value) (value, error) {
	if a[0].Null || a[1].Null {
		return null, nil
	}
	var pieces [][]byte
	for _, e := range elements(a[0]) {
		if e.Null && len(a) == 3 {
			e = a[2]
		}
		if !e.Null {
			pieces = append(pieces, e.Bytes)
		}
		if err := env.need(2 * (len(e.Bytes) + len(a[1].Bytes))); err != nil {
			return null, err
		}
	}
	return of(batch.Text, bytes.Join(pieces, a[1].Bytes))
}

// withPattern takes a text, a regular expression and perhaps its flags.
func withPattern(f func(*regexp.Regexp, []byte) value) func(*Env, []value) (value, error) {
	return func(env *Env, a []value) (value, error) {
		if err := env.compile(a[1:]); err != nil {
			return null, err
		}
		// Each group may hold all of the text.
		if err := env.need(2 * env.pattern.NumSubexp() * len(a[0].Bytes)); err != nil {
			return null, err
		}
		return f(env.pattern, a[0].Bytes), nil
	}
}

// withAllMatches is withPattern for a function that lists the matches. It counts
// them first, in steps, if there can be many.
func withAllMatches(f func(*regexp.Regexp, []byte) value) func(*Env, []value) (value, error) {
	return func(env *Env, a []value) (value, error) {
		if err := env.compile(a[1:]); err != nil {
			return null, err
		}
		matchBytes := ElementBytes + 16*env.pattern.NumSubexp()
		for most := max(smallNeed/matchBytes, 1); most < len(a[0].Bytes); most *= 2 {
			if err := env.need(most * matchBytes); err != nil {
				return null, err
			}
			if len(env.pattern.FindAllIndex(a[0].Bytes, most)) < most {
				break
			}
		}
		return f(env.pattern, a[0].Bytes), nil
	}
}

// compile sets env.pattern from a regular expression and perhaps its flags.
func (env *Env) compile(a []value) error {
	source := "(?s)" + string(a[0].Bytes)
	if len(a) == 2 && string(a[1].Bytes) == "i" {
		source = "(?i)" + source
	} else if len(a) == 2 && len(a[1].Bytes) > 0 && string(a[1].Bytes) != "c" {
		return sqlerr.Unsupported.New("the flags of this function can be only 'i' or 'c'")
	}
	if env.pattern != nil && env.pattern.String() == source {
		return nil
	}
	err := function.WeighRegexp(source, func(bytes int64) error {
		env.patternBytes = bytes
		return env.need(0)
	})
	if err != nil {
		return err
	}
	if env.pattern, err = regexp.Compile(source); err != nil {
		return sqlerr.InvalidArgument.New("invalid regular expression: %w", err).WithCode("2201B")
	}
	return nil
}

func firstMatch(re *regexp.Regexp, s []byte) value {
	groups := re.FindSubmatch(s)
	if groups == nil {
		return null
	} else if len(groups) > 1 {
		groups = groups[1:]
	}
	values := make([]value, len(groups))
	for i, group := range groups {
		values[i] = value{Bytes: group, Null: group == nil}
	}
	return Array(values)
}

func similarToRegexp(_ *Env, a []value) (value, error) {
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
	return text("^(?:" + out.String() + ")$")
}
