package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Feed gives the rows of a COPY FROM.
type Feed interface {
	// Open starts the rows, and returns which of the shapes they have. A shape lists
	// columns, and a column that is new to the table has the type Unknown.
	Open(ctx context.Context, shapes [][]batch.Column) (shape int, err error)
	// Next returns a row that is good until the next call, or io.EOF.
	Next() ([]batch.Value, error)
	// Locate adds to an error where the last row stands in the input.
	Locate(err error) error
}

// load is one COPY FROM. Its records wait on disk until its transaction commits or
// writes something else, so the broker's clock does not run while the rows arrive.
type load struct {
	*insert
	feed Feed
	disk *produce.Disk
}

// Load runs a COPY FROM, and returns the number of rows. They are written all or none.
func (s *Session) Load(ctx context.Context, parsed *sqlparse.Statement, args []batch.Value, feed Feed, disk *produce.Disk) (rows int64, err error) {
	st := s.begin(parsed.SQL, args)
	defer func() { st.record.end("done", err) }()
	defer s.failTxOn(&err)
	defer sqlerr.Recover(&err)
	err = st.openMemory(ctx, parsed)
	defer st.memory.Close()
	if err != nil {
		return 0, err
	}
	in, err := st.planLoad(ctx, parsed)
	if err != nil {
		return 0, err
	}
	l := &load{insert: in, feed: feed, disk: disk}
	if s.tx != nil {
		err = l.inSessionTx(ctx)
	} else {
		err = l.inOwnTx(ctx)
	}
	if l.written > 0 {
		l.writer.Sent()
	}
	return l.written, err
}

func (st *statement) planLoad(ctx context.Context, parsed *sqlparse.Statement) (*insert, error) {
	if err := st.session.allow(Write, "COPY FROM"); err != nil {
		return nil, err
	}
	if err := st.applyWith(parsed.With); err != nil {
		return nil, err
	}
	if err := st.usable(ctx); err != nil {
		return nil, err
	}
	target := parsed.Body.(*sqlparse.Command).Copy
	into := &sqlparse.Insert{Table: target.Table, Columns: target.Columns}
	in, err := st.newInsert(ctx, into)
	// The rows come only once, so a topic that has been replaced must show before them.
	if err == nil && errors.Is(st.checkCurrent(ctx), kafka.ErrStalePlan) {
		st.view = st.db.catalog.View(&st.cfg, st.session.seesTopic)
		in, err = st.newInsert(ctx, into)
	}
	if err != nil {
		return nil, err
	}
	if err := in.openWriter(); err != nil {
		return nil, err
	}
	if len(in.writer.Types()) == 0 {
		return nil, sqlerr.UnknownColumn.New("topic %q has no columns yet", in.table.Topics[0]).
			WithHint("make the table with CREATE TABLE, or name the columns: COPY t (a, b) FROM STDIN")
	}
	return in, nil
}

func (l *load) inSessionTx(ctx context.Context) error {
	tx := l.st.session.tx
	return l.st.withProducer(ctx, func(produce.Producer) error {
		if tx.implicit {
			tx.written[l.table.Topics[0]] = true
		}
		return l.holdAll(ctx, tx.producer)
	})
}

func (l *load) inOwnTx(ctx context.Context) error {
	tx := l.st.db.producers.Begin(l.st.cfg.Writing, l.st.cfg.ClientID)
	defer tx.Abort(ctx) // which does nothing after a commit
	if err := l.holdAll(ctx, tx); err != nil {
		return err
	}
	return tx.Commit(ctx, nil)
}

func (l *load) holdAll(ctx context.Context, tx *produce.Tx) error {
	if err := tx.Writable(); err != nil {
		return err
	}
	skipped, err := l.open(ctx)
	if err != nil {
		return err
	}
	for {
		row, err := l.feed.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return nil
		}
		if err != nil {
			return err
		}
		row, err = withoutPositions(row, skipped)
		if err == nil {
			err = l.hold(ctx, tx, row)
		}
		if err != nil {
			return l.feed.Locate(err)
		}
	}
}

// withoutPositions drops the _partition and _offset of a row that COPY TO has written.
func withoutPositions(row []batch.Value, places []int) ([]batch.Value, error) {
	for _, place := range slices.Backward(places) {
		// Another file may have as many columns by chance, and would lose two.
		if position, err := batch.Convert(row[place], batch.Bigint); err != nil || position.Null {
			return nil, sqlerr.InvalidValue.New("the row is as wide as those of COPY TO, and field %d is not their _partition or _offset", place+1).
				WithCode("22P04").WithHint("list the columns after the table")
		}
		row = slices.Delete(row, place, place+1)
	}
	return row, nil
}

func (l *load) hold(ctx context.Context, tx *produce.Tx, row []batch.Value) error {
	l.applyZone(row)
	record, err := l.writer.Record(ctx, row, false)
	if err != nil {
		return err
	}
	if err := l.charge(0); err != nil {
		return err
	}
	if err := tx.Hold(ctx, &record, int(l.written)+1, l.disk); err != nil {
		return err
	}
	l.writer.Swap(l.writer.Swap(nil)) // the record is on disk, so its memory serves the next
	l.written++
	l.st.record.rows.Add(1)
	return nil
}

// open starts the feed, and returns the places in its rows that are not to be written.
// Without a list of columns, rows have those that INSERT takes or those that COPY TO gives.
func (l *load) open(ctx context.Context) (skipped []int, err error) {
	shapes := [][]batch.Column{l.writer.Columns()}
	var exported []batch.Column
	var kept []sqlparse.Name
	for _, c := range l.table.Columns {
		switch {
		case c.Hidden:
			continue
		case c.Name == schema.Partition || c.Name == schema.Offset: // they told where the row was
			skipped = append(skipped, len(exported))
		default:
			kept = append(kept, sqlparse.Name{Text: c.Name, Quoted: true})
		}
		exported = append(exported, batch.Column{Name: c.Name, Type: c.Type})
	}
	if l.parsed.Columns == nil {
		shapes = append(shapes, exported)
	}
	shape, err := l.feed.Open(ctx, shapes)
	if err != nil || shape == 0 {
		return nil, err
	}
	l.writer, err = l.table.NewWriter(kept)
	return skipped, err
}
