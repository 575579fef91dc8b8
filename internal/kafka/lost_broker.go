package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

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
