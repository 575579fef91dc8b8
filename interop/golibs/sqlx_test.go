package golibs_test

import (
	"database/sql"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/kafkasql/kafkasql"
)

type wholeOrder struct {
	kafkasql.Meta
	ID       int64
	Total    float64
	Status   string
	Customer struct{ City string }
	Tags     kafkasql.JSON[[]string]
}

func (s shop) sqlx(dsn string) *sqlx.DB {
	s.t.Helper()
	db, err := sqlx.Connect("kafka", dsn)
	s.ok(err)
	s.keep(db.DB, nil)
	return db
}

func TestSqlxSelects(t *testing.T) {
	s := newShop(t)
	db := s.sqlx(s.DSN())
	var orders []wholeOrder
	s.ok(db.Select(&orders, "SELECT * FROM orders WHERE customer.city = ?", "Oslo"))
	s.want([]any{len(orders), orders[0].Tags, orders[1].Customer, orders[1].Offset}, "[2 {[gift] true} {Oslo} 2]")

	var one wholeOrder
	s.ok(db.Get(&one, "SELECT id, total FROM orders WHERE id = $1", 2))
	s.want(one.Total, "250.5")
	s.want(db.Get(&one, "SELECT id FROM orders WHERE id = 9"), sql.ErrNoRows.Error())
	s.fails(db.Get(&one, "SELECT totl FROM orders"), kafkasql.ErrUnknownColumn)

	var few []struct{ ID int }
	s.ok(db.Unsafe().Select(&few, "SELECT * FROM orders"))
	s.want(few, "[{1} {2} {3}]")

	query, args, err := sqlx.In("SELECT id FROM orders WHERE id IN (?) AND status = ?", []int{1, 2}, "paid")
	s.ok(err)
	for _, query := range []string{db.Rebind(query), sqlx.Rebind(sqlx.DOLLAR, query)} {
		var ids []int
		s.ok(db.Select(&ids, query, args...))
		s.want(ids, "[2]")
	}

	named, err := db.PrepareNamed("SELECT count(*) FROM orders WHERE total > :least OR id = :least")
	s.ok(err)
	defer named.Close()
	var count int
	s.ok(named.Get(&count, map[string]any{"least": 100}))
	s.want(count, "2")
}

func TestSqlxInsertsByName(t *testing.T) {
	s := newShop(t)
	db := s.sqlx(s.groupDSN())
	const insert = "INSERT INTO invoices (id, customer.city, tags) VALUES (:id, :customer.city, :tags)"
	tx, err := db.Beginx()
	s.ok(err)
	var orders []wholeOrder
	s.ok(tx.Select(&orders, "SELECT * FROM orders LIMIT 2"))
	_, err = tx.NamedExec(insert, orders)
	s.ok(err)
	tx.MustExec("CALL CommitOffset()")
	s.ok(tx.Commit())
	s.committed(2)

	_, err = db.NamedExec(insert, map[string]any{"id": 3, "customer.city": "Rome", "tags": []string{"a"}})
	s.ok(err)
	s.invoices(`{"id":1,"customer":{"city":"Oslo"},"tags":["gift"]} {"id":2,"customer":{"city":"Lima"},"tags":null} ` +
		`{"id":3,"customer":{"city":"Rome"},"tags":["a"]}`)
}
