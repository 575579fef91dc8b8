//go:build cgo

package analytics

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestKeysThatLookAlikeStayApartInLatest(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	db := open(t, "kafka", kit.DSN())
	const first, second = "\x00\x00\x01\x9b\x76\xda\xa8\x00", "\x00\x00\x01\x9b\x76\xdb\x92\x60"
	for _, keys := range [][2]string{
		{`"k1"`, "k1"},
		{`"{\"id\":1}"`, `{"id":1}`},
		{"k1" + first, "k1" + second},
		{`"k1"` + first, "k1" + first},
	} {
		topic := kit.Topic(1)
		for n, key := range []string{keys[0], keys[1], keys[0]} {
			kit.SendRecords(&kgo.Record{Topic: topic, Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d}`, n)})
		}
		for _, table := range []struct{ schema, want string }{{"public", "[0 1 2]"}, {"latest", "[1 2]"}} {
			if got := fmt.Sprint(testkit.Rows(t, db, "SELECT n FROM "+table.schema+"."+topic+" ORDER BY n")); got != table.want {
				t.Errorf("the keys %q give %s in %s, want %s", keys, got, table.schema, table.want)
			}
		}
	}
}
