package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Description is what a statement takes and gives.
type Description struct {
	Params []sqltype.Type
	// Columns is nil when it gives no rows, and empty when only DescribeBound can tell.
	Columns []batch.Column
}

// Describe checks a statement without running it. declared may be short, and
// has Unknown for a parameter whose type is to be inferred.
func (s *Session) Describe(ctx context.Context, parsed *sqlparse.Statement, declared []batch.Type) (_ *Description, err error) {
	defer sqlerr.Recover(&err)
	st := s.newStatement(&record{})
	st.env.Describing = true
	st.paramTypes = make([]sqltype.Type, len(parsed.Params))
	for i := range st.paramTypes {
		if i < len(declared) {
			st.expect(i, declared[i])
		}
		st.env.Args = append(st.env.Args, batch.NullOf(st.paramTypes[i].Base))
	}
	columns, err := st.resultColumns(ctx, parsed)
	if err != nil {
		return nil, err
	}
	for i := range st.paramTypes {
		st.expect(i, batch.Text)
	}
	return &Description{Params: st.paramTypes, Columns: columns}, nil
}

// DescribeBound gives the columns of a query with these arguments, and does not run it.
func (s *Session) DescribeBound(ctx context.Context, parsed *sqlparse.Statement, args []batch.Value) (_ []batch.Column, err error) {
	defer sqlerr.Recover(&err)
	st := s.newStatement(&record{})
	st.env.Args = args
	return st.resultColumns(ctx, parsed)
}

// resultColumns plans a statement that will not run.
func (st *statement) resultColumns(ctx context.Context, parsed *sqlparse.Statement) ([]batch.Column, error) {
	err := st.openMemory(ctx, parsed)
	defer st.memory.Close()
	if err != nil {
		return nil, err
	}
	p, err := st.prepare(ctx, parsed)
	if err != nil {
		return nil, err
	}
	p.free()
	return p.columns, nil
}
