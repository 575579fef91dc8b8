//go:build interop

// Package writing checks what only a real broker does to a written message.
package writing

import (
	"database/sql"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestWritesReportTheTimeThatTheLogHas(t *testing.T) {
	for _, kind := range []string{"LogAppendTime", "CreateTime"} {
		t.Run(kind, func(t *testing.T) {
			kit := testkit.Real(t)
			topic := kit.Topic(3, "message.timestamp.type="+kind)
			// Small requests split a statement into batches, each with its own time.
			db, err := sql.Open("kafka", kit.DSN("CompressionType=None", "ProducerProperties=max.request.size=4096"))
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			const columns = "_partition, _offset, _timestamp"
			pair := "('a', now() - interval '1 hour', repeat('x', 1000)), ('b', NULL, repeat('y', 1000))"
			insert := "INSERT INTO raw." + topic + " (_key, _timestamp, _value) VALUES " + strings.Repeat(pair+", ", 9) + pair + " RETURNING " + columns

			var mu sync.Mutex
			var reported []string
			write := func(q testkit.Querier, query string) {
				rows, err := testkit.TryRows(t.Context(), q, query)
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				defer mu.Unlock()
				for _, row := range rows {
					reported = append(reported, strings.TrimPrefix(row, topic+"|"))
				}
			}
			var writers sync.WaitGroup
			for range 4 {
				writers.Go(func() { write(db, insert) })
				writers.Go(func() { write(db, insert+" WITH (Acks = 1)") })
				writers.Go(func() { write(db, "CALL ProduceMessage(Topic => '"+topic+"', MessageText => 'a')") })
			}
			writers.Wait()
			tx, err := db.BeginTx(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			write(tx, insert)
			if err := tx.Commit(); err != nil {
				t.Fatal(err)
			}

			var logged []string
			testkit.Eventually(t, "every message can be read", func() bool {
				logged = testkit.Rows(t, db, "SELECT "+columns+" FROM raw."+topic)
				return len(logged) >= len(reported)
			})
			slices.Sort(reported)
			slices.Sort(logged)
			if len(logged) != 9*20+4 || !slices.Equal(reported, logged) {
				t.Errorf("reported\n%v\nand the log has\n%v", reported, logged)
			}
			old := testkit.Rows(t, db, "SELECT count(*) FROM raw."+topic+" WHERE _timestamp < now() - interval '30 minutes'")[0]
			if (old == "0") != (kind == "LogAppendTime") {
				t.Errorf("%s messages have the producer's time", old)
			}
		})
	}
}
