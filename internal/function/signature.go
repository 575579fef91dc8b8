package function

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// row is an entry of a table. Its signature is "names(types) result flags".
//
//   - The first name is canonical. json_x is also jsonb_x. 'A name' in quotes is the binder's own.
//   - A type is a plain one, "any", or T, which is what all such arguments promote to.
//     x[] is an array, and #x a record of a value and its place.
//   - "?" after a type makes it optional, and "..." repeats it.
//   - The flags are "nulls" (SeesNulls), "volatile", "window", "within", and "as name" for a set's column.
//
// Of rows that fit equally well, the first wins.
type row struct {
	signature string
	run       Scalar
}

// generic stands for T in a signature.
const generic = batch.Type(255)

// signature is a row, parsed, for one count of its optional arguments.
type signature struct {
	Function
	flags    []string
	variadic bool
}

type registry map[string][]*signature

func newRegistry(tables ...[]row) registry {
	byName := registry{}
	for _, r := range slices.Concat(tables...) {
		head, tail, _ := strings.Cut(r.signature, "(")
		names := strings.Fields(head)
		if head[0] == '\'' {
			names = []string{strings.Trim(head, "'")}
		}
		signatures := parseSignatures(names[0], tail, r.run)
		for _, name := range names {
			byName[name] = append(byName[name], signatures...)
			if rest, ok := strings.CutPrefix(name, "json_"); ok {
				byName["jsonb_"+rest] = byName[name]
			}
		}
	}
	return byName
}

// parseSignatures reads what follows the opening parenthesis.
func parseSignatures(name, text string, run Scalar) (all []*signature) {
	args, rest, _ := strings.Cut(text, ")")
	result, flags, _ := strings.Cut(strings.TrimSpace(rest), " ")
	s := signature{Function: Function{Name: name, Result: parseType(result), Run: run}, flags: strings.Fields(flags)}
	s.SeesNulls, s.Volatile = s.has("nulls"), s.has("volatile")
	if _, column, ok := strings.Cut(flags, "as "); ok {
		s.Name += " " + column
	}
	for arg := range strings.FieldsSeq(args) {
		if strings.Contains(arg, "?") {
			shorter := s
			all = append(all, &shorter)
		}
		s.Args = slices.Clip(append(s.Args, parseType(strings.TrimRight(arg, "?.,"))))
		s.variadic = strings.HasSuffix(arg, "...")
	}
	return append(all, &s)
}

func parseType(name string) (t sqltype.Type) {
	name, t.Array = strings.CutSuffix(name, "[]")
	name, t.Numbered = strings.CutPrefix(name, "#")
	base, known := batch.TypeNamed(name)
	switch {
	case known:
		t.Base = base
	case name == "T":
		t.Base = generic
	case name != "any":
		panic("a signature names the unknown type " + name)
	}
	return t
}

func (s *signature) has(flag string) bool { return slices.Contains(s.flags, flag) }

func (s *signature) takes(args int) bool {
	return args == len(s.Args) || s.variadic && args > len(s.Args)
}

func isGeneric(t sqltype.Type) bool { return t.Base == generic }

func (r registry) best(name string, args []sqltype.Type) (best *signature) {
	bestFit, operator := -1, IsOperator(name)
	for _, s := range r[name] {
		if fit := s.fit(args, operator); fit > bestFit {
			best, bestFit = s, fit
		}
	}
	return best
}

// fit ranks as PostgreSQL does: by exact matches, and then by the preferred type
// of each kind. It is -1 for no fit.
func (s *signature) fit(args []sqltype.Type, operator bool) (fit int) {
	const exact, likeOtherSide, preferred = 100, 10, 1
	if !s.takes(len(args)) {
		return -1
	}
	for i, have := range args {
		want, untyped := s.Arg(i), have == sqltype.Any
		switch {
		case want == sqltype.Any && operator && !have.Scalar():
			return -1
		case want == sqltype.Any, isGeneric(want) && (untyped || want.Scalar()):
		case isGeneric(want), have.Plain() == want:
			fit += exact
		case !untyped && !sqltype.Promotes(have, want):
			return -1
		case untyped && operator && want == args[len(args)-1-i].Plain():
			fit += likeOtherSide
		case want == sqltype.Text:
			fit += 2 * preferred
		case want == sqltype.Double, want == sqltype.TimestampTZ && !untyped:
			fit += preferred
		}
	}
	if slices.ContainsFunc(s.Args, isGeneric) {
		if _, ok := s.inferT(args); !ok {
			return -1
		}
	}
	return fit
}

// inferT finds what T stands for. That may be an array only if the signature wraps no T.
func (s *signature) inferT(args []sqltype.Type) (t sqltype.Type, ok bool) {
	wraps, anyUntyped := isGeneric(s.Result) && !s.Result.Scalar(), false
	for i, have := range args {
		want := s.Arg(i)
		if !isGeneric(want) {
			continue
		}
		wraps = wraps || !want.Scalar()
		if have == sqltype.Any {
			anyUntyped = true
			continue
		}
		if want.Array && !have.Array || want.Numbered && !have.Numbered {
			return t, false
		}
		have.Array, have.Numbered = have.Array != want.Array, have.Numbered != want.Numbered
		t, ok = widerOf(t, have)
		if !ok {
			return t, false
		}
	}
	if t == sqltype.Any {
		return sqltype.Text, true
	}
	if anyUntyped {
		t = t.Unsized()
	}
	return t, t.Scalar() || !wraps
}

// widerOf returns the type that both promote to, with the details that they share.
func widerOf(t, other sqltype.Type) (wider sqltype.Type, ok bool) {
	switch {
	case t == sqltype.Any, t == other:
		return other, true
	case sqltype.Promotes(t, other):
		return other.Plain(), true
	}
	return t.Plain(), sqltype.Promotes(other, t)
}

// instance returns the function with T filled in.
func (s *signature) instance(args []sqltype.Type) *Function {
	if !slices.ContainsFunc(s.Args, isGeneric) {
		return &s.Function
	}
	t, _ := s.inferT(args)
	fill := func(pattern sqltype.Type) sqltype.Type {
		if !isGeneric(pattern) {
			return pattern
		}
		filled := t
		filled.Array, filled.Numbered = t.Array || pattern.Array, t.Numbered || pattern.Numbered
		return filled
	}
	f := s.Function
	f.Args, f.Result, f.Run = nil, fill(s.Result), withElement(t.Held(), s.Run)
	for _, arg := range s.Args {
		f.Args = append(f.Args, fill(arg))
	}
	return &f
}

// withElement tells a function the type of its arrays' elements, which their text does not.
func withElement(t batch.Type, run Scalar) Scalar {
	return func(c *Call, a []value) (value, error) {
		c.element = t
		return run(c, a)
	}
}
