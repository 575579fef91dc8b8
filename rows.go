package kafkasql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math"
	"reflect"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
)

type rows struct {
	ctx     context.Context
	release func() // frees ctx
	result  *engine.Result
}

var (
	_ driver.RowsColumnTypeDatabaseTypeName = (*rows)(nil)
	_ driver.RowsColumnTypeScanType         = (*rows)(nil)
	_ driver.RowsColumnTypeNullable         = (*rows)(nil)
	_ driver.RowsColumnTypeLength           = (*rows)(nil)
	_ driver.RowsColumnTypePrecisionScale   = (*rows)(nil)
)

func (r *rows) Columns() []string { return namesOf(r.columns()) }

// columns may wait for the first row. If the context ends meanwhile, Next says so.
func (r *rows) columns() []batch.Column {
	columns, _ := r.result.Settle(r.ctx)
	return columns
}

func namesOf(columns []batch.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func (r *rows) Next(dest []driver.Value) error {
	b, row, err := r.result.Next(r.ctx)
	if err != nil {
		return public(err)
	}
	for i := range dest {
		dest[i] = b.Cols[i].Value(row).Go()
	}
	return nil
}

func (r *rows) Close() error {
	defer r.release()
	return public(r.result.Close())
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columns()[i].Type.String() }

// ColumnTypeNullable is true of every column: a tombstone has NULL fields.
func (r *rows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	switch r.columns()[i].Type {
	case batch.Boolean:
		return reflect.TypeFor[sql.NullBool]()
	case batch.Bigint:
		return reflect.TypeFor[sql.NullInt64]()
	case batch.Double:
		return reflect.TypeFor[sql.NullFloat64]()
	case batch.Bytea:
		return reflect.TypeFor[[]byte]()
	case batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ:
		return reflect.TypeFor[sql.NullTime]()
	default:
		return reflect.TypeFor[sql.NullString]()
	}
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if t := r.columns()[i].Type; t == batch.Text || t == batch.Bytea || t == batch.JSON {
		return math.MaxInt64, true
	}
	return 0, false
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	c := r.columns()[i]
	if c.Type != batch.Decimal || c.Precision == 0 {
		return 0, 0, false
	}
	return int64(c.Precision), int64(c.Scale), true
}

// Meta holds the four metadata columns that SELECT * adds to a message's
// fields. Embed it in a struct that [ListenAs] or sqlx fills.
type Meta struct {
	Partition int32 `db:"_partition"`
	Offset    int64 `db:"_offset"`
	// Timestamp cannot take the NULL of a message without a time: scan such a
	// topic into a sql.NullTime.
	Timestamp time.Time `db:"_timestamp"`
	// Key is nil for a message without one, and else of the key's own type.
	Key any `db:"_key"`
}
