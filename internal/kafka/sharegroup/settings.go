package sharegroup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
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

// A share fetch cannot ask for an isolation level, and its answer does not say
// which messages were rolled back. Only this setting of the group keeps them out.
const (
	isolationSetting = "share.isolation.level"
	readCommitted    = "read_committed"
	// isolationRecheck is how long a broker's word on the setting is good for.
	isolationRecheck = time.Second
)

// Isolation is what a statement says about rolled-back messages.
type Isolation uint8

const (
	committedByDefault Isolation = iota
	committedAsGiven             // the user vouches for a setting that we may not see
	uncommittedAsGiven
)

// IsolationOf reads a statement's IsolationLevel.
func IsolationOf(cfg *config.Config) Isolation {
	switch {
	case cfg.ReadUncommitted:
		return uncommittedAsGiven
	case cfg.IsSet("IsolationLevel"):
		return committedAsGiven
	}
	return committedByDefault
}

// checkIsolation returns nil if a fetch from this broker would give only what
// the user allows. It gives the group a level if it has none of its own.
func (s *Member) checkIsolation(ctx context.Context, broker kmsg.Requestor) error {
	if s.anyIsolation {
		return nil
	}
	group := s.spec.Group
	level, err := describeSetting(ctx, broker, group, isolationSetting)
	switch {
	case err != nil && !settingRefused(err):
		return err
	case s.spec.Isolation == uncommittedAsGiven:
		if level.value == readCommitted {
			s.notice("share group %q has %s=%s, so it leaves out open and aborted transactions whatever IsolationLevel says", group, isolationSetting, readCommitted)
		}
		s.anyIsolation = true
		return nil
	case err != nil && s.spec.Isolation == committedAsGiven:
		s.notice("this user may not read the %s of share group %q, so IsolationLevel is taken to mean that it is %s", isolationSetting, group, readCommitted)
		s.anyIsolation = true
		return nil
	case err != nil:
		return sqlerr.Permission.New("share group %q may deliver rolled-back messages, and the cluster's ACLs do not let this user read its %s: %w", group, isolationSetting, err).
			WithHint("grant Read and DescribeConfigs on the group; or set IsolationLevel, to ReadCommitted if you know that the group has %s and else to ReadUncommitted", readCommitted)
	case level.value == readCommitted:
		return nil
	case level.own:
		return sqlerr.InvalidArgument.New("share group %q has %s=%s, so it delivers rolled-back messages", group, isolationSetting, level.value).
			WithHint("set IsolationLevel=ReadUncommitted to take them, or run %s", setWithTool(group, isolationSetting, readCommitted))
	}
	return s.setReadCommitted(ctx)
}

func (s *Member) setReadCommitted(ctx context.Context) error {
	group := s.spec.Group
	err := alterSetting(ctx, s.c, group, isolationSetting, readCommitted)
	if settingRefused(err) {
		return sqlerr.Permission.New("share group %q would deliver rolled-back messages, and the cluster's ACLs do not let this user set its %s: %w", group, isolationSetting, err).
			WithHint("set IsolationLevel=ReadUncommitted to take them, grant AlterConfigs on the group, or have an administrator run %s", setWithTool(group, isolationSetting, readCommitted))
	}
	if err != nil {
		return err
	}
	return errSettingOnItsWay(isolationSetting)
}
