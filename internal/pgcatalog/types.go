package pgcatalog

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
)

// pg_type lists all of PostgreSQL's built-in types, though we have values only of those
// in pgoid. Clients choose how to decode a type by the names of its functions in pg_proc.
var (
	typesByOID      = staticByOID("pg_catalog.pg_type")
	proceduresByOID = staticByOID("pg_catalog.pg_proc")
)

// sqlName is a column that only the file of pg_type has: bigint, where typname is int8.
const sqlName = "format_type"

// formatType is format_type.
func formatType(oid, modifier batch.Value) string {
	t := typesByOID()[uint32(oid.Int)]
	if t == nil {
		return "???"
	}
	name, m := t.text(sqlName), modifier.Int
	if t.text("typstorage") != "p" && t.number("typelem") != 0 {
		return formatType(batch.OfInt(t.number("typelem")), modifier) + "[]"
	}
	switch typ := t.oid(); {
	case modifier.Null:
	case m < 0 && typ == pgoid.BPChar: // character would mean character(1)
		return "bpchar"
	case m < 0 && typ == bitOID:
		return `"bit"`
	case m < 0:
	case typ == pgoid.Numeric:
		return fmt.Sprintf("numeric(%d,%d)", numericPrecision(typ, m), numericScale(typ, m))
	case maxLength(typ, m) != nil:
		return fmt.Sprintf("%s(%d)", name, maxLength(typ, m))
	case strings.Contains(name, " with"):
		return strings.Replace(name, " with", fmt.Sprintf("(%d) with", m), 1)
	}
	return name
}

// typeText is a regtype as text.
func typeText(oid int64) string { return formatType(batch.OfInt(oid), batch.NullOf(batch.Bigint)) }

func typeNamed(name string) (uint32, bool) {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), system+".")
	for oid, t := range typesByOID() {
		if t.text("typname") == strings.Trim(name, `"`) || t.text(sqlName) == name {
			return oid, true
		}
	}
	return 0, false
}

func procedureNamed(name string) (uint32, bool) {
	for oid, p := range proceduresByOID() {
		if p.text("proname") == name {
			return oid, true
		}
	}
	return 0, false
}

// resultOf is pg_get_function_result.
func resultOf(_ *Catalog, a arguments) any {
	p := proceduresByOID()[uint32(as(batch.Bigint, a[0]).Int)]
	if p == nil {
		return nil
	}
	return typeText(p.number("prorettype"))
}

// argumentsOf is pg_get_function_arguments. Those in our pg_proc have no names or defaults.
func argumentsOf(_ *Catalog, a arguments) any {
	p := proceduresByOID()[uint32(as(batch.Bigint, a[0]).Int)]
	if p == nil {
		return nil
	}
	types, err := function.Elements(batch.OfText(p.text("proargtypes")), batch.Bigint)
	if err != nil {
		return err
	}
	names := make([]string, len(types))
	for i, oid := range types {
		names[i] = typeText(oid.Int)
	}
	return strings.Join(names, ", ")
}
