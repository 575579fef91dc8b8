package kafka

import (
	"bytes"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestWriteMayTakeLongerThanDeliveryTimeout(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t), "DeliveryTimeout=2", "CompressionType=None")
	topic := r.kit.Topic(1)
	records := make([]Record, 6)
	for i := range records {
		records[i] = Record{Topic: topic, Value: bytes.Repeat([]byte("x"), slowMessage)}
	}
	r.link.SetRate(5 * slowRate)
	r.check(produceWith(r.Client, records...))
	if sent := r.link.Sent(); sent < 6*slowMessage || sent > 7*slowMessage {
		t.Errorf("sent %d bytes", sent)
	}
	r.link.Silence()
	wantKind(t, produceWith(r.Client, records...), sqlerr.Timeout, "DeliveryTimeout")
	r.link.Cut()
}
