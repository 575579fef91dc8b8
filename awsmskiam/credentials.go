package awsmskiam

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// source finds one database's credentials, one call at a time.
type source struct {
	settings config.AWS
	timeout  time.Duration
	worked   bool
}

// identity is who logs in, and the region that the environment or the profile gives.
type identity struct {
	keys   aws.Credentials
	region string
}

// noRegion stands in for a region that is not set. It reaches the global STS.
const noRegion = "aws-global"

// fetch loads the SDK's configuration afresh, since the SDK reads its files only then.
func (s *source) fetch(ctx context.Context) (identity, time.Time, error) {
	sdk, err := s.load(ctx)
	who := identity{region: sdk.Region}
	if err == nil {
		who.keys, err = s.provider(sdk).Retrieve(ctx)
	}
	if err != nil {
		return identity{}, time.Time{}, cmp.Or(ctx.Err(), error(s.explain(err)))
	}
	s.worked = true
	switch {
	case who.keys.CanExpire:
		return who, who.keys.Expires, nil
	case who.keys.Source == processcreds.ProviderName: // it may be slow, or ask the user
		return who, time.Now().Add(time.Hour), nil
	}
	return who, time.Time{}, nil
}

func (s *source) load(ctx context.Context) (aws.Config, error) {
	// An idle connection would outlive the database.
	client := awshttp.NewBuildableClient().WithTimeout(s.timeout).WithTransportOptions(func(t *http.Transport) { t.DisableKeepAlives = true })
	// The SDK would name each session after its time, and MSK refuses a connection whose principal changes.
	session := s.settings.SessionName
	return awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithSharedConfigProfile(s.settings.Profile),
		awsconfig.WithDefaultRegion(noRegion),
		awsconfig.WithLogger(logging.Nop{}),
		awsconfig.WithHTTPClient(client),
		awsconfig.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client }),
		awsconfig.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, session) }),
		awsconfig.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, session) }),
	)
}

// provider returns the SDK's own credentials, or those of the role that they assume.
func (s *source) provider(sdk aws.Config) aws.CredentialsProvider {
	if s.settings.RoleARN == "" {
		return sdk.Credentials
	}
	sdk.Region = cmp.Or(s.settings.STSRegion, sdk.Region)
	if s.settings.AccessKeyID != "" {
		sdk.Credentials = credentials.NewStaticCredentialsProvider(s.settings.AccessKeyID, s.settings.SecretAccessKey, s.settings.SessionToken)
	}
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(sdk), s.settings.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = s.settings.SessionName
		if s.settings.ExternalID != "" {
			o.ExternalID = &s.settings.ExternalID
		}
	})
}

// explain leaves out what a service or a credential_process said, which may hold secrets.
func (s *source) explain(err error) *login.Failure {
	bad := sqlerr.Authentication.New
	if missing, ok := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); ok {
		return &login.Failure{Explained: bad("there is no AWS profile %q", missing.Profile).
			WithHint("check AwsProfile or AWS_PROFILE against ~/.aws/config and ~/.aws/credentials"), MayPass: s.worked}
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return &login.Failure{Explained: bad("the AWS profile's credential_process gave no credentials").WithHint("run it by hand to see why")}
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		problem := bad("AWS gave no credentials: %s", refusal.ErrorCode()).WithHint("renew this user's own credentials, as with aws sso login")
		if strings.HasPrefix(refusal.ErrorCode(), "AccessDenied") {
			problem = bad("AWS refused to let this user assume %s", cmp.Or(s.settings.RoleARN, "the role")).
				WithHint("check the role's ARN, its trust policy, and AwsExternalId")
		}
		return &login.Failure{Explained: problem, MayPass: retry.NewStandard().IsErrorRetryable(err)}
	}
	// The instance's role is the last place that the SDK tries.
	if strings.Contains(err.Error(), "no EC2 IMDS role found") {
		return &login.Failure{Explained: bad("no AWS credentials were found in the environment, ~/.aws, the container or the instance").
			WithHint("set AwsProfile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"), MayPass: s.worked}
	}
	return &login.Failure{Explained: bad("cannot get AWS credentials: %.500s", err.Error()).
		WithHint("see whether aws sts get-caller-identity works here"), MayPass: s.worked}
}
