package jsonschema

import (
	"fmt"
	"strconv"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/connect"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonfmt"
)

// annotation is what a schema says of a value's meaning, which the validator
// does not keep. Kafka Connect's converter puts a type's name in "title".
type annotation struct {
	logical connect.Logical
	scale   int
	// text is the type that a string stands for, or Unknown.
	text batch.Type
}

// Validate implements validator.SchemaExt. An annotation forbids nothing.
func (annotation) Validate(*validator.ValidatorContext, any) {}

var annotations = &validator.Vocabulary{
	URL: "registry://vocabulary/annotations",
	Compile: func(_ *validator.CompilerContext, keywords map[string]any) (validator.SchemaExt, error) {
		title, _ := keywords["title"].(string)
		format, _ := keywords["format"].(string)
		a := annotation{text: formatTypes[format]}
		if keywords["connect.type"] == "bytes" {
			a.text = batch.Bytea
		}
		a.logical = connect.Types[title]
		if a.logical.Wire == connect.Unscaled {
			parameters, _ := keywords["connect.parameters"].(map[string]any)
			var err error
			if a.scale, err = strconv.Atoi(fmt.Sprint(parameters[connect.ScaleParameter])); err != nil {
				a = annotation{} // without its scale, the digits mean nothing
			}
		}
		return a, nil
	},
}

func annotationOf(one *validator.Schema) annotation {
	for _, extension := range one.Extensions {
		if a, ok := extension.(annotation); ok {
			return a
		}
	}
	return annotation{}
}

// note returns the annotation that all alternatives share, if they do.
func (o *outline) note() annotation {
	if len(o.notes) != 1 {
		return annotation{}
	}
	return o.notes[0]
}

// maxOutlines stops a schema whose alternatives combine in very many ways. It is
// far beyond what a table's columns can take.
const maxOutlines = 50_000

// findNamed returns where the schema has Connect's named types, or nil.
func (s *Schema) findNamed() *jsonfmt.Named {
	found := false
	// A schema may hold itself, so each set of alternatives is visited once.
	visited := map[string]*jsonfmt.Named{}
	var visit func(field string, schemas []*validator.Schema) *jsonfmt.Named
	visit = func(field string, schemas []*validator.Schema) *jsonfmt.Named {
		o := s.outlineOf(schemas...)
		if note := o.note(); note.logical.Wire != 0 {
			found = true
			return jsonfmt.NamedValue(field, note.logical, note.scale, o.types["number"])
		}
		if len(o.names)+len(o.items)+len(o.values) == 0 {
			return nil
		}
		var key []byte
		for _, one := range o.seen {
			key = fmt.Appendf(key, "%p", one)
		}
		if known := visited[string(key)]; known != nil || len(visited) >= maxOutlines {
			return known
		}
		within := jsonfmt.NamedWithin()
		visited[string(key)] = within
		for _, name := range o.names {
			within.SetField(name, visit(name, o.properties[name]))
		}
		within.SetRest(visit(field, o.items), visit(field, o.values))
		return within
	}
	root := visit("", []*validator.Schema{s.root})
	if found {
		return root
	}
	return nil
}
