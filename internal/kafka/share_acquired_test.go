package kafka

import (
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestShareGivesTheMessagesAroundOneThatItCannotRead(t *testing.T) {
	t.Parallel()
	f := newQueueFixture(t, testkit.New(t), 1)
	large := strings.Repeat("b", 5000)
	for _, value := range []string{"a", large, "c"} {
		f.k.Send(f.topic, 0, value)
	}
	roomy := f.c
	f.c = clientFor(t, f.k.DSN("MaxMessageBytes=2KiB"), Extras{})
	s := f.open()
	chunks, err := s.Poll(t.Context(), 0)
	wantNoError(t, err)
	if messages, _ := chunks[0].Messages(nil); len(messages) != 2 {
		t.Fatalf("got %d of the 2 good messages", len(messages))
	}
	wantNoError(t, s.Settle(t.Context(), Accept, []MessageID{{chunks[0].TP, 0}, {chunks[0].TP, 2}}))
	_, err = s.Poll(t.Context(), 0)
	wantKind(t, err, sqlerr.Limit, "offset 1")
	s.Close()

	// It was not taken for a gap.
	f.c = roomy
	f.expect(f.open(), large+"#2")
}
