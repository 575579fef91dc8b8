// Package jsonschema gives JSON messages the columns of a registered JSON
// Schema, and checks what is written against it.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonfmt"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// base is the address against which the names of references are resolved.
const base = "registry://schemas/"

// Schema is a compiled JSON Schema.
type Schema struct {
	// root is nil if the schema did not compile. Messages can then still be read,
	// since JSON describes itself.
	root    *validator.Schema
	invalid error
	// orders has the names of each "properties" as written, by the names sorted.
	orders map[string][]string
	// named is nil unless Kafka Connect's type names are in use.
	named *jsonfmt.Named
}

// Compile compiles a schema. It fetches nothing that the schema points to.
func Compile(source *registry.Schema) *Schema {
	s := &Schema{orders: map[string][]string{}}
	texts := references{}
	for _, ref := range append(slices.Clip(source.References), registry.Reference{Name: "", Text: source.Text}) {
		texts[ref.Name] = ref.Text
		if text := bytes.TrimSpace([]byte(ref.Text)); json.Valid(text) {
			s.noteOrders(text, "")
		}
	}
	c := validator.NewCompiler()
	c.DefaultDraft(validator.Draft7)
	c.UseLoader(texts)
	c.UseRegexpEngine(compilePattern)
	c.RegisterVocabulary(annotations)
	c.AssertVocabs()
	s.root, s.invalid = c.Compile(base)
	s.named = s.findNamed()
	return s
}

// references holds the texts of schemas by the names that "$ref" uses.
type references map[string]string

func (r references) Load(address string) (any, error) {
	// A relative name arrives resolved against an "$id" that may be anything.
	address, _ = url.PathUnescape(address)
	best, found := "", address == base
	for name := range r {
		tail := strings.TrimLeft(name, "./")
		if name != "" && (address == name || strings.HasSuffix(address, "/"+tail)) && len(name) > len(best) {
			best, found = name, true
		}
	}
	if !found {
		return nil, errNoReference
	}
	return validator.UnmarshalJSON(strings.NewReader(r[best]))
}

var errNoReference = errors.New("it is not among the schema's references")

// compilePattern lets anything match a pattern that Go cannot run, such as one
// that looks ahead.
func compilePattern(pattern string) (validator.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return regexp.Compile("")
}

// noteOrders reads one JSON value, which has the given key in its parent. The
// compiler keeps properties in maps, and columns are to keep the schema's order.
func (s *Schema) noteOrders(value []byte, key string) {
	if value[0] != '{' && value[0] != '[' {
		return
	}
	var names []string
	for quoted, member := range jsonwalk.Members(value, value[0]) {
		name := string(jsonwalk.Unquote(quoted))
		names = append(names, name)
		s.noteOrders(member, name)
	}
	if key == "properties" {
		s.orders[strings.Join(slices.Sorted(slices.Values(names)), "\x00")] = names
	}
}

// outline is what a schema, with all its alternatives, says of a value.
type outline struct {
	types       map[string]bool // other than null
	nullable    bool
	notes       []annotation // of the alternatives that have a type, each once
	names       []string
	properties  map[string][]*validator.Schema
	required    []string
	items       []*validator.Schema
	values      []*validator.Schema // of the properties that are not listed
	roots, seen []*validator.Schema
}

func (s *Schema) outlineOf(schemas ...*validator.Schema) *outline {
	o := &outline{roots: schemas, types: map[string]bool{}, properties: map[string][]*validator.Schema{}}
	for _, one := range schemas {
		s.trace(o, one)
	}
	return o
}

func (s *Schema) trace(o *outline, one *validator.Schema) {
	if one == nil || slices.Contains(o.seen, one) {
		return
	}
	o.seen, o.required = append(o.seen, one), append(o.required, one.Required...)
	for _, t := range typesOf(one) {
		if t == "null" {
			o.nullable = true
			continue
		}
		o.types[t] = true
		if !slices.Contains(o.notes, annotationOf(one)) {
			o.notes = append(o.notes, annotationOf(one))
		}
	}
	names := slices.Sorted(maps.Keys(one.Properties))
	if written := s.orders[strings.Join(names, "\x00")]; written != nil {
		names = written
	}
	for _, name := range names {
		if o.properties[name] == nil {
			o.names = append(o.names, name)
		}
		o.properties[name] = append(o.properties[name], one.Properties[name])
	}
	if items, ok := one.Items.(*validator.Schema); ok || one.Items2020 != nil {
		o.items = append(o.items, items, one.Items2020)
	}
	if values, ok := one.AdditionalProperties.(*validator.Schema); ok {
		o.values = append(o.values, values)
	}
	for _, part := range slices.Concat([]*validator.Schema{one.Ref}, one.AllOf, one.OneOf, one.AnyOf, []*validator.Schema{one.Then, one.Else}) {
		s.trace(o, part)
	}
}

func typesOf(one *validator.Schema) (types []string) {
	if one.Types != nil {
		return one.Types.ToStrings()
	}
	if len(one.Properties) > 0 {
		return []string{"object"}
	}
	var values []any
	if one.Enum != nil {
		values = one.Enum.Values
	} else if one.Const != nil {
		values = []any{*one.Const}
	}
	for _, v := range values {
		switch v.(type) {
		case nil:
		case string:
			types = append(types, "string")
		case json.Number:
			types = append(types, "number")
		case bool:
			types = append(types, "boolean")
		default:
			types = append(types, "array")
		}
	}
	return types
}

func (o *outline) only(t string) bool { return len(o.types) == 1 && o.types[t] }
