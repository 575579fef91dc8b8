package cache_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// Two databases get the same statements, so that neither learns from the other's reads.
func TestDriftGivesTheSameWithAndWithoutACache(t *testing.T) {
	for format, layout := range map[string]string{
		"JSON": `{"id":%d,"n":%s,"%s":4}`,
		"CSV":  "id,n,%[3]s\n%[1]d,%[2]s,4\n",
		"XML":  "<r><id>%[1]d</id><n>%[2]s</n><%[3]s>4</%[3]s></r>",
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			kit, rng := testkit.New(t), rand.New(rand.NewPCG(1, uint64(len(format))))
			topic := kit.Topic(1)
			cached, plain := connect(t, open(t, kit, true, "RowScanDepth=10"), nil), connect(t, open(t, kit, true, "RowScanDepth=10", "CacheSize=0"), nil)
			odd := [][2]string{{"1", "a"}, {"2", "b"}, {"2.25", "a"}, {"3", "a"}, {"99999999999999999999", "c"}, {`"na"`, "a"}}
			for step, value := range odd {
				for id := 10 * step; id < 10*step+9; id++ {
					kit.Send(topic, 0, fmt.Sprintf(layout, id, "7", "a"))
				}
				kit.Send(topic, 0, fmt.Sprintf(layout, 10*step+9, value[0], value[1]))
				queries := []string{
					"SELECT * FROM @", "SELECT n / 2 FROM @", "SELECT * FROM @ WHERE id = 3", "SELECT max(n), count(*) FROM @", "SELECT id FROM @ WHERE n = 7",
					"SELECT _json FROM @ WHERE id IN (5, 19)", "SELECT * FROM @ ORDER BY id DESC LIMIT 3", "SELECT id, n, _error FROM @",
				}
				for range 24 {
					query := strings.ReplaceAll(pick(rng, queries...), "@", topic) + " WITH (OnBadMessage = " + pick(rng, "Fail", "Skip", "Null") + ")"
					if got, want := cached.ask(query), plain.ask(query); !got.same(want) {
						t.Fatalf("%s at step %d\n got %s %.200s, %v\nwant %s %.200s, %v", query, step, got.columns, got.text(), got.err, want.columns, want.text(), want.err)
					}
				}
			}
		})
	}
}

func TestAnEditedSchemaCounts(t *testing.T) {
	for _, test := range []struct{ format, file, schema, message, before, after string }{
		{"Avro", "s.avsc", `{"type":"record","name":"R","fields":[{"name":"e","type":{"type":"enum","name":"E","symbols":["X","Y"]}}]}`, "\x00", `"X","Y"`, `"Y","X"`},
		{"Protobuf", "s.proto", `syntax = "proto3"; message R { int64 e = 1; }`, "\x08\x03", "int64", "sint64"},
	} {
		t.Run(test.format, func(t *testing.T) {
			t.Parallel()
			kit, folder := testkit.New(t), t.TempDir()
			topic := kit.Topic(1)
			kit.Send(topic, 0, test.message)
			save := func(name, text string) { must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600)) }
			save(topic+".json", fmt.Sprintf(`{"version":1,"table":%q,"value":{"format":%q,"schema":%q}}`, topic, test.format, test.file))
			save(test.file, test.schema)
			c, query := connect(t, open(t, kit, true, "Location="+folder, "SchemaCacheTTL=0"), nil), "SELECT e FROM "+topic
			first := c.run(query)
			if again := c.run(query); again.cached != 1 {
				t.Error("a new sample has made the cache useless")
			}
			save(test.file, strings.Replace(test.schema, test.before, test.after, 1))
			if edited := c.agree(query, "OnBadMessage = Fail"); edited.text() == first.text() {
				t.Errorf("the edit has left %s", first.text())
			}
		})
	}
}

func TestASchemaThatIsRegisteredLaterCounts(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	register := func(id int, subject string) {
		text := fmt.Sprintf(`{"type":"record","name":"R","doc":"%d","fields":[{"name":"n","type":"long"}]}`, id)
		kit.FakeRegistry().SeedSchema(subject, 1, id, sr.Schema{Schema: text})
	}
	one := func(id uint32) string { return string(append(binary.BigEndian.AppendUint32([]byte{0}, id), 2)) }
	register(1, topic+"-value")
	known := slices.Repeat([]string{one(1)}, 20)
	kit.Send(topic, 0, slices.Concat(known, []string{one(2)}, known)...)
	c := connect(t, open(t, kit, true, "RegistryUrl="+kit.Registry(), "RowScanDepth=10"), nil)
	query := "SELECT sum(n) FROM " + topic + " WITH (OnBadMessage = Skip)"
	if got := c.run(query).text(); got != "40" {
		t.Fatalf("the sum is %s", got)
	}
	register(2, "other-value")
	testkit.Eventually(t, "the message is read", func() bool { return c.run(query).text() == "41" })
}
