package serialization_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Each decoder is compared with the standard library, on seeded mutations of the
// messages below and on whatever a fuzzer makes of them.
var (
	jsonSeeds = list(
		`{"a":"x\u00e9\ud83d\ude00\n","b":{"c":-1.5e+3,"d":[true,false,null,{"e":""}]},"a_rather_long_key_name":"é and a rather long value"}`,
		"{ \"b\" : { \"d\" : [ ] , \"c\" : 0.25 } ,\n\t\"a\" : null , \"a\" : \"\\\\\" }",
		`[{"a":"1"},{"b":{"c":10}}] {"a":"\ud800"}`,
	)
	csvSeeds = list("1,two,3\n\"a,b\",\"c\"\"d\",\"e\nf\"\r\n\r\n,a rather long field é,\"\"\n", "x,y,z")
	xmlSeeds = list(
		`<?xml version="1.0"?><!-- c --><o xmlns:p="u" k="1 &lt; 2"><a>x&amp;&#233;&#x41;<![CDATA[<]]>é</a><p:b k='"'><c>deep</c><e/></p:b></o>`,
		"<!DOCTYPE o [<!ENTITY e \"v\">]>\n<o>\r\n <b><c>1\r\n2</c></b><?pi x?>\n</o>",
	)
)

func mutate(r *rand.Rand, message string) string {
	const alphabet = "{}[]\",:\\ \n\r\tu01-+.eE<>/&#;!?='a\x00\x1f\xc3\xff"
	b := []byte(message)
	for n := r.IntN(4); n > 0 && len(b) > 0; n-- {
		switch i, c := r.IntN(len(b)), alphabet[r.IntN(len(alphabet))]; r.IntN(7) {
		case 0, 1:
			b[i] = c
		case 2, 3:
			b = slices.Insert(b, i, c)
		case 4:
			b = b[:i]
		default:
			b = slices.Delete(b, i, min(len(b), i+1+r.IntN(3)))
		}
	}
	return string(b)
}

// agree runs a comparison, which reports whether the message was well formed.
func agree(t *testing.T, seeds []string, compare func(*testing.T, string) bool) {
	r, good := rand.New(rand.NewPCG(7, 8)), 0
	const rounds = 10000
	for i := 0; i < rounds && !t.Failed(); i++ {
		if compare(t, mutate(r, seeds[i%len(seeds)])) {
			good++
		}
	}
	if good < rounds/10 || good > rounds*9/10 {
		t.Errorf("%d of %d messages were well formed: one side is hardly tested", good, rounds)
	}
}

func fuzz(f *testing.F, seeds []string, compare func(*testing.T, string) bool) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) { compare(t, message) })
}

func TestJSONAgreesWithTheLibrary(t *testing.T) { agree(t, jsonSeeds, compareJSON) }
func TestCSVAgreesWithTheLibrary(t *testing.T)  { agree(t, csvSeeds, compareCSV) }
func TestXMLAgreesWithTheLibrary(t *testing.T)  { agree(t, xmlSeeds, compareXML) }
func FuzzJSON(f *testing.F)                     { fuzz(f, jsonSeeds, compareJSON) }
func FuzzCSV(f *testing.F)                      { fuzz(f, csvSeeds, compareCSV) }
func FuzzXML(f *testing.F)                      { fuzz(f, xmlSeeds, compareXML) }

// decodeAfter decodes a message with a decoder that has learnt from another.
func decodeAfter(t *testing.T, opts options, columns []schema.Column, before, message string) (rows [][]any, err error) {
	t.Helper()
	opts.Charset = "UTF-8"
	codec, err := serialization.Declare(t.Context(), opts, columns, nil)
	if err != nil {
		t.Fatal(err)
	}
	w, out := wanting(t, codec)
	decoder := codec.NewDecoder(w)
	first, err := decoder.Decode(t.Context(), []byte(before), out)
	if err != nil {
		t.Fatal(err)
	}
	n, err := decoder.Decode(t.Context(), []byte(message), out)
	for i := first; i < first+n; i++ {
		var row []any
		for _, v := range out {
			row = append(row, v.Value(i).Go())
		}
		rows = append(rows, row)
	}
	return rows, err
}

// tolerated matches what only we take: byte order marks and other wrapping.
var tolerated = regexp.MustCompile(`^\x{FEFF}|\x1E|\x1A|\x00`)

func beyondCompare(message string) bool {
	return tolerated.MatchString(message) || strings.HasPrefix(message, "\xff\xfe") || strings.HasPrefix(message, "\xfe\xff") ||
		strings.Count(message, "[")+strings.Count(message, "{")+strings.Count(message, "<") > 120
}

func compareJSON(t *testing.T, message string) bool {
	columns := []schema.Column{column("a", batch.JSON), column("b", batch.JSON), column("b.d", batch.JSON), column("a", batch.Text)}
	got, err := decodeAfter(t, options{Format: "JSON"}, columns, jsonSeeds[0], message)
	if beyondCompare(message) || strings.Contains(message, "payload") {
		return false
	}
	var want []any
	in := json.NewDecoder(strings.NewReader(message))
	in.UseNumber()
	valid := utf8.ValidString(message)
	for valid {
		var v any
		if err := in.Decode(&v); errors.Is(err, io.EOF) {
			break
		} else if valid = err == nil && (v != nil || peekAt(message, in.InputOffset()) <= ' '); !valid {
			break
		}
		if items, ok := v.([]any); ok {
			want = append(want, items...)
		} else {
			want = append(want, v)
		}
	}
	if strings.Trim(message, " \t\r\n") == "" {
		want = []any{nil}
	}
	for _, row := range want {
		_, isObject := row.(map[string]any)
		valid = valid && (isObject || row == nil)
	}
	if valid != (err == nil) || valid && len(got) != len(want) {
		t.Fatalf("%q gives %q, %v; the library gives %v, valid: %t", message, got, err, want, valid)
	}
	for i, row := range got {
		object, _ := want[i].(map[string]any)
		inner, _ := object["b"].(map[string]any)
		for c, value := range []any{object["a"], object["b"], inner["d"]} {
			if text, ok := row[c].(string); ok != (value != nil) || ok && !reflect.DeepEqual(parseJSON[any](t, text), value) {
				t.Fatalf("%q gives %q; the library gives %v", message, row[c], value)
			}
		}
		if text, ok := object["a"].(string); ok && row[3] != text {
			t.Fatalf("%q gives %q; the library gives %q", message, row[3], text)
		}
	}
	return valid
}

func peekAt(s string, i int64) byte {
	if i == int64(len(s)) {
		return 0
	}
	return s[i]
}

// csvLeniency matches where we mean to differ: a lone CR ends a line, and a line of
// white space is blank.
var csvLeniency = regexp.MustCompile(`\r([^\n]|$)|(^|\n)[ \t]+(\r?\n|$)|^sep=| "|" `)

func compareCSV(t *testing.T, message string) bool {
	columns := []schema.Column{column("a", batch.Text), column("b", batch.Text), column("c", batch.Text)}
	rows, err := decodeAfter(t, options{Format: "CSV", CsvHeader: "False"}, columns, csvSeeds[0], message)
	in := csv.NewReader(strings.NewReader(message))
	in.FieldsPerRecord = -1
	want, theirs := in.ReadAll()
	if beyondCompare(message) || csvLeniency.MatchString(message) || errors.Is(theirs, csv.ErrBareQuote) {
		return false
	}
	// Empty lines and fields at the end are tolerated, and checked elsewhere.
	blank := func(row []string) bool { return strings.Join(row, "") == "" }
	valid := theirs == nil && utf8.ValidString(message)
	for _, row := range want {
		if len(row) != 3 && (blank(row) || len(row) > 3 && blank(row[3:])) {
			return false
		}
		valid = valid && len(row) == 3
	}
	var got [][]string
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			text, _ := cell.(string)
			cells[i] = strings.ReplaceAll(text, "\r\n", "\n")
		}
		got = append(got, cells)
	}
	if valid != (err == nil) || valid && !slices.EqualFunc(slices.DeleteFunc(got, blank), slices.DeleteFunc(want, blank), slices.Equal) {
		t.Fatalf("%q gives %q, %v; the library gives %q, %v", message, got, err, want, theirs)
	}
	return valid
}

// xmlLeniency matches references to surrogates, and names with a stray colon.
var xmlLeniency = regexp.MustCompile(`&#(x[dD]|5[5-7])|[<\s?/]:|:[^\w\pL.-]|<\?[^>]*:[^>]*:`)

// libraryXML returns the text at each path below each root. strict is false for
// what the library lets through although XML forbids it.
func libraryXML(message string) (roots []map[string]string, strict bool, err error) {
	in := xml.NewDecoder(strings.NewReader(message))
	var path []string
	strict = utf8.ValidString(message) && !xmlLeniency.MatchString(message)
	seen := map[string]bool{}
	note := func(key string) { strict, seen[key] = strict && !seen[key], true }
	for {
		before := in.InputOffset()
		token, err := in.Token()
		if errors.Is(err, io.EOF) {
			return roots, strict && roots != nil, nil
		} else if err != nil {
			return nil, false, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if path = append(path, token.Name.Local); len(path) == 1 {
				roots, seen = append(roots, map[string]string{}), map[string]bool{}
			}
			note(strings.Join(path[1:], "."))
			for _, a := range token.Attr {
				key := strings.Join(append(slices.Clone(path[1:]), "@"+a.Name.Local), ".")
				note(key)
				if a.Name.Space == "" {
					roots[len(roots)-1][key] = a.Value
				} else if a.Name.Local == "k" || a.Name.Local == "nil" {
					strict = false
				}
			}
		case xml.EndElement:
			path = path[:len(path)-1]
		case xml.CharData:
			if len(path) > 0 {
				roots[len(roots)-1][strings.Join(path[1:], ".")] += string(token)
			} else {
				strict = strict && strings.Trim(message[before:in.InputOffset()], " \t\r\n") == ""
			}
		case xml.Directive:
			strict = strict && len(path) == 0 && bytes.HasPrefix(token, []byte("DOCTYPE")) && message[before+2] == 'D'
		}
	}
}

func compareXML(t *testing.T, message string) bool {
	names := list("@k", "a", "b.@k", "b.c")
	var columns []schema.Column
	for _, name := range names {
		columns = append(columns, column(name, batch.Text))
	}
	got, err := decodeAfter(t, options{Format: "XML"}, columns, xmlSeeds[0], message)
	want, strict, theirs := libraryXML(message)
	// The library has an older list of letters, and knows one version and encoding.
	ascii := strings.ReplaceAll(message, "é", "e")
	if beyondCompare(message) || theirs != nil && strings.HasPrefix(theirs.Error(), "xml: ") ||
		utf8.ValidString(ascii) && utf8.RuneCountInString(ascii) != len(ascii) {
		return false
	}
	if theirs != nil && err == nil || strict && (err != nil || len(got) != len(want)) {
		t.Fatalf("%q gives %q, %v; the library gives %q, %v", message, got, err, want, theirs)
	}
	for i := 0; strict && i < len(got); i++ {
		for c, name := range names {
			text, _ := got[i][c].(string)
			if strings.Join(strings.Fields(text), "") != strings.Join(strings.Fields(want[i][name]), "") ||
				strings.Contains(name, "@") && text != want[i][name] {
				t.Fatalf("%q gives %q for %s; the library gives %q", message, text, name, want[i][name])
			}
		}
	}
	return strict
}

// explore infers a table from any bytes, then reads them and writes the rows back.
// Nothing may panic, and what comes out must be valid for its type.
func explore(t *testing.T, message string) bool {
	sample := strings.Split(message, "\x1d")
	readFile(options{}, strings.NewReader(message))
	for _, format := range list("Auto", "JSON", "CSV", "XML") {
		codec, err := serialization.Infer(t.Context(), options{Format: format}, toBytes(sample))
		if err != nil {
			continue
		}
		w, out := wanting(t, codec)
		w.JSON, w.OnUnknown, out = true, func(string) {}, append(out, batch.Vector{Type: batch.JSON})
		decoder := codec.NewDecoder(w)
		for _, m := range sample {
			_, _ = decoder.Decode(t.Context(), []byte(m), out)
		}
		encoder, err := codec.NewEncoder(t.Context(), schema.WithoutWholes(codec.Columns()))
		for i := range out[0].Len() {
			var row []batch.Value
			for _, vector := range out {
				v := vector.Value(i)
				if row = append(row, v); !v.Null && (v.Type != batch.Bytea && !utf8.Valid(v.Bytes) || v.Type == batch.JSON && !json.Valid(v.Bytes)) {
					t.Fatalf("%q as %s gives the %s %q", message, format, v.Type, v.Bytes)
				}
			}
			if err == nil {
				_, _ = encoder.Encode(nil, row[:len(row)-1])
			}
		}
	}
	return true
}

var anySeeds = slices.Concat(jsonSeeds, csvSeeds, xmlSeeds, list(
	envelope(changeSchema, `{"after":{"id":1,"price":"z8c=","day":-1,"rate":{"scale":3,"value":"BNI="},"doc":"[1]","days":[0]},"op":"c"}`),
	"Title\nid;when\n1;2026-01-02\x1d2;\x1did;when\n3;x", `<l d="1"><r n="1"><i>1</i><i k="">2</i></r><r/></l>`+"\x1d<r/>", inUTF16("\uFEFFa,b\n1,2", true),
))

func TestAnyBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for i := range 600 {
		explore(t, mutate(r, anySeeds[i%len(anySeeds)]))
	}
}

func FuzzInfer(f *testing.F) { fuzz(f, anySeeds, explore) }
