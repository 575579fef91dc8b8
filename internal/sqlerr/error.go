// Package sqlerr is the error type that every layer returns.
package sqlerr

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
)

// Error is a failure with an SQLSTATE and, where there is one, its place.
type Error struct {
	Code    string // the SQLSTATE
	Message string // the cause
	Hint    string // the fix, or ""

	// Position counts characters of the SQL from 1. It is 0 when unknown.
	Position int

	// Topic, Partition and Offset name a message when Topic is not "".
	// Partition and Offset are -1 where they do not apply.
	Topic     string
	Partition int32
	Offset    int64
	Column    string

	kind    *Kind
	cause   error
	dueToTx bool
}

// Kind is a common cause of errors. An Error matches its Kind with errors.Is.
type Kind struct{ code, name string }

func (k *Kind) Error() string { return k.name }

// New returns an error of this kind. The format may wrap one cause with %w.
func (k *Kind) New(format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	cause := errors.Unwrap(err)
	// A wrapped EOF would pass for the end of a result.
	if errors.Is(cause, io.EOF) {
		cause = nil
	}
	return &Error{Code: k.code, Message: err.Error(), Partition: -1, Offset: -1, kind: k, cause: cause}
}

// WithHint sets the fix.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Prefix puts text before the cause, such as the file or the line that it was met in.
func (e *Error) Prefix(format string, args ...any) *Error {
	e.Message = fmt.Sprintf(format, args...) + e.Message
	return e
}

// WithCode replaces the kind's SQLSTATE with a more exact one.
func (e *Error) WithCode(code string) *Error {
	e.Code = code
	return e
}

// At sets the position in the SQL. A negative one lies within a view, and counts as unknown.
func (e *Error) At(position int) *Error {
	e.Position = max(position, 0)
	return e
}

// In sets the message that the error is about.
func (e *Error) In(topic string, partition int32, offset int64) *Error {
	e.Topic, e.Partition, e.Offset = topic, partition, offset
	return e
}

// OnColumn sets the column that the error is about.
func (e *Error) OnColumn(name string) *Error {
	e.Column = name
	return e
}

// Suggest sets a hint with the known name nearest to name, if any is near.
func (e *Error) Suggest(name string, known []string) *Error {
	if near := Nearest(name, known); near != "" {
		e.Hint = fmt.Sprintf("did you mean %q?", near)
	}
	return e
}

// Detail is the message with its topic, partition, offset and column.
func (e *Error) Detail() string {
	var place []string
	if e.Topic != "" {
		place = append(place, fmt.Sprintf("topic %q", e.Topic))
		if e.Partition >= 0 {
			place = append(place, fmt.Sprint("partition ", e.Partition))
		}
		if e.Offset >= 0 {
			place = append(place, fmt.Sprint("offset ", e.Offset))
		}
	}
	if e.Column != "" {
		place = append(place, fmt.Sprintf("column %q", e.Column))
	}
	if place == nil {
		return e.Message
	}
	return strings.Join(place, ", ") + ": " + e.Message
}

func (e *Error) Error() string {
	s := "kafkasql: " + e.Detail()
	if e.Position > 0 {
		s += fmt.Sprint(" at position ", e.Position)
	}
	if e.Hint != "" {
		s += "; " + e.Hint
	}
	return s
}

// Is reports whether target is the error's Kind, or a mark that it carries.
func (e *Error) Is(target error) bool {
	return e.kind != nil && target == error(e.kind) || e.dueToTx && target == ErrDueToTx
}

// Unwrap returns the underlying error, if any.
func (e *Error) Unwrap() error { return e.cause }

// AsPublic is errors.As for the error types of the root package, which sets it.
// They cannot be named here, since that package imports this one.
var AsPublic = func(*Error, any) bool { return false }

// As lets errors.As find the root package's types, by whichever path e reaches a program.
func (e *Error) As(target any) bool { return AsPublic(e, target) }

// From returns a copy of the Error in err's chain, for the caller to add to, or
// else err as an error of the given kind.
func From(err error, otherwise *Kind) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		clone := *e
		return &clone
	}
	return otherwise.New("%w", err)
}

// ErrDueToTx matches the errors that DueToTx has marked.
var ErrDueToTx = errors.New("refused because of the transaction")

// DueToTx marks a refusal that the statement would not meet outside a
// transaction. The error keeps its kind and its words.
func DueToTx(err error) error {
	e := From(err, Internal)
	e.dueToTx = true
	return e
}

// Failure is the panic by which deep recursion, such as a parser's, gives up.
type Failure struct{ Err error }

// Recover is deferred to turn a panic into an error, so that a fault in one
// statement does not end the program. A Failure gives its own.
func Recover(err *error) {
	switch p := recover().(type) {
	case nil:
	case Failure:
		*err = p.Err
	default:
		*err = Internal.New("internal error: %v\n%s", p, debug.Stack())
	}
}
