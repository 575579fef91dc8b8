package kafkasql_test

import (
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// It is not parallel, since it replaces the default logger.
func TestNoticesGoToTheDefaultLoggerWithoutFloods(t *testing.T) {
	r := &rig{Kit: testkit.New(t), t: t}
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	slog.SetDefault(slog.New(slog.NewTextHandler(r, nil)))
	defer func() {
		slog.SetDefault(logger)
		log.SetOutput(writer)
		log.SetFlags(flags)
	}()
	messages := numbered(0, 100)
	for n := 10; n < 90; n++ {
		messages[n] = fmt.Sprintf(`{"n":%d,"field%d":1}`, n, n)
	}
	topic := r.topicOf(messages...)
	db, err := sql.Open("kafka", r.DSN("RowScanDepth=2"))
	r.ok(err)
	defer db.Close()

	r.exec(db, "SELECT * FROM "+topic+" WITH (ReadDuration = 0.2)")
	for range 10 {
		r.exec(db, "SELECT n FROM "+topic+" WITH (MaxMessages = 1)")
	}
	for n := range 50 {
		r.exec(db, "SELECT n FROM "+topic+" WITH (MaxMessages = ?)", n+2)
	}
	text := r.notices.String()
	for part, want := range map[string]int{"has the field": 1, "after 1 messages": 1, "MaxMessages stopped": 5} {
		if got := strings.Count(text, part); got != want {
			t.Errorf("%d notices have %q, want %d:\n%s", got, part, want, text)
		}
	}
}
