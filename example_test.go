package kafkasql_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openShop starts an embedded cluster with three orders. A real program calls
// sql.Open("kafka", "BootstrapServers=host:9092;...") in its place.
func openShop(properties string) (db *sql.DB, stop func()) {
	cluster, err := kafkasqltest.Start()
	check(err)
	check(cluster.CreateTopic("orders", 1))
	check(cluster.CreateTopic("invoices", 1))
	check(cluster.Produce("orders",
		`{"id":1,"total":40,"customer":{"city":"Oslo"}}`,
		`{"id":2,"total":250,"customer":{"city":"Lima"}}`,
		`{"id":3,"total":120,"customer":{"city":"Oslo"}}`))
	db, err = sql.Open("kafka", cluster.DSN()+";"+properties)
	check(err)
	return db, func() { check(db.Close()); cluster.Close() }
}

func Example() {
	db, stop := openShop("")
	defer stop()

	rows, err := db.Query("SELECT id, customer.city FROM orders WHERE total > ?", 100)
	check(err)
	defer rows.Close()
	for rows.Next() {
		var id int
		var city string
		check(rows.Scan(&id, &city))
		fmt.Println(id, city)
	}
	check(rows.Err())
	// Output:
	// 2 Lima
	// 3 Oslo
}

// Each run reports on the orders that came since the run before.
func Example_nightlyReport() {
	db, stop := openShop("ConsumerGroupId=nightly-report")
	defer stop()
	ctx := context.Background()

	for night := 1; night <= 2; night++ {
		conn, err := db.Conn(ctx)
		check(err)
		var orders, revenue int
		check(conn.QueryRowContext(ctx, "SELECT count(*), coalesce(sum(total), 0) FROM orders").Scan(&orders, &revenue))
		fmt.Printf("night %d: %d orders, revenue %d\n", night, orders, revenue)

		// Only once the report is out.
		_, err = conn.ExecContext(ctx, "CALL CommitOffset()")
		check(errors.Join(err, conn.Close()))
	}
	// Output:
	// night 1: 3 orders, revenue 410
	// night 2: 0 orders, revenue 0
}

// The invoices and the offsets of their orders take effect together, so each
// order is invoiced exactly once, whenever the worker dies.
func Example_exactlyOnceWorker() {
	db, stop := openShop("ConsumerGroupId=invoicing")
	defer stop()
	ctx := context.Background()

	// One connection keeps the worker in its group from batch to batch.
	conn, err := db.Conn(ctx)
	check(err)
	defer conn.Close()

	step := func() (int64, error) {
		tx, err := conn.BeginTx(ctx, nil)
		if err != nil {
			return 0, err
		}
		defer func() { _ = tx.Rollback() }()
		result, err := tx.Exec("INSERT INTO invoices SELECT id AS order_id, total * 1.25 AS due FROM orders LIMIT 2")
		if err != nil {
			return 0, err
		}
		if _, err := tx.Exec("CALL CommitOffset()"); err != nil {
			return 0, err
		}
		n, _ := result.RowsAffected()
		return n, tx.Commit()
	}
	for {
		n, err := step()
		if errors.Is(err, kafkasql.ErrPartitionLost) {
			continue // nothing took effect, and the next step reads what is ours now
		}
		if check(err); n == 0 {
			break
		}
		fmt.Println("invoiced", n)
	}
	// Output:
	// invoiced 2
	// invoiced 1
}

// Any number of workers can share a topic's messages, whatever its partitions.
func Example_queueWorker() {
	db, stop := openShop("ConsumerGroupId=packers;GroupType=Share")
	defer stop()
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	check(err)
	defer conn.Close()

	// A new share group starts at the end of the topic.
	_, err = conn.ExecContext(ctx, "CALL SeekOffset('orders', 'Earliest')")
	check(err)

	for range 3 {
		var id, total int
		check(conn.QueryRowContext(ctx, "SELECT id, total FROM orders LIMIT 1 WITH (IdleTimeout = 60)").Scan(&id, &total))
		outcome := "Accept"
		if total > 200 {
			outcome = "Reject"
		}
		_, err = conn.ExecContext(ctx, "CALL Acknowledge(?)", outcome)
		check(err)
		fmt.Println(id, outcome)
	}
	// Output:
	// 1 Accept
	// 2 Reject
	// 3 Accept
}

func ExampleListen() {
	db, stop := openShop("ConsumerGroupId=alerts")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	options := kafkasql.ListenOptions{Args: []any{200}, BatchSize: 1}
	check(kafkasql.Listen(ctx, db, "SELECT id, total FROM orders WHERE total > ?", options, func(_ context.Context, b *kafkasql.Batch) error {
		for row := range b.Rows {
			var id, total int
			if err := b.Scan(row, &id, &total); err != nil {
				return err
			}
			fmt.Println(id, total)
		}
		cancel() // a service would do this on SIGTERM
		return nil
	}))
	// Output: 2 250
}

func ExampleListenAs() {
	db, stop := openShop("ConsumerGroupId=shipping")
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	type order struct {
		kafkasql.Meta
		ID   int64  `db:"id"`
		City string `db:"customer.city"`
	}
	options := kafkasql.ListenOptions{BatchSize: 3}
	check(kafkasql.ListenAs(ctx, db, "SELECT * FROM orders", options, func(_ context.Context, orders []order) error {
		for _, o := range orders {
			fmt.Println(o.Offset, o.ID, o.City)
			if o.ID == 3 {
				cancel()
			}
		}
		return nil
	}))
	// Output:
	// 0 1 Oslo
	// 1 2 Lima
	// 2 3 Oslo
}

// A handler's unit test needs no cluster.
func ExampleBatch_Scan() {
	b := &kafkasql.Batch{Columns: []string{"id", "coupon"}, Rows: [][]any{{1, "SPRING"}, {2, nil}}}
	for row := range b.Rows {
		var id int
		var coupon sql.NullString
		check(b.Scan(row, &id, &coupon))
		fmt.Println(id, coupon.Valid)
	}
	// Output:
	// 1 true
	// 2 false
}

func ExampleJSON() {
	db, stop := openShop("")
	defer stop()

	type line struct {
		SKU      string `json:"sku"`
		Quantity int    `json:"quantity"`
	}
	lines := kafkasql.JSON[[]line]{V: []line{{"tea", 2}, {"cup", 1}}, Valid: true}
	_, err := db.Exec("INSERT INTO invoices (order_id, lines) VALUES (?, ?)", 1, lines)
	check(err)

	var stored kafkasql.JSON[[]line]
	check(db.QueryRow("SELECT lines FROM invoices WHERE order_id = 1").Scan(&stored))
	fmt.Println(stored.Valid, stored.V)
	// Output: true [{tea 2} {cup 1}]
}

func ExampleWriteError() {
	db, stop := openShop("")
	defer stop()
	_, err := db.Exec("CALL CreateTopic('notes', Config => 'max.message.bytes=100')")
	check(err)

	// The broker refuses these, since they are too large for the topic.
	_, err = db.Exec("INSERT INTO notes (text) VALUES (?), (?)", rand.Text(), rand.Text())
	if w, ok := errors.AsType[*kafkasql.WriteError](err); ok {
		fmt.Println("written", w.Written, "failed", w.Failed, "unknown", w.Unknown)
	}
	// Output: written [] failed [0 1] unknown []
}

func ExampleError() {
	db, stop := openShop("")
	defer stop()

	_, err := db.Exec("SELECT totl FROM orders")
	if e, ok := errors.AsType[*kafkasql.Error](err); ok && errors.Is(err, kafkasql.ErrUnknownColumn) {
		fmt.Println(e.Code, e.Position, e.Message)
	}
	// Output: 42703 8 column "totl" does not exist
}
