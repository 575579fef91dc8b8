package kafkasql

import (
	"errors"

	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The common causes of an [Error], for errors.Is.
var (
	ErrSyntax           error = sqlerr.Syntax
	ErrUnsupported      error = sqlerr.Unsupported
	ErrNeedsAnalytics   error = sqlerr.NeedsAnalytics // the statement needs the analytics import
	ErrUnknownTable     error = sqlerr.UnknownTable
	ErrUnknownColumn    error = sqlerr.UnknownColumn
	ErrUnknownProcedure error = sqlerr.UnknownProcedure
	ErrUnknownProperty  error = sqlerr.UnknownProperty
	ErrInvalidArgument  error = sqlerr.InvalidArgument
	ErrBadMessage       error = sqlerr.BadMessage // malformed, or a value does not fit its column
	ErrScan             error = sqlerr.Scan       // a row of Listen, or a JSON value, does not fit its Go variable
	ErrLimit            error = sqlerr.Limit      // MaxMemory, MaxMessageBytes or a fixed limit
	ErrConnection       error = sqlerr.Connection
	ErrTimeout          error = sqlerr.Timeout // no progress from a broker for Timeout
	ErrAuthentication   error = sqlerr.Authentication
	ErrPermission       error = sqlerr.Permission
	ErrReadOnly         error = sqlerr.ReadOnly
	ErrRegistry         error = sqlerr.Registry
	ErrDataLoss         error = sqlerr.DataLoss      // messages were deleted before they were read
	ErrNoResultSet      error = sqlerr.NoResultSet   // CommitOffset or Acknowledge has no result
	ErrCannotCommit     error = sqlerr.CannotCommit  // a commit would pass rows not handed over
	ErrPartitionLost    error = sqlerr.PartitionLost // a rebalance came before the commit
	ErrWrite            error = sqlerr.Write         // not every row was written; see WriteError
	ErrTxAborted        error = sqlerr.TxAborted
	ErrOutcomeUnknown   error = sqlerr.OutcomeUnknown // a commit may or may not have taken effect
)

// Error is the type of the driver's errors, apart from those of a context.
// Find it with errors.As, and test for its cause with errors.Is and the Err variables.
type Error struct {
	// Code is the SQLSTATE, as PostgreSQL would give it.
	Code string
	// Message is the cause.
	Message string
	// Hint is the fix, or "".
	Hint string
	// Position is the place in the SQL, in characters from 1. It is 0 when unknown.
	Position int
	// Topic is the topic that the error is about, or "".
	Topic string
	// Partition is the partition of Topic, or -1 if none applies.
	Partition int32
	// Offset is the message's offset in Partition, or -1 if none applies.
	Offset int64
	// Column is the column that the error is about, or "".
	Column string

	origin error // nil in an Error that a program has made
}

// Error returns the place, the cause and the fix in one line.
func (e *Error) Error() string { return e.fields().Error() }

// Detail returns Message, after the topic, partition, offset and column that are known.
func (e *Error) Detail() string { return e.fields().Detail() }

// Is reports whether target is one of the error's causes, such as [ErrTimeout].
func (e *Error) Is(target error) bool { return errors.Is(e.origin, target) }

// As lets errors.As find a [WriteError].
func (e *Error) As(target any) bool { return errors.As(e.origin, target) }

// Unwrap returns the underlying error, such as one of the network, or nil.
func (e *Error) Unwrap() error { return errors.Unwrap(e.origin) }

func (e *Error) fields() *sqlerr.Error {
	return &sqlerr.Error{
		Code: e.Code, Message: e.Message, Hint: e.Hint, Position: e.Position,
		Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, Column: e.Column,
	}
}

// WriteError tells what became of each row of an INSERT that failed with [ErrWrite].
// Find it with errors.As. Its fields hold the indexes of rows, from 0. An
// INSERT ... SELECT lists only its last run of rows; those before it were written.
type WriteError struct {
	// Written has the rows that the broker confirmed.
	Written []int
	// Failed has the rows that were certainly not written. They are safe to write again.
	Failed []int
	// Unknown has the rows that were never confirmed. Look for them in the topic
	// before you write them again.
	Unknown []int

	cause error
}

// Error lists the rows of each outcome, counted from 1.
func (e *WriteError) Error() string { return e.fields().Error() }

// Is matches [ErrOutcomeUnknown] when some rows are Unknown.
func (e *WriteError) Is(target error) bool { return e.fields().Is(target) }

// Unwrap returns the reason for the first row that was not written.
func (e *WriteError) Unwrap() error { return e.cause }

func (e *WriteError) fields() *produce.WriteError {
	return &produce.WriteError{Written: e.Written, Failed: e.Failed, Unknown: e.Unknown}
}

// The layers below have error types of their own, whose fields go doc would not
// show through an alias. Their As method converts them, so no path can be missed.
func init() { sqlerr.AsPublic = asPublic }

func asPublic(e *sqlerr.Error, target any) bool {
	switch target := target.(type) {
	case **Error:
		*target = publicError(e)
		return true
	case **WriteError:
		if w, ok := errors.AsType[*produce.WriteError](e); ok {
			*target = &WriteError{Written: w.Written, Failed: w.Failed, Unknown: w.Unknown, cause: public(w.Unwrap())}
			return true
		}
	}
	return false
}

func publicError(e *sqlerr.Error) *Error {
	return &Error{
		Code: e.Code, Message: e.Message, Hint: e.Hint, Position: e.Position,
		Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, Column: e.Column, origin: e,
	}
}

// public gives an error that leaves the driver the type *Error, which a type
// switch, %T and a trace see without errors.As.
func public(err error) error {
	if e, ok := err.(*sqlerr.Error); ok { //nolint:errorlint // what wraps an error must stay
		return publicError(e)
	}
	return err
}
