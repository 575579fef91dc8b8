package translate

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/plan"
)

// A query may call those of DuckDB's functions whose result depends on nothing
// but their arguments, and the macros that hold no query.
const listFunctions = `SELECT DISTINCT function_type || ' ' || lower(function_name) FROM duckdb_functions()
	WHERE schema_name = 'main' AND (function_type IN ('aggregate', 'window')
		OR function_type = 'scalar' AND stability = 'CONSISTENT'
		OR function_type = 'macro' AND macro_definition NOT ILIKE '%select%')`

var (
	plainName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	// Some pass that test and still must not be called.
	refused = regexp.MustCompile("^(" + strings.Join([]string{
		// They tell of DuckDB and not of the data, or run SQL or another function by name.
		`kafkasql_.*|current_.*|.*user|version|getvariable|in_search_path|.*duckdb.*|txid_current|stats|alias|typeof|vector_type`,
		`(list|array)_aggr(egate)?|.*aggregate.*|combine.*|finalize|invoke|sleep_ms|ago|.*_type|index_key|create_sort_key`,
		// From a small argument they build a value of any size, which MaxMemory would not see.
		`range|generate_series|repeat|.pad|(list|array)_resize|printf|bar|bitstring.*|equi_width_bins|to_base`,
		// They are DuckDB's own string_agg, which writes past its buffer when memory runs out.
		`group_concat|listagg`,
		// They round the numbers in JSON, or PostgreSQL means something else by the name.
		`.*json.*|variant_.*|regexp_matches|sum_no_overflow`,
	}, "|") + ")$")
	volatile = []string{"uuidv4", "uuidv7"}

	// callable is the same for every instance.
	callable atomic.Pointer[map[string]plan.NativeFunction]
)

// Functions is that of plan.Natives.
func (n *Natives) Functions(ctx context.Context) (map[string]plan.NativeFunction, error) {
	if known := callable.Load(); known != nil {
		return *known, nil
	}
	lines, err := n.Texts(ctx, &Program{SQL: listFunctions})
	if err != nil {
		return nil, err
	}
	known := map[string]plan.NativeFunction{}
	for _, line := range lines {
		kind, name, _ := strings.Cut(line, " ")
		if plainName.MatchString(name) && !refused.MatchString(name) {
			known[name] = plan.NativeFunction{Aggregates: kind == "aggregate" || kind == "window"}
		}
	}
	for _, name := range volatile {
		known[name] = plan.NativeFunction{Volatile: true}
	}
	callable.Store(&known)
	return known, nil
}
