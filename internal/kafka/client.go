// Package kafka is the access to a cluster: connections and their security,
// retries, errors, metadata, offsets and the management of topics. The packages
// below it each do one job with a Client.
package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Extras are the settings that a DSN cannot hold. Each replaces what the
// properties would have given.
type Extras struct {
	TLS    *tls.Config
	Dialer func(ctx context.Context, network, host string) (net.Conn, error) // TLS, if on, goes on top
	SASL   sasl.Mechanism
	Hooks  []kgo.Hook
	Logger *slog.Logger // gets franz-go's log at the debug level
}

// Client is one sql.DB's access to a cluster. It is safe for concurrent use.
type Client struct {
	// Config is the DSN's, without what a session or statement sets. It is never edited.
	Config *config.Config
	Raw    *kgo.Client // for metadata and raw requests

	base []kgo.Opt
	dial link.DialFunc

	useTLS, useSASL bool
	endLogin        context.CancelFunc
	login           watchedLogin
	health          health
	topics          topicCache

	traffic      link.Traffic // of the connections that nothing has claimed
	mainLanes    *link.Lanes  // on Raw
	passingLanes *link.Lanes  // for small fetches while the main lane has scans
}

// NewClient reads the certificates that cfg names and contacts no broker.
func NewClient(cfg *config.Config, x Extras) (_ *Client, err error) {
	if len(cfg.BootstrapServers) == 0 {
		return nil, sqlerr.InvalidArgument.New("BootstrapServers is not set").
			WithHint("name a broker, as in BootstrapServers=localhost:9092")
	}
	tlsConfig, err := newTLSConfig(cfg, x.TLS)
	if err != nil {
		return nil, err
	}
	alive, endLogin := context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			endLogin()
		}
	}()
	own, mechanism := *cfg, x.SASL
	if mechanism == nil {
		if mechanism, err = login.Mechanism(alive, &own, tlsConfig); err != nil {
			return nil, err
		}
	}
	c := &Client{Config: &own, useTLS: tlsConfig != nil, useSASL: mechanism != nil, endLogin: endLogin}
	if mechanism != nil && x.SASL == nil {
		c.login.Mechanism, mechanism = mechanism, &c.login
	}
	c.health = health{candidates: cfg.BootstrapServers, answered: map[string]bool{}, failed: map[string]bool{}}

	// How long a connection may be silent. A third of Timeout leaves time to try
	// another broker, but less than ten seconds would give up on one that is only busy.
	patience := min(max(cfg.Timeout/3, 10*time.Second), 15*time.Minute)
	c.dial, err = guardLogin(newDialer(c.traffic.Watch(x.Dialer), tlsConfig, patience), cfg, mechanism, c.useTLS)
	if err != nil {
		return nil, err
	}
	c.base = []kgo.Opt{
		kgo.SeedBrokers(cfg.BootstrapServers...),
		kgo.ClientID(cfg.ClientID),
		kgo.Dialer(link.TakingDialed(c.dial)),
		kgo.MaxVersions(Versions()),
		kgo.RequestTimeoutOverhead(patience),
		kgo.RetryTimeout(ownRetries),
		kgo.RetryBackoffFn(retryPause),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.AlwaysRetryEOF(), // a restarting broker hangs up too; health tells the cases apart
		kgo.DisableClientMetrics(),
		kgo.WithHooks(append([]kgo.Hook{&c.health}, x.Hooks...)...),
	}
	if mechanism != nil {
		c.base = append(c.base, kgo.SASL(mechanism))
	}
	if x.Logger != nil {
		c.base = append(c.base, kgo.WithLogger(debugLog{x.Logger}))
	}
	c.Raw, err = c.Connect(kgo.ConnIdleTimeout(maxIdle))
	if err != nil {
		return nil, sqlerr.InvalidArgument.New("cannot set up the Kafka client: %w", err)
	}
	c.mainLanes, c.passingLanes = link.LanesOn(c.Raw), c.NewLanes()
	return c, nil
}

// ownRetries keeps franz-go's own retries short, so that we see what goes wrong.
const ownRetries = 500 * time.Millisecond

// maxIdle keeps connections open between a dashboard's refreshes. Load balancers
// drop silent ones after four minutes or more.
const maxIdle = 3 * time.Minute

// Versions returns the highest version to use of each request.
func Versions() *kversion.Versions {
	versions := kversion.Stable()
	// Every broker since Kafka 2.4 has this one. One that it lacks costs a round trip to be refused.
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 3)
	return versions
}

// Connect returns a new franz-go client of this cluster, which the caller must
// close. The options override the Client's own.
func (c *Client) Connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.base, []kgo.Opt{kgo.WithHooks(new(brokerWatch))}, opts)...)
}

// Dialer returns the Client's way to connect, for connections that report to t.
func (c *Client) Dialer(t *link.Traffic) link.DialFunc { return t.ClaimAll(c.dial) }

// NewLanes returns lanes on connections of their own. The caller must close them.
func (c *Client) NewLanes() *link.Lanes { return link.OwnLanes(c.Connect) }

// LaneFor picks the lane for a fetch that does not wait. A small one takes the
// second lane only to pass scans, so that most programs never open it.
func (c *Client) LaneFor(node int32, o *link.FetchOrder) (*link.Lane, error) {
	main, err := c.mainLanes.To(node)
	if err != nil || o.Scans() || !main.HasScans() {
		return main, err
	}
	return c.passingLanes.To(node)
}

// Ping checks that a broker answers and accepts the credentials.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.Brokers(ctx)
	return err
}

// Close ends the client's connections. Readers, members and producers are closed
// by their owners.
func (c *Client) Close() {
	c.mainLanes.Close()
	c.passingLanes.Close()
	c.endLogin()
}

// debugLog passes franz-go's log on as debug lines: what matters in it reaches
// the user as an error anyway.
type debugLog struct{ to *slog.Logger }

func (l debugLog) Level() kgo.LogLevel {
	if l.to.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelNone
}

func (l debugLog) Log(level kgo.LogLevel, message string, pairs ...any) {
	l.to.Debug(fmt.Sprintf("franz-go %v: %s", level, message), pairs...)
}
