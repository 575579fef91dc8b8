//go:build cgo

package analytics

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestLatestTellsKeysOfTwoRecordTypesApart(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	kit.FakeRegistry().SeedSchema(topic+"-key", 1, 1, sr.Schema{Schema: `[
		{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]},
		{"type":"record","name":"Customer","fields":[{"name":"id","type":"int"}]}]`})
	const order, customer = "\x00\x00\x00\x00\x01\x00\x0a", "\x00\x00\x00\x00\x01\x02\x0a"
	for _, key := range []string{order, customer, order} {
		kit.SendRecords(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(`{"n":1}`)})
	}
	db := open(t, "kafka", kit.DSN("RegistryUrl="+kit.Registry()))
	got := testkit.Rows(t, db, "SELECT _key._schema, _offset FROM latest."+topic+" ORDER BY 2")
	if want := []string{"Customer|1", "Order|2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
