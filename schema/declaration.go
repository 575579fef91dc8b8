package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxPrecision is PostgreSQL's limit for a declared DECIMAL.
const maxPrecision = 1000

// declaration is a column as a schema file spells it.
type declaration struct {
	Name    string          `json:"name"`
	Type    string          `json:"type"`
	Path    json.RawMessage `json:"path"`
	Hidden  bool            `json:"hidden,omitempty"`
	NotNull bool            `json:"notNull,omitempty"`
}

// MarshalJSON writes the column as a schema file spells it.
func (c Column) MarshalJSON() ([]byte, error) {
	path, err := json.Marshal(append([]string{}, c.Path...))
	if err != nil {
		return nil, err
	}
	return json.Marshal(declaration{Name: c.Name, Type: c.typeName(), Path: path, Hidden: c.Hidden, NotNull: c.NotNull})
}

func (c *Column) typeName() string {
	if c.Type == batch.Decimal && c.Precision > 0 {
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
	}
	return c.Type.String()
}

// UnmarshalJSON reads a column of a schema file. Its path is a list of names,
// or names joined by dots, and is the column's own name when left out.
func (c *Column) UnmarshalJSON(data []byte) error {
	var d declaration
	if err := unmarshalStrictly(data, &d); err != nil {
		return err
	}
	if d.Name == "" {
		return sqlerr.File.New(`a column has no "name"`)
	}
	*c = Column{Name: d.Name, Hidden: d.Hidden, NotNull: d.NotNull}
	if dotted := d.Name; d.Path == nil || json.Unmarshal(d.Path, &dotted) == nil {
		if dotted != "" {
			c.Path = strings.Split(dotted, ".")
		}
	} else if json.Unmarshal(d.Path, &c.Path) != nil {
		return sqlerr.File.New("column %q has a bad path", d.Name).WithHint(`write "a.b" or ["a", "b"]`)
	}
	if len(c.Path) == 0 {
		c.Path = nil
	}
	return c.setType(d.Type)
}

var (
	typeSyntax  = regexp.MustCompile(`^\s*([A-Z][A-Z0-9 ]*?)\s*(?:\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\))?\s*$`)
	typeAliases = map[string]string{
		"BOOL": "BOOLEAN", "INT": "BIGINT", "INTEGER": "BIGINT", "LONG": "BIGINT", "FLOAT": "DOUBLE",
		"DOUBLE PRECISION": "DOUBLE", "NUMERIC": "DECIMAL", "VARCHAR": "TEXT", "STRING": "TEXT",
		"BYTES": "BYTEA", "JSONB": "JSON", "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ",
	}
)

func (c *Column) setType(text string) error {
	var name, precision, scale string
	if m := typeSyntax.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		name, precision, scale = m[1], m[2], m[3]
	}
	t, ok := batch.TypeNamed(cmp.Or(typeAliases[name], name))
	if !ok || t == batch.Interval {
		var known []string
		for t := batch.Boolean; t < batch.Interval; t++ {
			known = append(known, t.String())
		}
		return sqlerr.File.New("column %q has the unknown type %q", c.Name, text).
			WithHint("use one of %s", strings.Join(known, ", ")).Suggest(text, known)
	}
	c.Type = t
	if precision == "" {
		return nil
	}
	if t != batch.Decimal {
		return sqlerr.File.New("column %q: the type %s takes no size", c.Name, t).WithHint("write %s alone", t)
	}
	c.Precision, _ = strconv.Atoi(precision)
	c.Scale, _ = strconv.Atoi(scale)
	if c.Precision < 1 || c.Precision > maxPrecision || c.Scale > c.Precision {
		return sqlerr.File.New("column %q has the impossible type %s", c.Name, text).
			WithHint("the precision is from 1 to %d, and the scale is at most the precision", maxPrecision)
	}
	return nil
}
