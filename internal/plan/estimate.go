package plan

import (
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/schema"
)

// Only the sizes of the scans are known. There are no statistics of values, so the rest
// is guessed as PostgreSQL guesses for a table that was never analyzed.
const (
	shareEqual    = 0.005
	shareInRange  = 1.0 / 3
	shareOther    = 0.5
	groupsPerKey  = 200
	rowsPerSet    = 100
	rowsOfUnknown = 1000
	varyingWidth  = 32
)

// Costs are in PostgreSQL's units, so that postgres_fdw can weigh them against its own.
const (
	costOfScan     = 100 // its round trips to the brokers
	costOfRow      = 0.01
	costOfOperator = 0.0025
)

// Estimate is a guess at a query's result, and at the work before its first and its last row.
type Estimate struct {
	Rows, StartupCost, TotalCost float64
	// Width is the bytes of a row.
	Width int
}

type estimator struct {
	sizes map[*Scan]int64
	// done spares a CTE from being estimated, or paid for, at each use.
	done map[*Select]float64
	cost float64
}

// Estimate takes the number of messages in the window of each scan of topics.
func (q *Query) Estimate(sizes map[*Scan]int64) Estimate {
	est := &estimator{sizes: sizes, done: map[*Select]float64{}}
	root := q.Root
	all := est.unlimited(root)
	e := Estimate{Rows: limited(root, all), StartupCost: costOfScan * float64(len(sizes))}
	switch {
	case root.Blocks():
		e.StartupCost += est.cost
	case all > 0 && root.Limit != nil:
		e.TotalCost = est.cost * min((e.Rows+constantOr(root.Offset, 0))/all, 1)
	default:
		e.TotalCost = est.cost
	}
	e.TotalCost += e.StartupCost + costOfRow
	// As in PostgreSQL, never 0: a planner multiplies by it.
	e.Rows = max(math.Round(e.Rows), 1)
	for _, c := range q.Columns {
		e.Width += widthOf(c)
	}
	return e
}

// Blocks reports that the query gives no row before it has read them all.
func (s *Select) Blocks() bool {
	return s.Grouped || s.Distinct || s.DistinctOn != nil || s.OrderBy != nil
}

func widthOf(c batch.Column) int {
	if t, _ := pgoid.Lookup(pgoid.Of(c)); t.Size > 0 {
		return int(t.Size)
	}
	return varyingWidth
}

func (est *estimator) query(s *Select) float64 {
	if _, ok := est.done[s]; !ok {
		est.done[s] = limited(s, est.unlimited(s))
	}
	return est.done[s]
}

func limited(s *Select, rows float64) float64 {
	return min(max(rows-constantOr(s.Offset, 0), 0), constantOr(s.Limit, rows))
}

func constantOr(e *Expr, otherwise float64) float64 {
	if e == nil || e.Kind != Constant || e.Value.Null {
		return otherwise
	}
	return float64(e.Value.Int)
}

// unlimited gives the rows before LIMIT and OFFSET.
func (est *estimator) unlimited(s *Select) float64 {
	rows := est.table(s.From)
	est.cost += rows * costOfOperator * float64(len(s.GroupBy)+len(s.Aggregates))
	rows *= share(s.Where)
	switch {
	case s.Grouped && len(s.GroupBy) == 0:
		rows = 1
	case s.Grouped:
		rows = groups(rows, len(s.GroupBy))
	}
	rows *= share(s.Having) * share(s.Qualify)
	if slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.Expr.Has(Unnest) }) {
		rows *= rowsPerSet
	}
	if s.OrderBy != nil && rows > 1 {
		est.cost += 2 * costOfOperator * rows * math.Log2(rows)
	}
	for _, e := range s.Exprs() {
		e.Find(func(e *Expr) bool {
			if e.Query() != nil {
				est.query(e.Query())
			}
			return false
		})
	}
	switch {
	case s.Distinct:
		return groups(rows, len(s.Outputs))
	case s.DistinctOn != nil:
		return groups(rows, len(s.DistinctOn))
	}
	return rows
}

func groups(rows float64, keys int) float64 { return min(rows, math.Pow(groupsPerKey, float64(keys))) }

func (est *estimator) table(t *Table) (rows float64) {
	switch {
	case t == nil:
		return 1
	case t.Scan != nil:
		rows = rowsOfUnknown
		if size, known := est.sizes[t.Scan]; known {
			rows = float64(size)
		}
		est.cost += rows * costOfOperator * float64(len(t.Scan.Used))
	case t.Join != nil:
		rows = est.join(t.Join)
	case t.inner() != nil:
		return est.query(t.inner())
	case t.SetOp != nil && t.SetOp.Op != "UNION":
		rows = est.query(t.SetOp.Left)
		est.query(t.SetOp.Right)
	case t.sides() != nil:
		rows = est.query(t.sides()[0]) + est.query(t.sides()[1])
	case t.Rows != nil:
		rows = float64(t.Rows.Len)
	case t.Values != nil:
		rows = float64(len(t.Values))
	default:
		rows = rowsOfUnknown
	}
	// JSON has no infinity, which the product of many tables could reach.
	const mostRows = 1e18
	rows = min(rows, mostRows)
	est.cost += rows * costOfRow
	return rows
}

// join takes a condition to match each row of the larger side once, as a key would.
func (est *estimator) join(j *Join) float64 {
	left, right := est.table(j.Left), est.table(j.Right)
	if j.On == nil || j.On.Kind == Constant {
		return left * right
	}
	return max(left, right)
}

// share guesses the part of the rows that pass a condition, which may be nil.
func share(e *Expr) float64 {
	switch {
	case e == nil:
		return 1
	case e.Kind == Constant:
		return constantOr(e, 0)
	case e.Kind == And:
		all := 1.0
		for _, term := range e.Args {
			all *= share(term)
		}
		return all
	case e.Kind == Or:
		none := 1.0
		for _, term := range e.Args {
			none *= 1 - share(term)
		}
		return 1 - none
	case narrows(e):
		return 1
	case e.Kind == In:
		return min(shareEqual*float64(e.More.Constants.Len()), shareOther)
	case e.IsCall("="):
		return shareEqual
	case e.IsCall("<>"):
		return 1 - shareEqual
	case e.Kind == Call && isComparison(e.Func.Name):
		return shareInRange
	}
	return shareOther
}

// narrows reports a comparison that the size of its scan already allows for.
func narrows(e *Expr) bool {
	x, op, _ := compared(e)
	if e.Kind == In {
		x = e.Args[0]
	}
	if x == nil || x.Kind != ColumnRef || x.Column.Table.Scan == nil || x.Column.Table.Scan.Source.Latest() {
		return false
	}
	isLowerBound := op == ">" || op == ">="
	return x.IsScanned(schema.Topic) || x.IsScanned(schema.Partition) || x.IsScanned(schema.Offset) && op != "" ||
		x.IsScanned(schema.Timestamp) && isLowerBound
}
