package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ContextEnded reports whether err is a context's own. The net package's
// timeouts also claim to be DeadlineExceeded.
func ContextEnded(err error) bool {
	if _, network := errors.AsType[*net.OpError](err); network {
		return errors.Is(err, context.Canceled)
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// DialFailed reports whether err is about a connection that was never made.
func DialFailed(err error) bool {
	_, dialing := errors.AsType[*dialError](err)
	return dialing
}

// LoginFailed reports whether err is about credentials that could not be had, or were refused.
func LoginFailed(err error) bool {
	_, noCredentials := errors.AsType[*login.Failure](err)
	return noCredentials || RefusedWith(err, kerr.SaslAuthenticationFailed)
}

// LinkFailed reports whether err is about a connection, and so no answer.
func LinkFailed(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, noCredentials := errors.AsType[*login.Failure](err)
	// franz-go does not export the error for a broker that has left the metadata.
	return network || DialFailed(err) || noCredentials || kgo.IsRetryableBrokerErr(err) || strings.HasSuffix(err.Error(), "unknown broker")
}

// RefusedWith reports whether err is a broker's answer with one of these codes.
func RefusedWith(err error, codes ...*kerr.Error) bool {
	refusal, _ := errors.AsType[*kerr.Error](err)
	return slices.Contains(codes, refusal)
}

// WorthRetrying reports whether another attempt may succeed.
func WorthRetrying(err error) bool {
	if _, explained := errors.AsType[*sqlerr.Error](err); explained {
		return false
	}
	if failure, ok := errors.AsType[*login.Failure](err); ok {
		return failure.MayPass
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	// A refusal comes first: franz-go calls any failure to get a producer id retriable.
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable || refusal == kerr.ConcurrentTransactions
	}
	return LinkFailed(err)
}

// TimedOut is the error after Timeout without progress since started. last is the
// error of the last attempt, or nil.
func (c *Client) TimedOut(started time.Time, last error) error {
	hint := "check the brokers, or raise Timeout"
	if ContextEnded(last) {
		last = nil
	}
	if failure := c.FailureSince(started); failure != nil && (last == nil || LinkFailed(last)) {
		last = failure
	}
	if failure, ok := errors.AsType[*login.Failure](last); ok {
		hint = failure.Explained.Hint
	}
	if source := credentialSources[c.Config.AuthScheme]; last == nil && source != "" && c.login.waiting.Load() > 0 {
		return sqlerr.Timeout.New("no answer from %s for %v", source, c.Config.Timeout).WithHint("check that it can be reached from here, or raise Timeout")
	}
	if last == nil {
		return sqlerr.Timeout.New("no answer from the cluster at %s for %v", strings.Join(c.Config.BootstrapServers, ","), c.Config.Timeout).WithHint("%s", hint)
	}
	return sqlerr.Timeout.New("no progress for %v: %s", c.Config.Timeout, sqlerr.From(c.Explain(last), sqlerr.Broker).Detail()).WithHint("%s", hint)
}

// Explain turns an error of franz-go or of a broker into one that names the
// cause and the fix. Our own errors and a context's pass unchanged.
func (c *Client) Explain(err error) error {
	if _, explained := errors.AsType[*sqlerr.Error](err); explained || err == nil || ContextEnded(err) {
		return err
	}
	if errors.Is(err, kgo.ErrClientClosed) {
		return sqlerr.Connection.New("the database is closed").WithCode("08003")
	}
	if failure, ok := errors.AsType[*login.Failure](err); ok {
		return sqlerr.From(failure.Explained, sqlerr.Authentication)
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return c.explainRefusal(refusal, err)
	}
	return c.explainLink(err)
}

// ExplainOn is Explain for a request about one topic.
func (c *Client) ExplainOn(topic string, err error) error {
	if err == nil || ContextEnded(err) {
		return err
	}
	e := sqlerr.From(c.Explain(err), sqlerr.Broker)
	if e.Topic == "" {
		e.Topic = topic
	}
	return e
}

func (c *Client) explainRefusal(refusal *kerr.Error, err error) error {
	denied := func(what, needed string) error {
		return sqlerr.Permission.New("the cluster's ACLs deny access to %s: %w", what, err).WithHint("grant this user %s", needed)
	}
	switch refusal {
	case kerr.SaslAuthenticationFailed:
		return c.loginRefused()
	case kerr.UnsupportedSaslMechanism:
		return sqlerr.Authentication.New("the broker does not offer the SASL mechanism of AuthScheme=%s", c.Config.AuthScheme).
			WithHint("set AuthScheme to one that it has: Plain, SCRAM, SCRAM-SHA-512, OAuth, Kerberos or AwsMskIam")
	case kerr.IllegalSaslState:
		return sqlerr.Authentication.New("the broker does not expect a SASL login on this port").
			WithHint("remove AuthScheme, User and Password, or use the broker's SASL port")
	case kerr.TopicAuthorizationFailed:
		return denied("the topic", "Describe and Read on it to select, Write to insert, and Create or Delete to manage it")
	case kerr.GroupAuthorizationFailed:
		return denied("the group", "Read on it, or set ConsumerGroupId to a group that the user may read")
	case kerr.TransactionalIDAuthorizationFailed:
		return denied("the transactional id", "Write on a prefix of transactional ids, and set TransactionalId to that prefix")
	case kerr.ClusterAuthorizationFailed:
		return denied("the cluster", "the operation on the cluster")
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID:
		return sqlerr.UnknownTable.New("the topic or partition does not exist: %w", err)
	}
	return sqlerr.Broker.New("the broker answered %w", err)
}

// explainLink guesses from how a connection ended which side is set up wrongly.
// franz-go tells some cases apart only in its text.
func (c *Client) explainLink(err error) error {
	failure := c.health.lastFailure()
	if _, network := errors.AsType[*net.OpError](err); !network && !hungUp(err) && LinkFailed(err) && failure.err != nil {
		err = failure.err // the request was only waiting behind the one that failed
	}
	address, text := failure.address, err.Error()
	dialing, inDial := errors.AsType[*dialError](err)
	if inDial {
		address = dialing.address
	} else if address == "" {
		address = strings.Join(c.Config.BootstrapServers, ",")
	}
	// A hang-up means a wrong setting only if these settings have never worked.
	suspect := hungUp(err) && c.health.hopeless()
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)

	switch {
	case isUntrusted:
		e := sqlerr.Connection.New("the TLS certificate of broker %s is not trusted: %w", address, untrusted.Err)
		if _, wrongHost := errors.AsType[x509.HostnameError](err); wrongHost {
			return e.WithHint("connect by a name that the certificate has")
		}
		return e.WithHint("set SSLServerCert to the certificate of the authority that signed it")
	case inDial && dialing.inHandshake && (notTLS || suspect):
		return sqlerr.Connection.New("TLS is on here, but broker %s does not speak TLS on that port", address).
			WithHint("remove UseSSL and the certificates, or use the broker's TLS port")
	case strings.Contains(text, "remote error: tls:") && (strings.Contains(text, "certificate") || !inDial):
		return sqlerr.Authentication.New("broker %s wants a TLS client certificate that it trusts: %w", address, err).WithCode("28000").
			WithHint("set SSLClientCert and SSLClientKey to one")
	case inDial && dialing.inHandshake:
		return sqlerr.Connection.New("the TLS handshake with broker %s failed: %w", address, dialing.err).
			WithHint("check UseSSL, the port, and whether the broker needs SSLClientCert")
	case inDial && failure.unknown:
		return sqlerr.Connection.New("cannot connect to broker %s, an address that the cluster gave for itself: %w", address, dialing.cause()).
			WithHint("check that the broker's advertised.listeners can be reached from here")
	case inDial:
		return sqlerr.Connection.New("cannot connect to broker %s: %w", address, dialing.cause()).
			WithHint("check BootstrapServers, and that the broker is running")
	case suspect && failure.inLogin:
		return c.loginRefused()
	case suspect && !c.useSASL && strings.Contains(text, "is SASL missing"):
		return sqlerr.Authentication.New("broker %s hung up on the first request, as it does when a SASL login is required", address).WithCode("28000").
			WithHint("set AuthScheme and its credentials, such as User and Password")
	case !c.useTLS && (suspect || strings.Contains(text, "tls alert")):
		return sqlerr.Connection.New("broker %s seems to need TLS, which is off here", address).
			WithHint("set UseSSL=true, or use the broker's plaintext port")
	case suspect:
		return sqlerr.Connection.New("broker %s hung up after the TLS handshake", address).
			WithHint("check whether it needs a client certificate in SSLClientCert, or a login by AuthScheme")
	case hungUp(err):
		return sqlerr.Connection.New("broker %s closed the connection", address)
	case LinkFailed(err):
		return sqlerr.Connection.New("the connection to broker %s failed: %w", address, err)
	case strings.Contains(text, "response size") && c.health.hopeless():
		return sqlerr.Connection.New("what answers at %s is not a Kafka broker", address).WithHint("check the port in BootstrapServers")
	}
	return sqlerr.Broker.New("%w", err)
}

// BrokerError adds a broker's own words to the error of a code.
func BrokerError(code int16, detail *string) error {
	if code == 0 || detail == nil || *detail == "" {
		return kerr.ErrorForCode(code)
	}
	return &detailedError{kerr.TypedErrorForCode(code), *detail}
}

type detailedError struct {
	refusal *kerr.Error
	detail  string
}

func (e *detailedError) Error() string { return e.refusal.Message + ": " + e.detail }
func (e *detailedError) Unwrap() error { return e.refusal }
