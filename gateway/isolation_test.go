//go:build cgo

package gateway

import (
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestRepeatableReadKeepsItsWindow(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	for begin, level := range map[string]string{
		"BEGIN":                                 "read committed",
		"BEGIN ISOLATION LEVEL REPEATABLE READ": "repeatable read",
		"START TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE":                                   "repeatable read",
		"BEGIN; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ":                                      "repeatable read",
		"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ; BEGIN":           "repeatable read",
		"SET default_transaction_isolation = 'repeatable read'; BEGIN ISOLATION LEVEL READ COMMITTED": "read committed",
	} {
		c, topic := f.client(), f.numbers(2)
		count := "SELECT count(*) FROM " + topic
		c.query(begin)
		if got := c.query("SHOW TRANSACTION ISOLATION LEVEL"); !strings.Contains(got, level) {
			t.Errorf("%s: the level is %s", begin, got)
		}
		first := c.query(count)
		f.Send(topic, 0, `{"n":9}`)
		if same := c.query(count) == first; same != (level == "repeatable read") {
			t.Errorf("%s: the second count is the first: %t", begin, same)
		}
		c.query("COMMIT")
		if got := c.query(count); !strings.Contains(got, "3") {
			t.Errorf("%s: after COMMIT the count is %s", begin, got)
		}
	}
}

func TestStatementsSentTogetherShareTheWindowOfTheirGroup(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, signal, group := f.numbers(2), f.numbers(1), f.Name("g")
	c, other := f.client("ConsumerGroupId="+group), f.client()
	wait := "SELECT n FROM " + signal + " WHERE n = -1 LIMIT 1 WITH (ReadDuration = 60, Partitions = 0)"
	done := make(chan string)
	go func() {
		done <- c.query("SELECT count(*) FROM " + topic + "; " + wait + "; SELECT n FROM " + topic + "; CALL CommitOffset()")
	}()
	testkit.Eventually(t, "the script waits", func() bool {
		return strings.Contains(other.query(`SELECT 'waits' FROM sys_queries WHERE Statement LIKE 'SELECT n FROM %n = -1%'`), "waits")
	})
	f.Send(topic, 0, `{"n":9}`)
	f.Send(signal, 0, `{"n":-1}`)
	if got := <-done; f.Committed(group, topic)[0] != 2 {
		t.Errorf("the script has committed %v:\n%s", f.Committed(group, topic), got)
	}
}
