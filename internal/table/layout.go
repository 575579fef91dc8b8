package table

import (
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

const autoFormat = "Auto"

// layout is how one topic's keys and values are read and written.
type layout struct {
	value, key *serialization.Codec
	// noKeys is set when the key's format is a guess, since none was seen.
	noKeys bool
	// topicID is that of the sampled topic. If the topic was replaced meanwhile it is
	// the older id, so that the layout counts as outdated.
	topicID kafka.TopicID
	entry   *entry
	// columns are those of a table of this topic alone, once worked out.
	columns atomic.Pointer[[]schema.Column]
}

func (l *layout) structuredKey() bool {
	cols := l.key.Columns()
	return len(cols) != 1 || len(cols[0].Path) > 0
}

func (l *layout) keyType() batch.Type {
	if l.structuredKey() {
		return batch.JSON
	}
	return l.key.Columns()[0].Type
}

// recipe is all that a layout is made from, besides the messages.
type recipe struct {
	topic  string
	format config.Format
	file   *schema.File
}
