// Package explain writes a plan in the formats of PostgreSQL's EXPLAIN that programs read.
package explain

import (
	"encoding/json"
	"encoding/xml"
	"strconv"
	"strings"
	"time"
)

// Object has properties in their order.
type Object []Property

// Property has a name with spaces, such as "Plan Rows". Its value is a string, a
// json.Number, a []string or an Object.
type Property struct {
	Name  string
	Value any
}

// Add appends a property.
func (o *Object) Add(name string, value any) { *o = append(*o, Property{name, value}) }

// Number has so many digits after its point.
func Number(x float64, digits int) json.Number {
	return json.Number(strconv.FormatFloat(x, 'f', digits, 64))
}

// Milliseconds is how EXPLAIN gives a time.
func Milliseconds(d time.Duration) json.Number {
	return Number(float64(d)/float64(time.Millisecond), 3)
}

// JSON writes the array of one query.
func JSON(query Object) (string, error) {
	text, err := json.MarshalIndent([]Object{query}, "", "  ")
	return string(text), err
}

// MarshalJSON keeps the order, which a map would lose.
func (o Object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, p := range o {
		value, err := json.Marshal(p.Value)
		if err != nil {
			return nil, err
		}
		members[i] = strconv.Quote(p.Name) + ":" + string(value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// XML writes the document of one query.
func XML(query Object) (string, error) {
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"http://www.postgresql.org/2009/explain explain"`
		Query   Object
	}{Query: query}, "", "  ")
	return string(text), err
}

// MarshalXML writes an element for each property.
func (o Object) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	if err := e.EncodeToken(start); err != nil {
		return err
	}
	for _, p := range o {
		value := p.Value
		if items, ok := value.([]string); ok {
			value = struct{ Item []string }{items}
		}
		if err := e.EncodeElement(value, xml.StartElement{Name: xml.Name{Local: strings.ReplaceAll(p.Name, " ", "-")}}); err != nil {
			return err
		}
	}
	return e.EncodeToken(start.End())
}

// YAML writes the sequence of one query.
func YAML(query Object) string {
	return "- " + strings.TrimLeft(strings.Join(query.yamlLines("  "), "\n"), " ")
}

// yamlLines quotes strings as Go does, whose escapes YAML has too.
func (o Object) yamlLines(indent string) (lines []string) {
	for _, p := range o {
		key := indent + p.Name + ":"
		switch value := p.Value.(type) {
		case Object:
			lines = append(append(lines, key), value.yamlLines(indent+"  ")...)
		case []string:
			lines = append(lines, key)
			for _, item := range value {
				lines = append(lines, indent+"  - "+strconv.Quote(item))
			}
		case string:
			lines = append(lines, key+" "+strconv.Quote(value))
		case json.Number:
			lines = append(lines, key+" "+value.String())
		}
	}
	return lines
}
