// Package importer writes the rows of a file to a topic.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/parquetfile"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Import is one file on its way to a topic, a message for each row.
type Import struct {
	Session *engine.Session
	Topic   string
	// Key names the column that is also each message's key, or is "".
	Key      string
	Metadata Metadata
	Placing  Placing
	// Atomic writes in one transaction.
	Atomic bool
	// File says how the file is read, and may have the format Parquet. The session's properties describe the topic.
	File serialization.Options

	// Columns are the file's, as far as it has been read, less those taken for metadata.
	Columns []schema.Column
	// Notices tell what has become of the metadata.
	Notices []string
	// DoubtfulHeader is set when a first line gave the names, though it looks like the rows below it.
	DoubtfulHeader bool

	read, written atomic.Int64
}

// Progress returns the bytes read and rows written. Any goroutine may call it.
func (im *Import) Progress() (bytes, rows int64) { return im.read.Load(), im.written.Load() }

// Run reads r to its end or its first bad line. An error says how much was written.
func (im *Import) Run(ctx context.Context, r io.Reader) error {
	if im.Atomic {
		if err := im.Session.Begin(false); err != nil {
			return err
		}
	}
	err := im.copy(ctx, r)
	switch {
	case !im.Atomic:
	case err == nil:
		err = im.Session.Commit(ctx)
	default:
		// Should this fail too, the broker aborts the transaction in time.
		_ = im.Session.Rollback(context.WithoutCancel(ctx))
	}
	if err != nil {
		return im.explain(err)
	}
	return nil
}

func (im *Import) copy(ctx context.Context, r io.Reader) error {
	to, err := im.describeTopic(ctx)
	if err != nil {
		return err
	}
	// A file can be read twice, so a restore need not fail halfway.
	if file := parquetfile.SectionOf(r); file != nil && to.Raw && im.keepsPartitions(to) {
		// The restore meets any other fault in its turn.
		if last, _ := im.survey(ctx, file, to.Topic); last >= to.Partitions {
			return to.lacksPartition(last)
		}
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	// A signal ends the wait for input that never comes, and leaves the reader behind.
	parts := im.readAhead(reading, r, to, im.read.Store)
	var last *serialization.Rows // has the columns of all the parts so far
	// The first part goes alone: in an empty topic, it decides how later keys are written.
	for most := 1; ; most = partsAtOnce {
		taken, readErr := parts.take(ctx, most)
		if len(taken) > 0 {
			if last == nil {
				to.takes = im.takesMetadata(fieldsOf(taken[0].Columns), to)
			}
			last = taken[len(taken)-1]
			im.describeFile(last, to)
		}
		if err := im.write(ctx, taken, to); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			im.Notices = im.placingNotices(ctx, to)
			if last != nil {
				im.notify(im.metadataNotice(last.Columns, to))
				im.notify(to.nestingNotice(last))
			}
			// Ctrl-C ends a pipe's writer too, and that end is not the file's.
			return ctx.Err()
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (im *Import) notify(notice string) {
	if notice != "" {
		im.Notices = append(im.Notices, notice)
	}
}

func (im *Import) describeFile(rows *serialization.Rows, to *target) {
	payload, metadata := to.split(rows.Columns)
	im.Columns = nil
	for _, i := range payload {
		im.Columns = append(im.Columns, rows.Columns[i])
	}
	im.DoubtfulHeader = rows.Spelled != nil && metadata == nil && !strings.EqualFold(im.File.CsvHeader, "True") && namedText(im.Columns)
}

// namedText reports whether columns of a CSV file have a header's names and hold only words.
func namedText(columns []schema.Column) bool {
	return len(columns) > 0 && columns[0].Name != "col1" &&
		!slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Type != batch.Text || c.Doubt != "" })
}

// write sends parts together if they go as whole messages. Others go one by one, as
// each may change the topic's columns for the next.
func (im *Import) write(ctx context.Context, parts []*serialization.Rows, to *target) error {
	if len(parts) > 0 && to.takesWhole(parts[0]) {
		return im.writeTogether(ctx, parts, to)
	}
	return im.writeEach(ctx, parts, to)
}

func (im *Import) writeEach(ctx context.Context, parts []*serialization.Rows, to *target) error {
	for i := range parts {
		if err := im.writeTogether(ctx, parts[i:i+1], to); err != nil {
			return err
		}
	}
	return nil
}

func (im *Import) writeTogether(ctx context.Context, parts []*serialization.Rows, to *target) error {
	var names []string
	batches := make([]*batch.Batch, len(parts))
	for i, rows := range parts {
		out, err := im.arrange(ctx, rows, to)
		if bad, ok := errors.AsType[*engine.RowError](err); ok {
			return im.stopAt(ctx, parts[:i+1], bad, to)
		}
		if err != nil {
			return cmp.Or(im.writeEach(ctx, parts[:i], to), err)
		}
		names, batches[i] = out.names, &out.Batch
	}
	err := im.insert(ctx, names, batches)
	bad, ok := errors.AsType[*engine.RowError](err)
	if !ok {
		return err
	}
	return im.stopAt(ctx, parts[:bad.Batch+1], bad, to)
}

// stopAt writes the rows before a bad one, which is in the last of the parts. None has been sent.
func (im *Import) stopAt(ctx context.Context, parts []*serialization.Rows, bad *engine.RowError, to *target) error {
	last := parts[len(parts)-1]
	failure := atItsLine(last, bad)
	last.Batch.Len = bad.Row
	if bad.Row == 0 {
		parts = parts[:len(parts)-1]
	}
	if im.Atomic {
		return failure
	}
	return cmp.Or(im.write(ctx, parts, to), failure)
}

// atItsLine gives an error the number that its row has in the file.
func atItsLine(rows *serialization.Rows, bad *engine.RowError) error {
	unit := "line"
	if isTyped(rows) {
		unit = "row"
	}
	return fmt.Errorf("%s %d: %w", unit, rows.Lines[bad.Row], bad.Err)
}

func (im *Import) insert(ctx context.Context, names []string, batches []*batch.Batch) error {
	n, err := im.Session.InsertRows(ctx, im.Topic, names, batches...)
	if partial, ok := errors.AsType[*produce.WriteError](err); ok {
		n = int64(len(partial.Written))
	}
	im.written.Add(n)
	return err
}

// explain adds what a person must know before trying again.
func (im *Import) explain(err error) error {
	_, partial := errors.AsType[*produce.WriteError](err)
	interrupted := errors.Is(err, context.Canceled)
	if interrupted {
		err = errors.New("interrupted")
	}
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && errors.Is(e, sqlerr.BadMessage) && e.Hint == "" {
		e.Hint = "mend the file, or say how to read it with --format, --delimiter, --header, --charset or --row-path"
	}
	switch n := im.written.Load(); {
	case errors.Is(err, sqlerr.OutcomeUnknown):
		return err
	case !im.Atomic && (partial || interrupted):
		return fmt.Errorf("%w; at least %s written", err, were(n, ""))
	case im.Atomic || n == 0:
		return fmt.Errorf("%w; nothing was written", err)
	default:
		return fmt.Errorf("%w; %s written", err, were(n, " before it"))
	}
}

func were(rows int64, where string) string {
	if rows == 1 {
		return "1 row" + where + " was"
	}
	return render.Count(rows, "row") + where + " were"
}
