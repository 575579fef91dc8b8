package pgcatalog

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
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
	if m := modifier.Int - 4; t.oid() == pgoid.Numeric && !modifier.Null && m >= 0 {
		return fmt.Sprintf("numeric(%d,%d)", m>>16, m&0xffff)
	}
	return t.text(sqlName)
}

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
