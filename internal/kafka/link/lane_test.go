package link

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const largeFetch = 4 << 20

func laneAt(bytesPerSecond int) *Lane {
	l := new(Lane)
	l.traffic.noteResponse(10*bytesPerSecond, 10*time.Second)
	return l
}

func orderFor(need int64, largest int) *FetchOrder {
	return &FetchOrder{Request: &kmsg.FetchRequest{MaxBytes: largeFetch}, Need: need, LargestBatch: largest}
}

func isAdmitted(o *FetchOrder) bool {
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
		l.enter(o)
		if !isAdmitted(o) || o.Request.MaxBytes != largeFetch {
			t.Fatalf("fetch %d asks for %d bytes, admitted: %v", i, o.Request.MaxBytes, isAdmitted(o))
		}
	}
}

func TestShrunkFetchIsWholeBatches(t *testing.T) {
	o := orderFor(1<<30, 200_000)
	laneAt(500_000).enter(o)
	if o.Request.MaxBytes != 400_000 {
		t.Errorf("asks for %d bytes", o.Request.MaxBytes)
	}
}

func TestTurnsGoToTheShortestAndTheOldest(t *testing.T) {
	l := laneAt(100_000)
	var orders []*FetchOrder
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
		served = append(served, orders[i].Need>>20)
		l.leave(orders[i], true)
		orders = slices.Delete(orders, i, i+1)
	}
	if !slices.Equal(served, []int64{90, 2, 80, 5, 70, 60}) || l.inFlight != 0 || l.HasScans() {
		t.Errorf("served %v, which left %d bytes and %d scans", served, l.inFlight, l.scans)
	}
}
