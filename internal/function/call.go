package function

import (
	"cmp"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// maxValueBytes is PostgreSQL's limit too.
	maxValueBytes = 1 << 30
	// small is what a function may take without asking.
	small = 64 << 10
	// textCopies bounds the copies of a text in a function that works on strings.
	textCopies = 6
)

// Call is the state of the functions that run on one goroutine.
type Call struct {
	Now  time.Time
	Zone *time.Location // nil is UTC
	// Ask, if set, may refuse so many bytes on top of Held.
	Ask func(bytes int64) error

	buf []byte
	// pair holds changed arguments for another Scalar.
	pair [2]value
	// element is what T stands for in the function that runs.
	element batch.Type

	// An argument that is costly to read is nearly always the same as in the row
	// before, so each use of a function has memos. current is nil until it needs them.
	use       any
	current   *memos
	memos     map[any]*memos
	memoBytes int64
}

type memos [2]struct {
	text   string
	parsed any
	size   int64
}

// TurnTo says which use of a function the next rows are for.
func (c *Call) TurnTo(use any) { c.use, c.current = use, nil }

// Lend gives the call memory to build values in, and returns what it had.
func (c *Call) Lend(buf []byte) (old []byte) {
	old, c.buf = c.buf, buf
	return old
}

// Held returns the bytes that the call keeps from the collector.
func (c *Call) Held() int64 { return int64(cap(c.buf)) + c.memoBytes }

// Forget drops the memos.
func (c *Call) Forget() { c.current, c.memos, c.memoBytes = nil, nil, 0 }

// remember parses text, unless memo number i was last made of the same text.
func remember[T any](c *Call, i int, text []byte, parse func([]byte) (T, error)) (T, error) {
	if c.current == nil {
		c.findMemos()
	}
	m := &c.current[i]
	if parsed, ok := m.parsed.(T); ok && m.text == string(text) {
		return parsed, nil
	}
	parsed, err := parse(text)
	if err == nil {
		m.text, m.parsed = string(text), parsed
	}
	return parsed, err
}

func (c *Call) findMemos() {
	if c.memos == nil {
		c.memos = map[any]*memos{}
	}
	if c.memos[c.use] == nil {
		c.memos[c.use] = new(memos)
	}
	c.current = c.memos[c.use]
}

// weigh asks for room for what remember is about to parse into memo number i.
func (c *Call) weigh(i int, size int64) error {
	m := &c.current[i]
	c.memoBytes, m.size, m.parsed = c.memoBytes-m.size, 0, nil
	if err := c.ask(size); err != nil {
		return err
	}
	c.memoBytes, m.size = c.memoBytes+size, size
	return nil
}

func (c *Call) ask(bytes int64) error {
	if c.Ask == nil {
		return nil
	}
	return c.Ask(bytes)
}

// keep returns a value that was appended to c.buf[:0].
func (c *Call) keep(t batch.Type, built []byte) (value, error) {
	c.buf = built
	return value{Type: t, Bytes: built}, nil
}

// reserve makes room in c.buf for a value of count pieces of a size, if that is
// large. Every function that builds text from text calls it first.
func (c *Call) reserve(count int64, size int) error {
	if count <= 0 || count <= small && size <= small && count*int64(size) <= small {
		return nil
	}
	return c.reserveLarge(count, size)
}

func (c *Call) reserveLarge(count int64, size int) error {
	if size > 0 && count > maxValueBytes/int64(size) {
		return valueTooLarge()
	}
	bytes := count * int64(size)
	if bytes <= int64(cap(c.buf)) {
		return nil
	}
	c.buf = nil
	if err := c.ask(bytes); err != nil {
		return err
	}
	c.buf = make([]byte, 0, bytes)
	return nil
}

func valueTooLarge() error {
	return sqlerr.Limit.New("an expression builds a value of more than %d bytes", maxValueBytes).WithHint("make it shorter")
}

func (c *Call) zone() *time.Location { return cmp.Or(c.Zone, time.UTC) }

// appendOutput appends a value as PostgreSQL shows it, which is its text but for t and f.
func (c *Call) appendOutput(dst []byte, v value) []byte {
	if v.Type == batch.Boolean && !v.Null {
		return append(dst, "ft"[v.Int])
	}
	return v.AppendTextIn(dst, c.Zone)
}

// copying wraps a function that works on copies of its first argument.
func copying(run Scalar) Scalar {
	return func(c *Call, a []value) (value, error) {
		if err := c.ask(textCopies * int64(textSize(a[0]))); err != nil {
			return value{}, err
		}
		return run(c, a)
	}
}

// growing wraps a function whose result is up to about factor times its first argument.
func growing(factor int64, run Scalar) Scalar {
	return func(c *Call, a []value) (value, error) {
		if err := c.reserve(factor, len(a[0].Bytes)); err != nil {
			return value{}, err
		}
		return run(c, a)
	}
}

// textSize returns about the most that a value takes as text.
func textSize(v value) int {
	const fixedSize = 48
	switch {
	case v.Type == batch.Bytea:
		return 2*len(v.Bytes) + len(`\x`)
	case v.Type.Storage() == batch.InBytes:
		return len(v.Bytes)
	}
	return fixedSize
}
