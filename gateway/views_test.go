//go:build cgo

package gateway

import "testing"

func TestOnlyATemporaryViewNeedsNoRights(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Users: []User{newUser(t, "alice", Read, everything, nil)}})
	topic, c, other := f.numbers(1), f.client(), f.client()
	c.want("CREATE VIEW v AS SELECT n FROM "+topic, "ERROR 42501, <I>")
	c.want("CREATE TABLE t (n BIGINT)", "ERROR 42501, <I>")
	c.want("CREATE TEMP VIEW v AS SELECT n FROM "+topic, "CREATE VIEW, <I>")
	c.want("TABLE v", "(n), 0, SELECT 1, <I>")
	other.want("TABLE v", "ERROR 42P01, <I>")
	c.want("DROP VIEW v; SELECT 1 / 0", "DROP VIEW, ERROR 22012, <I>")
	c.want("TABLE v", "(n), 0, SELECT 1, <I>")
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	c.want("TABLE v", "ERROR 42P01, <I>")
}
