package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// checkCurrent returns kafka.ErrStalePlan if the statement's columns are those of
// an earlier topic of the same name. A read or a write finds that out by itself.
func (st *statement) checkCurrent(ctx context.Context) error {
	return st.db.client.CheckIDs(ctx, st.view.TopicIDs())
}

// misfit reports an error that other columns might not have given.
func misfit(err error) bool {
	kinds := []error{sqlerr.Syntax, sqlerr.UnknownProcedure, sqlerr.TypeMismatch, sqlerr.InvalidArgument, sqlerr.InvalidValue, sqlerr.OutOfRange}
	return err != nil && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
