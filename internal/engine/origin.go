package engine

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sys"
)

var schemaNames = map[table.Kind]string{table.Decoded: "public", table.Latest: "latest", table.Raw: "raw"}

func schemaOf(t *table.Table) string { return schemaNames[t.Kind] }

// noteOrigins tells a gateway's client which column of the catalog each of the result's is.
func (st *statement) noteOrigins(tree *plan.Query) {
	if st.session.client == nil {
		return
	}
	var origins pgcatalog.Origins
	for i, output := range tree.Root.Outputs {
		if tree.OfViews != nil && tree.OfViews[i] != nil {
			// Under other format properties, its * may stand for other columns.
			if st.cfg.Format == st.session.cfg.Format {
				tree.Columns[i].Origin = pgcatalog.OriginInView(tree.OfViews[i])
			}
			continue
		}
		c := output.Expr.Origin()
		if c == nil || c.Table.Scan == nil {
			continue
		}
		source := c.Table.Scan.Source
		if in, listed := st.listedIn(source); listed {
			tree.Columns[i].Origin = origins.Of(in, source, c.Index)
		}
	}
}

// listedIn returns the schema in which the catalog has a table with the source's columns.
func (st *statement) listedIn(source plan.Source) (schemaName string, listed bool) {
	switch s := source.(type) {
	case *topicSource:
		t := s.table
		isCall := t.Name == "topics" && !slices.Equal(t.Topics, []string{t.Name})
		hasOwnColumns := t.Config().Format != st.session.cfg.Format || st.showsJSON(t)
		return schemaOf(t), t.Kind != table.Raw && !isCall && !hasOwnColumns
	case *systemSource:
		return sys.Schema, true
	case *pgcatalog.Table:
		return s.Schema(), true
	}
	return "", false
}
