//go:build cgo

package analytics

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/latest"
	"github.com/kafkasql/kafkasql/internal/memory"
)

var picking = &memory.Use{For: "for the last message of each key", Hint: "raise MaxMemory"}

// pickLatest reads the latest tables of s, and spares DuckDB the picking of those whose
// rows fit in a third of limit. meter pays for them. DuckDB reads any other again.
func (p *prepared) pickLatest(ctx context.Context, s *duck.Statement, limit int64, meter *memory.Meter) error {
	limits := latest.Limits{Threads: int(duck.Threads(limit)), Meter: meter, Bytes: min(limit/3, limit-duck.MinMemory)}
	for i, in := range p.program.Inputs {
		if in.Latest == nil || meter.Size() >= limits.Bytes {
			continue
		}
		before := meter.Size()
		rows, err := latest.Pick(ctx, in.Scan, in.Latest.Mentioned, limits)
		if errors.Is(err, latest.ErrNoRoom) {
			meter.Note(before)
			continue
		} else if err != nil {
			return err
		}
		s.SQL = in.Latest.Picked(s.SQL)
		s.Tables[i].Rows, s.Tables[i].Open = rows.Keys(), rows.Scan
	}
	return nil
}
