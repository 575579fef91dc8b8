package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// Latest is how a query reads a latest table.
type Latest struct {
	// Mentioned marks the columns that the query reads of the rows that are picked.
	Mentioned       []bool
	picking, picked string
}

// Picked returns the query for an input that has only the last message of each key.
func (l *Latest) Picked(sql string) string { return strings.ReplaceAll(sql, l.picking, l.picked) }

// latest keeps the rows of the last message of each key, by the rule of package latest.
func (w *writer) latest(all table, in *Input) table {
	keys := mapped(in.Scan.Source.KeyColumns(), all.column)
	if len(keys) == 0 {
		fail(sqlerr.Unsupported.New("table %q has no key to find the latest of", in.Scan.Source.Name()))
	}
	meta := func(name string) string {
		i := slices.Index(in.Names, name)
		if i < 0 {
			fail(sqlerr.Internal.New("a latest table lacks its column %s", name))
		}
		return all.column(i).sql
	}
	key, partition, topic := joined(mapped(keys, w.key), ", "), meta(schema.Partition), meta(schema.Topic)
	// This query keeps the table's name, for the next.
	inPartition := fmt.Sprintf(`SELECT %s, %s >= 0 AS kept,
		rank() OVER (PARTITION BY %s, %s, %s ORDER BY %s DESC) AS behind FROM %s WHERE %s IS NOT NULL`,
		selectList(all.columns()), meta(schema.Row),
		key, topic, partition, meta(schema.Offset), all.sql, joined(keys, " IS NOT NULL OR "))
	overall := fmt.Sprintf(`SELECT *, rank() OVER (PARTITION BY %s ORDER BY %s DESC NULLS LAST, %s DESC, %s DESC) AS age
		FROM (%s) AS %s WHERE behind = 1`,
		key, meta(schema.Timestamp), partition, topic, inPartition, all.name)
	in.Latest = &Latest{
		Mentioned: make([]bool, len(all.types)),
		picking:   fmt.Sprintf("(SELECT * FROM (%s) AS %s WHERE age = 1 AND kept)", overall, w.newName()),
		picked:    "(SELECT * FROM " + all.sql + ")",
	}
	last := w.named(in.Latest.picking, all.types)
	last.latest = in.Latest
	return last
}
