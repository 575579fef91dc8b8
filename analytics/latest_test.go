//go:build cgo

package analytics

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	core "github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// keyedTopic takes messages as "partition second key value", with - for no key or value.
func keyedTopic(kit *testkit.Kit, messages ...string) string {
	topic, start := kit.Topic(2), time.Now().Add(-time.Hour)
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		var second time.Duration
		var key, value string
		record := &kgo.Record{Topic: topic}
		if _, err := fmt.Sscan(message, &record.Partition, &second, &key, &value); err != nil {
			panic(err)
		}
		record.Timestamp = start.Add(second * time.Second)
		if key != "-" {
			record.Key = []byte(key)
		}
		if value != "-" {
			record.Value = []byte(value)
		}
		records[i] = record
	}
	kit.SendRecords(records...)
	return topic
}

func TestTheLastMessageOfAKeyDecides(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	db := open(t, "kafka", kit.DSN())
	for name, c := range map[string]struct {
		messages   []string
		with, want string
	}{
		"an empty array": {
			messages: []string{`0 1 a [{"n":1},{"n":2}]`, `0 1 b [{"n":3}]`, `0 2 a []`, `0 1 c []`, `0 2 c [{"n":4},{"n":5}]`},
			want:     "[b|3 c|4 c|5]",
		},
		"null under RowPath": {
			messages: []string{`0 1 a {"after":{"n":1}}`, `0 1 b {"after":{"n":2}}`, `0 2 a {"after":null}`},
			with:     "RowPath = 'after'", want: "[b|2]",
		},
		"a skipped message": {
			messages: []string{`0 1 a {"n":1}`, `0 1 b {"n":`, `0 2 a {"n":`, `0 2 b {"n":2}`},
			with:     "SerializationFormat = JSON, OnBadMessage = Skip", want: "[b|2]",
		},
		"a bad message as NULLs": {
			messages: []string{`0 1 a {"n":1}`, `0 2 a {"n":`, `0 2 b {"n":2}`},
			with:     "SerializationFormat = JSON, OnBadMessage = Null", want: "[a|NULL b|2]",
		},
		"a clock that goes back": {
			messages: []string{`0 9 a {"n":1}`, `0 1 a {"n":2}`, `0 9 b {"n":3}`, `0 1 b -`},
			want:     "[a|2]",
		},
		"keys that moved": {
			messages: []string{
				`0 1 a {"n":1}`, `0 1 b {"n":2}`, `0 1 c {"n":3}`, `0 1 d {"n":4}`,
				`1 1 d {"n":5}`, `1 2 a {"n":6}`, `1 2 b []`, `1 2 c -`, `0 3 c {"n":7}`,
			},
			want: "[a|6 c|7 d|5]",
		},
		"some keys": {messages: []string{`0 1 - {"n":1}`, `0 1 a {"n":2}`, `1 1 - {"n":3}`}, want: "[a|2]"},
	} {
		t.Run(name, func(t *testing.T) {
			from, with := " FROM latest."+keyedTopic(kit, c.messages...), ""
			if c.with != "" {
				with = " WITH (" + c.with + ")"
			}
			rows := testkit.Rows(t, db, "SELECT _key, n"+from+" ORDER BY 1, 2"+with)
			if got := fmt.Sprint(rows); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if count := testkit.Rows(t, db, "SELECT count(*)"+from+with)[0]; count != fmt.Sprint(len(rows)) {
				t.Errorf("it counts %s of %d rows", count, len(rows))
			}
		})
	}
}

func TestLatestNeedsKeys(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	db := open(t, "kafka", kit.DSN())
	keyless, empty := keyedTopic(kit, `0 1 - {"n":1}`, `1 1 - []`), kit.Topic(1)
	older, newer := keyedTopic(kit, `0 1 a {"n":1}`, `0 1 b {"n":2}`, `0 1 - {"n":3}`), keyedTopic(kit, `0 2 a []`, `0 2 c {"n":4}`)
	for _, table := range []string{keyless, fmt.Sprintf("topics('%s', '%s')", older, keyless)} {
		_, err := testkit.TryRows(t.Context(), db, "SELECT count(*) FROM latest."+table)
		if !errors.Is(err, sqlerr.InvalidArgument) || !strings.Contains(err.Error(), keyless+`" has no keys`) {
			t.Errorf("%s: %v", table, err)
		}
	}
	for query, want := range map[string]string{
		"SELECT count(*) FROM latest." + empty: "[0]",
		fmt.Sprintf("SELECT _key, n FROM latest.topics('%s', '%s', '%s') ORDER BY 1", older, newer, empty): "[b|2 c|4]",
	} {
		if got := fmt.Sprint(testkit.Rows(t, db, query)); got != want {
			t.Errorf("%s: %s, want %s", query, got, want)
		}
	}

	engine, notices := openEngine(t, kit.DSN()), make(chan string, 8)
	session := engine.NewSession(core.SessionOptions{Notice: func(text string) { notices <- text }})
	defer session.Close()
	if rows := countRows(t, engine, session, "SELECT n FROM latest."+older); rows != 2 || len(notices) != 1 {
		t.Fatalf("%d rows and %d notices", rows, len(notices))
	}
	if notice := <-notices; !strings.Contains(notice, "no key: 1 of 3") {
		t.Error(notice)
	}
}

// The threads of a scan share the batches of a chunk, and none may be left behind.
func TestAScanReadsEveryBatchOfAChunk(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	bulk := "[" + strings.Repeat(`{"n":1},`, 49_999) + `{"n":1}]`
	topic := keyedTopic(kit, "0 1 a "+bulk, "0 1 b "+bulk, "1 1 c "+bulk)
	query := "SELECT count(*), sum(n), max(_row) FROM " + topic + " WITH (Executor = Analytics)"
	if got := fmt.Sprint(testkit.Rows(t, open(t, "kafka", kit.DSN("MaxMemory=32MiB")), query)); got != "[150000|150000|49999]" {
		t.Error(got)
	}
}
