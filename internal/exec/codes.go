package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Texts from the cache may come with their codes in a dictionary. Unlike a class, a
// code may have no row in the batch, and several rows of which only some are NULL.

// codesOf returns a number under count for each row, or nil. NULL has one of its own.
// They hold until the next call.
func (f *frame) codesOf(x operand) (codes []int32, count int) {
	d, codes := x.Codes()
	if d == nil {
		return nil, 0
	}
	if !anySet(x.Nulls) {
		return codes, d.Len()
	}
	f.codes = resize(f.codes, len(codes))
	shifted := f.codes
	for i, null := range asBytes(x.Nulls) {
		shifted[i] = (codes[i] + 1) & (int32(null) - 1)
	}
	return shifted, d.Len() + 1
}

// dictionaryToTest returns that of a condition's first argument, if the others are
// constants and it has fewer texts than there are rows to test.
func dictionaryToTest(s *slot) *batch.Dictionary {
	d, _ := s.args[0].Codes()
	// The empty text of a NULL is no DECIMAL.
	if d == nil || s.out.Type != flagged || !comparesAsBytes(s.args[0].Type) {
		return nil
	}
	if d.Len() > min(countUnset(s.done)/2, len(firstRows)) || slices.ContainsFunc(s.args[1:], func(x operand) bool { return x.mask != 0 }) {
		return nil
	}
	return d
}

// testDictionary runs a kernel on each text once. As kernels raise no errors, it
// does not matter that some are only in skipped rows.
func (f *frame) testDictionary(k kernel, d *batch.Dictionary, s *slot) (ok bool, err error) {
	x, none := s.args[0], f.none[:d.Len()]
	texts, results := f.push(x.Type), f.push(flagged)
	if err := f.makeRoom(texts, int(d.Capacity())); err != nil {
		f.failedAt = 0
		return false, err
	}
	texts.out.Nulls, results.out.Nulls = append(texts.out.Nulls, none...), append(results.out.Nulls, none...)
	texts.out.Spell(d, func(codes []int32) { copy(codes, firstRows) })
	setLen(&results.out, d.Len())
	s.args[0] = operand{&texts.out, -1}
	ok = k.run(&results.out, s.args, &f.list)
	s.args[0] = x
	_, codes := x.Codes()
	appendPicked(s.out.Data[:0], results.out.Data, -1, codes[:s.out.Len()])
	if err := f.measure(texts); err != nil {
		return false, err
	}
	return ok, f.measure(results)
}
