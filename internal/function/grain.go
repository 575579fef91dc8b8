package function

import (
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// IsOrdinaryTime reports whether Unix seconds lie within some 2,000 years of 1970,
// where no arithmetic on them overflows.
func IsOrdinaryTime(seconds int64) bool { return uint64(seconds+1<<36) < 1<<37 }

// CommonGrain returns the greatest number that divides both a, which is positive, and b.
func CommonGrain(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// Grain says how coarsely a call looks at a timestamp: it gives one result for all
// ordinary times whose seconds on the clocks of zone, divided by grain, round down
// to the same. It is 0 for other calls. In args, a NULL stands for the timestamp.
func Grain(f *Function, args []batch.Value, session *time.Location) (grain int64, zone *time.Location) {
	at := slices.IndexFunc(args, func(v value) bool { return v.Null })
	if args[at].Type == batch.TimestampTZ {
		zone = session
	}
	switch f.Name {
	case "::":
		if f.Result.Is(batch.Date) {
			return secondsPerDay, zone
		}
	case "date_trunc":
		if len(args) > 2 {
			var err error
			if zone, err = loadZone(args[2].Bytes); err != nil {
				return 0, nil
			}
		}
		if unit := unitNamed(args[0].Bytes); unit != "second" {
			return unitGrain(unit), zone
		}
		return 1, zone
	case "extract", "date_part":
		return unitGrain(unitNamed(args[0].Bytes)), zone
	case "to_char":
		return formatGrain(string(args[1].Bytes)), zone
	case "date_bin":
		if at == 1 {
			return binGrain(args[0].Bytes, args[2]), nil
		}
	}
	return 0, nil
}

func unitGrain(unit string) int64 {
	switch unit {
	case "minute":
		return 60
	case "hour":
		return 3600
	}
	if _, ok := calendarField(unit, time.Time{}); ok {
		return secondsPerDay
	}
	return 0
}

func formatGrain(format string) int64 {
	pieces, _ := parseTimeFormat(format)
	grain := int64(secondsPerDay)
	for _, p := range pieces {
		switch {
		case isFraction(p.upper):
			return 0
		case p.upper == "SS", p.upper == "SSSS", p.upper == "SSSSS":
			grain = 1
		case p.upper == "MI":
			grain = min(grain, 60)
		case p.upper == "HH", p.upper == "HH12", p.upper == "HH24", meridiem(p.upper):
			grain = min(grain, 3600)
		}
	}
	return grain
}

func binGrain(stride []byte, origin value) int64 {
	span, err := batch.ParseSpan(stride)
	seconds := int64(span.Days)*secondsPerDay + span.Micros/1e6
	if err != nil || seconds <= 0 || span.Micros%1e6 != 0 || origin.Nanos != 0 || !IsOrdinaryTime(origin.Int) {
		return 0
	}
	return CommonGrain(seconds, origin.Int)
}
