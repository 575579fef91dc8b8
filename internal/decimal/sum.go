package decimal

import "unsafe"

// Sum is a running total that allocates only when an int64 overflows. A copy of one
// does not change with it.
type Sum struct {
	// The total is New(small, scale), and earlier if that is set.
	small   int64
	scale   int
	earlier *Number
}

// Add adds n to the total.
func (s *Sum) Add(n Number) {
	if sum, ok := New(s.small, s.scale).addSmall(n); ok {
		s.small, s.scale = sum.small, sum.scale
		return
	}
	earlier := n
	switch {
	case n.large == nil:
		earlier = s.Total()
		s.small, s.scale = n.small, n.scale
	case s.earlier != nil:
		earlier = s.earlier.Add(n)
	}
	s.earlier = &earlier
}

// TryAdd is a quick Add(New(unscaled, scale)), for a number that an int64 can take at
// the total's scale. For any other it reports false, and does nothing.
func (s *Sum) TryAdd(unscaled int64, scale int) bool {
	zeros := uint(s.scale - scale)
	if zeros > SmallDigits || uint64(unscaled^unscaled>>63) >= limits[zeros] {
		return false
	}
	return s.tryAdd(unscaled * Powers[zeros])
}

// TryAddInt is TryAdd for a scale of 0.
func (s *Sum) TryAddInt(n int64) bool { return s.scale == 0 && s.tryAdd(n) }

func (s *Sum) tryAdd(n int64) bool {
	sum := s.small + n
	if (sum^n)&(sum^s.small) < 0 {
		return false
	}
	s.small = sum
	return true
}

// Total returns the sum, at the largest scale seen.
func (s *Sum) Total() Number {
	if s.earlier == nil {
		return New(s.small, s.scale)
	}
	return s.earlier.Add(New(s.small, s.scale))
}

// Small returns the total, and reports whether that is an int64 with up to SmallDigits after the point.
func (s *Sum) Small() (unscaled int64, scale int, ok bool) {
	return s.small, s.scale, s.earlier == nil && s.scale <= SmallDigits
}

// Size returns the bytes that the sum holds outside of itself.
func (s *Sum) Size() int {
	const number, header, word = int(unsafe.Sizeof(Number{})), 32, 8
	switch {
	case s.earlier == nil:
		return 0
	case s.earlier.large == nil:
		return number
	}
	return number + header + word*cap(s.earlier.large.Bits())
}
