package plan

import (
	"runtime"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// maxTreeBytes bounds the syntax tree and the typed one together, which with their
	// garbage keeps planning under 500 MiB. The text of constants counts only against MaxMemory.
	maxTreeBytes = 300 << 20
	// maxWeight refuses a short query with a huge cost: BETWEEN uses its operand
	// twice, so each level of nesting doubles the work.
	maxWeight = 1 << 22
	// maxTables bounds one FROM, in which every ON sees all the columns before it.
	maxTables = 1000
	// uncountedBytes spares a catalog query the wait for the budget of the process.
	uncountedBytes = 2 << 20

	exprBytes   = int64(unsafe.Sizeof(Expr{}))
	valueBytes  = int64(unsafe.Sizeof(batch.Value{})) + 8
	moreBytes   = int64(unsafe.Sizeof(More{}))
	selectBytes = int64(unsafe.Sizeof(Select{}) + unsafe.Sizeof(Table{}))
	// nameBytes is what a scope takes for a name, and columnBytes includes that.
	nameBytes   = 64
	columnBytes = int64(unsafe.Sizeof(Column{})) + 2*nameBytes
)

// Planning is the use of the memory that a tree takes, and that a back end takes to ready it.
var Planning = &memory.Use{For: "to plan it", Hint: "make the statement or its constants shorter, or raise MaxMemory"}

// cost is what a tree takes.
type cost struct {
	held
	// weight adds up that of the clauses, and steps counts the nodes made.
	weight, steps int
	// made counts the bytes of nodes, kept or not, since the last collection.
	made  int64
	meter memory.Meter
}

// held has the bytes of the nodes, and of the text of the constants.
type held struct{ tree, text int64 }

func (c *cost) total() int64 { return c.tree + c.text - uncountedBytes }

// settle takes off the meter what was needed only on the way.
func (c *cost) settle() { c.meter.Note(min(max(c.total(), 0), c.meter.Size())) }

// hold counts bytes that the tree has come to take.
func (b *binder) hold(bytes int64, pos int) {
	const step, stepsPerCheck = 64 << 10, 1024
	c := &b.cost
	c.tree += bytes
	if c.tree+b.env.SyntaxBytes > maxTreeBytes {
		fail(sqlerr.Limit.New("the statement is too complex: its plan passes %d MiB", maxTreeBytes>>20).WithCode("54001").At(pos).
			WithHint("write long conditions as IN (...) or as a join with VALUES, or split the statement"))
	}
	if c.total() > c.meter.Size() {
		if err := c.meter.Set(c.total() + step); err != nil {
			fail(err)
		}
	}
	c.collect(bytes, b.env.SyntaxBytes)
	c.steps++
	if c.steps%stepsPerCheck == 0 && b.ctx.Err() != nil {
		fail(b.ctx.Err())
	}
}

// collect runs the collector now and then for a huge statement, since Go would let
// the garbage grow as large as the trees. A driver must leave its host's settings alone.
func (c *cost) collect(made, syntaxBytes int64) {
	const huge, every = 128 << 20, 64 << 20
	c.made += made
	if c.made > every && c.tree+syntaxBytes > huge {
		runtime.GC()
		c.made = 0
	}
}

// askToFold is for a function that runs on constants.
func (b *binder) askToFold(bytes int64) error {
	size := b.cost.total() + b.calls.Held() + bytes
	if size <= b.cost.meter.Size() {
		return nil
	}
	return b.cost.meter.Set(size)
}

// add completes and counts a new node, and folds it if it is constant.
func (b *binder) add(e *Expr, pos int) *Expr {
	e.Pos = b.views.place(pos)
	if sealed(e).weight > maxWeight {
		fail(TooComplex().At(pos))
	}
	if e.volatile {
		b.volatiles++
	}
	if folded, err := b.fold(e); folded != nil && err == nil {
		return folded
	}
	size := exprBytes + memory.SizeOf(e.Args)
	if e.Value != nil {
		size += valueBytes
		b.cost.text += int64(len(e.Value.Bytes))
	}
	if e.More != nil {
		size += moreBytes
	}
	b.hold(size, pos)
	return e
}

// release takes off a constant that another has replaced.
func (b *binder) release(e *Expr) {
	b.cost.tree = max(b.cost.tree-exprBytes-valueBytes, 0)
	b.cost.text = max(b.cost.text-int64(len(e.Value.Bytes)), 0)
}

// weigh counts the expressions of a query's clauses, which may share their parts.
func (b *binder) weigh(s *Select, pos int) {
	for _, e := range s.Exprs() {
		b.cost.weight += e.Weight()
	}
	if b.cost.weight > 2*maxWeight {
		fail(TooComplex().At(pos))
	}
}

// TooComplex is the error for a statement that could not be planned or run in good time.
func TooComplex() *sqlerr.Error {
	return sqlerr.Limit.New("the statement is too complex").WithCode("54001").
		WithHint("shorten its longest chain of operators or nested calls")
}
