// Package kafkasql is a database/sql driver that shows Apache Kafka topics as
// SQL tables. It is pure Go, and registers itself as "kafka".
//
//	db, err := sql.Open("kafka", "BootstrapServers=localhost:9092")
//	rows, err := db.Query("SELECT id, customer.city FROM orders WHERE total > ?", 100)
//
// # Reading
//
// The dialect is PostgreSQL's. A topic's columns come from a schema file, the
// schema registry or a sample of its messages; nested fields are named a.b.c,
// and a bulk CSV, JSON or XML message gives a row for each record. A SELECT
// returns all the messages that exist when it starts. By default it joins no
// group, moves no offset and does not wait.
//
// Most properties of the DSN can also be set for one statement:
//
//	SELECT * FROM orders WITH (StartFrom = Latest, ReadDuration = 30)
//
// Joins, most subqueries, window functions and latest. tables need one more import,
// which brings in DuckDB and cgo:
//
//	import _ "github.com/kafkasql/kafkasql/analytics"
//
// # Keeping a place
//
// CALL CommitOffset() commits the connection's current result up to the last
// row that was handed over. The position belongs to the connection, so run both
// statements on one [database/sql.Conn] or [database/sql.Tx]. In a Tx, INSERTs
// and offsets take effect together or not at all, and with a ConsumerGroupId its
// reads between two commits see the same messages. At
// [database/sql.LevelRepeatableRead] all its reads do. [Listen] is a ready-made
// worker loop, and [ListenAs] gives it structs.
//
// # Values and errors
//
// BIGINT arrives as int64, DOUBLE as float64, dates and times as time.Time in
// UTC, BYTEA as []byte, and DECIMAL, UUID and JSON as exact text. So does what a
// time.Time cannot hold: "infinity", "-infinity", and a TIME that is negative or
// from "24:00:00" on. [JSON] scans a JSON column into a Go value.
//
// Errors are of type [*Error], and the common causes match
// the Err variables with errors.Is. What is worth knowing and is no error goes
// to Config.Logger, or else to slog.Default, and to the table sys_queries.
package kafkasql
