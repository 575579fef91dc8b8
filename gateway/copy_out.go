package gateway

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/gateway/internal/pgcopy"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// describedQuery is the last query that a connection has described. ADBC and connectorx
// do that to learn the types of the binary COPY that they then put around it.
type describedQuery struct {
	sql     string
	columns []batch.Column
}

// noteDescribed keeps no text that would count against the budget.
func (c *conn) noteDescribed(cmd *command, columns []batch.Column) {
	if isQuery(cmd) && columns != nil && len(cmd.SQL) <= freeBytes {
		c.described = describedQuery{cmd.SQL, columns}
	}
}

// copyOut answers COPY TO. The portal is that of its query, and so keeps a SELECT's rules.
// It may run again after giving way, but has then sent no row.
func (c *conn) copyOut(ctx context.Context, p *portal) (sent int64, err error) {
	if p.started {
		return 0, alreadyRun(p)
	}
	if err := c.start(ctx, p); err != nil {
		return 0, err
	}
	begun := p.expected != nil
	if !begun && p.command.copy.Binary {
		// Binary rows do not say their types, so the client has them from before any was read.
		p.expected = p.columns
		if c.described.sql != "" && p.command.copiedSQL == c.described.sql {
			p.expected = c.described.columns
		}
		c.described = describedQuery{}
	}
	p.tag, p.formats = "COPY", nil
	if err := c.announce(ctx, p, false); err != nil {
		return 0, explainStale(err)
	}
	writer, err := pgcopy.NewWriter(p.command.copy, p.columns, c.zone)
	if err != nil {
		return 0, err
	}
	if !begun {
		p.expected = p.columns
		format, codes := copyFormats(p.command.copy, len(p.columns))
		c.send(&pgproto3.CopyOutResponse{OverallFormat: format, ColumnFormatCodes: codes})
		if c.out, err = writer.AppendHeader(c.out); err != nil {
			return 0, err
		}
	}
	if sent, err = c.streamRows(ctx, p, allRows, writer.AppendRow); err != nil {
		return sent, err
	}
	c.tellOfLosses(p, writer.Values)
	c.out = writer.AppendEnd(c.out)
	c.send(&pgproto3.CopyDone{})
	return sent, nil
}

// explainStale adds to the message, since these clients show no hint and do not try again.
func explainStale(err error) error {
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Message != engine.StaleStatement {
		return err
	}
	e.Message += ": a message has changed the columns since they were described, so run the query again"
	return e
}

func copyFormats(o *pgcopy.Options, columns int) (overall byte, each []uint16) {
	if o.Binary {
		overall = 1
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}
