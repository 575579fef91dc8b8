package pgcatalog

import "slices"

// Has reports that a bare name means a table of pg_catalog.
func Has(name string) bool {
	return slices.ContainsFunc(builtIn(), func(r *relation) bool { return r.Schema == system && r.Name == name })
}
