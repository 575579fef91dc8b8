package awsmskiam

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func init() { login.Imported[config.AuthMSKIAM] = newMechanism }

// mechanism is franz-go's, with errors that name the fix.
type mechanism struct{ sasl.Mechanism }

func newMechanism(_ context.Context, cfg *config.Config) (sasl.Mechanism, error) {
	kept := login.Keep((&source{settings: cfg.AWS, timeout: cfg.Timeout}).fetch)
	return mechanism{aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		keys, err := kept.Get(ctx)
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, err
	})}, nil
}

func (m mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, address)
	if err != nil && strings.Contains(err.Error(), "determine the region") {
		problem := sqlerr.InvalidArgument.New("the IAM login needs an AWS region, and the name of broker %s has none", address)
		err = &login.Failure{Explained: problem.WithHint("set AWS_REGION in the environment")}
	}
	return session, first, err
}
