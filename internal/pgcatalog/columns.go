package pgcatalog

import (
	"context"
	"maps"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/schema"
)

// describer makes the rows of a table that lists columns, in two parts: what is
// known of the table without a sample, and the rest.
type describer struct {
	table  func(*Catalog, *relation) row
	column func(*Catalog, attribute) row
}

var describers = map[string]describer{
	"pg_catalog.pg_attribute": {
		func(_ *Catalog, r *relation) row { return row{"attrelid": r.oid} },
		attributeRow,
	},
	"information_schema.columns": {
		func(c *Catalog, r *relation) row {
			return row{"table_catalog": c.client.Database, "table_schema": r.Schema, "table_name": r.Name}
		},
		columnRow,
	},
}

const cCollationOID = 950

// attribute is a column that SELECT * gives.
type attribute struct {
	schema.Column
	of     *relation
	number int16
	typ    row // of pg_type
}

func (t *Table) describe(ctx context.Context, relations []*relation, emit func(row)) error {
	d := describers[t.relation.qualified()]
	var topics []bridge.TableInfo
	for _, r := range relations {
		if t.outline {
			outline := d.table(t.catalog, r)
			outline[subject] = r.qualified()
			emit(outline)
		} else if r.columns == nil {
			topics = append(topics, r.TableInfo)
		}
	}
	if t.outline {
		return nil
	}
	var sampled [][]schema.Column
	if topics != nil {
		var err error
		sampled, err = t.catalog.tables.Columns(ctx, topics)
		if err != nil {
			return err
		}
	}
	for _, r := range relations {
		columns, table := r.columns, d.table(t.catalog, r)
		if columns == nil {
			columns, sampled = sampled[0], sampled[1:]
		}
		for i, number := range attributeNumbers(columns) {
			if c := columns[i]; !c.Hidden {
				described := d.column(t.catalog, attribute{Column: c, of: r, number: number, typ: r.typeOf(i, c)})
				maps.Copy(described, table)
				emit(described)
			}
		}
	}
	return nil
}

// typeOf returns a column's row of pg_type.
func (r *relation) typeOf(i int, c schema.Column) row {
	if r.types == nil {
		return typesByOID()[pgoid.For(c.Type).OID]
	}
	typ := typesByOID()[r.types[i].OID]
	if r.types[i].Array {
		return typesByOID()[uint32(typ.number("typarray"))]
	}
	return typ
}

func (a attribute) isArray() bool { return a.typ.text("typcategory") == "A" }

// collation is 0 for a type that has none. All text in PostgreSQL's own tables is in C.
func (a attribute) collation() int64 {
	own := a.typ.number("typcollation")
	if own != 0 && a.of.isBuiltIn() {
		return cCollationOID
	}
	return own
}

func attributeRow(_ *Catalog, a attribute) row {
	dimensions := 0
	if a.isArray() {
		dimensions = 1
	}
	return row{
		"attname": a.Name, "attnum": a.number, "atttypid": a.typ.oid(), "attlen": a.typ["typlen"],
		"atttypmod": pgoid.Modifier(a.Precision, a.Scale), "attnotnull": a.NotNull, "attislocal": true,
		"attstattarget": -1, "attcacheoff": -1, "attbyval": a.typ["typbyval"], "attalign": a.typ["typalign"],
		"attstorage": a.typ["typstorage"], "attcollation": a.collation(), "attndims": dimensions,
	}
}

func columnRow(c *Catalog, a attribute) row {
	r := row{
		"column_name": a.Name, "ordinal_position": a.number, "is_nullable": yesOrNo(!a.NotNull), "data_type": a.typ[sqlName],
		"udt_catalog": c.client.Database, "udt_schema": system, "udt_name": a.typ["typname"], "dtd_identifier": strconv.Itoa(int(a.number)),
		"is_self_referencing": "NO", "is_identity": "NO", "identity_cycle": "NO", "is_generated": "NEVER",
		"is_updatable": yesOrNo(a.of.Writable),
	}
	for _, m := range measures {
		r[m.column] = m.of(a.typ.oid(), int64(pgoid.Modifier(a.Precision, a.Scale)))
	}
	if a.isArray() {
		r["data_type"] = "ARRAY"
	}
	if a.collation() == cCollationOID {
		r["collation_catalog"], r["collation_schema"], r["collation_name"] = c.client.Database, system, "C"
	}
	return r
}

func yesOrNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}
