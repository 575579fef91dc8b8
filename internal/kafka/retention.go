package kafka

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// RetentionMillis returns the age at which a topic's messages are deleted. It reports false
// if none are, or if the topic's settings cannot be read.
func (c *Client) RetentionMillis(ctx context.Context, topic string) (millis int64, deletes bool) {
	described, err := kadm.NewClient(c.Raw).DescribeTopicConfigs(ctx, topic)
	if err != nil || len(described) == 0 {
		return 0, false
	}
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	millis, err = strconv.ParseInt(settings["retention.ms"], 10, 64)
	return millis, err == nil && millis >= 0 && strings.Contains(settings["cleanup.policy"], "delete")
}
