package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/gateway/internal/pgcopy"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// copyPiece is the most data in one frame.
const copyPiece = 64 << 10

var errCopyIdle = sqlerr.Canceled.New("terminating connection because COPY FROM was left waiting for rows").
	WithHint("send them sooner, or raise --idle-timeout")

// copyIn runs COPY FROM.
func (c *conn) copyIn(ctx context.Context, p *portal) error {
	feed := &copyFeed{c: c, options: p.command.copy, longRow: c.held.account.Keeping(forConnection)}
	defer feed.longRow.Note(0)
	rows, err := c.session.Load(ctx, p.command.Statement, p.args, feed, &c.server.copyDisk)
	p.tag = "COPY " + strconv.FormatInt(rows, 10)
	return err
}

// copyFeed gives the engine the rows that the client sends.
type copyFeed struct {
	*pgcopy.Reader
	c       *conn
	options *pgcopy.Options
	longRow memory.Meter
}

// Open asks the client for its rows.
func (f *copyFeed) Open(ctx context.Context, shapes [][]batch.Column) (shape int, err error) {
	c := f.c
	f.Reader, err = pgcopy.NewReader(f.options, pgcopy.Source{
		Data: &copyStream{ctx: ctx, c: c}, RowBytes: c.server.opts.Limits.MessageBytes, Reserve: f.longRow.Set,
	}, shapes)
	if err != nil {
		return 0, err
	}
	for _, column := range shapes[0] {
		if column.Type == batch.Unknown {
			c.notices.add(fmt.Sprintf("column %q is new, so its values are written as text; CREATE TABLE gives columns their types", column.Name))
		}
	}
	format, codes := copyFormats(f.options, len(shapes[0]))
	c.send(&pgproto3.CopyInResponse{OverallFormat: format, ColumnFormatCodes: codes})
	if err := c.flush(); err != nil {
		return 0, err
	}
	return f.Reader.Open(shapes)
}

// copyStream reads the bytes of the client's CopyData messages. Only CopyDone gives io.EOF.
type copyStream struct {
	ctx  context.Context
	c    *conn
	rest []byte
	err  error
}

func (d *copyStream) Read(p []byte) (int, error) {
	for len(d.rest) == 0 && d.err == nil {
		d.rest, d.err = d.receive()
	}
	if d.err != nil {
		return 0, d.err
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func (d *copyStream) receive() ([]byte, error) {
	c := d.c
	if limit := c.server.opts.Limits.Idle; limit > 0 {
		defer time.AfterFunc(limit, func() { c.end(errCopyIdle) }).Stop()
	}
	f := c.in.take(d.ctx)
	defer f.account.Close()
	switch {
	case f.err != nil && d.ctx.Err() != nil:
		return nil, f.err
	case f.err != nil:
		c.end(f.err)
	case f.kind == copyDataMessage:
		return f.body, d.ctx.Err()
	case f.kind == copyDoneMessage:
		return nil, io.EOF
	case f.kind == copyFailMessage:
		return nil, sqlerr.Canceled.New("COPY from stdin failed: %.500s", bytes.TrimRight(f.body, "\x00"))
	case f.kind == flushMessage || f.kind == syncMessage:
		return nil, nil // clients send these after any Execute, not knowing that it is a COPY
	case f.kind == terminateMessage:
		c.end(errGone)
	default:
		c.end(violation("unexpected message of type %q during COPY FROM", f.kind))
	}
	return nil, context.Cause(c.ctx)
}

func isCopyMessage(kind byte) bool {
	return kind == copyDataMessage || kind == copyDoneMessage || kind == copyFailMessage
}

// pumpCopyData reads a CopyData message, if one is next. Where such a message ends means
// nothing, so it is queued in pieces and may have any size.
func (in *input) pumpCopyData(reader *bufio.Reader) (found bool, err error) {
	header, err := reader.Peek(5)
	if err != nil || header[0] != copyDataMessage {
		return false, err
	}
	left := int64(binary.BigEndian.Uint32(header[1:])) - 4
	if left < 0 {
		return false, nil // for readFrame to report
	}
	_, _ = reader.Discard(len(header))
	for left > 0 && in.awaitRoom() {
		f := readBody(reader, int(min(left, copyPiece)))
		if f.err != nil {
			return true, f.err
		}
		f.kind, left = copyDataMessage, left-int64(len(f.body))
		in.add(f)
	}
	return true, nil
}
