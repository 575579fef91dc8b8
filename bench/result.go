package main

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// result is the rows of a query, in a spelling that every engine shares.
type result [][]string

func cellOf(value any) string {
	switch v := value.(type) {
	case time.Time:
		return v.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	case []byte:
		return string(v)
	case float64:
		return strconv.FormatFloat(v, 'e', -1, 64)
	}
	return fmt.Sprint(value)
}

func ask(ctx context.Context, db *sql.DB, query string) (result, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, places := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		places[i] = &values[i]
	}
	var r result
	err = each(rows, func() {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = cellOf(value)
		}
		r = append(r, row)
	}, places...)
	return r, err
}

// text is empty for no rows.
func (r result) text() string { return strings.Trim(fmt.Sprint(r), "[]") }

// sameCell lets numbers with a fraction differ as sums of doubles in another order do.
func sameCell(a, b string) bool {
	x, err1 := strconv.ParseFloat(a, 64)
	y, err2 := strconv.ParseFloat(b, 64)
	if err1 != nil || err2 != nil || !strings.ContainsAny(a+b, ".e") {
		return a == b
	}
	return math.Abs(x-y) <= 1e-11*math.Abs(y)
}

// check refuses an empty result too, which would prove nothing.
func (r result) check(want result) error {
	if len(r) == 0 || len(r) != len(want) {
		return fmt.Errorf("the answer has %d rows, and should have %d", len(r), len(want))
	}
	for i := range r {
		if !slices.EqualFunc(r[i], want[i], sameCell) {
			return fmt.Errorf("row %d is %v, and should be %v", i+1, r[i], want[i])
		}
	}
	return nil
}
