// Package kafka holds all that talks to a broker: read windows, groups,
// commits, producing and transactions.
package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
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

// TP names a partition.
type TP struct {
	Topic     string
	Partition int32
}

// Header is one header of a message.
type Header struct {
	Key   string
	Value []byte
}

// Client is one sql.DB's access to a cluster. It is safe for concurrent use.
type Client struct {
	cfg  *config.Config
	kc   *kgo.Client // for metadata and raw requests
	base []kgo.Opt
	dial dialFunc

	useTLS, useSASL bool
	health          health
	topics          topicCache
	producers       producerSet
	shareTopics     sync.Map // what each share group's topics were like when it last read them

	traffic      traffic // of the connections that nothing has claimed
	mainLanes    laneSet // on kc
	passingLanes laneSet // for small fetches while the main lane has scans

	closeOnce sync.Once
}

// NewClient reads the certificates that cfg names and contacts no broker.
func NewClient(cfg *config.Config, x Extras) (*Client, error) {
	if len(cfg.BootstrapServers) == 0 {
		return nil, sqlerr.InvalidArgument.New("BootstrapServers is not set").
			WithHint("name a broker, as in BootstrapServers=localhost:9092")
	}
	tlsConfig, err := newTLSConfig(cfg, x.TLS)
	if err != nil {
		return nil, err
	}
	mechanism := x.SASL
	if mechanism == nil {
		mechanism = newMechanism(cfg, tlsConfig)
	}
	own := *cfg
	c := &Client{cfg: &own, useTLS: tlsConfig != nil, useSASL: mechanism != nil}
	c.health.candidates = cfg.BootstrapServers

	// How long a connection may be silent. A third of Timeout leaves time to try
	// another broker, but less than ten seconds would give up on one that is only busy.
	patience := min(max(cfg.Timeout/3, 10*time.Second), 15*time.Minute)
	c.dial, err = guardLogin(newDialer(c.traffic.watch(x.Dialer), tlsConfig, patience), cfg, mechanism, c.useTLS)
	if err != nil {
		return nil, err
	}
	c.base = []kgo.Opt{
		kgo.SeedBrokers(cfg.BootstrapServers...),
		kgo.ClientID(cfg.ClientID),
		kgo.Dialer(c.dial),
		kgo.RequestTimeoutOverhead(patience),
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
	c.kc, err = kgo.NewClient(append(c.options(), kgo.RetryTimeout(ownRetries))...)
	if err != nil {
		return nil, sqlerr.InvalidArgument.New("cannot set up the Kafka client: %w", err)
	}
	c.mainLanes.kc = c.kc
	return c, nil
}

// ownRetries keeps franz-go's own retries short, so that we see what goes wrong.
const ownRetries = 500 * time.Millisecond

// options returns what a new franz-go client of this cluster needs. The caller
// may append to it.
func (c *Client) options() []kgo.Opt {
	return append(slices.Clip(c.base), kgo.WithHooks(new(brokerWatch)))
}

// Ping checks that a broker answers and accepts the credentials.
func (c *Client) Ping(ctx context.Context) error {
	return c.retry(ctx, func(ctx context.Context) error {
		_, err := c.askMetadata(ctx, []string{})
		return err
	})
}

// Close ends the client's connections and aborts its open transactions. Readers,
// members and shares are closed by their owners.
func (c *Client) Close() {
	c.closeOnce.Do(func() {
		for _, s := range c.producers.close() {
			c.abandon(context.Background(), s)
		}
		c.mainLanes.close()
		c.passingLanes.close()
	})
}

// secondChance keeps one dropped connection from passing for a wrong setting.
const secondChance = 200 * time.Millisecond

// retry calls try until it succeeds, fails for good, or Timeout has passed
// without progress. The context that try gets ends then. Errors come back explained.
func (c *Client) retry(ctx context.Context, try func(context.Context) error) error {
	limited, cancel := c.traffic.patiently(ctx, c.cfg.Timeout)
	defer cancel()
	started := time.Now()
	var last error
	var failingSince time.Time
	for tries := 1; ; tries++ {
		err := try(limited)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case limited.Err() != nil && contextEnded(err):
			return c.timedOut(started, last)
		case !worthRetrying(err):
			return c.explain(err)
		case linkFailed(err) && c.health.hopeless() && time.Since(started) > secondChance:
			return c.explain(err)
		case last == nil:
			failingSince = later(started, c.traffic.lastMoved())
		case time.Since(failingSince) >= c.cfg.Timeout:
			// Refusals are no progress, however many bytes they take.
			return c.timedOut(started, err)
		}
		last = err
		select {
		case <-time.After(retryPause(tries)):
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return c.timedOut(started, last)
		}
	}
}

// retryPause grows from 20 ms to half a second, with jitter.
func retryPause(tries int) time.Duration {
	pause := min(10*time.Millisecond<<min(max(tries, 1), 6), 500*time.Millisecond)
	return pause - rand.N(pause/4)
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
