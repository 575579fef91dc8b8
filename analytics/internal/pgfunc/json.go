package pgfunc

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// DuckDB's JSON functions read each number into a double. These pass the text on.

var (
	oneJSON  = types{sqltype.JSON}
	twoJSONs = types{sqltype.JSON, sqltype.JSON}
	jsonPath = types{sqltype.JSON, sqltype.Texts}
	jsonKeys = types{sqltype.JSON, sqltype.Text}
	anyTypes = types{sqltype.Any}
)

var jsonFunctions = map[string]*Func{
	"#>":                     {Args: jsonPath, Result: sqltype.JSON, Call: byPath(elementsOfFirst, asJSON)},
	"#>>":                    {Args: jsonPath, Result: sqltype.Text, Call: byPath(elementsOfFirst, jsonText)},
	"json_extract_path":      {Args: jsonKeys, Variadic: true, Result: sqltype.JSON, Call: byPath(slices.Clone, asJSON)},
	"json_extract_path_text": {Args: jsonKeys, Variadic: true, Result: sqltype.Text, Call: byPath(slices.Clone, jsonText)},
	"@>": {Args: twoJSONs, Result: sqltype.Boolean, Call: func(_ *Env, a []value) (value, error) {
		return batch.OfBool(holds(a[0].Bytes, a[1].Bytes)), nil
	}},
	"<@": {Args: twoJSONs, Result: sqltype.Boolean, Call: func(_ *Env, a []value) (value, error) {
		return batch.OfBool(holds(a[1].Bytes, a[0].Bytes)), nil
	}},
	"json_build_array":  {Args: anyTypes, Optional: 1, Variadic: true, TakesNull: true, Result: sqltype.JSON, Call: buildArray},
	"json_build_object": {Args: anyTypes, Optional: 1, Variadic: true, TakesNull: true, Result: sqltype.JSON, Call: buildObject},
}

var jsonSets = map[string][]Column{
	"json_array_elements":      {{"value", eachMember('[', sqltype.JSON, memberJSON)}},
	"json_array_elements_text": {{"value", eachMember('[', sqltype.Text, memberText)}},
	"json_object_keys":         {{"", objectKeys}},
	"json_each":                {{"key", objectKeys}, {"value", eachMember('{', sqltype.JSON, memberJSON)}},
	"json_each_text":           {{"key", objectKeys}, {"value", eachMember('{', sqltype.Text, memberText)}},
}

var objectKeys = eachMember('{', sqltype.Text, func(m member) value { return value{Bytes: m.key} })

// What to_json, json_agg and json_object_agg are made of.
var (
	ToJSON = &Func{Result: sqltype.JSON, Call: func(env *Env, a []value) (value, error) {
		return of(batch.JSON, appendJSON(nil, a[0], env))
	}}
	// JoinJSON takes an array of JSON texts and a separator.
	JoinJSON = &Func{Result: sqltype.JSON, Call: func(_ *Env, a []value) (value, error) {
		var pieces [][]byte
		for _, e := range elements(a[0]) {
			pieces = append(pieces, orNull(e))
		}
		return of(batch.JSON, slices.Concat([]byte("["), bytes.Join(pieces, a[1].Bytes), []byte("]")))
	}}
	// ZipJSON takes an array of keys and one of JSON texts.
	ZipJSON = &Func{Result: sqltype.JSON, Call: func(env *Env, a []value) (value, error) {
		var pairs []value
		values := elements(a[1])
		for i, key := range elements(a[0]) {
			pairs = append(pairs, key, value{Type: batch.JSON, Bytes: orNull(values[i])})
		}
		object, err := buildObject(env, pairs)
		if err != nil {
			return null, err
		}
		return of(batch.JSON, slices.Concat([]byte("{ "), object.Bytes[1:len(object.Bytes)-1], []byte(" }")))
	}}
)

func orNull(v value) []byte {
	if v.Null {
		return []byte("null")
	}
	return v.Bytes
}

func appendJSON(dst []byte, v value, env *Env) []byte {
	switch {
	case v.Null:
	case v.Type == batch.Bytea:
		return batch.AppendJSONString(dst, v.AppendText(nil))
	case v.Type == batch.TimestampTZ:
		return batch.AppendJSONString(dst, v.Time().In(env.Zone).AppendFormat(nil, "2006-01-02T15:04:05.999999999-07:00"))
	}
	return v.AppendJSON(dst)
}

func buildArray(env *Env, a []value) (value, error) {
	out := []byte{'['}
	for i, v := range a {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = appendJSON(out, v, env)
	}
	return of(batch.JSON, append(out, ']'))
}

func buildObject(env *Env, a []value) (value, error) {
	out := []byte{'{'}
	for pair := range slices.Chunk(a, 2) {
		if len(pair) < 2 || pair[0].Null {
			return null, sqlerr.InvalidArgument.New("a JSON object needs a key that is not NULL before each value")
		}
		if len(out) > 1 {
			out = append(out, ", "...)
		}
		out = append(batch.AppendJSONString(out, pair[0].AppendTextIn(nil, env.Zone)), " : "...)
		out = appendJSON(out, pair[1], env)
	}
	return of(batch.JSON, append(out, '}'))
}

type member struct{ key, value []byte }

func opening(doc []byte) byte { return bytes.TrimSpace(doc)[0] }

// members lists those of an object or array in order, and none of anything else.
func members(doc []byte) (all []member) {
	if open := opening(doc); open == '{' || open == '[' {
		for key, value := range jsonwalk.Members(doc, open) {
			all = append(all, member{jsonwalk.Unquote(key), value})
		}
	}
	return all
}

// JSONElements returns the elements of a JSON array as ->> gives them.
func JSONElements(doc []byte) (texts []batch.Value) {
	for _, element := range jsonwalk.Members(doc, '[') {
		texts = append(texts, jsonText(element))
	}
	return texts
}

func asJSON(doc []byte) value { return value{Type: batch.JSON, Null: doc == nil, Bytes: doc} }

func jsonText(doc []byte) value {
	return value{Type: batch.Text, Null: doc == nil || string(doc) == "null", Bytes: jsonwalk.Unquote(doc)}
}

func memberJSON(m member) value { return asJSON(m.value) }
func memberText(m member) value { return jsonText(m.value) }

func eachMember(open byte, result sqltype.Type, f func(member) value) *Func {
	return &Func{Args: oneJSON, Result: result.ArrayOf(), Call: func(_ *Env, a []value) (value, error) {
		if opening(a[0].Bytes) != open {
			return null, sqlerr.InvalidArgument.New("%.40s is not a JSON value that starts with %c", a[0].Bytes, open).
				WithHint("test it first with json_typeof")
		}
		var values []value
		for _, m := range members(a[0].Bytes) {
			values = append(values, f(m))
		}
		return Array(values), nil
	}}
}

func elementsOfFirst(a []value) []value { return elements(a[0]) }

func byPath(path func([]value) []value, result func([]byte) value) func(*Env, []value) (value, error) {
	return func(_ *Env, a []value) (value, error) {
		doc := bytes.TrimSpace(a[0].Bytes)
		for _, step := range path(a[1:]) {
			if doc == nil || step.Null {
				return null, nil
			}
			doc = child(doc, string(step.Bytes))
		}
		return result(doc), nil
	}
}

func child(doc []byte, step string) (found []byte) {
	all, isArray := members(doc), opening(doc) == '['
	index, err := strconv.Atoi(step)
	for i, m := range all {
		if isArray && err == nil && (i == index || i == len(all)+index) || !isArray && string(m.key) == step {
			found = m.value
		}
	}
	return found
}

// holds is @>, by which an array also holds a single value.
func holds(doc, part []byte) bool {
	if c := opening(part); opening(doc) == '[' && c != '[' && c != '{' {
		part = slices.Concat([]byte("["), part, []byte("]"))
	}
	return contains(bytes.TrimSpace(doc), bytes.TrimSpace(part))
}

func contains(doc, part []byte) bool {
	switch kind := part[0]; kind {
	case '{', '[':
		have := members(doc)
		return doc[0] == kind && !slices.ContainsFunc(members(part), func(want member) bool {
			return !slices.ContainsFunc(have, func(m member) bool { return bytes.Equal(m.key, want.key) && contains(m.value, want.value) })
		})
	case '"':
		return doc[0] == '"' && bytes.Equal(jsonText(doc).Bytes, jsonText(part).Bytes)
	}
	a, isNumber := batch.AppendPlainDecimal(nil, doc)
	b, _ := batch.AppendPlainDecimal(nil, part)
	return bytes.Equal(doc, part) || isNumber && bytes.Equal(batch.TrimDecimal(a), batch.TrimDecimal(b))
}
