package link

import (
	"context"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// dialedKey marks a context whose request brings its own connection.
type dialedKey struct{}

type dialed struct {
	address string
	conn    chan net.Conn // holds it until it is taken
	taken   context.CancelFunc
}

// Open connects in the background, unless the lane has been used within idle.
//
// franz-go opens its connections to one broker one after the other, and only for a
// request. So the lane dials by itself, and passes the connection in with a fetch that
// is canceled before it can be sent. If another request has connected first, that fetch is
// sent, and asks for nothing. A failure is left for a real fetch to meet.
func (l *Lane) Open(dial DialFunc, address string, idle time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.flying > 0 || time.Since(Later(l.opened, l.answered)) < idle {
		return
	}
	l.opened = time.Now()
	go func() {
		ctx, cancel := context.WithCancel(l.traffic.claim(l.kc.Context()))
		defer cancel()
		conn, err := dial(ctx, "tcp", address)
		if err != nil {
			return
		}
		d := &dialed{address, make(chan net.Conn, 1), cancel}
		d.conn <- conn
		_, _ = l.kc.Broker(int(l.node)).Request(context.WithValue(ctx, dialedKey{}, d), kmsg.NewPtrFetchRequest())
		if unused := d.take(); unused != nil {
			_ = unused.Close()
		}
	}()
}

func (d *dialed) take() net.Conn {
	select {
	case conn := <-d.conn:
		d.taken()
		return conn
	default:
		return nil
	}
}

// TakingDialed returns a dialer that uses the connection which Lane.Open has made.
func TakingDialed(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if d, ok := ctx.Value(dialedKey{}).(*dialed); ok && d.address == address {
			if conn := d.take(); conn != nil {
				return conn, nil
			}
		}
		return dial(ctx, network, address)
	}
}
