package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// bareFormats has, for a type, the format of a message or a key that is one such value.
var bareFormats = map[batch.Type]string{
	batch.Text: "String", batch.Bytea: "Binary", batch.Bigint: "Long", batch.Double: "Double", batch.Boolean: "Boolean",
}

// declareColumns gives the file the columns of CREATE TABLE t (...).
func (c *creation) declareColumns() error {
	var columns []schema.Column
	for _, d := range c.parsed.Columns {
		column, err := c.declared(d)
		switch {
		case err != nil:
			return at(err, d.Name.Pos)
		case column.Name != c.st.cfg.MessageKeyColumn:
			columns = append(columns, column)
		case bareFormats[column.Type] == "" || column.NotNull || c.file.Key.Format != "":
			return sqlerr.Unsupported.New("%s is the message's key, and cannot be declared so", column.Name).At(d.Name.Pos).
				WithHint("declare it once, without NOT NULL, as TEXT, BYTEA, BIGINT, DOUBLE PRECISION or BOOLEAN")
		default:
			c.file.Key.Format = bareFormats[column.Type]
		}
	}
	return c.setColumns(columns)
}

func (c *creation) declared(d sqlparse.ColumnDefinition) (schema.Column, error) {
	column := schema.Column{Name: d.Name.Folded(), NotNull: d.NotNull}
	target, known := function.TargetNamed(d.Type.Name)
	switch {
	case d.Type.Array:
		return column, sqlerr.Unsupported.New("column %q is an array, which a table cannot declare", column.Name).WithHint("make it JSON")
	case strings.Contains(d.Type.Name, "serial"):
		return column, sqlerr.Unsupported.New("column %q is %s, and nothing would number it", column.Name, d.Type.Name).
			WithHint("make it BIGINT and give it values; _partition and _offset tell rows apart")
	case !known:
		return column, sqlerr.Unsupported.New("there is no type %s", d.Type.Name).WithCode("42704").
			WithHint("use BOOLEAN, BIGINT, DOUBLE PRECISION, NUMERIC, TEXT, BYTEA, DATE, TIME, TIMESTAMP, TIMESTAMPTZ, UUID or JSON")
	}
	fit, err := target.Fit(d.Type.Mods)
	if err != nil {
		return column, err
	}
	column.Type = target.Type.Base
	switch {
	case d.Type.Mods == nil, column.Type == batch.Double:
	case column.Type == batch.Decimal:
		column.Precision, column.Scale = int(fit.Result.Precision), int(fit.Result.Scale)
	default:
		c.st.notify("column %q is plain %s: its values are kept whole, whatever their size", column.Name, column.Type)
	}
	return column, nil
}

// takeColumns gives the file the columns of the SELECT. As in an INSERT, the key
// stays the key, and the rest of the metadata that * gives is left behind.
func (c *creation) takeColumns(given []batch.Column) error {
	var columns []schema.Column
	key := c.st.cfg.MessageKeyColumn
	for i, g := range given {
		if i < len(c.parsed.Names) {
			g.Name = c.parsed.Names[i].Folded()
		}
		if c.parsed.Names != nil && i == len(c.renamed) {
			c.renamed = append(c.renamed, sqlparse.Name{Text: g.Name, Quoted: true})
		}
		switch {
		case g.Name == "?column?":
			return sqlerr.Syntax.New("column %d of the SELECT has no name", i+1).WithHint("give it one with AS")
		case g.Name == key, g.Name == tombstoneColumn, strings.HasPrefix(g.Name, key+"."):
		case slices.Contains(starMetadata, g.Name) && c.parsed.Names == nil && hasStar(c.parsed.Query):
		default:
			columns = append(columns, schema.Column{Name: g.Name, Type: cmp.Or(g.Type, batch.Text), Precision: g.Precision, Scale: g.Scale})
		}
	}
	return c.setColumns(columns)
}

var starMetadata = []string{schema.Partition, schema.Offset, schema.Timestamp}

func hasStar(q *sqlparse.Query) bool {
	switch {
	case q.Inner != nil:
		return hasStar(q.Inner)
	case q.SetOp != nil:
		return hasStar(q.SetOp.Left)
	}
	return q.Select != nil && q.Select.HasStar()
}

func (c *creation) setColumns(columns []schema.Column) error {
	if len(columns) == 0 {
		return sqlerr.InvalidArgument.New("the table would have no column but metadata").WithHint("give it one, or CALL CreateTopic(...)")
	}
	names := map[string]bool{}
	for _, column := range columns {
		name := strings.ToLower(column.Name)
		switch {
		case slices.Contains(schema.MetaNames, name):
			return sqlerr.InvalidArgument.New("every table has a column %s of its own", name).WithCode("42701").
				WithHint("leave it out, or give it another name")
		case names[name]:
			return sqlerr.Syntax.New("column %q is given twice", column.Name).WithCode("42701").WithHint("names must differ by more than case")
		case column.Type == batch.Interval:
			return sqlerr.Unsupported.New("column %q is an INTERVAL, which a table cannot declare", column.Name).
				WithHint("make it TEXT, or a number of seconds")
		}
		names[name] = true
	}
	c.file.Value.Columns = columns
	return c.layOut(names)
}

// layOut says where each column is in a message. names are theirs in lower case.
func (c *creation) layOut(names map[string]bool) error {
	value := &c.file.Value
	switch value.Format {
	case "JSON", "XML":
		for i, column := range value.Columns {
			if column.Type == batch.JSON && value.Format == "XML" {
				return sqlerr.Unsupported.New("column %q is JSON, whose types XML would not keep", column.Name).WithHint("make it TEXT, or use another format")
			}
			value.Columns[i].Path = nestedPath(column.Name, names)
			if column.Name == "schema" && names["payload"] {
				// Under its own name, it would make a row pass for Kafka Connect's envelope.
				value.Columns[i].Path = []string{freeName("schema_", names)}
			}
		}
	case "Avro":
		value.LayOutAvro(c.file.Table)
	case "CSV":
		// Nothing is left for a sample to decide, since some rows would mislead it.
		value.CsvHeader, value.CsvDelimiter, value.CsvQuote, value.CsvDecimal = "True", ",", `"`, "Point"
		for i := range value.Columns {
			value.Columns[i].Path = []string{value.Columns[i].Name}
		}
	default:
		if only := value.Columns[0]; len(value.Columns) > 1 || only.NotNull || bareFormats[only.Type] != value.Format {
			return sqlerr.Unsupported.New("these columns cannot be declared in the format %s", value.Format).
				WithHint("use JSON, CSV, XML or Avro; String, Binary, Long, Double and Boolean take one column of their type, without NOT NULL")
		}
	}
	return nil
}

func freeName(name string, taken map[string]bool) string {
	for taken[name] {
		name += "_"
	}
	return name
}

// nestedPath makes a.b a field of the object a, unless a is a column itself.
func nestedPath(name string, names map[string]bool) []string {
	path := strings.Split(name, ".")
	for n := 1; n < len(path); n++ {
		if path[n-1] == "" || path[n] == "" || names[strings.ToLower(strings.Join(path[:n], "."))] {
			return []string{name}
		}
	}
	return path
}
