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

// mayHaveOldColumns reports that an error of planning may be due to an old sample, or
// to a topic that has been replaced. If so, the next attempt gets fresh columns.
func (st *statement) mayHaveOldColumns(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	if errors.Is(err, sqlerr.UnknownColumn) && st.view.Resample() {
		return true
	}
	misfits := []error{sqlerr.Syntax, sqlerr.UnknownProcedure, sqlerr.TypeMismatch, sqlerr.InvalidArgument, sqlerr.InvalidValue, sqlerr.OutOfRange}
	return slices.ContainsFunc(misfits, func(kind error) bool { return errors.Is(err, kind) }) && st.checkCurrent(ctx) != nil
}
