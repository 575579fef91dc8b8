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
	// sampled is the layout that the sample gave, from which this one has grown.
	sampled *layout
	// columns are those of a table of this topic alone, once worked out.
	columns atomic.Pointer[[]schema.Column]
	// identified has the codecs' identities, likewise.
	identified atomic.Pointer[[2]serialization.Identity]
}

// side is the value or the key of a message.
type side uint8

const (
	valueSide side = iota
	keySide
)

func (l *layout) codec(s side) *serialization.Codec {
	if s == keySide {
		return l.key
	}
	return l.value
}

// with returns the layout that has another codec for one side.
func (l *layout) with(s side, codec *serialization.Codec) *layout {
	if codec == l.codec(s) {
		return l
	}
	other := &layout{value: l.value, key: l.key, noKeys: l.noKeys, topicID: l.topicID, entry: l.entry, sampled: l.sampled}
	if s == keySide {
		other.key = codec
	} else {
		other.value = codec
	}
	return other
}

// taught returns l itself if the lessons tell nothing new.
func (l *layout) taught(s side, lessons []serialization.Lesson) (*layout, error) {
	codec, err := l.codec(s).Taught(lessons)
	if err != nil {
		return nil, err
	}
	return l.with(s, codec), nil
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
	// uncommitted lets open and aborted transactions give the sample of a topic that has nothing else.
	uncommitted bool
}
