package translate

import (
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/analytics/internal/catalog"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// Scan is one mention of a table in a query.
type Scan struct {
	Source bridge.Source
	Types  []sqltype.Type
	// Used lists the columns that the query names or passes on.
	Used []int
	// Star is set if * stands for its columns.
	Star bool
	// Catalog is the Source again, if that is a table of pg_catalog or
	// information_schema. Subjects, unless "", is then a query for the tables
	// that it must describe.
	Catalog  *catalog.Table
	Subjects string

	flows []*flow
}

// Bounds returns what holds of every message that the query needs.
func (s *Scan) Bounds() narrow.Bounds {
	bounds, first := narrow.All(), true
	for _, f := range s.flows {
		if f.split {
			continue
		} else if first {
			bounds, first = f.bounds, false
		} else {
			bounds = bounds.Or(f.bounds)
		}
	}
	return bounds
}

func (t *translator) namedTable(f *syntax.From, s *scope) *table {
	parts := f.Table.Parts
	if c := s.findCTE(dotted(parts)); c != nil && !f.Table.IsCall {
		return t.readCTE(c)
	}
	var tab *table
	if t.catalog != nil && !f.Table.IsCall {
		found, err := t.catalog.Table(mapped(parts, syntax.Folded))
		if err != nil {
			failAt(err, f.Pos)
		} else if found != nil {
			tab = t.scanCatalog(found)
		}
	}
	if tab == nil {
		source, err := t.query.Tables.Open(t.ctx, f.Table)
		if err != nil {
			failAt(err, f.Pos)
		}
		t.costly++
		if tab = t.scan(&Scan{Source: source, Types: mapped(source.Columns(), sqltype.Of)}); source.Latest() {
			tab = t.latest(tab, f.Pos)
		} else {
			tab.trace()
		}
		tab.names = []string{source.Name(), "public." + source.Name()}
	}
	for i := range parts {
		tab.names = append(tab.names, dotted(parts[i:]).Text)
	}
	return tab
}

func (t *translator) scan(scan *Scan) *table {
	columns := scan.Source.Columns()
	values := make([]value, len(columns))
	for i, c := range columns {
		values[i] = value{typ: scan.Types[i], name: c.Name, declared: true, use: func() {
			if at, found := slices.BinarySearch(scan.Used, i); !found {
				scan.Used = slices.Insert(scan.Used, at, i)
			}
		}}
	}
	tab := t.tableOf(fmt.Sprintf("%s(%d)", sqltype.ScanName, len(t.Scans)), values)
	tab.scan, t.Scans = scan, append(t.Scans, scan)
	for i, c := range tab.columns {
		c.hidden = columns[i].Hidden
	}
	return tab
}
