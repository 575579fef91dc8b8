package kafka

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func laneAt(bytesPerSecond int) *lane {
	l := new(lane)
	l.traffic.noteResponse(10*bytesPerSecond, 10*time.Second)
	return l
}

func orderFor(need int64, largest int) *fetchOrder {
	return &fetchOrder{req: &kmsg.FetchRequest{MaxBytes: maxFetch}, need: need, largest: largest}
}

func isAdmitted(o *fetchOrder) bool {
	select {
	case <-o.admitted:
		return true
	default:
		return false
	}
}

func TestFastLaneHoldsNothingBack(t *testing.T) {
	l := laneAt(500 << 20)
	for i := range 100 {
		o := orderFor(1<<30, 1<<20)
		if l.enter(o); !isAdmitted(o) || o.req.MaxBytes != maxFetch {
			t.Fatalf("fetch %d asks for %d bytes, admitted: %v", i, o.req.MaxBytes, isAdmitted(o))
		}
	}
}

func TestShrunkFetchIsWholeBatches(t *testing.T) {
	o := orderFor(1<<30, 200_000)
	if laneAt(500_000).enter(o); o.req.MaxBytes != 400_000 {
		t.Errorf("asks for %d bytes", o.req.MaxBytes)
	}
}

func TestTurnsGoToTheShortestAndTheOldest(t *testing.T) {
	l := laneAt(100_000)
	var orders []*fetchOrder
	for _, megabytes := range []int64{90, 80, 70, 60, 5, 2} {
		orders = append(orders, orderFor(megabytes<<20, 1<<20))
		l.enter(orders[len(orders)-1])
	}
	var served []int64
	for len(orders) > 0 {
		if l.flying != 1 {
			t.Fatalf("%d batches are in flight, and each takes ten rounds", l.flying)
		}
		i := slices.IndexFunc(orders, isAdmitted)
		served = append(served, orders[i].need>>20)
		l.leave(orders[i], true)
		orders = slices.Delete(orders, i, i+1)
	}
	if !slices.Equal(served, []int64{90, 2, 80, 5, 70, 60}) || l.inFlight != 0 || l.hasScans() {
		t.Errorf("served %v, which left %d bytes and %d scans", served, l.inFlight, l.scans)
	}
}
