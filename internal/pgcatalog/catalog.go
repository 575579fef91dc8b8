// Package pgcatalog makes pg_catalog and information_schema out of the topics that
// a gateway's user may see. Its tables have the columns of PostgreSQL 15. Most
// are empty, as there are no indexes, constraints or triggers to tell of.
package pgcatalog

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The OIDs of the objects that there is one of.
const (
	userOID       = 10
	databaseOID   = 16384
	heapOID       = 2
	tablespaceOID = 1663
	collationOID  = 100
	classOID      = 1259 // pg_class
	utf8Encoding  = 6
)

var namespaces = map[string]uint32{system: 11, public: 2200, information: 13000, "latest": 16385, "sys": 16386}

// Catalog is the catalog of one statement. It lists the topics once, on first need.
type Catalog struct {
	tables bridge.Tables
	client *bridge.Client

	mu        sync.Mutex
	relations []*relation
	byOID     map[int64]*relation
	byName    map[string]*relation // qualified
}

// New returns the catalog that a gateway's query sees.
func New(tables bridge.Tables, client *bridge.Client) *Catalog {
	return &Catalog{tables: tables, client: client}
}

var _ plan.Catalog = (*Catalog)(nil)

func (c *Catalog) list(ctx context.Context) ([]*relation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.relations != nil {
		return c.relations, nil
	}
	infos, err := c.tables.List(ctx)
	if err != nil {
		return nil, err
	}
	infos = slices.SortedFunc(slices.Values(infos), func(a, b bridge.TableInfo) int {
		return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
	})
	c.byOID, c.byName = map[int64]*relation{}, map[string]*relation{}
	add := func(r *relation) {
		c.relations, c.byOID[int64(r.oid)], c.byName[r.qualified()] = append(c.relations, r), r, r
	}
	claims := map[uint32]int{}
	for _, info := range infos {
		claims[hashedOID(info.Schema+"."+info.Name)]++
	}
	for _, info := range infos {
		r := &relation{TableInfo: info, kind: "v"}
		if info.Schema == public && !info.IsView {
			r.kind = "r"
		}
		// A result's columns tell of their table by the hash alone, so one that is
		// contested must lead to no table.
		r.oid = hashedOID(r.qualified())
		if claims[r.oid] > 1 {
			for claims[r.oid] > 0 || c.byOID[int64(r.oid)] != nil {
				r.oid++
			}
		}
		add(r)
	}
	for _, r := range builtIn() {
		add(r)
	}
	return c.relations, nil
}

// hashedOID is the same on every gateway and after a restart. It lies above
// PostgreSQL's own, and fits the signed 32 bits in which some clients keep it.
func hashedOID(name string) uint32 {
	const margin = 1 << 20
	h := fnv.New32a()
	h.Write([]byte(name))
	return margin + h.Sum32()%(1<<31-2*margin)
}

// Table returns the catalog table that a name in FROM means, or nil if it means a topic.
func (c *Catalog) Table(parts []string) (plan.CatalogSource, error) {
	if len(parts) == 3 && parts[0] == c.client.Database {
		parts = parts[1:]
	}
	in, name := system, parts[len(parts)-1]
	if len(parts) == 2 && (parts[0] == system || parts[0] == information) {
		in = parts[0]
	} else if len(parts) > 1 {
		return nil, nil
	}
	var known []string
	for _, r := range slices.Concat(builtIn(), functionTables) {
		if r.Schema == in && r.Name == name {
			return &Table{catalog: c, relation: r}, nil
		} else if r.Schema == in {
			known = append(known, r.Name)
		}
	}
	if len(parts) == 1 {
		return nil, nil
	}
	return nil, sqlerr.UnknownTable.New("table %q does not exist", in+"."+name).Suggest(name, known)
}
