package engine

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
)

// usedColumns yields the columns of topics that a query uses.
func (q *boundQuery) usedColumns() iter.Seq2[*table.Table, []int] {
	return func(yield func(*table.Table, []int) bool) {
		for _, use := range q.tree.Scans {
			if t := topicTableOf(use.Table); t != nil && !yield(t, use.Used) {
				return
			}
		}
	}
}

// retypedColumns says which of a query's columns have another type, or is "".
func retypedColumns(before, after *boundQuery) string {
	earlier := map[[2]string]schema.Column{}
	for t, used := range before.usedColumns() {
		for _, i := range used {
			earlier[[2]string{t.Name, t.Columns[i].Name}] = t.Columns[i]
		}
	}
	var changes []string
	for t, used := range after.usedColumns() {
		for _, i := range used {
			now := t.Columns[i]
			if was, ok := earlier[[2]string{t.Name, now.Name}]; ok && was.Type != now.Type {
				changes = append(changes, fmt.Sprintf("column %q became %s", now.Name, now.Type))
			}
		}
	}
	return strings.Join(slices.Compact(changes), " and ")
}

// columnsClause returns the Columns with which any process would plan the query so.
func (q *boundQuery) columnsClause() string {
	columns, _ := schema.ParseColumns(q.tables.st.cfg.Columns) // setting it has checked it
	for t, used := range q.usedColumns() {
		for _, c := range t.Guessed(used) {
			if !slices.ContainsFunc(columns, func(other schema.Column) bool { return strings.EqualFold(other.Name, c.Name) }) {
				columns = append(columns, c)
			}
		}
	}
	if columns == nil {
		return ""
	}
	return schema.ColumnsClause(columns)
}

// StaleError is the error for a result whose columns are not those that were described.
func (r *Result) StaleError() error { return r.st.stale(r.bound) }

// stale takes nil for a query that reads no topic.
func (st *statement) stale(bound *boundQuery) error {
	hint := "the table's columns have changed: prepare the statement again"
	if bound != nil {
		st.session.stale.add(st.sql)
		if clause := bound.columnsClause(); clause != "" {
			hint += ", or for any process add WITH (" + clause + ")"
		}
	}
	return sqlerr.Unsupported.New(StaleStatement).WithHint("%s", hint)
}

// staleStatements has the latest statements that a client was told to prepare again.
type staleStatements [][sha256.Size]byte

func (s *staleStatements) add(sql string) {
	const most = 64
	if !s.has(sql) {
		*s = append((*s)[max(len(*s)+1-most, 0):], sha256.Sum256([]byte(sql)))
	}
}

func (s staleStatements) has(sql string) bool {
	return len(s) > 0 && slices.Contains(s, sha256.Sum256([]byte(sql)))
}
