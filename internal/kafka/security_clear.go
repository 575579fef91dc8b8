package kafka

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// guardLogin returns a dialer that keeps a login without TLS on this machine,
// unless the user has allowed more. It checks the bootstrap servers at once, and
// the addresses that the cluster gives as they are dialled.
func guardLogin(dial link.DialFunc, cfg *config.Config, mechanism sasl.Mechanism, useTLS bool) (link.DialFunc, error) {
	// Kerberos is made for open networks. SCRAM is not: its exchange lets a
	// listener test guesses at the password.
	if mechanism == nil || useTLS || cfg.LoginWithoutTLS || mechanism.Name() == "GSSAPI" {
		return dial, nil
	}
	for _, address := range cfg.BootstrapServers {
		if !isLoopback(address) {
			return nil, errClearLogin(address)
		}
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if !isLoopback(address) {
			refusal := errClearLogin(address + ", an address that the cluster gave for itself")
			return nil, &dialError{address: address, err: refusal}
		}
		return dial(ctx, network, address)
	}, nil
}

func errClearLogin(broker string) error {
	return sqlerr.InvalidArgument.New("TLS is off, so the login would cross the network in the clear to broker %s", broker).
		WithHint("set UseSSL=true; or allow it with UseSSL=false or security.protocol=SASL_PLAINTEXT")
}

// isLoopback resolves no name: the answer could differ by the time of the dial.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
