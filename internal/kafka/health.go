package kafka

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// health watches the connections of all of a Client's franz-go clients. It
// tells a cluster that went away, which is worth waiting for, from one that was
// never there, and it knows the address that franz-go's errors leave out.
type health struct {
	reached atomic.Bool // a broker has answered at an address that the cluster gave

	mu               sync.Mutex
	candidates       []string        // the seeds, and then the addresses that the cluster gives
	answered, failed map[string]bool // by address
	last             linkFailure
}

// linkFailure is a connection that could not be made or kept.
type linkFailure struct {
	address string
	err     error
	at      time.Time
	inLogin bool // the broker hung up on the credentials
	unknown bool // the cluster gave the address, and it has never answered
}

var (
	_ kgo.HookBrokerConnect = (*health)(nil)
	_ kgo.HookBrokerRead    = (*health)(nil)
)

func brokerAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (h *health) OnBrokerConnect(b kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		h.fail(b, err, false)
	}
}

func (h *health) OnBrokerRead(b kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	switch k := kmsg.Key(key); {
	case err != nil:
		h.fail(b, err, k == kmsg.SASLAuthenticate)
	case k == kmsg.ApiVersions, k == kmsg.SASLHandshake, k == kmsg.SASLAuthenticate:
	case !h.reached.Load():
		h.mu.Lock()
		defer h.mu.Unlock()
		h.answered[brokerAddress(b.Host, b.Port)] = true
		if b.NodeID >= 0 {
			h.reached.Store(true)
		}
	}
}

func (h *health) fail(b kgo.BrokerMetadata, err error, inLogin bool) {
	if _, network := errors.AsType[*net.OpError](err); !network && ContextEnded(err) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	address := brokerAddress(b.Host, b.Port)
	h.mu.Lock()
	defer h.mu.Unlock()
	// A failed login is reported twice, and only the first report says what it is.
	inLogin = inLogin || h.last.inLogin && h.last.address == address && errors.Is(err, h.last.err)
	h.failed[address] = true
	h.last = linkFailure{address, err, time.Now(), inLogin, b.NodeID >= 0 && !h.reached.Load() && !h.answered[address]}
}

// learn takes the brokers of a metadata response as the addresses that matter.
func (h *health) learn(brokers []kmsg.MetadataResponseBroker) {
	if h.reached.Load() || len(brokers) == 0 {
		return
	}
	var addresses []string
	for _, b := range brokers {
		addresses = append(addresses, brokerAddress(b.Host, b.Port))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.candidates = addresses
}

// hopeless reports whether every address has failed and none has ever answered.
func (h *health) hopeless() bool {
	if h.reached.Load() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return !slices.ContainsFunc(h.candidates, func(address string) bool {
		return h.answered[address] || !h.failed[address]
	})
}

func (h *health) lastFailure() linkFailure {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// FailureSince returns the error of the last connection to fail after t, or nil.
func (c *Client) FailureSince(t time.Time) error {
	if failure := c.health.lastFailure(); failure.at.After(t) {
		return failure.err
	}
	return nil
}

// brokerWatch has one franz-go client list the brokers again when a connection
// fails. By itself it gives a coordinator up only when it cannot connect, and a
// proxy in front of a dead broker goes on accepting connections.
type brokerWatch struct{ kc *kgo.Client }

var (
	_ kgo.HookNewClient  = (*brokerWatch)(nil)
	_ kgo.HookBrokerRead = (*brokerWatch)(nil)
)

func (w *brokerWatch) OnNewClient(kc *kgo.Client) { w.kc = kc }

func (w *brokerWatch) OnBrokerRead(b kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if err == nil || ContextEnded(err) || errors.Is(err, kgo.ErrClientClosed) || b.NodeID < 0 {
		return
	}
	w.kc.ForceMetadataRefresh()
}
