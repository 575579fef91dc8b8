package function

import "github.com/kafkasql/kafkasql/internal/sqltype"

// The back ends compute these.
var aggregateTable = []row{
	{signature: "count(any?...) bigint"},
	{signature: "grouping(any...) bigint"},
	{signature: "sum(bigint) decimal"},
	{signature: "sum(decimal) decimal"},
	{signature: "sum(double) double"},
	{signature: "sum(interval) interval"},
	{signature: "avg(bigint) decimal"},
	{signature: "avg(decimal) decimal"},
	{signature: "avg(double) double"},
	{signature: "avg(interval) interval"},
	{signature: "min(T) T"},
	{signature: "max(T) T"},
	{signature: "any_value(T) T"},
	{signature: "first(T) T"},
	{signature: "last(T) T"},
	{signature: "arg_min min_by(T, any) T"},
	{signature: "arg_max max_by(T, any) T"},
	{signature: "bool_and every(boolean) boolean"},
	{signature: "bool_or(boolean) boolean"},
	{signature: "string_agg(text, text) text"},
	{signature: "array_agg list(T) T[]"},
	{signature: "json_agg(any) json"},
	{signature: "json_object_agg(any, any) json"},
	{signature: "mode(T) T within"},
	{signature: "percentile_cont(double, double) double within"},
	{signature: "percentile_cont(double, interval) interval within"},
	{signature: "percentile_cont(double[], double) double[] within"},
	{signature: "percentile_cont(double[], interval) interval[] within"},
	{signature: "percentile_disc(double, T) T within"},
	{signature: "percentile_disc(double[], T) T[] within"},
	{signature: "row_number() bigint window"},
	{signature: "rank() bigint window"},
	{signature: "dense_rank() bigint window"},
	{signature: "percent_rank() double window"},
	{signature: "cume_dist() double window"},
	{signature: "ntile(bigint) bigint window"},
	{signature: "lag(T, bigint?, T?) T window"},
	{signature: "lead(T, bigint?, T?) T window"},
	{signature: "first_value(T) T window"},
	{signature: "last_value(T) T window"},
	{signature: "nth_value(T, bigint) T window"},
}

// Aggregate is an aggregate or window function, for arguments of known types.
type Aggregate struct {
	// Function has no Run, and its sqltype.Any takes anything as it is.
	*Function
	WindowOnly bool
	// WithinGroup is set if the last argument is the key of WITHIN GROUP (ORDER BY ...).
	WithinGroup bool
}

// IsAggregate reports whether a name is that of an aggregate or window function.
func IsAggregate(name string) bool { return aggregates()[name] != nil }

// ResolveAggregate is Resolve for those.
func ResolveAggregate(name string, args []sqltype.Type) *Aggregate {
	best := aggregates().best(name, args)
	if best == nil {
		return nil
	}
	return &Aggregate{Function: best.instance(args), WindowOnly: best.has("window"), WithinGroup: best.has("within")}
}
