package table

import (
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// File returns the table's schema, as a schema file would declare it.
func (t *Table) File() *schema.File {
	f := &schema.File{Table: t.Name, Topic: t.Topics[0]}
	if t.file != nil {
		*f = *t.file
	}
	l := t.layouts[t.Topics[0]]
	describe(&f.Value, l.value)
	f.Value.Columns = schema.WithoutWholes(t.Fields())
	if !l.noKeys {
		describe(&f.Key, l.key)
	}
	return f
}

func describe(p *schema.Part, c *serialization.Codec) {
	o := c.Options()
	p.Format, p.RowPath, p.Charset, p.Columns = c.Format(), o.RowPath, o.Charset, schema.WithoutWholes(c.Columns())
	if p.Format != "CSV" {
		return
	}
	p.CsvHeader, p.CsvDecimal, p.CsvDateOrder = o.CsvHeader, o.CsvDecimal, o.CsvDateOrder
	if o.CsvDelimiter != 0 {
		p.CsvDelimiter = string(o.CsvDelimiter)
	}
	if o.CsvQuote != 0 {
		p.CsvQuote = string(o.CsvQuote)
	}
}
