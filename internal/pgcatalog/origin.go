package pgcatalog

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/schema"
)

// Origins gives the attrelid and attnum of columns, without the list of topics.
type Origins struct {
	// These are of the source that was last asked about.
	source  plan.Source
	oid     uint32
	numbers []int16
}

// Of returns the zero Origin for a hidden column, which the catalog does not list.
func (o *Origins) Of(schemaName string, source plan.Source, column int) batch.Origin {
	if o.source != source {
		o.source, o.numbers = source, attributeNumbers(source.Columns())
		if own, ok := source.(*Table); ok {
			o.oid = own.relation.oid
		} else {
			o.oid = hashedOID(schemaName + "." + source.Name())
		}
	}
	if o.numbers[column] == 0 || o.oid == 0 {
		return batch.Origin{}
	}
	return batch.Origin{Table: o.oid, Number: o.numbers[column]}
}

// OriginInView is Of for a column of a view. Its hidden columns come last.
func OriginInView(c *plan.Column) batch.Origin {
	if c.Hidden() {
		return batch.Origin{}
	}
	return batch.Origin{Table: hashedOID(public + "." + c.Table.View), Number: int16(c.Index + 1)}
}

// attributeNumbers counts the columns that SELECT * gives. A hidden one has 0.
func attributeNumbers(columns []schema.Column) []int16 {
	numbers := make([]int16, len(columns))
	var last int16
	for i := range columns {
		if !columns[i].Hidden {
			last++
			numbers[i] = last
		}
	}
	return numbers
}

// Schema returns the name of the table's schema.
func (t *Table) Schema() string { return t.relation.Schema }
