package gateway

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Why a statement or a connection ends. These are shared, so never add to one.
var (
	errCanceled    = sqlerr.Canceled.New("canceling statement due to user request")
	errShutdown    = sqlerr.Canceled.New("terminating connection because the gateway is shutting down").WithCode("57P01")
	errUserChanged = sqlerr.Canceled.New("terminating connection because the user was changed or removed").WithCode("57P01")
	errIdle        = sqlerr.Canceled.New("terminating connection because a transaction or cursor was left idle").
			WithCode("25P03").WithHint("commit or close it sooner, or raise --idle-timeout")
	errUnfinished = sqlerr.Canceled.New("terminating connection because a large message was left unfinished").
			WithHint("send it sooner, or raise --idle-timeout")
	errStatementTime = sqlerr.Canceled.New("canceling statement due to statement timeout").
				WithHint("narrow the query, fetch from a cursor, or raise statement_timeout or --statement-timeout")
	errAborted = sqlerr.TxAborted.New("current transaction is aborted, commands ignored until end of transaction block")
	// errGone is not sent: there is nobody to read it.
	errGone = errors.New("the client is gone")
)

const protocolViolation = "08P01"

func violation(format string, args ...any) *sqlerr.Error {
	return sqlerr.InvalidArgument.New(format, args...).WithCode(protocolViolation)
}

// withCause says why a context ended, unless the error knows more, as that of
// an interrupted INSERT does.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() == nil || err == nil || errors.Is(err, sqlerr.Write) || errors.Is(err, sqlerr.OutcomeUnknown) {
		return err
	}
	return context.Cause(ctx)
}

func errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	e := sqlerr.From(err, sqlerr.Internal)
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: e.Code,
		Message: cString(e.Detail()), Hint: cString(e.Hint), Position: int32(e.Position),
		TableName: cString(e.Topic), ColumnName: cString(e.Column),
	}
	if e.Message == engine.StaleStatement {
		response.Routine = "RevalidateCachedQuery" // by this name, JDBC knows to prepare again
	}
	return response
}

// cString makes text from a message safe in a field that a zero byte ends.
func cString(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\ufffd"), "\ufffd")
}
