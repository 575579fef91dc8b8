//go:build interop

package clients

import (
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/gateway"
)

// In these scripts, #name stands for a name that the shop's user may create.
func (s *shop) naming(script string) string {
	suffix := strings.TrimPrefix(s.orders, "orders")
	for _, name := range []string{"large", "summed", "made", "copied", "frame"} {
		script = strings.ReplaceAll(script, "#"+name, name+suffix)
	}
	return script
}

func TestViewsAndTablesAsInPostgres(t *testing.T) {
	s := newShopWith(t, gateway.Admin, "Location="+t.TempDir())
	script := s.naming(`
		\set VERBOSITY sqlstate
		SET client_min_messages = error;
		CREATE VIEW #large (n, amount) AS SELECT id, total FROM $orders WHERE id > 2 ORDER BY id DESC;
		CREATE OR REPLACE VIEW #summed AS SELECT count(*) AS orders, sum(amount) AS amount FROM #large;
		TABLE #large;
		SELECT o.note, l.amount FROM $orders o JOIN #large l ON l.n = o.id, #summed s WHERE s.orders = l.n;
		SELECT relname, relkind, pg_get_viewdef(oid, true) LIKE '%SELECT%WHERE%;' AS filters FROM pg_class WHERE relname IN ('#large', '#summed') ORDER BY 1;
		SELECT schemaname, definition LIKE '%count(*)%' AS counts FROM pg_views WHERE viewname = '#summed';
		SELECT table_type FROM information_schema.tables WHERE table_name = '#large';
		SELECT view_definition IS NULL AS lacks FROM information_schema.views WHERE table_name = '#large';
		SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '#large' ORDER BY ordinal_position;
		\d #summed
		CREATE VIEW #large AS SELECT 1;
		DROP VIEW #large;
		DROP VIEW $orders;
		DROP TABLE #large;
		CREATE TEMP VIEW mine AS SELECT 1 AS one;
		TABLE mine;
		DISCARD TEMP;
		TABLE mine;
		CREATE TEMP VIEW mine AS SELECT 2 AS two;
		DISCARD ALL;
		TABLE mine;
		SET client_min_messages = error;
		BEGIN;
		CREATE TABLE #made (id BIGINT NOT NULL, price NUMERIC(9,2), note VARCHAR(20));
		INSERT INTO #made VALUES (1, 2.5, 'x');
		ROLLBACK;
		TABLE #made;
		CREATE TABLE #made (id BIGINT NOT NULL, price NUMERIC(9,2), note VARCHAR(20)) \; INSERT INTO #made VALUES (1, 2.5, 'x') \;
			CREATE TEMP VIEW mine AS SELECT id, price, note FROM #made;
		INSERT INTO #made (note) VALUES ('y');
		TABLE mine;
		CREATE TABLE #made (id BIGINT);
		CREATE TABLE IF NOT EXISTS #made AS SELECT 1 AS id;
		CREATE TABLE #copied AS TABLE #large;
		SELECT n, amount FROM #copied ORDER BY n;
		BEGIN READ ONLY;
		CREATE VIEW #frame AS SELECT 1;
		ROLLBACK;
		DROP TABLE IF EXISTS #frame;
		DROP VIEW #large CASCADE;
		TABLE #summed;
		`)
	postgres := s.twin() + "&channel_binding=disable"
	want := s.run(script, "psql", "-X", "-A", postgres)
	s.run(s.naming("DROP TABLE #made, #copied"), "psql", "-X", postgres)
	// The gateway sends its notices whatever client_min_messages says.
	if got := strings.ReplaceAll(s.run(script, "psql", "-X", "-A"), "NOTICE:  00000\n", ""); got != want {
		t.Errorf("the gateway gives\n%s\nand PostgreSQL\n%s", got, want)
	}
	s.expect(want, "CREATE VIEW", "SELECT 3", "DROP VIEW")
}
