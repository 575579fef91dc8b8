package awsmskiam

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func init() { login.Imported[config.AuthMSKIAM] = newMechanism }

// mechanism signs with the SDK, since franz-go's own cannot be given a profile's region.
type mechanism struct{ identity *login.Kept[identity] }

func newMechanism(_ context.Context, cfg *config.Config) (sasl.Mechanism, error) {
	return mechanism{login.Keep((&source{settings: cfg.AWS, timeout: cfg.Timeout}).fetch)}, nil
}

// hostRegion finds the region in a name that AWS gave, such as b-1.shop.c2.kafka.eu-west-1.amazonaws.com.
var hostRegion = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws|api\.aws|api\.amazonwebservices)\b`)

func (mechanism) Name() string { return "AWS_MSK_IAM" }

func (m mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	who, err := m.identity.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	host, _, _ := net.SplitHostPort(address)
	if found := hostRegion.FindStringSubmatch(strings.ToLower(host)); found != nil {
		who.region = found[1]
	}
	if who.region == noRegion {
		problem := sqlerr.InvalidArgument.New("the IAM login needs an AWS region, and the name of broker %s has none", address)
		return nil, nil, &login.Failure{Explained: problem.WithHint("set AWS_REGION in the environment, or region in the AWS profile")}
	}
	message, err := signedLogin(ctx, who, host)
	return session{}, message, err
}

// signedLogin returns what MSK takes: the query of a presigned request, as JSON.
func signedLogin(ctx context.Context, who identity, host string) ([]byte, error) {
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Host: host, Path: "/", RawQuery: "Action=kafka-cluster:Connect&X-Amz-Expires=900"}}
	emptyBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := signer.NewSigner().PresignHTTP(ctx, who.keys, request, emptyBody, "kafka-cluster", who.region, time.Now())
	if err != nil {
		return nil, err
	}
	_, query, _ := strings.Cut(signed, "?")
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{"version": "2020_10_22", "host": host, "user-agent": "kafkasql"}
	for name := range values {
		fields[strings.ToLower(name)] = values.Get(name)
	}
	return json.Marshal(fields)
}

// session ends with the broker's one answer.
type session struct{}

func (session) Challenge(answer []byte) (done bool, _ []byte, _ error) {
	if len(answer) == 0 {
		return false, nil, errors.New("the broker's answer to the IAM login is empty")
	}
	return true, nil, nil
}
