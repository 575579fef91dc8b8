package pgcatalog

import "slices"

// Has reports that a bare name means a table of pg_catalog.
func Has(name string) bool {
	return slices.ContainsFunc(builtIn(), func(r *relation) bool { return r.Schema == system && r.Name == name })
}

// definition returns the query of a view as PostgreSQL frames it, or nil.
func (r *relation) definition() any {
	if r.Query == "" {
		return nil
	}
	return " " + r.Query + ";"
}

func viewDefinition(c *Catalog, a arguments) any {
	if r := c.relationOf(a[0]); r != nil {
		return r.definition()
	}
	return nil
}
