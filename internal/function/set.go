package function

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// A function that returns rows has a row here for each of its columns.
var setTable = []row{
	{"generate_series(bigint, bigint, bigint?) bigint[]", intSeries},
	{"generate_series(timestamptz, timestamptz, interval) timestamptz[]", timeSeries},
	{"generate_series(timestamp, timestamp, interval) timestamp[]", timeSeries},
	{"generate_subscripts(T[], bigint?, boolean?) bigint[]", subscripts},
	{"_pg_expandarray(T[]) T[] as x", same},
	{"_pg_expandarray(T[]) bigint[] as n", subscripts},
	{"string_to_table(text, text, text?) text[] nulls", splitText},
	{"regexp_split_to_table(text, text, text?) text[]", splitAtMatches},
	{"json_array_elements(json) json[] as value", eachMember('[', valueAsJSON)},
	{"json_array_elements_text(json) text[] as value", eachMember('[', valueAsText)},
	{"json_object_keys(json) text[]", eachMember('{', keyAsText)},
	{"json_each(json) text[] as key", eachMember('{', keyAsText)},
	{"json_each(json) json[] as value", eachMember('{', valueAsJSON)},
	{"json_each_text(json) text[] as key", eachMember('{', keyAsText)},
	{"json_each_text(json) text[] as value", eachMember('{', valueAsText)},
}

// SetColumn is a column of a function that returns rows.
type SetColumn struct {
	Name string // "" if the function does not name it
	// Func takes the call's arguments, and gives the whole column as an array.
	Func *Function
}

// IsSet reports whether a name is that of a function that returns rows.
func IsSet(name string) bool { return sets()[name] != nil }

// ResolveSet is Resolve for those.
func ResolveSet(name string, args []sqltype.Type) (columns []SetColumn) {
	best := sets().best(name, args)
	for _, s := range sets()[name] {
		if best != nil && slices.Equal(s.Args, best.Args) {
			_, column, _ := strings.Cut(s.Name, " ")
			columns = append(columns, SetColumn{Name: column, Func: s.instance(args)})
		}
	}
	return columns
}

// startSeries asks for the memory of a series that covers a distance, so that a
// huge one fails before any of it is made.
func (c *Call) startSeries(distance, step float64) error {
	const elementBytes = 32 // with the list that is made of it
	if step == 0 {
		return sqlerr.InvalidArgument.New("the step of generate_series must not be zero")
	}
	size := elementBytes * max(distance/step, 0)
	err := c.ask(int64(min(size, 1<<60)))
	if errors.Is(err, sqlerr.Limit) {
		return sqlerr.Limit.New("generate_series needs more than MaxMemory here").WithCode("53200").
			WithHint("a series of integers can be of any length if it stands in FROM")
	}
	if err == nil && size > 4*maxValueBytes {
		return valueTooLarge()
	}
	return err
}

func intSeries(c *Call, a []value) (value, error) {
	step := int64(1)
	if len(a) > 2 {
		step = a[2].Int
	}
	return c.series(a[0].Int, a[1].Int, step)
}

func (c *Call) series(from, to, step int64) (value, error) {
	if err := c.startSeries(float64(to)-float64(from), float64(step)); err != nil {
		return value{}, err
	}
	b := c.build("[")
	for n, ok := from, true; ok && b.err == nil && (step > 0 && n <= to || step < 0 && n >= to); n, ok = decimal.Add64(n, step) {
		b.addElement(batch.OfInt(n))
	}
	return b.array()
}

// timeSeries adds the step to each element to get the next, as PostgreSQL does.
func timeSeries(c *Call, a []value) (value, error) {
	span, err := remember(c, 0, a[2].Bytes, batch.ParseSpan)
	if err != nil {
		return value{}, err
	}
	if err := refuseInfinite("make a series with", a[0], a[1]); err != nil {
		return value{}, err
	}
	seconds := (float64(span.Months)*daysPerMonth+float64(span.Days))*secondsPerDay + float64(span.Micros)/1e6
	if err := c.startSeries(float64(a[1].Int-a[0].Int), seconds); err != nil {
		return value{}, err
	}
	past := sign(batch.OfFloat(seconds))
	b, add, args := c.build("["), shift(1), []value{a[0], a[2]}
	for b.ok(err) && batch.Compare(args[0], a[1]) != past {
		b.addElement(args[0])
		args[0], err = add(c, args)
	}
	return b.array()
}

// subscripts may take a dimension, and then whether to count down.
func subscripts(c *Call, a []value) (value, error) {
	length := jsonwalk.Length(a[0].Bytes)
	if len(a) > 1 && a[1].Int != 1 {
		length = 0
	}
	if len(a) > 2 && a[2].Int != 0 {
		return c.series(length, 1, -1)
	}
	return c.series(1, length, 1)
}

func keyAsText(key, _ []byte) value      { return asText(key) }
func valueAsText(_, member []byte) value { return asText(member) }
func valueAsJSON(_, member []byte) value { return asJSON(member) }

func eachMember(opening byte, element func(key, member []byte) value) Scalar {
	return copying(func(c *Call, a []value) (value, error) {
		if bytes.TrimSpace(a[0].Bytes)[0] != opening {
			return value{}, sqlerr.InvalidArgument.New("%.40s is not a JSON value that starts with %c", a[0].Bytes, opening).
				WithHint("test it first with json_typeof")
		}
		b := c.build("[")
		for key, member := range jsonwalk.Members(a[0].Bytes, opening) {
			b.addElement(element(key, member))
		}
		return b.array()
	})
}
