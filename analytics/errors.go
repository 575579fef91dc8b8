//go:build cgo

package analytics

import (
	"errors"
	"regexp"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// duckAdvice is the part of DuckDB's messages about its own SQL and settings.
var duckAdvice = regexp.MustCompile(`(?s)(\n|\. Use | - use | Use TRY| when casting from source column).*`)

// explain turns an error of DuckDB into one of ours. share is 0 unless DuckDB had less than maxMemory.
func explain(err error, maxMemory, share int64) error {
	failure, ok := errors.AsType[*duck.Error](err)
	if !ok {
		return err
	}
	kind, message, _ := strings.Cut(failure.Text, " Error: ")
	message = duckAdvice.ReplaceAllString(message, "")
	switch {
	case kind == "Out of Memory":
		if share > 0 {
			return sqlerr.Limit.New("the statement needs more than its share of the memory (%d bytes) for what it cannot spill to disk", share).
				WithCode("53200").WithHint("try again when fewer statements run, or raise --max-memory")
		}
		return sqlerr.Limit.New("the statement needs more than MaxMemory (%d bytes) for what it cannot spill to disk", maxMemory).
			WithCode("53200").WithHint("raise MaxMemory or read less, and check that TMPDIR is writable")
	case kind == "IO":
		return sqlerr.File.New("cannot spill to disk: %s", message).WithHint("free some space under TMPDIR, or raise MaxMemory")
	case strings.HasPrefix(message, "Max expression depth"):
		return plan.TooComplex()
	case strings.HasPrefix(message, "More than one row"):
		return sqlerr.InvalidArgument.New("a subquery that stands for one value gave more than one row").WithCode("21000")
	case strings.Contains(strings.ToLower(message), "division by zero"):
		return sqlerr.DivisionByZero.New("division by zero")
	case kind == "Out of Range":
		return sqlerr.OutOfRange.New("%s", message)
	case kind == "Conversion":
		return sqlerr.InvalidValue.New("%s", message)
	case kind == "Invalid Input":
		return sqlerr.InvalidArgument.New("%s", message)
	case kind == "Binder" || kind == "Parser" || kind == "Not implemented":
		return sqlerr.Unsupported.New("analytics cannot run this query: %s", message)
	}
	return sqlerr.Internal.New("DuckDB failed: %s", duckAdvice.ReplaceAllString(failure.Text, ""))
}
