package kafkasql

import (
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Error is the type of the driver's errors, apart from those of a context. It
// has an SQLSTATE in Code, the cause in Message and the fix in Hint. Position
// is the place in the SQL, and Topic, Partition, Offset and Column that in the data.
type Error = sqlerr.Error

// WriteError is found with errors.As in an [ErrWrite]. Its Written, Failed and
// Unknown hold the indexes, from 0, of the rows with each outcome. An
// INSERT ... SELECT lists its last run of rows; those before it were written.
type WriteError = produce.WriteError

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
