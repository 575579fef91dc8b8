package pgcatalog

import (
	_ "embed" // for relations.txt
	"strconv"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
)

//go:embed relations.txt
var relationsText string

// The schemas that PostgreSQL itself has.
const (
	system      = "pg_catalog"
	information = "information_schema"
	public      = "public"
)

// relation is a table or view that the catalog lists.
type relation struct {
	bridge.TableInfo
	oid  uint32
	kind string // relkind
	// columns and types are set for the catalog's own relations.
	columns []schema.Column
	types   []sqltype.Type
}

func (r *relation) qualified() string { return r.Schema + "." + r.Name }

func (r *relation) isBuiltIn() bool { return r.Schema == system || r.Schema == information }

// visible reports whether the name needs no schema.
func (r *relation) visible() bool { return r.Schema == public || r.Schema == system }

// Each relation also has these hidden columns. subject, which SQL cannot name,
// is the qualified name of the table that a row of columns is about.
const (
	tableOID = "tableoid"
	subject  = "\x00subject"
)

// builtIn returns the catalog's own relations.
var builtIn = sync.OnceValue(func() (all []*relation) {
	for line := range strings.Lines(relationsText) {
		all = append(all, parseRelation(line))
	}
	return all
})

// functionTables are called in FROM, and not listed.
var functionTables = []*relation{parseRelation("pg_catalog.pg_get_keywords() 0 v word:text catcode:char catdesc:text")}

func parseRelation(line string) *relation {
	fields := append(strings.Fields(line), tableOID+":oid", "xmin:oid!", subject+":text")
	oid, _ := strconv.ParseUint(fields[1], 10, 32)
	r := &relation{oid: uint32(oid), kind: fields[2]}
	r.Schema, r.Name, _ = strings.Cut(fields[0], ".")
	for i, field := range fields[3:] {
		field, notNull := strings.CutSuffix(field, "!")
		name, typeName, _ := strings.Cut(field, ":")
		typeName, array := strings.CutPrefix(typeName, "_")
		typ := sqltype.Type{Base: batch.Bigint, OID: sqltype.ReferenceNamed(typeName), Array: array}
		for _, known := range pgoid.Types {
			if known.Name == typeName {
				typ.Base, typ.OID = known.Held, known.OID
			}
		}
		r.types = append(r.types, typ)
		r.columns = append(r.columns, schema.Column{Name: name, Type: typ.Held(), NotNull: notNull, Hidden: i+6 >= len(fields)})
	}
	return r
}
