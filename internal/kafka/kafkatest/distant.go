package kafkatest

import (
	"bytes"
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const roundTrip = 40 * time.Millisecond

// Distant is an embedded cluster one round trip away. It needs a synctest bubble,
// whose clock moves only while everything waits, and so counts trips exactly.
type Distant struct {
	*kfake.Cluster
	// Near is a client without the distance. It writes to the partition that a record names.
	Near    *kgo.Client
	network kfake.VirtualNetwork
}

// NewDistant returns a cluster that ends with the test.
func NewDistant(t *testing.T, brokers int, opts ...kfake.Opt) *Distant {
	d := &Distant{}
	ports := make([]int, brokers)
	for i := range ports {
		ports[i] = 9092 + i // on a network in memory
	}
	var err error
	d.Cluster, err = kfake.NewCluster(append(opts, kfake.Ports(ports...), kfake.ListenFn(d.network.Listen))...)
	WantNoError(t, err)
	t.Cleanup(d.Close)
	d.Near, err = kgo.NewClient(kgo.SeedBrokers(d.ListenAddrs()...), kgo.Dialer(d.network.DialContext), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	WantNoError(t, err)
	t.Cleanup(d.Near.Close)
	return d
}

// Trips returns how many round trips a function waits for, one after the other.
func Trips(do func()) int {
	began := time.Now()
	do()
	return int(time.Since(began) / roundTrip)
}

// Dial takes a round trip, as TCP does.
func (d *Distant) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	time.Sleep(roundTrip)
	conn, err := d.network.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &distantConn{Conn: conn}, nil
}

type distantConn struct {
	net.Conn
	previous chan struct{} // closed once the last request has arrived
}

func (*distantConn) SetWriteDeadline(time.Time) error { return nil }

func (c *distantConn) Write(p []byte) (int, error) {
	request, previous, arrived := bytes.Clone(p), c.previous, make(chan struct{})
	c.previous = arrived
	time.AfterFunc(roundTrip, func() {
		defer close(arrived)
		if previous != nil {
			<-previous
		}
		_, _ = c.Conn.Write(request)
	})
	return len(p), nil
}
