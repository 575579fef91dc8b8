package function

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// typeNamed reads a cast's type, where "" is that of an untyped literal.
func typeNamed(name string) sqltype.Type {
	name, array := strings.CutSuffix(name, "[]")
	target, _ := TargetNamed(name)
	target.Type.Array = array
	return target.Type
}

func convert(c *Call, v value, from, to sqltype.Type) (value, error) {
	var f *Function
	switch {
	case v.Null:
		return batch.NullOf(to.Held()), nil
	case from.Plain() == to.Plain():
		return v, nil
	case from.Array && to.Array:
		f = OnElements(Cast(from.Element(), to.Element()))
	default:
		f = Cast(from, to)
	}
	v, err := f.Run(c, []value{v})
	v.Bytes = slices.Clone(v.Bytes)
	return v, err
}

var literal = regexp.MustCompile(`(?:'([^']*)'|NULL)(?:::(\w+(?:\[\])?))?`)

// evaluate does the binder's part for one function or operator on literals. A name may be in double quotes.
func evaluate(c *Call, call string) (string, error) {
	name, _, _ := strings.Cut(literal.ReplaceAllString(call, ""), "(")
	name = strings.Trim(name, `" `)
	literals := literal.FindAllStringSubmatch(call, -1)
	var types []sqltype.Type
	for _, m := range literals {
		types = append(types, typeNamed(m[2]))
	}
	f := Resolve(name, types)
	if columns := ResolveSet(name, types); columns != nil {
		f = columns[0].Func
	}
	if f == nil {
		return "", sqlerr.TypeMismatch.New("nothing fits").WithCode("42883")
	}
	casting, args, anyNull := &Call{Zone: c.Zone}, make([]value, len(types)), false
	for i, m := range literals {
		v, from := value{Type: batch.Text, Bytes: []byte(m[1]), Null: m[0][0] == 'N'}, sqltype.Text
		for _, to := range []sqltype.Type{types[i], f.Arg(i)} {
			if to == sqltype.Any {
				continue
			}
			converted, err := convert(casting, v, from, to)
			if err != nil {
				return "", err
			}
			v, from = converted, to
		}
		args[i], anyNull = v, anyNull || v.Null
	}
	if anyNull && !f.SeesNulls {
		return "NULL", nil
	}
	c.TurnTo(call)
	v, err := f.Run(c, args)
	if err != nil || v.Null {
		return "NULL", err
	}
	v, err = convert(casting, v, f.Result, sqltype.Text)
	return string(v.Bytes), err
}

func checkCalls(t *testing.T, lines string) {
	t.Helper()
	zone, err := batch.LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	c := &Call{Now: time.Now(), Zone: zone}
	for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
		if line[0] == '#' {
			continue
		}
		call, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		// The second time, the memos are in use.
		for range 2 {
			got, err := evaluate(c, call)
			if err != nil {
				got = "error " + sqlerr.From(err, sqlerr.Internal).Code
			}
			if got != want {
				t.Errorf("%s\ngave %s (%v), want %s", call, got, err, want)
				break
			}
		}
	}
}

func TestCallsAnswerAsPostgreSQLDoes(t *testing.T) {
	lines, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	checkCalls(t, string(lines))
}

func TestTheBindersOwnFunctions(t *testing.T) {
	long := "'{" + strings.Repeat("0,", 99) + "7}'::int8[]"
	checkCalls(t, `
		"array of"('1'::int8, NULL, '2.50'::numeric) => {1,NULL,2.50}
		"array of"() => {}
		"array of"('{1}'::int8[]) => error 42883
		"array of"('1'::int8, 'a'::text) => error 42883
		"array element"('{a,b}'::text[], '2') => b
		"array element"('{a,b}'::text[], '0') => NULL
		"array element"('{a,b}'::text[], '3') => NULL
		"array element"(`+long+`, '100') => 7
		"array element"(`+long+`, '101') => NULL
		"array slice"('{a,b,c}'::text[], '-1', '2') => {a,b}
		"array slice"('{a,b,c}'::text[], '3', '2') => {}
		"json_agg result"('{1,NULL,"\"a\""}'::json[]) => [1, null, "a"]
		"json_object_agg result"('{a,b}'::text[], '{1,NULL}'::json[]) => { "a" : 1, "b" : null }
		"json_object_agg result"('{NULL}'::text[], '{1}'::json[]) => error 22023
		"record field"('{"a":[1]}', 'a') => [1]
		"record field"('{"a":null}', 'a') => NULL
		"record field"('{}', 'a') => NULL
		"record field"('[]', 'a') => error 22023`)
}

func TestNumberedRecords(t *testing.T) {
	c, days := &Call{}, []value{batch.NullOf(batch.Date), {Type: batch.Date, Int: 1}}
	numbered := Resolve("array numbered", []sqltype.Type{sqltype.Date.ArrayOf()})
	array, _ := numbered.Run(c, []value{ArrayOf(days)})
	records, _ := Elements(array, batch.Text)
	var got []string
	for _, record := range records {
		for _, field := range []string{"record x", "record n"} {
			f := Resolve(field, []sqltype.Type{numbered.Result.Element()})
			v, err := f.Run(c, []value{record})
			got = append(got, fmt.Sprintf("%s %s %v", f.Result, v.AppendText(nil), err))
		}
	}
	if want := []string{"DATE  <nil>", "BIGINT 1 <nil>", "DATE 1970-01-02 <nil>", "BIGINT 2 <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestArrayKeysSortAsArraysDo(t *testing.T) {
	var keys []string
	for _, array := range []string{"{}", "{-1}", "{2}", "{2.0,1}", "{2,NULL}", "{10}", "{NULL}"} {
		key, err := evaluate(&Call{}, `"array key"('`+array+`'::numeric[])`)
		if err != nil || len(keys) > 0 && key <= keys[len(keys)-1] {
			t.Errorf("%s has the key %s (%v), after %q", array, key, err, keys)
		}
		keys = append(keys, key)
	}
}

func TestSampleRanksAreEven(t *testing.T) {
	var tenths [10]int
	c := &Call{}
	for offset := range int64(10000) {
		rank, _ := sampleRank(c, []value{batch.OfFloat(1), batch.NullOf(batch.Text), batch.OfInt(offset)})
		tenths[int(rank.Float*10)]++
	}
	if slices.Min(tenths[:]) < 900 || slices.Max(tenths[:]) > 1100 {
		t.Errorf("the tenths have %v", tenths)
	}
}

func TestLargeResultsAskFirst(t *testing.T) {
	const allowed = 1 << 20
	refused := errors.New("refused")
	text, list := strings.Repeat("a", allowed/4), strings.Repeat("1,", allowed/16)+"1"
	for _, call := range []string{
		"generate_series('1'::int8, '9000000000000000000')",
		"generate_series('2000-01-01'::timestamp, '2100-01-01', '1 second')",
		"generate_series('2001-02-01'::timestamp, '2001-03-01', '1 mon -29 days')",
		"string_to_array('" + text + "', NULL)",
		"regexp_split_to_array('" + text + "', '')",
		"regexp_count('" + text + "', 'a')",
		"regexp_match('" + text + "', '(((((a*)))))')",
		"regexp_like('a', '" + strings.Repeat("a{1000}", 20) + "')",
		"array_to_string('{" + list + "}'::int8[], '" + text[:100] + "')",
		"'{" + list + "}'::int8[] @> '{1}'",
		"format('" + strings.Repeat("%1$9999s", 200) + "', 'a')",
		"quote_literal('" + text + "')",
		"to_json('" + strings.Repeat("\x01", allowed/4) + "')",
		"to_char('1'::int8, '" + text + "')",
	} {
		c := &Call{}
		c.Ask = func(bytes int64) error {
			if c.Held()+bytes > allowed {
				return refused
			}
			return nil
		}
		if _, err := evaluate(c, call); !errors.Is(err, refused) {
			t.Errorf("%.50s gave %v", call, err)
		}
	}
}

func TestAggregateTypes(t *testing.T) {
	for call, want := range map[string]string{
		"count":                         "count[] BIGINT",
		"count int8[] text":             "count[UNKNOWN UNKNOWN] BIGINT",
		"sum int4":                      "sum[BIGINT] DECIMAL",
		"sum text":                      "",
		"every bool":                    "bool_and[BOOLEAN] BOOLEAN",
		"max_by date[] json":            "arg_max[DATE[] UNKNOWN] DATE[]",
		"list untyped":                  "array_agg[TEXT] TEXT[]",
		"array_agg text[]":              "",
		"jsonb_agg text[]":              "json_agg[UNKNOWN] JSON",
		"lag int8 untyped numeric":      "lag[DECIMAL BIGINT DECIMAL] DECIMAL window",
		"percentile_cont untyped int8":  "percentile_cont[DOUBLE DOUBLE] DOUBLE within",
		"percentile_disc numeric[] int": "percentile_disc[DOUBLE[] BIGINT] BIGINT[] within",
	} {
		words := strings.Fields(call)
		var args []sqltype.Type
		for _, word := range words[1:] {
			args = append(args, typeNamed(word))
		}
		got := ""
		if a := ResolveAggregate(words[0], args); a != nil {
			for i := range args {
				args[i] = a.Arg(i)
			}
			got = fmt.Sprintf("%s%v %s", a.Name, args, a.Result)
			if a.WindowOnly {
				got += " window"
			}
			if a.WithinGroup {
				got += " within"
			}
		}
		if got != want {
			t.Errorf("%s is %q, want %q", call, got, want)
		}
	}
}

func TestTKeepsOnlyTheDetailsThatAllArgumentsShare(t *testing.T) {
	money, int4 := sqltype.Type{Base: batch.Decimal, Precision: 10, Scale: 2}, typeNamed("int4")
	for _, c := range []struct{ first, second, want sqltype.Type }{
		{money, money, money},
		{money, sqltype.Any, sqltype.Decimal},
		{money, int4, sqltype.Decimal},
		{sqltype.Any, int4, int4},
		{int4, sqltype.Bigint, sqltype.Bigint},
	} {
		if got := Resolve("array of", []sqltype.Type{c.first, c.second}).Result.Element(); got != c.want {
			t.Errorf("%#v and %#v give %#v", c.first, c.second, got)
		}
	}
}

func TestTargets(t *testing.T) {
	for name, want := range map[string]string{
		"char": "bpchar a", "character": "bpchar a", "bpchar": "bpchar abc", `"char"`: "char a",
		"information_schema.sql_identifier": "name abc", "pg_catalog.char varying": "varchar abc",
	} {
		target, _ := TargetNamed(name)
		v := batch.OfText("abc")
		if fit, _ := target.Fit(nil); fit != nil {
			v, _ = fit.Run(&Call{}, []value{v})
		}
		if got := target.Name + " " + string(v.Bytes); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
	if _, ok := TargetNamed("regclass"); ok {
		t.Error("regclass is the catalog's")
	}
}

func TestResolvingAPlainOverloadAllocatesNothing(t *testing.T) {
	args := []sqltype.Type{sqltype.Text, sqltype.Any}
	if n := testing.AllocsPerRun(10, func() { Resolve("||", args) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
