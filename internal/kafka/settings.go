package kafka

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The settings that decide how long a topic keeps its messages.
const (
	CleanupSetting        = "cleanup.policy"
	RetentionSetting      = "retention.ms"
	RetentionBytesSetting = "retention.bytes"
)

// Settings are those of one topic, unless the broker has refused them.
type Settings struct {
	List    []kmsg.DescribeConfigsResponseResourceConfig
	Refusal error
}

// Value returns a setting's value, or "".
func (s Settings) Value(name string) string {
	for _, setting := range s.List {
		if setting.Name == name && setting.Value != nil {
			return *setting.Value
		}
	}
	return ""
}

// Limit returns one of the retention settings, or -1 if it deletes no message or is not known.
func (s Settings) Limit(name string) int64 {
	limit, err := strconv.ParseInt(s.Value(name), 10, 64)
	if err != nil || !strings.Contains(s.Value(CleanupSetting), "delete") {
		return -1
	}
	return max(limit, -1)
}

// AskSettings asks once for the named settings of the topics, or for all their settings.
func (c *Client) AskSettings(ctx context.Context, topics []string, names ...string) (map[string]Settings, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: names,
		})
	}
	resp, err := req.RequestWith(ctx, c.Raw)
	if err != nil {
		return nil, err
	}
	settings := make(map[string]Settings, len(topics))
	for _, r := range resp.Resources {
		if r.ErrorCode == 0 {
			settings[r.ResourceName] = Settings{List: r.Configs}
		} else {
			settings[r.ResourceName] = Settings{Refusal: kerr.ErrorForCode(r.ErrorCode)}
		}
	}
	return settings, nil
}

// Policy is a topic's cleanup.policy, or "" if that could not be read.
type Policy struct {
	Cleanup string
	// Denied says that asking again would give no more.
	Denied bool
}

// Policies asks once, and afresh.
func (c *Client) Policies(ctx context.Context, topics []string) map[string]Policy {
	settings, _ := c.AskSettings(ctx, topics, CleanupSetting)
	policies := map[string]Policy{}
	for topic, s := range settings {
		policies[topic] = Policy{Cleanup: s.Value(CleanupSetting), Denied: s.Refusal != nil && !kerr.IsRetriable(s.Refusal)}
	}
	return policies
}

// RetentionMillis returns the age at which a topic's messages are deleted. It reports false
// if none are, or if the topic's settings cannot be read.
func (c *Client) RetentionMillis(ctx context.Context, topic string) (millis int64, deletes bool) {
	settings, _ := c.AskSettings(ctx, []string{topic}, CleanupSetting, RetentionSetting)
	millis = settings[topic].Limit(RetentionSetting)
	return millis, millis >= 0
}
