package exec

import (
	"crypto/sha256"
	"strconv"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// shortConstant is the most text that planning copies or parses without counting it first.
const shortConstant = 4 << 10

var planning = &memory.Use{For: "to plan it", Hint: "make the statement or its constants shorter, or raise MaxMemory"}

// appendIdentity appends what tells a constant from the others of its type.
func appendIdentity(key []byte, constant *batch.Vector) []byte {
	if len(constant.Data) > shortConstant {
		sum := sha256.Sum256(constant.Data)
		return append(append(key, '#'), sum[:]...)
	}
	return constant.Value(0).AppendText(strconv.AppendBool(key, constant.Nulls[0]))
}

// charge counts a new node, and its entry in the binder's ids.
func (b *binder) charge(n *node, keyBytes int) {
	const entryBytes, step = 48, 64 << 10
	n.size = int64(unsafe.Sizeof(*n)) + memory.SizeOf(n.args) + memory.SizeOf(n.list)
	if n.value != nil {
		n.size += int64(unsafe.Sizeof(*n.value)) + n.value.Capacity()
	}
	if n.name == "like" && n.kernel != nil {
		n.size += function.LikeSize(n.args[1].value.Data)
	}
	b.size += n.size + entryBytes + int64(keyBytes)
	if b.refused == nil && b.size > b.meter.Size()+step {
		b.refused = b.meter.Set(b.size)
	}
}

// refund takes off the nodes that a folded constant stands in for.
func (b *binder) refund(nodes ...*node) {
	for _, n := range nodes {
		b.size, n.size = b.size-n.size, 0
	}
}
