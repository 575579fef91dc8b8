package pgcatalog

import (
	"embed"
	"encoding/csv"
	"io/fs"
	"maps"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// static has a file for each table whose rows are PostgreSQL's own. static.sql writes them.
//
//go:embed static
var static embed.FS

// staticRows has those rows, by the table's qualified name.
var staticRows = sync.OnceValue(func() map[string][]row {
	tables := map[string][]row{}
	for _, r := range builtIn() {
		if text, err := fs.ReadFile(static, "static/"+r.Name+".csv"); err == nil {
			tables[r.qualified()] = parseStatic(r, string(text))
		}
	}
	return tables
})

// parseStatic reads a file of static. An empty field is NULL. The files are part of
// the program, and a test compares their every value, so errors are not expected.
func parseStatic(r *relation, text string) (rows []row) {
	types := map[string]batch.Type{}
	for _, c := range r.columns {
		types[c.Name] = c.Type
	}
	records, _ := csv.NewReader(strings.NewReader(text)).ReadAll()
	for _, record := range records[1:] {
		values := row{}
		for i, name := range records[0] {
			if record[i] == "" {
				continue
			}
			values[name] = record[i]
			if t, ok := types[name]; ok && t != batch.Text {
				values[name], _ = batch.Parse(t, []byte(record[i]))
			}
		}
		rows = append(rows, values)
	}
	return rows
}

// emitStatic gives copies, since a scan adds to the rows that it gets.
func emitStatic(rows []row, emit func(row)) {
	for _, r := range rows {
		emit(maps.Clone(r))
	}
}

func (r row) oid() uint32 { return uint32(r.number("oid")) }

func (r row) number(column string) int64 {
	v, _ := r[column].(batch.Value)
	return v.Int
}

func (r row) text(column string) string {
	s, _ := r[column].(string)
	return s
}

// staticByOID indexes a static table on first need.
func staticByOID(table string) func() map[uint32]row {
	return sync.OnceValue(func() map[uint32]row {
		byOID := map[uint32]row{}
		for _, r := range staticRows()[table] {
			byOID[r.oid()] = r
		}
		return byOID
	})
}
