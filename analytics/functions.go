//go:build cgo

package analytics

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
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
	random = []string{"random", "gen_random_uuid", "uuidv4", "uuidv7"}

	// callable is the same for every instance.
	callable atomic.Pointer[map[string]bool]
)

// engine answers the translator's questions about DuckDB.
type engine struct{ *plan }

func (e engine) texts(ctx context.Context, s duck.Statement) (texts []string, err error) {
	err = e.executor.withSmall(ctx, func(db *duck.DB, account *memory.Account) error {
		s.Memory = account
		texts, err = db.Texts(ctx, s)
		return err
	})
	return texts, e.explain(err)
}

func (e engine) Text(ctx context.Context, sql string, constants []string) (string, error) {
	texts, err := e.texts(ctx, duck.Statement{SQL: sql, Constants: constants})
	if err != nil {
		return "", err
	} else if len(texts) != 1 {
		return "", sqlerr.Unsupported.New("the function gives %d rows", len(texts))
	}
	return texts[0], nil
}

func (e engine) Functions(ctx context.Context) (map[string]bool, error) {
	if known := callable.Load(); known != nil {
		return *known, nil
	}
	lines, err := e.texts(ctx, duck.Statement{SQL: listFunctions})
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, line := range slices.Concat(lines, random) {
		kind, name, found := strings.Cut(line, " ")
		if !found {
			name = kind
		}
		if plainName.MatchString(name) && !refused.MatchString(name) {
			known[name] = kind == "aggregate" || kind == "window"
		}
	}
	callable.Store(&known)
	return known, nil
}
