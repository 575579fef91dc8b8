package table

import (
	"context"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// Find returns the name of the table that a name in SQL means. It samples nothing.
func (v *View) Find(ctx context.Context, parts []sqlparse.Name, catalogs []string) (string, error) {
	r, err := v.find(ctx, readings(parts, catalogs), parts[0].Pos)
	return r.name, err
}

// Unqualified returns a name without its catalog and schema, and the kind of table that the schema holds.
func Unqualified(parts []sqlparse.Name, catalogs []string) (sqlparse.Name, Kind) {
	all := readings(parts, catalogs)
	r := all[len(all)-1]
	return sqlparse.Name{Text: r.name, Quoted: r.quoted, Pos: parts[0].Pos}, r.kind
}
