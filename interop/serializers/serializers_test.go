//go:build interop

// Package serializers checks that Python's confluent-kafka and kafkasql read
// each other's Avro, Protobuf and JSON Schema messages.
package serializers

import (
	"database/sql"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// cases describe the samples of peer.py, as rows and as an INSERT.
var cases = []struct {
	format, columns string
	rows            []string
	values          string
}{
	{
		"avro", `"_key.id", id, total, day, placed, token, state, "ship.city", tags, counts, raw`,
		[]string{
			`1|9007199254740993|-123.45|1969-12-31|2026-01-02 03:04:05.678+00|00000000-0000-0000-0000-000000000001|PAID|Tromsø|["a","b"]|{"x":1}|\x00ff`,
			`2|0|-123.45|1969-12-31|2026-01-02 03:04:05.678+00|00000000-0000-0000-0000-000000000001|PAID|NULL|[]|{}|\x`,
		},
		`(1, 9007199254740993, -123.45, '1969-12-31', '2026-01-02 03:04:05.678', '00000000-0000-0000-0000-000000000001', 'PAID', 'Tromsø', '["a","b"]', '{"x":1}', '\x00ff'),
		 (2, 0, -123.45, '1969-12-31', '2026-01-02 03:04:05.678', '00000000-0000-0000-0000-000000000001', 'PAID', NULL, '[]', '{}', '')`,
	},
	{"bytes", `_key, message`, []string{`\x026b|\x046162`, `\xff|\x00ff`}, `('\x026b', '\x046162'), ('\xff', '\x00ff')`},
	{
		"protobuf", `"_key.id", id, placed, "ship.city", steps, counts, card, cash`,
		[]string{
			`1|18446744073709551615|2026-01-02 03:04:05.678+00|Tromsø|[-1,2]|{"x":1}|NULL|0.1`,
			`2|0|NULL|NULL|[]|{}||NULL`,
		},
		`(1, 18446744073709551615, '2026-01-02 03:04:05.678', 'Tromsø', '[-1,2]', '{"x":1}', NULL, 0.1),
		 (2, 0, NULL, NULL, '[]', '{}', '', NULL)`,
	},
	{
		"json", `"_key.id", id, total, day, "ship.city", tags`,
		[]string{`1|9007199254740993|-123.45|1969-12-31|Tromsø|["a","b"]`, `2|0|-123.45|1969-12-31|NULL|[]`},
		`(1, 9007199254740993, -123.45, '1969-12-31', 'Tromsø', '["a","b"]'), (2, 0, -123.45, '1969-12-31', NULL, '[]')`,
	},
}

func TestBothWays(t *testing.T) {
	python := os.Getenv("KAFKASQL_TEST_PYTHON")
	if python == "" {
		t.Fatal("set KAFKASQL_TEST_PYTHON to an interpreter that has requirements.txt installed")
	}
	for _, c := range cases {
		t.Run(c.format, func(t *testing.T) {
			kit := testkit.New(t)
			topic, registry := kit.Topic(1), kit.Registry()
			peer := func(action string) {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), python, "peer.py", action, c.format, strings.Join(kit.Brokers, ","), registry, topic)
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("peer.py %s: %v\n%s", action, err, output)
				}
			}
			db, err := sql.Open("kafka", kit.DSN("RegistryUrl="+registry))
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()

			peer("write")
			asText := strings.ReplaceAll(c.columns, ",", "::text,") + "::text"
			if got := testkit.Rows(t, db, "SELECT "+asText+" FROM "+topic); !slices.Equal(got, c.rows) {
				t.Errorf("read\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.rows, "\n"))
			}
			if _, err := db.ExecContext(t.Context(), "INSERT INTO "+topic+" ("+c.columns+") VALUES "+c.values); err != nil {
				t.Fatal(err)
			}
			peer("check")
		})
	}
}
