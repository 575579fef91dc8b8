package sharegroup

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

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
