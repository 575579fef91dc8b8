package sqlerr

// The kinds of error, each with its usual SQLSTATE.
var (
	Syntax           = &Kind{"42601", "syntax error"}
	Unsupported      = &Kind{"0A000", "not supported"}
	NeedsAnalytics   = &Kind{"0A000", "the statement needs the analytics package"}
	UnknownTable     = &Kind{"42P01", "unknown table"}
	UnknownColumn    = &Kind{"42703", "unknown column"}
	UnknownProcedure = &Kind{"42883", "unknown procedure or function"}
	UnknownProperty  = &Kind{"42704", "unknown property"}
	TypeMismatch     = &Kind{"42804", "type mismatch"}
	InvalidArgument  = &Kind{"22023", "invalid argument"}
	InvalidValue     = &Kind{"22P02", "invalid value"}
	OutOfRange       = &Kind{"22003", "value out of range"}
	DivisionByZero   = &Kind{"22012", "division by zero"}
	BadMessage       = &Kind{"22000", "bad message"}
	Scan             = &Kind{"42804", "a row does not fit its Go variables"}
	Limit            = &Kind{"54000", "limit exceeded"}
	Connection       = &Kind{"08006", "cannot reach the cluster"}
	Timeout          = &Kind{"08006", "no progress from the cluster"}
	Authentication   = &Kind{"28P01", "authentication failed"}
	Permission       = &Kind{"42501", "permission denied"}
	ReadOnly         = &Kind{"25006", "read-only"}
	Registry         = &Kind{"58000", "schema registry failure"}
	Broker           = &Kind{"58000", "the broker refused the request"}
	File             = &Kind{"58030", "file error"}
	DataLoss         = &Kind{"XX001", "messages were deleted before they were read"}
	NoResultSet      = &Kind{"24000", "no result to commit"}
	CannotCommit     = &Kind{"55000", "the result cannot be committed"}
	PartitionLost    = &Kind{"40001", "a partition was lost in a rebalance"}
	Write            = &Kind{"58000", "not every row was written"}
	TxState          = &Kind{"25000", "invalid transaction state"}
	TxAborted        = &Kind{"25P02", "the transaction was aborted"}
	OutcomeUnknown   = &Kind{"08007", "the outcome is unknown"}
	Canceled         = &Kind{"57014", "the statement was cancelled"}
	Internal         = &Kind{"XX000", "internal error"}
)
