package pgcatalog

import (
	_ "embed" // for types.txt
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
)

func arrayOf(element pgoid.Type) pgoid.Type {
	return pgoid.Type{OID: element.Array, Name: "_" + element.Name, SQLName: element.SQLName + "[]", Size: -1, Category: 'A'}
}

// allTypes lists each type that we know, and its array.
var allTypes = func() (all []pgoid.Type) {
	for _, t := range pgoid.Types {
		all = append(all, t, arrayOf(t))
	}
	return all
}()

//go:embed types.txt
var typesText string

// namedTypes adds PostgreSQL's other built-in types, which have a name and an OID here, but
// no values and no row in pg_type. A line has the OID, the array's OID and both names.
var namedTypes = sync.OnceValue(func() []pgoid.Type {
	all := slices.Clone(allTypes)
	for line := range strings.Lines(typesText) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 4)
		oid, _ := strconv.ParseUint(fields[0], 10, 32)
		array, _ := strconv.ParseUint(fields[1], 10, 32)
		t := pgoid.Type{OID: uint32(oid), Array: uint32(array), Name: fields[2], SQLName: fields[3]}
		all = append(all, t)
		if t.Array != 0 {
			all = append(all, arrayOf(t))
		}
	}
	return all
})

// typeFunctions are the columns of pg_type that name a function, with the end of that name.
var typeFunctions = []struct{ column, suffix string }{
	{"typinput", "in"}, {"typoutput", "out"}, {"typreceive", "recv"}, {"typsend", "send"},
}

// procedure is a row of pg_proc. Clients tell an array by the name of its functions.
type procedure struct {
	oid  uint32
	name string
}

func typeFunction(t pgoid.Type, i int) procedure {
	const first = 20000
	if t.Category == 'A' {
		return procedure{first + uint32(i), "array_" + typeFunctions[i].suffix}
	}
	return procedure{first + 4*t.OID + uint32(i), t.Name + typeFunctions[i].suffix}
}

var procedures = func() (all []procedure) {
	for _, t := range append([]pgoid.Type{{Category: 'A'}}, pgoid.Types...) {
		for i := range typeFunctions {
			all = append(all, typeFunction(t, i))
		}
	}
	return all
}()

func storage(t pgoid.Type) string {
	if t.Size < 0 {
		return "x"
	}
	return "p"
}

func collation(t pgoid.Type) uint32 {
	if t.Category == 'S' {
		return collationOID
	}
	return 0
}

func typeRows(_ *Catalog, emit func(row)) {
	for _, t := range allTypes {
		element, _ := pgoid.Element(t.OID)
		r := row{
			"oid": t.OID, "typname": t.Name, "typnamespace": namespaces[system], "typowner": userOID, "typlen": t.Size,
			"typbyval": t.Size > 0 && t.Size <= 8, "typtype": "b", "typcategory": string(t.Category), "typisdefined": true,
			"typdelim": ",", "typelem": element.OID, "typarray": t.Array, "typalign": "i", "typstorage": storage(t),
			"typtypmod": -1, "typcollation": collation(t),
		}
		for i, f := range typeFunctions {
			r[f.column] = typeFunction(t, i).oid
		}
		emit(r)
	}
}

func procedureRows(_ *Catalog, emit func(row)) {
	for _, p := range procedures {
		emit(row{
			"oid": p.oid, "proname": p.name, "pronamespace": namespaces[system], "proowner": userOID, "prokind": "f",
			"provolatile": "i", "proparallel": "s", "prorettype": pgoid.Bytea, "prosrc": p.name,
		})
	}
}

// formatType is format_type.
func formatType(oid, modifier batch.Value) string {
	for _, t := range namedTypes() {
		if int64(t.OID) != oid.Int {
			continue
		}
		if m := modifier.Int - 4; t.OID == pgoid.Numeric && !modifier.Null && m >= 0 {
			return fmt.Sprintf("numeric(%d,%d)", m>>16, m&0xffff)
		}
		return t.SQLName
	}
	return "???"
}

func typeNamed(name string) (uint32, bool) {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), system+".")
	for _, t := range namedTypes() {
		if t.Name == strings.Trim(name, `"`) || t.SQLName == name {
			return t.OID, true
		}
	}
	return 0, false
}
