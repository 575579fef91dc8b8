package engine

import (
	"fmt"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/explain"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// report is what EXPLAIN has found, in no format yet.
type report struct {
	options  *sqlparse.Explain
	tree     *plan.Query // nil for an INSERT of VALUES
	lines    []string
	estimate *plan.Estimate // nil without COSTS
	planning time.Duration
	// ANALYZE sets these.
	rows      int64
	execution time.Duration
}

func isOn(option *bool, byDefault bool) bool {
	if option == nil {
		return byDefault
	}
	return *option
}

// write gives a row for each line of text, and one row in any other format.
func (r *report) write(out *batch.Batch) (err error) {
	var document string
	switch r.options.Format {
	case "json":
		document, err = explain.JSON(r.query())
	case "xml":
		document, err = explain.XML(r.query())
	case "yaml":
		document = explain.YAML(r.query())
	default:
		for _, line := range r.text() {
			out.AppendRow(batch.OfText(line))
		}
		return nil
	}
	out.AppendRow(batch.Value{Type: out.Cols[0].Type, Bytes: []byte(document)})
	return err
}

func (r *report) text() []string {
	lines := r.lines
	// postgres_fdw reads the last parentheses of the first line.
	if e := r.estimate; e != nil {
		lines[0] += fmt.Sprintf("  (cost=%.2f..%.2f rows=%.0f width=%d)", e.StartupCost, e.TotalCost, e.Rows, e.Width)
	}
	for _, p := range r.summary() {
		lines = append(lines, fmt.Sprintf("%s: %s ms", p.Name, p.Value))
	}
	return lines
}

func (r *report) summary() (times explain.Object) {
	if isOn(r.options.Summary, r.options.Analyze) {
		times.Add("Planning Time", explain.Milliseconds(r.planning))
		if r.options.Analyze {
			times.Add("Execution Time", explain.Milliseconds(r.execution))
		}
	}
	return times
}

// query has one node, since a statement runs and is measured as a whole.
func (r *report) query() explain.Object {
	var node explain.Object
	node.Add("Node Type", r.nodeType())
	if r.tree != nil && len(r.tree.Scans) == 1 {
		if t := topicTableOf(r.tree.Scans[0].Table); t != nil {
			node.Add("Relation Name", t.Name)
			node.Add("Schema", schemaOf(t))
		}
	}
	if e := r.estimate; e != nil {
		node.Add("Startup Cost", explain.Number(e.StartupCost, 2))
		node.Add("Total Cost", explain.Number(e.TotalCost, 2))
		node.Add("Plan Rows", explain.Number(e.Rows, 0))
		node.Add("Plan Width", explain.Number(float64(e.Width), 0))
	}
	if r.options.Analyze {
		if isOn(r.options.Timing, true) {
			node.Add("Actual Total Time", explain.Milliseconds(r.execution))
		}
		node.Add("Actual Rows", explain.Number(float64(r.rows), 0))
		node.Add("Actual Loops", explain.Number(1, 0))
	}
	if r.options.Verbose && r.tree != nil {
		var names []string
		for _, c := range r.tree.Columns {
			names = append(names, c.Name)
		}
		node.Add("Output", names)
	}
	node.Add("Details", r.lines)
	return append(explain.Object{{Name: "Plan", Value: node}}, r.summary()...)
}

// nodeType names the statement's last step, as PostgreSQL would.
func (r *report) nodeType() string {
	if _, inserts := r.options.Body.(*sqlparse.Insert); inserts {
		return "ModifyTable"
	}
	switch root := r.tree.Root; {
	case root.OrderBy != nil:
		return "Sort"
	case root.Blocks():
		return "Aggregate"
	case root.From == nil:
		return "Result"
	case root.From.Scan != nil:
		return "Seq Scan"
	case root.From.Join != nil:
		return "Hash Join"
	}
	return "Subquery Scan"
}
