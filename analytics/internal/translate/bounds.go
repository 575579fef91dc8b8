package translate

import (
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/schema"
)

// flow is one way by which a scan's rows reach the result. A condition narrows
// the flows of the metadata columns that it tests, and a scan reads what any of
// its flows needs.
//
// Every condition used here rejects NULL, so it is safe across an outer join:
// the rows that narrowing turns into NULLs are dropped by the same condition.
type flow struct {
	scan   *Scan
	bounds narrow.Bounds
	// split is set once a CTE holds the flow: each use of the CTE has a copy.
	split bool
}

// origin says that a value is a metadata column of a flow, unchanged. A query
// in which one row can affect another, by LIMIT for instance, passes none on.
type origin struct {
	flow   *flow
	column string
}

var narrowing = map[string]batch.Type{
	schema.Topic: batch.Text, schema.Partition: batch.Bigint, schema.Offset: batch.Bigint, schema.Timestamp: batch.TimestampTZ,
}

func (s *Scan) newFlow(bounds narrow.Bounds) *flow {
	f := &flow{scan: s, bounds: bounds}
	s.flows = append(s.flows, f)
	return f
}

// trace starts the flow of a table that is read directly.
func (tab *table) trace() {
	f := tab.scan.newFlow(narrow.All())
	for _, c := range tab.columns {
		if typ, ok := narrowing[c.name]; ok && c.typ.Is(typ) {
			c.origins = []origin{{f, c.name}}
		}
	}
}

// fork gives a use of a CTE its own flows.
func fork(columns []value) []value {
	copies := map[*flow]*flow{}
	return mapped(columns, func(v value) value {
		v.origins = mapped(v.origins, func(o origin) origin {
			if copies[o.flow] == nil {
				o.flow.split, copies[o.flow] = true, o.flow.scan.newFlow(o.flow.bounds)
			}
			return origin{copies[o.flow], o.column}
		})
		return v
	})
}

// limits say what a condition allows of each flow. One that is absent is unlimited.
type limits map[*flow]narrow.Bounds

func (a limits) and(b limits) limits {
	if len(b) == 0 {
		return a
	}
	both := limits{}
	for _, side := range []limits{a, b} {
		for f, bounds := range side {
			if other, ok := both[f]; ok {
				bounds = bounds.And(other)
			}
			both[f] = bounds
		}
	}
	return both
}

func (a limits) or(b limits) limits {
	either := limits{}
	for f, bounds := range a {
		if other, ok := b[f]; ok {
			either[f] = bounds.Or(other)
		}
	}
	return either
}

// combine returns what two conditions allow when op, AND or OR, joins them.
func combine(op string, a, b limits) limits {
	if op == "AND" {
		return a.and(b)
	}
	return a.or(b)
}

// anyOf returns what one or another of some conditions allows.
func anyOf(list []limits) limits {
	switch len(list) {
	case 0:
		return nil
	case 1:
		return list[0]
	}
	return anyOf(list[:len(list)/2]).or(anyOf(list[len(list)/2:]))
}

// apply narrows the flows that come out of the tables.
func (a limits) apply(tables []*table) {
	for f, bounds := range a {
		if slices.ContainsFunc(tables, func(tab *table) bool {
			return slices.ContainsFunc(tab.columns, func(c *column) bool {
				return slices.ContainsFunc(c.origins, func(o origin) bool { return o.flow == f })
			})
		}) {
			f.bounds = f.bounds.And(bounds)
		}
	}
}

// limitsOf returns those of "v op x" for any x of others, which have v's type.
func limitsOf(v value, op string, others ...value) limits {
	if v.origins == nil || !allConstant(others) {
		return nil
	}
	var all limits
	for _, o := range v.origins {
		bounds := boundsOf(o.column, op, *others[0].constant)
		for _, other := range others[1:] {
			bounds = bounds.Or(boundsOf(o.column, op, *other.constant))
		}
		all = all.and(limits{o.flow: bounds})
	}
	return all
}

func boundsOf(column, op string, x batch.Value) narrow.Bounds {
	b := narrow.All()
	if x.Null || x.Type != narrowing[column] {
		return b
	}
	low, high := int64(0), int64(math.MaxInt64)
	switch op {
	case "=":
		low, high = x.Int, x.Int
	case ">=":
		low = x.Int
	case ">":
		low = min(x.Int, math.MaxInt64-1) + 1
	case "<=":
		high = x.Int
	case "<":
		high = max(x.Int, 0) - 1
	default:
		return b
	}
	switch {
	case column == schema.Topic && op == "=":
		b.Topics = []string{string(x.Bytes)}
	case column == schema.Offset:
		b.MinOffset, b.MaxOffset = max(low, 0), high
	case column == schema.Partition:
		if b.MinPartition, b.MaxPartition = max(low, 0), high; op == "=" {
			b.Partitions = []int32{int32(x.Int)}
		}
	case column == schema.Timestamp && op[0] != '<':
		b.MinTime = x.Time().UnixMilli()
	}
	return b
}
