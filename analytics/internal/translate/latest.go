package translate

import (
	"fmt"

	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// latest keeps the rows of the last message of each key. If that is a tombstone
// or has no row, the key is gone.
//
// Within a partition the last is that of the highest offset, as for compaction,
// whatever the producers' clocks say. Only a key that is in several partitions
// needs the timestamps. A tie goes to the higher partition, where keys move to.
func (t *translator) latest(all *table, pos int) *table {
	keys := mapped(all.scan.Source.KeyColumns(), func(i int) value { return all.columns[i].value })
	if len(keys) == 0 {
		fail(sqlerr.Unsupported.New("table %q has no key to find the latest of", all.scan.Source.Name()).At(pos))
	}
	useAll(keys)
	meta := func(name string) string {
		c := findColumn(all.columns, syntax.Name{Text: name, Quoted: true})
		if c == nil {
			fail(sqlerr.Internal.New("a latest table lacks its column %s", name).At(pos))
		}
		c.use()
		return c.sql
	}
	values := mapped(all.columns, func(c *column) value { return c.value })
	key, partition, topic := joined(mapped(keys, t.key), ", "), meta(schema.Partition), meta(schema.Topic)
	// This query keeps the messages' bytes out of the sorts. It keeps the table's name, for the next.
	inPartition := fmt.Sprintf(`SELECT %s, %s IS NOT NULL AND %s >= 0 AS kept,
		rank() OVER (PARTITION BY %s, %s, %s ORDER BY %s DESC) AS behind FROM %s WHERE %s IS NOT NULL`,
		selectList(values), meta(schema.Value), meta(schema.Row),
		key, topic, partition, meta(schema.Offset), all.sql, joined(keys, " IS NOT NULL OR "))
	overall := fmt.Sprintf(`SELECT *, rank() OVER (PARTITION BY %s ORDER BY %s DESC NULLS LAST, %s DESC, %s DESC) AS age
		FROM (%s) AS t%d WHERE behind = 1`,
		key, meta(schema.Timestamp), partition, topic, inPartition, all.number)
	tab := t.tableOf(fmt.Sprintf("(SELECT * FROM (%s) AS %s WHERE age = 1 AND kept)", overall, t.newName()), values)
	tab.scan = all.scan
	for i, c := range tab.columns {
		c.hidden = all.columns[i].hidden
	}
	return tab
}
