package batch

// Promotes reports whether SQL converts a value to another type without a cast.
func Promotes(from, to Type) bool {
	switch from {
	case Bigint:
		return to == Decimal || to == Double
	case Decimal:
		return to == Double
	case Date, Timestamp:
		return to.HasDate() && to > from
	}
	return false
}
