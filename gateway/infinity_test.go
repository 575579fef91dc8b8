//go:build cgo

package gateway

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

func TestInfinitiesGoBothWays(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	conn := f.connect("timezone=Europe/Paris")
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec} {
		for _, sign := range []pgtype.InfinityModifier{pgtype.Infinity, pgtype.NegativeInfinity} {
			var date pgtype.Date
			var stamp pgtype.Timestamp
			var instant pgtype.Timestamptz
			var text string
			err := conn.QueryRow(f.context(), "SELECT $1::date, $2::timestamp, $3::timestamptz, $1::date::text", mode,
				pgtype.Date{InfinityModifier: sign, Valid: true},
				pgtype.Timestamp{InfinityModifier: sign, Valid: true},
				pgtype.Timestamptz{InfinityModifier: sign, Valid: true},
			).Scan(&date, &stamp, &instant, &text)
			if err != nil || date.InfinityModifier != sign || stamp.InfinityModifier != sign || instant.InfinityModifier != sign || text != sign.String() {
				t.Errorf("%v by %v came back as %v, %v, %v, %q: %v", sign, mode, date, stamp, instant, text, err)
			}
		}
	}
}

func TestLongTimesGoBothWays(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	conn := f.connect()
	for text, micros := range map[string]int64{"24:00:00": 86400e6, "30:00:00": 108000e6, "-00:00:01": -1e6} {
		var back pgtype.Time
		var span pgtype.Interval
		var shown string
		err := conn.QueryRow(f.context(), "SELECT $1::time, $1::time::interval, $1::time::text", pgtype.Time{Microseconds: micros, Valid: true}).
			Scan(&back, &span, &shown)
		if err != nil || back.Microseconds != micros || span.Microseconds != micros || shown != text {
			t.Errorf("%s came back as %v, %v, %q: %v", text, back, span, shown, err)
		}
		results, err := conn.PgConn().Exec(f.context(), "SELECT TIME '"+text+"'").ReadAll()
		if err != nil || string(results[0].Rows[0][0]) != text {
			t.Errorf("%s in text: %v, %v", text, results, err)
		}
	}
}

func TestAnArrayKeepsItsInfinities(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	var dates []pgtype.Date
	var instants []pgtype.Timestamptz
	err := f.connect().QueryRow(f.context(), "SELECT ARRAY[DATE 'infinity', NULL], ARRAY[TIMESTAMPTZ '-infinity']").Scan(&dates, &instants)
	if err != nil || dates[0].InfinityModifier != pgtype.Infinity || dates[1].Valid || instants[0].InfinityModifier != pgtype.NegativeInfinity {
		t.Errorf("got %v, %v, %v", dates, instants, err)
	}
}
