package sharegroup

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// groupSetting is a setting that the brokers keep for a group.
type groupSetting struct {
	value string // "" if the broker does not tell its default
	own   bool   // it was set for this group
}

// describeSetting asks one broker, as each learns of a change in its own time.
func describeSetting(ctx context.Context, broker kmsg.Requestor, group, name string) (groupSetting, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, ConfigNames: []string{name},
	}}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return groupSetting{}, err
	}
	if len(resp.Resources) != 1 {
		return groupSetting{}, fmt.Errorf("the broker's answer leaves out the settings of group %q", group)
	}
	described := &resp.Resources[0]
	for _, c := range described.Configs {
		if c.Name == name && c.Value != nil {
			return groupSetting{*c.Value, c.Source == kmsg.ConfigSourceGroupConfig}, nil
		}
	}
	return groupSetting{}, kafka.BrokerError(described.ErrorCode, described.ErrorMessage)
}

func alterSetting(ctx context.Context, c *kafka.Client, group, name, value string) error {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	resp, err := req.RequestWith(ctx, c.Raw)
	if err != nil || len(resp.Resources) == 0 {
		return err
	}
	return kafka.BrokerError(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
}

// errSettingOnItsWay is a retriable error, as brokers learn of a change in their own time.
func errSettingOnItsWay(name string) error {
	return fmt.Errorf("the group's new %s has not reached the broker: %w", name, kerr.RequestTimedOut)
}

// settingRefused reports whether the cluster will not let this user see or change
// a setting. Hosted clusters have more ways to say so than ACLs.
func settingRefused(err error) bool {
	refusal, ok := errors.AsType[*kerr.Error](err)
	return ok && !refusal.Retriable && refusal != kerr.SaslAuthenticationFailed
}

// setWithTool tells an administrator what to run.
func setWithTool(group, name, value string) string {
	return fmt.Sprintf("kafka-configs --alter --entity-type groups --entity-name %s --add-config %s=%s", group, name, value)
}
