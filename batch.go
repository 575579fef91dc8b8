package kafkasql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Batch is the rows of one call of a [Listen] handler, which may keep it. A test
// can make one from its two fields.
type Batch struct {
	// Columns can grow from one batch to the next, when the query has * and
	// messages gain fields.
	Columns []string
	// Rows hold the values that scanning into an any would give.
	Rows [][]any
}

func newBatch(columns []batch.Column, from *batch.Batch) *Batch {
	b := &Batch{Columns: namesOf(columns), Rows: make([][]any, from.Len)}
	for row := range b.Rows {
		b.Rows[row] = make([]any, len(columns))
		for i := range columns {
			b.Rows[row][i] = from.Cols[i].Value(row).Go()
		}
	}
	return b
}

// Scan copies the values of Rows[row] into dest, by the rules of [sql.Rows.Scan].
// Its errors match [ErrScan].
func (b *Batch) Scan(row int, dest ...any) error {
	if row < 0 || row >= len(b.Rows) {
		return public(sqlerr.Scan.New("the batch has %d rows, and none with the index %d", len(b.Rows), row))
	}
	if len(b.Rows[row]) != len(b.Columns) {
		return public(sqlerr.Scan.New("row %d has %d values for %d columns", row, len(b.Rows[row]), len(b.Columns)))
	}
	source := replay{columns: b.Columns, rows: b.Rows[row : row+1]}
	if _, err := source.scan(func(int) []any { return dest }); err != nil {
		return public(sqlerr.Scan.New("row %d of the batch: %w", row, err))
	}
	return nil
}

// replay is a driver whose every query gives some rows in memory. database/sql
// offers its conversions only through sql.Rows, which only a driver can make.
type replay struct {
	columns []string
	rows    [][]any
	// picks, if not nil, has the place in a row of each of the columns.
	picks []int
}

// scan scans each row into what dest gives for it, and returns how many it has scanned.
// It uses up only its own copy of r.
func (r replay) scan(dest func(row int) []any) (scanned int, err error) {
	// A sql.DB that was shared would keep its goroutine for good.
	db := sql.OpenDB(&r)
	defer db.Close()
	rows, err := db.Query("")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for ; rows.Next(); scanned++ {
		if err := rows.Scan(dest(scanned)...); err != nil {
			return scanned, err
		}
	}
	return scanned, rows.Err()
}

func (r *replay) Next(dest []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	for i := range dest {
		if r.picks == nil {
			dest[i] = r.rows[0][i]
		} else {
			dest[i] = r.rows[0][r.picks[i]]
		}
	}
	r.rows = r.rows[1:]
	return nil
}

func (r *replay) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return r, nil
}

func (r *replay) Connect(context.Context) (driver.Conn, error) { return r, nil }
func (r *replay) Driver() driver.Driver                        { return nil }
func (r *replay) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (r *replay) Begin() (driver.Tx, error)                    { return nil, errors.ErrUnsupported }
func (r *replay) Columns() []string                            { return r.columns }
func (r *replay) Close() error                                 { return nil }
