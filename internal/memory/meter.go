package memory

import "unsafe"

// Use gives the text for the error of a meter that passes MaxMemory.
type Use struct {
	For  string // ends "the statement needs more than MaxMemory ..."
	Hint string
}

// Meter is what one part of a statement holds. One goroutine at a time uses it.
// The zero value counts against nothing.
type Meter struct {
	account *Account
	use     *Use
	working bool
	size    int64
}

// Keeping returns a meter for what grows with the data: groups, sorts, results.
func (a *Account) Keeping(use *Use) Meter { return Meter{account: a, use: use} }

// Working returns a meter for what passes through: fetches, batches, the values
// of expressions. The first Allowance of these does not count against MaxMemory.
func (a *Account) Working(use *Use) Meter { return Meter{account: a, use: use, working: true} }

// Size returns the bytes on the meter.
func (m *Meter) Size() int64 { return m.size }

// Set asks to hold so many bytes in all, and may wait for the budget. It is best
// called before they are allocated. After an error the meter is as it was.
func (m *Meter) Set(size int64) error {
	more := size - m.size
	if more != 0 && m.account != nil {
		if err := m.account.change(m, more, false); err != nil {
			return err
		}
	}
	m.size = size
	if more >= tidyStep {
		m.account.Tidy()
	}
	return nil
}

// Add is Set for so many bytes more.
func (m *Meter) Add(more int64) error { return m.Set(m.size + more) }

// Note is Set for memory that has been freed, or that is there and cannot be
// refused. It never waits. Whatever grows next pays for an excess.
func (m *Meter) Note(size int64) {
	if size != m.size && m.account != nil {
		_ = m.account.change(m, size-m.size, true) // a forced change cannot fail
	}
	m.size = size
}

// Free takes bytes off the meter.
func (m *Meter) Free(bytes int64) { m.Note(m.size - bytes) }

// SizeOf returns the bytes that a slice keeps from the collector.
func SizeOf[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}

// Grow returns s with room for n elements in all. While it is copied, the meter
// has both the old memory and the new.
func Grow[T any](m *Meter, s []T, n int) ([]T, error) {
	// Past this size, the room that doubling leaves unused would matter.
	const large = 4 << 20
	if n <= cap(s) {
		return s, nil
	}
	room := 2 * cap(s)
	if SizeOf(s) > large {
		room = cap(s) + cap(s)/3
	}
	grown, err := Make[T](m, max(n, room))
	if err != nil {
		return s, err
	}
	m.Free(SizeOf(s))
	return grown[:copy(grown, s)], nil
}

// Make returns n zero elements, which are added to the meter.
func Make[T any](m *Meter, n int) ([]T, error) {
	var element T
	if err := m.Add(int64(n) * int64(unsafe.Sizeof(element))); err != nil {
		return nil, err
	}
	return make([]T, n), nil
}
