package cache

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

func TestWhichHostIsWaitedFor(t *testing.T) {
	readOf := func(from, to int64) *Read {
		return &Read{tracks: map[kafka.TP]*track{{Topic: "t"}: {Span: kafka.Span{From: from, To: to}}}}
	}
	guest := readOf(0, 60_000)
	for name, test := range map[string]struct {
		host    *host
		missing int64
		want    bool
	}{
		"the same need":                    {&host{read: guest, missing: 60_000}, 60_000, true},
		"half of the need":                 {&host{read: guest, missing: 30_000}, 60_000, true},
		"the same window, but little left": {&host{read: guest, missing: 9_000}, 60_000, false},
		"a much longer fetch":              {&host{read: guest, missing: 60_000}, 9_000, false},
		"mostly another window":            {&host{read: readOf(50_000, 110_000), missing: 60_000}, 60_000, false},
	} {
		if got := test.host.suits(guest, test.missing); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
