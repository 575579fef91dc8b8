// Package importer writes the rows of a file to a topic.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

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
	Key string
	// Atomic writes in one transaction.
	Atomic bool
	// File says how the file is read. The session's properties describe the topic.
	File serialization.Options

	// Columns are the file's, as far as it has been read.
	Columns []schema.Column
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
	// Through a pipe, so that a signal also ends the wait for input that never comes.
	input, feed := io.Pipe()
	defer input.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, r)
		feed.CloseWithError(err)
	}()
	err := im.copy(ctx, countingReader{input, &im.read})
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
	options := im.File
	options.TextColumns = to.textColumns()
	file, err := serialization.OpenFile(r, options)
	if errors.Is(err, sqlerr.Unsupported) {
		return sqlerr.From(err, sqlerr.Unsupported).WithHint("save it as CSV, JSON or JSON Lines; if it is one of them, give --format")
	}
	if err != nil {
		return err
	}
	for {
		rows, err := file.Next()
		if errors.Is(err, io.EOF) {
			// Ctrl-C ends a pipe's writer too, and that end is not the file's.
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		im.Columns = rows.Columns
		im.DoubtfulHeader = file.Format() == "CSV" && !strings.EqualFold(im.File.CsvHeader, "True") && namedText(rows.Columns)
		if err := im.write(ctx, rows, to); err != nil {
			return err
		}
	}
}

// namedText reports whether columns of a CSV file have a header's names and hold only words.
func namedText(columns []schema.Column) bool {
	return len(columns) > 0 && columns[0].Name != "col1" &&
		!slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Type != batch.Text || c.Doubt != "" })
}

// write sends JSON verbatim where it can, which keeps nulls, zones and the order of fields.
func (im *Import) write(ctx context.Context, rows *serialization.Rows, to *target) error {
	var names []string
	out := &batch.Batch{Len: rows.Batch.Len}
	add := func(name string, v batch.Vector) { names, out.Cols = append(names, name), append(out.Cols, v) }
	if to.json != nil && rows.JSON != nil {
		value, err := to.json.WrapAll(*rows.JSON)
		if err != nil {
			return err
		}
		value.Type = batch.Bytea
		add(schema.Value, value)
	} else {
		for i, column := range rows.Columns {
			add(column.Name, to.field(rows, i))
		}
	}
	if im.Key != "" {
		i, err := schema.Find(rows.Columns, im.Key, false)
		if err != nil {
			return fmt.Errorf("--key: %w", err)
		}
		key := im.Session.Config().MessageKeyColumn
		add(key, to.values(key, rows, i))
	}

	err := im.insert(ctx, names, out)
	bad, ok := errors.AsType[*engine.RowError](err)
	if !ok {
		return err
	}
	// None of the batch was sent. What is written should end just before the bad line.
	if bad.Row > 0 && !im.Atomic {
		out.Truncate(bad.Row)
		if err := im.insert(ctx, names, out); err != nil {
			return err
		}
	}
	return fmt.Errorf("line %d: %w", rows.Lines[bad.Row], bad.Err)
}

func (im *Import) insert(ctx context.Context, names []string, rows *batch.Batch) error {
	n, err := im.Session.InsertRows(ctx, im.Topic, names, rows)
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

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}
