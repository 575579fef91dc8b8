package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// trueTypeColumns has the functions of information_schema that take a whole row of
// pg_attribute and one of pg_type, to look through a domain. As there are no domains,
// each gives a column of the first.
var trueTypeColumns = map[string]string{"_pg_truetypid": "atttypid", "_pg_truetypmod": "atttypmod"}

func (b *binder) trueType(e *sqlparse.Func, s *scope) *Expr {
	misuse := sqlerr.TypeMismatch.New("%s takes a row of pg_attribute and one of pg_type", e.Name).
		WithCode("42883").WithHint("write %s(a.*, t.*)", e.Name).At(e.Pos)
	if len(e.Args) != 2 {
		fail(misuse)
	}
	columnOf := func(row sqlparse.Expr, name string) sqlparse.Expr {
		var table []sqlparse.Name
		switch row := row.(type) {
		case *sqlparse.Star:
			table = row.Table
		case *sqlparse.Column:
			table = row.Parts
		}
		if table == nil {
			fail(misuse)
		}
		return &sqlparse.Column{At: e.At, Parts: append(slices.Clip(table), sqlparse.Name{Text: name, Pos: e.Pos})}
	}
	// An outer join may have found no type.
	hasType := &sqlparse.Is{At: e.At, X: columnOf(e.Args[1], "typtype"), What: "null", Not: true}
	return b.expr(&sqlparse.Case{At: e.At, When: []sqlparse.Expr{hasType}, Then: []sqlparse.Expr{columnOf(e.Args[0], trueTypeColumns[e.Name])}}, s)
}
