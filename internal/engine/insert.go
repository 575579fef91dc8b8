package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// insert is one INSERT on its way to a topic.
type insert struct {
	st     *statement
	parsed *sqlparse.Insert
	table  *table.Table
	writer *table.Writer

	records    []produce.Record // encoded and not yet sent
	unsent     memory.Meter     // for records
	behind     *sending         // on its way, or nil
	spare      sending          // written, so its memory is free
	sent       int64            // given to the producer, and not known to have failed
	written    int64
	lastOffset int64

	returning *exec.Plan
	returned  []*batch.Batch
	kept      memory.Meter // for returned
}

var inserting = &memory.Use{For: "for the rows that it writes", Hint: "split it into several statements, or raise MaxMemory"}

// cachedWriter spares a repeated INSERT the setting up of its encoders.
type cachedWriter struct {
	parsed *sqlparse.Insert
	writer *table.Writer
}

func (st *statement) newInsert(ctx context.Context, parsed *sqlparse.Insert) (*insert, error) {
	if err := st.session.allow(Write, "INSERT"); err != nil {
		return nil, err
	}
	if systemTable(&parsed.Table) != nil {
		return nil, sqlerr.Unsupported.New("a system table cannot be written").At(parsed.Table.Parts[0].Pos)
	}
	t, err := st.topicTable(ctx, &parsed.Table)
	return &insert{st: st, parsed: parsed, table: t, lastOffset: -1, unsent: st.memory.Working(inserting)}, err
}

func (st *statement) planInsert(ctx context.Context, parsed *sqlparse.Insert) (*prepared, error) {
	in, err := st.newInsert(ctx, parsed)
	if err != nil {
		return nil, err
	}
	var p *prepared
	if parsed.Source != nil {
		p, err = in.planSelect(ctx)
	} else {
		p, err = in.planValues()
	}
	if err != nil || parsed.Returning == nil || !st.env.Describing {
		return p, err
	}
	if err := in.compileReturning(ctx); err != nil {
		p.free()
		return nil, err
	}
	p.columns = in.returning.Columns
	return p, nil
}

func (in *insert) planValues() (*prepared, error) {
	if err := in.openWriter(); err != nil {
		return nil, err
	}
	types := in.writer.Types()
	rows := in.parsed.Rows
	if rows.Width != len(types) {
		return nil, sqlerr.Syntax.New("the row has %d values for %d columns", rows.Width, len(types)).
			WithHint("name the columns: INSERT INTO t (a, b) VALUES (...)").At(rows.Pos)
	}
	if in.st.env.Describing {
		for i, cell := range rows.Cells.All() {
			if _, err := in.st.eval(cell, types[i%rows.Width]); err != nil {
				return nil, err
			}
		}
	}
	return &prepared{run: in.runValues, explain: func(context.Context) ([]string, error) { return []string{in.explainTarget()}, nil }}, nil
}

func (in *insert) explainTarget() string {
	return fmt.Sprintf("Insert into topic %s", in.table.Topics[0])
}

func (in *insert) openWriter() (err error) {
	if cached := in.st.session.writer; cached.parsed == in.parsed && cached.writer.Current(in.table) {
		in.writer, in.st.session.writer = cached.writer, cachedWriter{}
		return nil
	}
	names := in.parsed.Columns
	if names == nil {
		for _, c := range schema.WithoutWholes(in.table.Fields()) {
			names = append(names, sqlparse.Name{Text: c.Name, Quoted: true})
		}
		if in.table.Kind == table.Raw {
			names = []sqlparse.Name{{Text: schema.Value}}
		}
	}
	in.writer, err = in.table.NewWriter(names)
	return err
}

func (in *insert) runValues(ctx context.Context) (*Result, error) {
	in.records = make([]produce.Record, 0, in.parsed.Rows.Len())
	types := in.writer.Types()
	values := make([]batch.Value, len(types))
	for n, row := range in.parsed.Rows.Rows() {
		if err := in.evalRow(row, types, values); err != nil {
			return nil, err
		}
		if err := in.encode(ctx, values, false); err != nil {
			if in.parsed.Rows.Len() > 1 {
				err = inRow(err, int64(n))
			}
			// The row may fit the topic that has replaced the one planned for.
			return nil, cmp.Or(in.st.checkCurrent(ctx), at(err, row[0].Position()))
		}
	}
	if err := in.sendAll(ctx); err != nil {
		return nil, err
	}
	const maxKeptBuffer = 1 << 20
	buffer := in.writer.Swap(nil)
	if cap(buffer) <= maxKeptBuffer {
		in.writer.Swap(buffer)
	}
	// A large statement would stay outside the gateway's budget while its connection idles.
	const small = 256 << 10
	if in.st.session.client == nil || in.st.memory.Held() < small {
		in.st.session.writer = cachedWriter{in.parsed, in.writer}
	}
	return in.result(ctx)
}

// evalRow puts a row of VALUES into values, and charges for it as it grows.
func (in *insert) evalRow(row []sqlparse.Expr, types []batch.Type, values []batch.Value) (err error) {
	size := 0
	for i, e := range row {
		// Most values are parameters, which take no work and no new memory.
		if param, ok := e.(*sqlparse.Param); ok {
			values[i] = in.st.env.Args[param.Index]
			size += len(values[i].Bytes)
			continue
		}
		values[i], _, err = exec.Eval(e, in.st.env)
		// '\x00ff' is how SQL writes bytes, while text from elsewhere keeps its own.
		if _, literal := e.(*sqlparse.Literal); literal && err == nil && types[i] == batch.Bytea {
			values[i], err = batch.Convert(values[i], batch.Bytea)
		}
		size += len(values[i].Bytes)
		if err := cmp.Or(err, in.charge(size)); err != nil {
			return err
		}
	}
	return in.charge(size)
}

// InsertRows writes rows that are at hand, as one INSERT would. The batches must
// never change afterwards.
func (s *Session) InsertRows(ctx context.Context, topic string, columns []string, batches ...*batch.Batch) (n int64, err error) {
	st := s.begin("INSERT INTO "+sqlparse.QuoteName(topic), nil)
	defer func() { st.record.end("done", err) }()
	defer s.failTxOn(&err)
	parsed := &sqlparse.Insert{Table: *tableNamed(topic), Columns: []sqlparse.Name{}}
	for _, name := range columns {
		parsed.Columns = append(parsed.Columns, sqlparse.Name{Text: name})
	}
	if err := st.usable(ctx); err != nil {
		return 0, err
	}
	in, err := st.newInsert(ctx, parsed)
	if err != nil {
		return 0, err
	}
	if err := in.openWriter(); err != nil {
		return 0, err
	}
	in.writer.Loosen()
	in.writer.Borrow()
	count := 0
	for _, rows := range batches {
		count += rows.Len
	}
	in.records = make([]produce.Record, 0, count)
	values := make([]batch.Value, len(columns))
	for b, rows := range batches {
		for row := range rows.Len {
			for i := range values {
				values[i] = rows.Cols[i].Value(row)
			}
			err := in.encode(ctx, values, false)
			if err == nil {
				err = produce.Check(s.db.client, &in.records[len(in.records)-1])
			}
			if err != nil {
				return 0, &RowError{Batch: b, Row: row, Err: err}
			}
		}
	}
	err = in.sendAll(ctx)
	return in.written, err
}

// JSONCodec returns nil unless any JSON value is fit for the topic.
func (s *Session) JSONCodec(ctx context.Context, topic string) (*serialization.Codec, error) {
	t, err := s.newStatement(&record{}).topicTable(ctx, tableNamed(topic))
	if err != nil || t.JSONCodec() == nil {
		return nil, err
	}
	return t.JSONCodec(), t.CheckValueRules(ctx)
}

// RowError is InsertRows' error for a row that does not fit the table. No row
// of that call has been written.
type RowError struct {
	Batch, Row int // from 0
	Err        error
}

func (e *RowError) Error() string { return inRow(e.Err, int64(e.Row)).Error() }
func (e *RowError) Unwrap() error { return e.Err }

func inRow(err error, row int64) error {
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours {
		return err
	}
	e := sqlerr.From(err, sqlerr.Internal)
	e.Message += fmt.Sprintf(" (row %d)", row+1)
	return e
}

func (in *insert) encode(ctx context.Context, values []batch.Value, tombstone bool) error {
	in.applyZone(values)
	record, err := in.writer.Record(ctx, values, tombstone)
	if err == nil {
		in.records = append(in.records, record)
	}
	return err
}

// charge counts the records not yet sent, and a row of so many bytes that is about
// to be encoded. Both are there twice once the producer has made its batches.
func (in *insert) charge(rowBytes int) error {
	const step = 256 << 10
	size := memory.SizeOf(in.records) + 2*int64(in.writer.Pending()+rowBytes)
	if size < in.unsent.Size()+step {
		return nil
	}
	return in.unsent.Set(size)
}

func (in *insert) result(ctx context.Context) (*Result, error) {
	var columns []batch.Column
	if err := in.compileReturning(ctx); err != nil {
		return nil, err
	}
	if in.returning != nil {
		columns = in.returning.Columns
	}
	in.st.record.end("done", nil)
	r := in.st.fixedResult("INSERT", columns, in.returned)
	r.affected, r.lastOffset = in.written, in.lastOffset
	return r, nil
}
