package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/procedures"
)

// As in PostgreSQL, the statements of one query, or before one Sync, are an
// implicit transaction. The engine hears of it only at the first write that a
// later failure could have to undo, so a lone statement costs no Kafka transaction.

// writeImplicitly runs a write outside BEGIN. procedure is nil unless it is a CALL.
func (c *conn) writeImplicitly(ctx context.Context, p *portal, procedure *procedures.Procedure) error {
	alone := p.last && c.tx.statements == 1
	if !alone && !c.tx.inEngine() && c.waitsForCommit(p, procedure) {
		if err := c.beginInEngine(); err != nil {
			return err
		}
	}
	err := c.startInEngine(ctx, p)
	if err == nil && (!c.tx.inEngine() || isFinal(procedure)) {
		c.writes++
	}
	return err
}

func (c *conn) waitsForCommit(p *portal, procedure *procedures.Procedure) bool {
	cfg := c.session.ConfigFor(p.command.Statement, p.args)
	switch {
	case isSynchronous(&cfg):
		return false
	case procedure == nil:
		return true
	case procedure.Name == "SeekOffset":
		return !cfg.Share // a share group cannot be moved in a transaction
	}
	// Acknowledge cannot be undone either, but in a transaction the engine keeps INSERTs away from it.
	return procedure.Effect != procedures.Administers && procedure.Effect != procedures.Local
}

// isFinal reports a procedure that takes effect at once even in a transaction.
func isFinal(procedure *procedures.Procedure) bool {
	return procedure != nil && (procedure.Effect == procedures.Administers || procedure.Name == "Acknowledge")
}

// isSynchronous reports that the user has asked for each statement to stand alone.
func isSynchronous(cfg *config.Config) bool { return !cfg.Transactional && cfg.IsSet("ProducerMode") }

// commitImplicit ends the implicit transaction, if there is one.
func (c *conn) commitImplicit() error {
	switch {
	case c.tx == nil || c.tx.explicit:
		return nil
	case !c.tx.inEngine():
		return c.endTransaction(c.ctx, nil, true)
	}
	if err := c.interruptible(func(ctx context.Context) error { return c.endTransaction(ctx, nil, true) }); err != nil {
		return explainImplicit(err)
	}
	return nil
}

// abortImplicit ends the implicit transaction after an error, and returns the error to report.
func (c *conn) abortImplicit(cause error) error {
	inEngine, cfg := c.tx.inEngine(), c.session.Config()
	if err := c.endTransaction(c.ctx, nil, !inEngine && isSynchronous(&cfg)); err != nil {
		c.notices.add(err.Error())
	}
	if inEngine {
		return explainImplicit(cause)
	}
	return cause
}

// transactionTroubles are the failures that a transaction may meet where a plain write would not.
var transactionTroubles = []error{sqlerr.ErrDueToTx, kerr.TransactionalIDAuthorizationFailed, sqlerr.TxAborted, sqlerr.Broker, sqlerr.Timeout}

// activeTransaction is the SQLSTATE of a statement that cannot run in a transaction.
const activeTransaction = "25001"

// explainImplicit adds to an error that may be due to a transaction, which the user never began.
func explainImplicit(err error) error {
	e := sqlerr.From(err, sqlerr.Internal)
	troubled := slices.ContainsFunc(transactionTroubles, func(trouble error) bool { return errors.Is(err, trouble) })
	if !troubled && e.Code != activeTransaction {
		return err
	}
	// In the message, since many drivers show no hint.
	e.Message += " (statements sent together are one transaction, unless ProducerMode=Synchronous is set)"
	if e.Hint != "" {
		e.Hint += "; or "
	}
	e.Hint += "send the statements one by one, or SET ProducerMode=Synchronous"
	return e
}
