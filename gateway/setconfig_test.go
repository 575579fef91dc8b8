//go:build cgo

package gateway

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestSetConfigActsAsSet(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Users: []User{newUser(t, "alice", Read, []string{".*"}, []string{"hers"})}})
	topic, c := f.numbers(3), f.client()
	c.want("SELECT pg_catalog.set_config('TimeZone', 'Asia/Tokyo', false)", "(set_config), Asia/Tokyo, SELECT 1, TimeZone=Asia/Tokyo, <I>")
	c.want("SELECT set_config('timezone', NULL, false)", "(set_config), UTC, SELECT 1, TimeZone=UTC, <I>")
	c.want("SELECT set_config('StartFrom', '-1', false); SELECT n FROM "+topic, "(set_config), -1, SELECT 1, (n), 2, SELECT 1, <I>")
	c.expect("from the catalog", c.rows("SELECT set_config(name, 'on', false) FROM pg_settings a JOIN pg_settings b USING (name) WHERE name = 'jit'"), "on")

	// None of these leaves a trace.
	const change = "SELECT set_config('jit', 'off', false)"
	for _, sql := range []string{
		"BEGIN; " + change + "; ROLLBACK", "BEGIN; SELECT set_config('jit', 'off', true); COMMIT", "EXPLAIN " + change,
		change + " WHERE false", change + ", 1 / (random() * 0)::int",
	} {
		c.query(sql)
		c.want("SHOW jit", "(jit), on, SHOW, <I>")
	}
	c.exchange("ParseComplete, [], (set_config), <I>", &pgproto3.Parse{Query: change}, &pgproto3.Describe{ObjectType: 'S'})
	c.want("SELECT set_config('StartFrom', NULL, false)", "ERROR 0A000, <I>")
	c.want(change+" FROM "+topic, "ERROR 0A000, <I>")
	c.want("SHOW jit", "(jit), on, SHOW, <I>")

	for name, value := range map[string]string{"BootstrapServers": "x:1", "server_version": "1", "no_such": "1", "MaxMessages": "many"} {
		c.query("SET " + name + " = '" + value + "'")
		refusal := c.last
		c.last = pgproto3.ErrorResponse{}
		c.query("SELECT set_config('" + name + "', '" + value + "', false)")
		if refusal.Code == "" || c.last.Code != refusal.Code {
			t.Errorf("%s: SET gives %q, and set_config %q", name, refusal.Message, c.last.Message)
		}
	}
	c.query("SELECT set_config('ConsumerGroupId', 'his', false)")
	c.want("SELECT n FROM "+topic, "ERROR 42501, <I>")
}
