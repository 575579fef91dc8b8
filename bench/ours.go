package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// cursor is what database/sql's rows and pgx's have in common.
type cursor interface {
	Next() bool
	Scan(...any) error
	Err() error
}

// each scans every row into the same places, and calls visit after each.
func each(rows cursor, visit func(), places ...any) error {
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

func (b *bench) query(query string, read func(cursor) (outcome, error)) side {
	return func(ctx context.Context) (outcome, error) {
		rows, err := b.db.QueryContext(ctx, query)
		if err != nil {
			return outcome{}, err
		}
		defer rows.Close()
		return read(rows)
	}
}

func (b *bench) totals(query string) side {
	return b.query(query, func(rows cursor) (outcome, error) {
		var city string
		var sum total
		t := totals{}
		err := each(rows, func() { t.add(city, sum.orders, sum.amount) }, &city, &sum.orders, &sum.amount)
		return t.outcome(), err
	})
}

func (b *bench) column(query string) side {
	return b.query(query, func(rows cursor) (outcome, error) {
		var value any
		var values []any
		err := each(rows, func() { values = append(values, value) }, &value)
		return listOf(values), err
	})
}

// listOf returns an empty answer if there are no values, so that the comparison fails.
func listOf(values []any) outcome { return outcome{answer: strings.Trim(fmt.Sprint(values), "[]")} }

func scanOrders(rows cursor) (outcome, error) {
	var o order
	var partition, offset int64
	var timestamp time.Time
	var key []byte
	t := totals{}
	err := each(rows, func() { t.addWhole(&o) },
		&o.ID, &o.CustomerID, &o.City, &o.Status, &o.Amount, &o.Quantity, &o.Gift, &o.CreatedAt, &o.Note, &partition, &offset, &timestamp, &key)
	return t.outcome(), err
}

func (b *bench) scan(d *dataset) side { return b.query("SELECT * FROM "+d.topic, scanOrders) }

func (b *bench) scanByGateway(d *dataset) side {
	return func(ctx context.Context) (outcome, error) {
		url, err := b.gateway(ctx, noCache)
		if err != nil {
			return outcome{}, err
		}
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return outcome{}, err
		}
		defer conn.Close(ctx)
		rows, err := conn.Query(ctx, "SELECT * FROM "+d.topic)
		if err != nil {
			return outcome{}, err
		}
		defer rows.Close()
		return scanOrders(rows)
	}
}

func (b *bench) insert(rows int) side {
	orders := firstOrders(rows)
	query := "INSERT INTO " + b.sink().topic + " (id, customer_id, city, status, amount, quantity, gift, created_at, note) VALUES " +
		strings.Repeat(",(?,?,?,?,?,?,?,?,?)", rows)[1:]
	var args []any
	return func(ctx context.Context) (outcome, error) {
		args = args[:0]
		for _, o := range orders {
			args = append(args, o.ID, o.CustomerID, o.City, o.Status, o.Amount, o.Quantity, o.Gift, o.CreatedAt, o.Note)
		}
		result, err := b.db.ExecContext(ctx, query, args...)
		if err != nil {
			return outcome{}, err
		}
		written, err := result.RowsAffected()
		return outcome{answer: fmt.Sprint(written)}, err
	}
}

// readBack makes one more INSERT, and checks the messages that it wrote.
func (b *bench) readBack(rows int) func(context.Context) error {
	return func(ctx context.Context) error {
		if _, err := b.insert(rows)(ctx); err != nil {
			return err
		}
		var messages [][]byte
		_, err := b.query(fmt.Sprintf("SELECT _value FROM raw.%s WITH (StartFrom = -%d)", b.sink().topic, rows), func(c cursor) (outcome, error) {
			var message []byte
			return outcome{}, each(c, func() { messages = append(messages, message) }, &message)
		})(ctx)
		got := make([]order, len(messages))
		for i, message := range messages {
			err = errors.Join(err, json.Unmarshal(message, &got[i]))
		}
		if err == nil && !slices.Equal(got, firstOrders(rows)) {
			err = errors.New("the messages that INSERT wrote are not its rows")
		}
		return err
	}
}
