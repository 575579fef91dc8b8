// Package analytics adds joins, most subqueries and CTEs, set operations, window
// functions, latest tables and many more functions to the kafka driver, by running
// such statements on an embedded DuckDB. Import it for its effect:
//
//	import (
//		_ "github.com/kafkasql/kafkasql"
//		_ "github.com/kafkasql/kafkasql/analytics"
//	)
//
// The dialect stays PostgreSQL's, and a result has the same names, types and
// values as it would from the pure-Go executor.
//
// Each running statement has a DuckDB of its own, which uses up to MaxMemory and
// then spills to a private folder under TMPDIR. SQL can reach no file, network,
// extension or setting through it.
//
// The package needs cgo, with a C and a C++ compiler. Without cgo the package is
// empty, and these statements fail with an error that says so.
package analytics
