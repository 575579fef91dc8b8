package decimal

// Size returns the bytes that the sum holds outside of itself.
func (s *Sum) Size() int {
	const header, word = 32, 8
	if s.earlier.large == nil {
		return 0
	}
	return header + word*cap(s.earlier.large.Bits())
}
