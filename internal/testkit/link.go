package testkit

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// linkBuffer keeps the kernel from taking a large request all at once, as it
	// does on loopback and not on a slow link.
	linkBuffer = 32 << 10
	// linkTurn is how long one connection has the link before the next one does.
	linkTurn = 2 * time.Millisecond
	// linkSlack is the time that a link makes up for after a late wake-up.
	linkSlack = 20 * time.Millisecond
)

// Link is a network link on loopback that can be slowed, silenced and cut. Its
// connections take turns at one rate in each direction. It ends with the test.
type Link struct {
	t        testing.TB
	running  sync.WaitGroup
	down, up direction

	mu        sync.Mutex
	changed   sync.Cond // of silent and open
	rate      int
	silent    bool
	cut       bool
	listeners []net.Listener
	entries   map[string]string // where Dial goes, by the broker's address
	open      map[*relay]bool
	mostOpen  int
}

// direction is one way along a link.
type direction struct {
	freeAt time.Time // guarded by Link.mu
	bytes  atomic.Int64
}

// relay is one connection over a link.
type relay struct{ client, broker net.Conn }

// NewLink returns a link that moves so many bytes a second, or any number for 0.
func NewLink(t testing.TB, bytesPerSecond int) *Link {
	l := &Link{t: t, rate: bytesPerSecond, entries: map[string]string{}, open: map[*relay]bool{}}
	l.changed.L = &l.mu
	t.Cleanup(func() {
		l.Cut()
		l.mu.Lock()
		for _, listener := range l.listeners {
			_ = listener.Close()
		}
		l.mu.Unlock()
		l.running.Wait()
	})
	return l
}

// SetRate changes the bytes a second. 0 is no limit.
func (l *Link) SetRate(bytesPerSecond int) { l.change(func() { l.rate = bytesPerSecond }) }

// Silence holds back every byte until Restore, and leaves connections open.
func (l *Link) Silence() { l.change(func() { l.silent = true }) }

// Cut closes every connection, and each new one until Restore.
func (l *Link) Cut() {
	l.change(func() {
		l.cut = true
		for r := range l.open {
			l.drop(r)
		}
	})
}

// Restore ends a Silence or a Cut.
func (l *Link) Restore() { l.change(func() { l.silent, l.cut = false, false }) }

// Received returns the bytes that have gone to clients.
func (l *Link) Received() int64 { return l.down.bytes.Load() }

// Sent returns the bytes that have gone to brokers.
func (l *Link) Sent() int64 { return l.up.bytes.Load() }

// MostConnections returns how many connections have been open at one time.
func (l *Link) MostConnections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mostOpen
}

// Dial connects over the link. It fits Config.Dialer, and TLS may go on top.
func (l *Link) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	entry, known := l.entries[address]
	if !known {
		listener, err := l.listen()
		if err != nil {
			l.mu.Unlock()
			return nil, err
		}
		entry = listener.Addr().String()
		l.entries[address] = entry
		l.running.Go(func() { l.serve(listener, address, nil) })
	}
	l.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, network, entry)
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(linkBuffer)
	}
	return conn, err
}

// Front returns addresses at which any program reaches the brokers over the
// link. It needs all of a cluster's plaintext addresses, as they are advertised:
// it replaces them in responses, so that a client never learns the direct way.
func (l *Link) Front(brokers ...string) []string {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	var fronts []string
	var listeners []net.Listener
	var swaps []addressSwap
	for _, broker := range brokers {
		listener, err := l.listen()
		if err != nil {
			l.t.Fatal(err)
		}
		front := listener.Addr().String()
		swap := addressSwap{from: l.wireAddress(broker), to: l.wireAddress(front)}
		fronts, listeners, swaps = append(fronts, front), append(listeners, listener), append(swaps, swap)
	}
	for i, listener := range listeners {
		l.running.Go(func() { l.serve(listener, brokers[i], swaps) })
	}
	return fronts
}

type addressSwap struct{ from, to []byte }

// wireAddress spells an address as every response does: the host, then the port
// in four bytes. With one host, a swap changes no length.
func (l *Link) wireAddress(address string) []byte {
	const host = "127.0.0.1"
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || parsed.Addr().String() != host {
		l.t.Fatalf("a link fronts only brokers at %s, not %s", host, address)
	}
	return binary.BigEndian.AppendUint32([]byte(host), uint32(parsed.Port()))
}

func (l *Link) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	l.changed.Broadcast()
}

// listen needs l.mu.
func (l *Link) listen() (net.Listener, error) {
	if l.t.Context().Err() != nil {
		return nil, net.ErrClosed
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		l.listeners = append(l.listeners, listener)
	}
	return listener, err
}

// drop needs l.mu.
func (l *Link) drop(r *relay) {
	_ = r.client.Close()
	_ = r.broker.Close()
	delete(l.open, r)
}

func (l *Link) serve(listener net.Listener, broker string, swaps []addressSwap) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		l.running.Go(func() { l.connect(client, broker, swaps) })
	}
}

func (l *Link) connect(client net.Conn, address string, swaps []addressSwap) {
	broker, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		_ = client.Close()
		return
	}
	if tcp, ok := client.(*net.TCPConn); ok {
		_ = tcp.SetReadBuffer(4 * linkBuffer)
	}
	r := &relay{client, broker}
	l.change(func() {
		if l.cut {
			l.drop(r)
			return
		}
		l.open[r] = true
		l.mostOpen = max(l.mostOpen, len(l.open))
	})
	end := func() { l.change(func() { l.drop(r) }) }
	defer end()
	l.running.Go(func() {
		defer end()
		_, _ = io.Copy(pacedWriter{l, r, &l.up, broker}, client)
	})
	toClient := pacedWriter{l, r, &l.down, client}
	if swaps == nil {
		_, _ = io.Copy(toClient, broker)
		return
	}
	for err == nil {
		err = copyResponse(toClient, broker, swaps)
	}
}

func copyResponse(to io.Writer, from io.Reader, swaps []addressSwap) error {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return err
	}
	response := make([]byte, len(size)+int(binary.BigEndian.Uint32(size[:])))
	copy(response, size[:])
	if _, err := io.ReadFull(from, response[len(size):]); err != nil {
		return err
	}
	for _, swap := range swaps {
		for at := bytes.Index(response, swap.from); at >= 0; at = bytes.Index(response, swap.from) {
			copy(response[at:], swap.to)
		}
	}
	_, err := to.Write(response)
	return err
}

// pacedWriter writes to one end of a relay as fast as the link allows.
type pacedWriter struct {
	link  *Link
	relay *relay
	way   *direction
	to    net.Conn
}

func (w pacedWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		n, arrival := w.takeTurn(len(p) - written)
		time.Sleep(time.Until(arrival))
		n, err := w.to.Write(p[written : written+n])
		written += n
		w.way.bytes.Add(int64(n))
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// takeTurn returns how many of the waiting bytes go next, and when they arrive.
func (w pacedWriter) takeTurn(waiting int) (int, time.Time) {
	l := w.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.silent && l.open[w.relay] {
		l.changed.Wait()
	}
	if l.rate == 0 {
		return waiting, time.Time{}
	}
	n := min(waiting, max(1, l.rate/int(time.Second/linkTurn)))
	if earliest := time.Now().Add(-linkSlack); w.way.freeAt.Before(earliest) {
		w.way.freeAt = earliest
	}
	w.way.freeAt = w.way.freeAt.Add(time.Duration(n) * time.Second / time.Duration(l.rate))
	return n, w.way.freeAt
}
