package scan

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// keyCount finds the messages that a latest table leaves out for having no key. Only
// a whole scan can tell that a topic has no keys at all, and a sample cannot.
type keyCount struct {
	columns []int // of the key, in a batch

	mu     sync.Mutex
	topics map[string]keyed
}

// keyed counts a topic's messages with a key and without.
type keyed struct{ with, without int }

func newKeyCount(t *table.Table, scanned []int) *keyCount {
	k := &keyCount{topics: map[string]keyed{}}
	keys := t.KeyColumns()
	for i, column := range scanned {
		if slices.Contains(keys, column) {
			k.columns = append(k.columns, i)
		}
	}
	return k
}

func (k *keyCount) add(topic string, rows *table.Rows) {
	k.mu.Lock()
	defer k.mu.Unlock()
	count := k.topics[topic]
	for row := range rows.Len {
		switch {
		case rows.Indexes[row] > 0: // its message has been counted
		case slices.ContainsFunc(k.columns, func(c int) bool { return !rows.Cols[c].Nulls[row] }):
			count.with++
		default:
			count.without++
		}
	}
	k.topics[topic] = count
}

// check is called after the last message.
func (k *keyCount) check(notice func(string)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(k.topics)) {
		switch count := k.topics[topic]; {
		case count.without == 0:
		case count.with == 0:
			return sqlerr.InvalidArgument.New("topic %q has no keys, so it has no latest table", topic).
				WithHint("for the last row of each id, write SELECT DISTINCT ON (id) * FROM t ORDER BY id, _timestamp DESC")
		default:
			notice(fmt.Sprintf("the latest table leaves out the messages of %q that have no key: %d of %d", topic, count.without, count.with+count.without))
		}
	}
	return nil
}
