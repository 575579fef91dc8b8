package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Placing says which partition a row goes to, if the file has _partition as metadata.
type Placing string

// The choices. Any other keeps the partitions in a raw table only.
const (
	KeepPartitions Placing = "keep"
	ByKey          Placing = "key"
)

func (im *Import) keepsPartitions(to *target) bool {
	return im.Placing == KeepPartitions || im.Placing != ByKey && to.Raw
}

// place returns each row's partition, or NULL where its key is to choose one. Rows without
// a key that shared a partition still do, which keeps their order.
func (im *Import) place(partitions, keys *batch.Vector, to *target) (batch.Vector, error) {
	placed, keeps := batch.Vector{Type: batch.Bigint}, im.keepsPartitions(to)
	for row := range partitions.Len() {
		if partitions.Nulls[row] || !keeps && !keys.Nulls[row] {
			placed.AppendNull()
			continue
		}
		p, err := partitionAt(partitions, row)
		if err == nil && keeps && p >= to.Partitions {
			err = to.lacksPartition(p)
		}
		if err != nil {
			return placed, &engine.RowError{Row: row, Err: err}
		}
		placed.AppendInt(int64(p % to.Partitions))
		if !keys.Nulls[row] {
			to.lastKeyed = max(to.lastKeyed, p)
		}
	}
	return placed, nil
}

func partitionAt(partitions *batch.Vector, row int) (int, error) {
	p, err := batch.Convert(partitions.Value(row), batch.Bigint)
	if err != nil || p.Int < 0 || p.Int >= math.MaxInt32 {
		return 0, sqlerr.InvalidValue.New("%.40q is not a partition", partitions.Value(row).AppendText(nil)).OnColumn(schema.Partition)
	}
	return int(p.Int), nil
}

func (t *target) lacksPartition(p int) error {
	return sqlerr.OutOfRange.New("the file has messages of partition %d, and topic %q has only %s", p, t.Topic, render.Count(int64(t.Partitions), "partition")).
		WithHint("use a topic with as many as the source had, or give --partition key")
}

// errNoDump ends the survey of a file whose rows have no _value.
var errNoDump = errors.New("the file is no dump")

// survey reads a dump of a topic ahead of its restore, to its end or its first fault. It returns
// the last partition so far, or -1.
func (im *Import) survey(ctx context.Context, file *io.SectionReader, topic string) (last int, err error) {
	to := &target{Destination: engine.Destination{Topic: topic, Raw: true}, keyName: im.Session.Config().MessageKeyColumn, takes: true}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	parts := im.readAhead(reading, io.NewSectionReader(file, 0, file.Size()), to, func(int64) {})
	for last = -1; ; {
		taken, err := parts.take(ctx, 1)
		if errors.Is(err, io.EOF) {
			return last, nil
		}
		if err != nil {
			return last, err
		}
		inPart, err := to.lastPartition(taken[0])
		if bad, ok := errors.AsType[*engine.RowError](err); ok {
			err = atItsLine(taken[0], bad)
		}
		last = max(last, inPart)
		if err != nil {
			return last, err
		}
	}
}

// lastPartition may fail with an *engine.RowError.
func (t *target) lastPartition(rows *serialization.Rows) (last int, err error) {
	last = -1
	if !hasField(rows.Columns, schema.Value) {
		return last, errNoDump
	}
	if err := t.checkColumns(rows.Columns); err != nil {
		return last, err
	}
	e, err := t.envelopeOf(rows)
	if err != nil {
		return last, err
	}
	for row := range e.partition.Len() {
		if e.partition.Nulls[row] {
			continue
		}
		p, err := partitionAt(&e.partition, row)
		if err != nil {
			return last, &engine.RowError{Row: row, Err: err}
		}
		last = max(last, p)
	}
	return last, nil
}

// Missing returns the topic to create for the import, or "" if there is no need. partitions is
// 0 for the cluster's default. raw.t may be a topic's whole name, so whole is asked for
// the file, to see whether that is a dump.
func (im *Import) Missing(ctx context.Context, whole func(context.Context) (*io.SectionReader, error)) (topic string, partitions int, err error) {
	if _, err := im.Session.Columns(ctx, im.Topic); !errors.Is(err, sqlerr.UnknownTable) {
		return "", 0, err
	}
	inRaw, found := strings.CutPrefix(im.Topic, "raw.")
	if !found || im.Metadata == PlainData {
		return im.Topic, 0, nil
	}
	file, err := whole(ctx)
	if err != nil {
		return "", 0, err
	}
	last, err := im.survey(ctx, file, inRaw)
	switch {
	case errors.Is(err, errNoDump):
		return im.Topic, 0, nil
	case err != nil:
		// A topic with the wrong name or too few partitions would stand in the way of the next try.
		return "", 0, im.explain(err)
	case im.Placing == ByKey:
		return inRaw, 0, nil
	}
	return inRaw, last + 1, nil
}

// noteOldest keeps the earliest of the timestamps.
func (t *target) noteOldest(timestamps *batch.Vector) {
	for row := range timestamps.Len() {
		if at := timestamps.Value(row); !at.Null && (t.oldest.IsZero() || at.Time().Before(t.oldest)) {
			t.oldest = at.Time()
		}
	}
}

// placingNotices tell of what may become of messages that have kept their partitions and times.
func (im *Import) placingNotices(ctx context.Context, to *target) (notices []string) {
	if to.lastKeyed >= 0 && to.lastKeyed < to.Partitions-1 {
		notices = append(notices, fmt.Sprintf("the messages kept their partitions, and no key was in one past %d of the topic's %d; "+
			"if the source had fewer, producers will put the same keys elsewhere, as --partition key does", to.lastKeyed, to.Partitions))
	}
	if to.oldest.IsZero() {
		return notices
	}
	if millis, deletes := im.Session.RetentionMillis(ctx, to.Topic); deletes && time.Since(to.oldest).Milliseconds() > millis {
		notices = append(notices, fmt.Sprintf("the messages' timestamps start at %s, which is older than retention.ms (%d) of topic %q allows, "+
			"so Kafka may delete them within minutes; raise it now", to.oldest.Format(time.RFC3339), millis, to.Topic))
	}
	return notices
}
