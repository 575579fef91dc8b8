package procedures

import (
	"context"
	"encoding/json"
	"math"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var topicColumns = []batch.Column{{Name: "Topic", Type: batch.Text}}

var createTopic = &Procedure{
	Name:        "CreateTopic",
	Description: "Creates a topic.",
	Effect:      Administers,
	Params: []Param{
		{Name: topicParam, Type: batch.Text, Required: true, Description: "The topic."},
		{Name: "Partitions", Type: batch.Bigint, highest: math.MaxInt32, Description: "The number of partitions; the broker's default when left out."},
		{Name: "ReplicationFactor", Type: batch.Bigint, highest: math.MaxInt16, Description: "The number of copies; the broker's default when left out."},
		{Name: "Config", Type: batch.Text, Description: "Topic settings, as name=value;name=value or a JSON object."},
	},
	Columns: topicColumns,
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		partitions, replication := a.number("Partitions"), a.number("ReplicationFactor")
		if partitions == 0 || replication == 0 {
			return sqlerr.InvalidArgument.New("Partitions and ReplicationFactor must be at least 1").WithHint("leave one out for the broker's default")
		}
		settings, ok := parseSettings(strings.TrimSpace(a.text("Config")))
		if !ok {
			return sqlerr.InvalidArgument.New("Config is malformed").
				WithHint("write it as 'cleanup.policy=compact;retention.ms=60000' or as a JSON object")
		}
		out.AppendRow(batch.OfText(a.topic()))
		return e.CreateTopic(ctx, a.topic(), int32(partitions), int16(replication), settings)
	},
}

func parseSettings(text string) (map[string]string, bool) {
	settings := map[string]string{}
	if strings.HasPrefix(text, "{") {
		var raw map[string]json.RawMessage
		err := json.Unmarshal([]byte(text), &raw)
		for name, value := range raw {
			s := string(value)
			_ = json.Unmarshal(value, &s) // a number or boolean stays as written
			settings[name] = s
		}
		return settings, err == nil
	}
	for pair := range strings.SplitSeq(text, ";") {
		name, value, ok := strings.Cut(pair, "=")
		if ok {
			settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if strings.TrimSpace(pair) != "" {
			return nil, false
		}
	}
	return settings, true
}
