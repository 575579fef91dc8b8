package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
)

type nodeKind uint8

const (
	constantNode  nodeKind = iota // value
	columnNode                    // index, name
	callNode                      // name, args, scalar, and perhaps kernel
	aggregateNode                 // name, args, distinct
	logicNode                     // "and" or "or" of args
	caseNode                      // args are WHEN and THEN in turn, and then ELSE
	coalesceNode                  // args
)

// node is a typed expression. Workers share it.
type node struct {
	kind nodeKind
	typ  batch.Type
	name string
	args []*node
	pos  int
	// id is the same for expressions that mean the same, and use is each node's own.
	id, use int
	// weight counts the nodes that one evaluation visits.
	weight           int
	precision, scale int

	value *batch.Vector // one row
	// size is what the plan has been charged for the node.
	size int64
	// untyped marks a string or NULL, whose type its place decides. param is its
	// parameter's index plus one, or 0.
	untyped bool
	param   int

	index    int
	distinct bool

	scalar              function.Scalar
	seesNulls, volatile bool
	kernel              kernel
	// list holds the constants of an IN.
	list []batch.Value
}

func (n *node) equals(other *node) bool { return n.id == other.id }

func (n *node) isColumn(name string) bool { return n.kind == columnNode && n.name == name }

func (n *node) contains(match func(*node) bool) bool {
	return match(n) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.contains(match) })
}

func allConstant(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return n.kind != constantNode })
}
