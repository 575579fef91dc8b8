package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/table"
)

// Destination is the topic behind a table that rows are to be written to.
type Destination struct {
	Topic      string
	Raw        bool
	Partitions int
}

// Destination takes a table's name as it would be in SQL.
func (s *Session) Destination(ctx context.Context, name string) (Destination, error) {
	t, err := s.newStatement(&record{}).topicTable(ctx, tableNamed(name))
	if err != nil {
		return Destination{}, err
	}
	// Only a table of one topic has a writer. That of a raw table needs columns.
	if _, err := t.NewWriter(nil); err != nil && t.Kind != table.Raw {
		return Destination{}, err
	}
	shape, err := s.db.client.ShapeOf(ctx, t.Topics[0])
	if err != nil {
		return Destination{}, err
	}
	return Destination{Topic: t.Topics[0], Raw: t.Kind == table.Raw, Partitions: shape.Partitions}, nil
}

// RetentionMillis returns the age at which a topic's messages are deleted, if they are known to be.
func (s *Session) RetentionMillis(ctx context.Context, topic string) (millis int64, deletes bool) {
	return s.db.client.RetentionMillis(ctx, topic)
}
