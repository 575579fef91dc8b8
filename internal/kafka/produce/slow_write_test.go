package produce_test

import (
	"bytes"
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestWriteMayTakeLongerThanDeliveryTimeout(t *testing.T) {
	t.Parallel()
	const slowRate, slowMessage = 1_000_000, 500_000
	k, link := testkit.New(t), testkit.NewLink(t, 0)
	c := kafkatest.ClientFor(t, k.DSN("DeliveryTimeout=2", "CompressionType=None"), kafka.Extras{Dialer: link.Dial})
	topic := k.Topic(1)
	records := make([]produce.Record, 6)
	for i := range records {
		records[i] = produce.Record{Topic: topic, Value: bytes.Repeat([]byte("x"), slowMessage)}
	}
	link.SetRate(slowRate)
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
	if sent := link.Sent(); sent < 6*slowMessage || sent > 7*slowMessage {
		t.Errorf("sent %d bytes", sent)
	}
	link.Silence()
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, records...), sqlerr.Timeout, "DeliveryTimeout")
	link.Cut()
}
