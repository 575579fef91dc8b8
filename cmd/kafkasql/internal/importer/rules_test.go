package importer

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestAWriteRuleRefusesAnImport(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	kit.FakeRegistry().SeedSchema(topic+"-value", 1, 1, sr.Schema{
		Schema: `{"type":"record","name":"Person","fields":[{"name":"ssn","type":"string"}]}`,
		SchemaRuleSet: &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{
			{Name: "hidePII", Kind: sr.SchemaRuleKindTransform, Mode: sr.SchemaRuleModeWrite, Type: "ENCRYPT"},
		}},
	})
	// As JSON, the lines would be written as they are.
	for _, format := range []string{"Auto", "JSON"} {
		cfg, err := config.Parse(kit.DSN("RegistryUrl="+kit.Registry(), "SerializationFormat="+format))
		if err != nil {
			t.Fatal(err)
		}
		db, err := engine.Open(cfg, kafka.Extras{})
		if err != nil {
			t.Fatal(err)
		}
		im := &Import{Session: db.NewSession(engine.SessionOptions{}), Topic: topic}
		err = im.Run(t.Context(), strings.NewReader(`{"ssn":"1"}`+"\n"))
		if err == nil || !strings.Contains(err.Error(), "hidePII") || count(t, im, "true") != 0 {
			t.Errorf("%s: %v", format, err)
		}
		im.Session.Close()
		db.Close()
	}
}
