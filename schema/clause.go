package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// declarationSyntax matches one entry of a list of columns: a name, quoted or bare, and a type.
var declarationSyntax = regexp.MustCompile(`^\s*("(?:[^"]|"")+"|[^\s",]+)\s+([^,(]+(?:\([^)]*\))?)\s*(?:,|$)`)

// ParseColumns reads the property Columns, such as price DOUBLE, "unit name" TEXT.
func ParseColumns(text string) ([]Column, error) {
	var columns []Column
	seen := map[string]bool{}
	for strings.TrimSpace(text) != "" {
		m := declarationSyntax.FindStringSubmatch(text)
		if m == nil || strings.TrimSpace(m[2]) == "" {
			return nil, errors.New("must be names with types, as in 'price DOUBLE, coupon TEXT'")
		}
		name := m[1]
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		c := Column{Name: name, Path: strings.Split(name, ".")}
		if err := c.setType(m[2]); err != nil {
			e := sqlerr.From(err, sqlerr.File)
			return nil, fmt.Errorf("must have known types (%s; %s)", e.Message, e.Hint)
		}
		switch lower := strings.ToLower(name); {
		case slices.Contains(MetaNames, lower):
			return nil, fmt.Errorf("must name only fields (%s is metadata)", lower)
		case seen[lower]:
			return nil, fmt.Errorf("must name each column once (it has %q twice)", name)
		case len(columns) == MaxColumns:
			return nil, fmt.Errorf("must have at most %d columns", MaxColumns)
		}
		columns, text, seen[strings.ToLower(name)] = append(columns, c), text[len(m[0]):], true
	}
	return columns, nil
}

var bareName = regexp.MustCompile(`^[\pL\pN_.]+$`)

// ColumnsClause returns the entry of WITH that declares the columns.
func ColumnsClause(columns []Column) string {
	entries := make([]string, len(columns))
	for i, c := range columns {
		name := c.Name
		if !bareName.MatchString(name) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		entries[i] = name + " " + c.typeName()
	}
	return "Columns = '" + strings.ReplaceAll(strings.Join(entries, ", "), "'", "''") + "'"
}
