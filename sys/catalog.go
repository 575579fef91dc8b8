package sys

import (
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/schema"
)

var catalogs = &Table{
	Name: "sys_catalogs", Description: "The one catalog.",
	Columns: []schema.Column{text("CatalogName")},
	fill: func(_ context.Context, _ Engine, _ needs, out *batch.Batch) error {
		out.AppendRow(str(Catalog))
		return nil
	},
}

var schemas = &Table{
	Name: "sys_schemas", Description: "The schemas in which tables appear.",
	Columns: []schema.Column{text("CatalogName"), text("SchemaName"), text("Description")},
	fill: func(_ context.Context, _ Engine, _ needs, out *batch.Batch) error {
		out.AppendRow(str(Catalog), str("public"), str("Topics, decoded."))
		out.AppendRow(str(Catalog), str("latest"), str("The last message of each key."))
		out.AppendRow(str(Catalog), str("raw"), str("Topics, undecoded."))
		out.AppendRow(str(Catalog), str(Schema), str("System tables."))
		return nil
	},
}

var tables = &Table{
	Name: "sys_tables", Description: "Topics, views, and tables declared in schema files. It samples nothing.",
	Columns: []schema.Column{
		text("CatalogName"), text("SchemaName"), text("TableName"), text("TableType"), text("Description"), boolean("IsUpdateable"),
	},
	fill: func(ctx context.Context, e Engine, _ needs, out *batch.Batch) error {
		list, err := e.List(ctx)
		for _, t := range list {
			kind := "TABLE"
			switch {
			case t.Schema == Schema:
				continue
			case t.Schema == "latest", t.IsView:
				kind = "VIEW"
			}
			out.AppendRow(str(Catalog), str(t.Schema), str(t.Name), str(kind), str(t.Description), batch.OfBool(t.Writable))
		}
		return err
	},
}

var tableColumns = &Table{
	Name: "sys_tablecolumns", Description: "The columns of the tables in schema public. With TableName = '...' it samples that table alone.",
	Columns: []schema.Column{
		text("CatalogName"), text("SchemaName"), text("TableName"), text("ColumnName"), text("DataTypeName"), number("Ordinal"),
		boolean("IsNullable"), boolean("IsHidden"), text("Path"), number("NumericPrecision"), number("NumericScale"),
	},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		list, err := e.List(ctx)
		if err != nil {
			return err
		}
		named := need.choice("TableName")
		list = slices.DeleteFunc(list, func(t bridge.TableInfo) bool {
			return t.Schema != "public" || !named.Keeps(t.Name)
		})
		described, err := e.Columns(ctx, list)
		for i, cols := range described {
			// With whole objects last, the columns of SELECT * have no gaps in their ordinals.
			wholes := slices.DeleteFunc(slices.Clone(cols), func(c schema.Column) bool { return !c.Whole })
			for ordinal, c := range append(schema.WithoutWholes(cols), wholes...) {
				precision, scale := -1, -1
				if c.Precision > 0 {
					precision, scale = c.Precision, c.Scale
				}
				out.AppendRow(str(Catalog), str(list[i].Schema), str(list[i].Name), str(c.Name), str(c.Type.String()), num(ordinal+1),
					batch.OfBool(!c.NotNull), batch.OfBool(c.Hidden), str(strings.Join(c.Path, "/")), num(precision), num(scale))
			}
		}
		return err
	},
}

var procedureList = &Table{
	Name: "sys_procedures", Description: "What CALL can run.",
	Columns: []schema.Column{text("ProcedureName"), text("Description")},
	fill: func(_ context.Context, _ Engine, _ needs, out *batch.Batch) error {
		for _, p := range procedures.All() {
			out.AppendRow(str(p.Name), str(p.Description))
		}
		return nil
	},
}

var procedureParameters = &Table{
	Name: "sys_procedureparameters", Description: "Each procedure's parameters (Direction IN) and result columns (OUT).",
	Columns: []schema.Column{
		text("ProcedureName"), text("ColumnName"), text("Direction"), text("DataTypeName"), number("Ordinal"),
		boolean("IsRequired"), text("Description"),
	},
	fill: func(_ context.Context, _ Engine, _ needs, out *batch.Batch) error {
		for _, p := range procedures.All() {
			for i, in := range p.Params {
				out.AppendRow(str(p.Name), str(in.Name), str("IN"), str(in.Type.String()), num(i+1), batch.OfBool(in.Required), str(in.Description))
			}
			for i, c := range p.Columns {
				out.AppendRow(str(p.Name), str(c.Name), str("OUT"), str(c.Type.String()), num(i+1), batch.OfBool(false), str(""))
			}
		}
		return nil
	},
}
