// Package avro reads and writes Avro: records that the registry frames,
// container files, and bare records whose schema is in a file.
//
// goavro checks schemas and writes records. Reading is done here, since goavro
// builds a map for every record, trusts the sizes that a message claims, and
// lacks half of the container codecs. The tests hold the two against each other.
package avro

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
)

var kindNames = []string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "record", "array", "map", "union",
}

// node is a type of a schema. Recursive types make cycles.
type node struct {
	kind    kind
	name    string   // the full name of a fixed, enum or record
	aliases []string // without namespaces
	size    int      // of a fixed
	symbols [][]byte
	fields  []field
	byName  map[string]int // the index of each field or symbol
	items   *node          // of an array or map
	choices []*node        // of a union
	label   string         // its name in the schema that goavro is given
	// showsName is set for a union whose records say their names in JSON, and for a
	// resolved record that has since become a branch of one.
	showsName bool
	meaning
}

type field struct {
	name       string
	key        []byte // the name in JSON, with its colon
	typ        *node
	aliases    []string
	fallback   any // the default, as JSON gives it
	hasDefault bool
	// Only a resolved record has fields that are not in the message. Their values
	// are read from fill.
	absent bool
	fill   []byte
}

// Schema is a parsed schema.
type Schema struct {
	root  *node
	text  string
	named map[string]*node
	codec *goavro.Codec
	// unprefixed says that the schema is bytes, and a message has no length before them.
	unprefixed bool
}

// Parse reads a schema, after those that define the names that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	p := parser{named: map[string]*node{}}
	var root *node
	for _, source := range append(slices.Clip(references), text) {
		p.own = map[string]bool{}
		raw := bytes.TrimPrefix([]byte(source), []byte("\ufeff"))
		if i := slices.Index(kindNames[:kindFixed], source); i >= 0 {
			raw = []byte(`"` + source + `"`)
		}
		dec := json.NewDecoder(bytes.NewReader(raw))
		dec.UseNumber()
		var tree any
		err := dec.Decode(&tree)
		if err != nil || dec.More() {
			return nil, fmt.Errorf("it is not JSON: %w", cmp.Or(err, errors.New("text follows the schema")))
		}
		if root, err = p.parse(tree, "", 0); err != nil {
			return nil, err
		}
	}
	// Only now are the records that hold themselves complete.
	for _, n := range p.unions {
		n.showsName = n.needsNames()
	}
	return newSchema(root, text, p.named)
}

// ParseRegistered is Parse for a schema of the registry. Confluent's serializers
// depart from Avro for one that is just bytes, with or without a logical type:
// they write the bytes with no length before them.
func ParseRegistered(text string, references ...string) (*Schema, error) {
	s, err := Parse(text, references...)
	if err != nil {
		return nil, err
	}
	s.unprefixed = s.root.kind == kindBytes
	return s, nil
}

func newSchema(root *node, text string, named map[string]*node) (*Schema, error) {
	codec, err := newCodec(root)
	return &Schema{root: root, text: text, named: named, codec: codec}, err
}

type parser struct {
	named  map[string]*node
	own    map[string]bool // the names defined by the text in hand
	labels int
	unions []*node
}

func (p *parser) parse(tree any, namespace string, depth int) (*node, error) {
	if depth > 4*format.MaxDepth {
		return nil, errors.New("it nests too deeply")
	}
	switch tree := tree.(type) {
	case string:
		if i := slices.Index(kindNames[:kindFixed], tree); i >= 0 {
			return p.newNode(kind(i)), nil
		}
		if n := cmp.Or(p.named[qualify(tree, namespace)], p.named[tree]); n != nil {
			return n, nil
		}
		return nil, fmt.Errorf("the type %.80q is not defined", tree)
	case []any:
		n := p.newNode(kindUnion)
		for _, choice := range tree {
			c, err := p.parse(choice, namespace, depth+1)
			if err != nil {
				return nil, err
			}
			if c.kind == kindUnion {
				return nil, errors.New("a union holds a union")
			}
			n.choices = append(n.choices, c)
		}
		if len(n.choices) == 0 {
			return nil, errors.New("a union is empty")
		}
		p.unions = append(p.unions, n)
		return n, nil
	case map[string]any:
		return p.parseObject(tree, namespace, depth+1)
	}
	return nil, errors.New("a type is missing, or is not a name, a list or an object")
}

func (p *parser) newNode(k kind) *node {
	n := &node{kind: k, label: kindNames[k], meaning: meaning{sql: plainTypes[k]}}
	if k >= kindFixed && k != kindArray && k != kindUnion {
		p.labels++
		n.label = fmt.Sprint("t", p.labels)
	}
	return n
}

func (p *parser) parseObject(object map[string]any, namespace string, depth int) (n *node, err error) {
	name, _ := object["type"].(string)
	if name == "error" {
		name = "record"
	}
	i := slices.Index(kindNames[:kindUnion], name)
	if i < 0 {
		return p.parse(object["type"], namespace, depth)
	}
	n = p.newNode(kind(i))
	switch n.kind {
	case kindArray:
		n.items, err = p.parse(object["items"], namespace, depth)
	case kindMap:
		n.items, err = p.parse(object["values"], namespace, depth)
	case kindFixed, kindEnum, kindRecord:
		err = p.define(n, object, namespace, depth)
	}
	if err != nil {
		return nil, err
	}
	n.interpret(object)
	return n, nil
}

// define fills in a named type. Two references may both define a name, when
// they hold different versions of it; each then keeps its own.
func (p *parser) define(n *node, object map[string]any, namespace string, depth int) error {
	name, _ := object["name"].(string)
	if name == "" {
		return fmt.Errorf("a %s has no name", kindNames[n.kind])
	}
	if own, ok := object["namespace"].(string); ok {
		namespace = own
	}
	n.name, n.byName = qualify(name, namespace), map[string]int{}
	if p.own[n.name] {
		return fmt.Errorf("the type %.80q is defined twice", n.name)
	}
	p.own[n.name], p.named[n.name] = true, n
	for _, alias := range texts(object["aliases"]) {
		n.aliases = append(n.aliases, shortName(alias))
	}
	switch n.kind {
	case kindFixed:
		var ok bool
		n.size, ok = integer(object["size"])
		if !ok || n.size < 0 {
			return fmt.Errorf("the fixed %.80q has no valid size", n.name)
		}
	case kindEnum:
		for i, symbol := range texts(object["symbols"]) {
			n.symbols, n.byName[symbol] = append(n.symbols, []byte(symbol)), i
		}
		if list, _ := object["symbols"].([]any); len(list) == 0 || len(list) != len(n.byName) {
			return fmt.Errorf("the enum %.80q needs a list of distinct symbols", n.name)
		}
	default:
		return p.parseFields(n, object["fields"], depth)
	}
	return nil
}

func (p *parser) parseFields(n *node, tree any, depth int) error {
	list, ok := tree.([]any)
	if !ok {
		return fmt.Errorf("the record %.80q has no list of fields", n.name)
	}
	namespace := n.name[:max(strings.LastIndexByte(n.name, '.'), 0)]
	for _, item := range list {
		object, _ := item.(map[string]any)
		name, _ := object["name"].(string)
		if _, taken := n.byName[name]; taken || name == "" {
			return fmt.Errorf("the record %.80q has a field with no name, or two named %.80q", n.name, name)
		}
		typ, err := p.parse(object["type"], namespace, depth)
		if err != nil {
			return fmt.Errorf("field %.80q: %w", name, err)
		}
		f := field{name: name, key: format.AppendKey(nil, []byte(name)), typ: typ, aliases: texts(object["aliases"])}
		f.fallback, f.hasDefault = object["default"]
		n.byName[name], n.fields = len(n.fields), append(n.fields, f)
	}
	return nil
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func texts(tree any) (list []string) {
	items, _ := tree.([]any)
	for _, item := range items {
		if s, ok := item.(string); ok {
			list = append(list, s)
		}
	}
	return list
}
