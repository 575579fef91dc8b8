package batch

const nanosPerMicro = 1000

// HasClock reports whether the type is TIME, TIMESTAMP or TIMESTAMPTZ.
func (t Type) HasClock() bool { return t == Time || t == Timestamp || t == TimestampTZ }

// CutToMicros returns a time without the digits past PostgreSQL's microseconds, and any
// other value as it is. Rounding could carry a time into the next day.
func (v Value) CutToMicros() Value {
	if v.Type == Time {
		v.Int -= v.Int % nanosPerMicro
	}
	v.Nanos -= v.Nanos % nanosPerMicro
	return v
}

// CutToMicros cuts every row as Value.CutToMicros does, and reports whether any changed.
func (v *Vector) CutToMicros() (changed bool) {
	if v.Type == Time {
		return cutToMicros(v.Ints)
	}
	return cutToMicros(v.Nanos)
}

func cutToMicros[T int32 | int64](nanos []T) (changed bool) {
	for i, n := range nanos {
		if past := n % nanosPerMicro; past != 0 {
			nanos[i], changed = n-past, true
		}
	}
	return changed
}
