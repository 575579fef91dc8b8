// Package pgfunc holds the functions of PostgreSQL that neither the pure-Go
// executor nor DuckDB has with the same meaning. To add one, add it to the table
// at the top of the file of its kind.
package pgfunc

import (
	"maps"
	"regexp"
	"slices"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type (
	value = batch.Value
	types = []sqltype.Type
)

// Func is a scalar function. An array, as an argument or a result, is a JSON
// array of strings and nulls.
type Func struct {
	Args []sqltype.Type
	// Optional counts the last arguments that may be left out. With Variadic the
	// last may be repeated.
	Optional int
	Variadic bool
	Result   sqltype.Type
	// TakesNull is set if Call sees NULLs. Otherwise any NULL gives NULL.
	TakesNull bool
	Call      func(env *Env, args []batch.Value) (batch.Value, error)
}

// Takes reports whether the function takes n arguments.
func (f *Func) Takes(n int) bool {
	return n >= len(f.Args)-f.Optional && (n <= len(f.Args) || f.Variadic)
}

// Column is a column of a function that returns rows. Its Func gives an array.
type Column struct {
	Name string
	Func *Func
}

var functions = func() map[string]*Func {
	all := map[string]*Func{}
	for _, table := range []map[string]*Func{decimalFunctions, textFunctions, formatFunctions, jsonFunctions} {
		maps.Copy(all, table)
	}
	return all
}()

var sets = func() map[string][]Column {
	all := maps.Clone(textSets)
	maps.Copy(all, jsonSets)
	return all
}()

// jsonName drops the b of jsonb_..., as we have one JSON type.
var jsonName = regexp.MustCompile(`^jsonb_`)

// Lookup returns the function or operator of a name, or nil.
func Lookup(name string) *Func { return functions[jsonName.ReplaceAllLiteralString(name, "json_")] }

// Set returns the columns of a function that returns rows, or nil.
func Set(name string) []Column { return sets[jsonName.ReplaceAllLiteralString(name, "json_")] }

// Names lists all the functions, sorted.
func Names() []string {
	return append(slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(sets))...)
}

var null = value{Null: true}

func of(t batch.Type, text []byte) (value, error) { return value{Type: t, Bytes: text}, nil }

func text(s string) (value, error) { return batch.OfText(s), nil }

// Array returns the array of values that are kept as text.
func Array(elements []batch.Value) batch.Value {
	out := []byte{'['}
	for i, e := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		if e.Null {
			out = append(out, "null"...)
		} else {
			out = batch.AppendJSONString(out, e.Bytes)
		}
	}
	return value{Type: batch.Text, Bytes: append(out, ']')}
}

// Strings returns the array of some strings.
func Strings(texts ...string) batch.Value {
	elements := make([]value, len(texts))
	for i, s := range texts {
		elements[i] = batch.OfText(s)
	}
	return Array(elements)
}

// elements is the inverse of Array.
func elements(v value) []value { return JSONElements(v.Bytes) }

// The casts between an array and its text.
var (
	ArrayText = &Func{Result: sqltype.Text, Call: func(_ *Env, a []value) (value, error) {
		return of(batch.Text, sqltype.AppendArray(nil, elements(a[0])))
	}}
	ParseArray = &Func{Result: sqltype.Texts, Call: func(_ *Env, a []value) (value, error) {
		parsed, err := sqltype.ParseArray(string(a[0].Bytes))
		return Array(parsed), err
	}}
)

// SeriesFits takes the arguments of generate_series, and fails if its array is too large.
var SeriesFits = &Func{Result: sqltype.Boolean, Call: func(env *Env, a []value) (value, error) {
	const elementBytes = 32 // with the copies that are made of it
	step := float64(a[2].Int)
	if a[2].Type == batch.Interval {
		span, _ := batch.ParseSpan(a[2].Bytes)
		step = (float64(span.Months)*30+float64(span.Days))*24*60*60 + float64(span.Micros)/1e6
	}
	if step == 0 {
		return null, sqlerr.InvalidArgument.New("the step of generate_series must not be zero")
	}
	size := elementBytes * max((float64(a[1].Int)-float64(a[0].Int))/step, 0)
	if size > float64(env.room) {
		return null, sqlerr.Limit.New("generate_series needs more than MaxMemory here").WithCode("53200").
			WithHint("a series of integers can be of any length if it stands in FROM")
	}
	env.room -= int64(size)
	return batch.OfBool(true), nil
}}
