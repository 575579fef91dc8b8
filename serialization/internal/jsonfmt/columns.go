package jsonfmt

import (
	"slices"

	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// columnsOf flattens rows. When most are objects, the rest are bad messages and not
// a reason to give up the fields.
func columnsOf(seen *shape.Row, key bool) ([]schema.Column, error) {
	var columns []schema.Column
	switch root := &seen.Shape; {
	case root.Others > root.Objects:
		columns = append(columns, root.Guess.Column(nil))
	case root.TooWide:
		return nil, format.TooWide()
	default:
		columns = flatten(root)
	}
	return columns, format.AssignNames(columns, key)
}

// gathered is what one column is made from: the shapes at the spellings of a dotted path.
type gathered struct {
	path                             []string
	guess                            scalar.Guess
	count                            int
	hasFields, plain, tooWide, apart bool
}

// spelling is a shape with its path.
type spelling struct {
	*shape.Shape
	path   []string
	dotted string
}

func appendSpellings(all []spelling, parent spelling) []spelling {
	for _, name := range parent.Keys {
		field := spelling{parent.Field(name), append(slices.Clip(parent.path), name), parent.dotted + name + "."}
		all = appendSpellings(append(all, field), field)
	}
	return all
}

func gather(root *shape.Shape) []*gathered {
	spellings, apart := appendSpellings(nil, spelling{Shape: root}), map[string]bool{}
	for _, s := range spellings {
		if s.Apart {
			apart[s.dotted] = true
		}
	}
	var all []*gathered
	byPath := map[string]*gathered{}
	for _, s := range spellings {
		g := byPath[s.dotted]
		if g == nil || apart[s.dotted] {
			g = &gathered{path: s.path, apart: apart[s.dotted]}
			all, byPath[s.dotted] = append(all, g), g
		}
		g.guess.Merge(s.Guess)
		g.count += s.Objects + s.Others
		g.hasFields, g.plain, g.tooWide = g.hasFields || len(s.Keys) > 0, g.plain || s.Others > 0, g.tooWide || s.TooWide
	}
	return all
}

// flatten gives a column for each path. That of an object with fields is hidden, unless
// other values are mixed with the objects.
func flatten(root *shape.Shape) []schema.Column {
	var columns, wholes []schema.Column
	for _, g := range gather(root) {
		c := g.guess.Column(g.path)
		c.Count = g.count
		if g.apart {
			c.Seen |= schema.Apart
		}
		switch {
		case g.tooWide:
			c.Seen = c.Seen&^schema.Object | schema.Map
			columns = append(columns, c)
		case g.hasFields && !g.plain:
			c.Whole, c.Hidden = true, true
			wholes = append(wholes, c)
		default:
			columns = append(columns, c)
		}
	}
	return append(columns, wholes...)
}
