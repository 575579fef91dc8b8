package main

import "fmt"

// groupBy is the query whose answer the type totals holds. Sums of the generated amounts are
// exact in a double, in any order.
func groupBy(d *dataset, city string) string {
	return fmt.Sprintf("SELECT %s, count(*), sum(amount) FROM %s GROUP BY 1", city, d.topic)
}

func (b *bench) comparisons() []comparison {
	flat, nested, avro := b.flat(b.messages, partitions), b.nested(), b.avro()
	csv, xml, protobuf, customers := b.csv(), b.xml(), b.protobuf(), b.customers()
	overFetch := func(work string, d *dataset, query string, more ...*dataset) comparison {
		return comparison{
			work: work, baselineName: "bare fetch", needs: append(more, d),
			ours: b.totals(query), baseline: b.bareFetch(d), check: expected(d),
		}
	}
	overLibrary := func(work, library string, d *dataset, loop side) comparison {
		return comparison{
			work: work, baselineName: "loop with " + library, needs: []*dataset{d},
			ours: b.totals(groupBy(d, "city")), baseline: loop,
		}
	}
	one, drifting := []*dataset{flat}, b.drifting()
	const quantities = "SELECT city, sum(quantity) FROM "
	all := []comparison{
		overFetch("GROUP BY, flat JSON", flat, groupBy(flat, "city")),
		overFetch("GROUP BY, nested JSON", nested, groupBy(nested, "customer.city")),
		overFetch("GROUP BY, registry Avro", avro, groupBy(avro, "city")),
		{work: "SELECT * through rows.Scan", baselineName: "encoding/json into structs", needs: one, ours: b.scan(flat), baseline: b.jsonLoop(flat)},
		overLibrary("GROUP BY, bulk CSV", "encoding/csv", csv, b.csvLoop(csv)),
		overLibrary("GROUP BY, XML", "encoding/xml", xml, b.xmlLoop(xml)),
		overLibrary("GROUP BY, Protobuf", "dynamicpb", protobuf, b.protobufLoop(protobuf)),
		overFetch("Join through analytics", flat, fmt.Sprintf(
			"SELECT c.city, count(*), sum(o.amount) FROM %s o JOIN %s c ON c.id = o.customer_id GROUP BY 1", flat.topic, customers.topic), customers),
		{work: "SELECT * through the gateway to pgx", baselineName: "the driver", needs: one, ours: b.scanByGateway(flat), baseline: b.scan(flat)},
		{
			work: "First query of a process", baselineName: "kcat -c 10", needs: one, repeat: 5,
			ours: b.countLines(noCache, "SELECT * FROM "+flat.topic+" LIMIT 10"), baseline: b.kcat(flat, 10),
		},
		{
			work: "GROUP BY, a type that changes", baselineName: "the same on a tidy topic", needs: []*dataset{flat, drifting},
			ours: b.countLines(noCache, quantities+drifting.topic+" GROUP BY 1"), baseline: b.countLines(noCache, quantities+flat.topic+" GROUP BY 1"),
		},
	}
	for _, size := range []struct {
		work             string
		rows, statements int
	}{{"INSERT of 1,000 rows", 1000, 100}, {"INSERT of one row", 1, 3000}} {
		all = append(all, comparison{
			work: size.work, baselineName: "bare producer", needs: []*dataset{b.sink()}, repeat: size.statements,
			ours: b.insert(size.rows), baseline: b.produce(size.rows), verify: b.readBack(size.rows),
		})
	}
	if b.large {
		all = append(all, b.scaling(flat)...)
	}
	if b.trino != "" {
		all = append(all, b.againstTrino(flat, nested)...)
	}
	return all
}

func (b *bench) scaling(flat *dataset) []comparison {
	long, wide := b.flat(10*b.messages, partitions), b.flat(b.messages, 200)
	all := []comparison{{
		work: "GROUP BY, ten times the messages", baselineName: "GROUP BY", needs: []*dataset{flat, long},
		ours: b.totals(groupBy(long, "city")), baseline: b.totals(groupBy(flat, "city")), check: expected(long),
	}}
	for _, larger := range []struct {
		name string
		d    *dataset
	}{{"ten times the messages", long}, {"200 partitions", wide}} {
		d := larger.d
		all = append(all, comparison{
			work: "Memory of a GROUP BY, " + larger.name, baselineName: "the same at base size", needs: []*dataset{flat, d}, unit: mebibytes,
			ours: b.countLines("", groupBy(d, "city")), baseline: b.countLines("", groupBy(flat, "city")),
		}, comparison{
			work: "Memory of a scan, " + larger.name, baselineName: "the same at base size", needs: []*dataset{flat, d}, unit: mebibytes,
			ours: b.countLines("", "SELECT * FROM "+d.topic), baseline: b.countLines("", "SELECT * FROM "+flat.topic), check: answer(fmt.Sprint(d.rows)),
		})
	}
	return all
}

func (b *bench) againstTrino(flat, nested *dataset) []comparison {
	const repeat = 5
	one, offset := []*dataset{flat}, flat.rows/partitions/2
	byOffset := "SELECT id FROM " + flat.topic + " WHERE %s = 1 AND %s = " + fmt.Sprint(offset)
	first := "SELECT id >= 0 FROM " + flat.topic + " LIMIT 10"
	return []comparison{
		{work: "GROUP BY, flat JSON", baselineName: "Trino", needs: one, ours: b.totals(groupBy(flat, "city")), baseline: b.trinoTotals(flat)},
		{
			work: "GROUP BY, nested JSON", baselineName: "Trino", needs: []*dataset{flat, nested},
			ours: b.totals(groupBy(nested, "customer.city")), baseline: b.trinoTotals(nested),
		},
		{
			work: "One offset", baselineName: "Trino", needs: one, repeat: repeat,
			ours: b.column(fmt.Sprintf(byOffset, "_partition", "_offset")), baseline: b.trinoColumn(fmt.Sprintf(byOffset, "_partition_id", "_partition_offset")),
		},
		{work: "LIMIT 10", baselineName: "Trino", needs: one, repeat: repeat, ours: b.column(first), baseline: b.trinoColumn(first)},
	}
}
