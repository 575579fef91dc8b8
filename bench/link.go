package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const roundTrip = 40 * time.Millisecond

var trips = unitOf("%.1f trips", "many")

// link is a way to the brokers on which bytes take time to arrive.
type link struct {
	brokers string
	delayed atomic.Bool
	// fronts has, by each broker's address as responses spell it, the link's own.
	fronts map[string][]byte
}

func wireAddress(host string, port int) []byte {
	return binary.BigEndian.AppendUint32([]byte(host), uint32(port))
}

// newLink needs brokers on this machine: it changes their ports in responses, so that no client learns the direct way.
func (b *bench) newLink(ctx context.Context) (*link, error) {
	brokers, err := b.admin.ListBrokers(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{fronts: map[string][]byte{}}
	var addresses []string
	var listeners []net.Listener
	for _, broker := range brokers {
		if broker.Host != "127.0.0.1" && broker.Host != "localhost" {
			return nil, fmt.Errorf("round trips are counted only for brokers on this machine, not %s", broker.Host)
		}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		b.atClose(func() { _ = listener.Close() })
		l.fronts[string(wireAddress(broker.Host, int(broker.Port)))] = wireAddress(broker.Host, listener.Addr().(*net.TCPAddr).Port)
		addresses, listeners = append(addresses, listener.Addr().String()), append(listeners, listener)
	}
	for i, broker := range brokers {
		go l.serve(listeners[i], net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	l.brokers = strings.Join(addresses, ",")
	return l, nil
}

func (l *link) serve(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			broker, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			go func() {
				defer broker.Close()
				_, _ = io.Copy(broker, client)
			}()
			l.relayResponses(client, broker)
		}()
	}
}

// relayResponses holds each response for a whole round trip, without holding up the next.
// A new connection takes one more, for TCP's handshake.
func (l *link) relayResponses(client, broker net.Conn) {
	type response struct {
		bytes []byte
		due   time.Time
	}
	shaken := time.Now().Add(roundTrip)
	waiting := make(chan response, 1000)
	go func() {
		defer close(waiting)
		for {
			frame, err := readFrame(broker)
			if err != nil {
				return
			}
			due := time.Now()
			if l.delayed.Load() {
				due = due.Add(roundTrip + max(shaken.Sub(due), 0))
			}
			for direct, front := range l.fronts {
				frame = bytes.ReplaceAll(frame, []byte(direct), front)
			}
			waiting <- response{frame, due}
		}
	}()
	for r := range waiting {
		time.Sleep(time.Until(r.due))
		_, _ = client.Write(r.bytes)
	}
}

func readFrame(from io.Reader) ([]byte, error) {
	size := make([]byte, 4)
	if _, err := io.ReadFull(from, size); err != nil {
		return nil, err
	}
	frame := append(size, make([]byte, binary.BigEndian.Uint32(size))...)
	_, err := io.ReadFull(from, frame[len(size):])
	return frame, err
}

// tripsOf runs some work without the delay and with it, and reports the difference in round trips.
func (b *bench) tripsOf(over func(brokers string) (side, error)) side {
	var l *link
	var work side
	var starting sync.Once
	return func(ctx context.Context) (o outcome, err error) {
		starting.Do(func() {
			if l, err = b.newLink(ctx); err == nil {
				work, err = over(l.brokers)
			}
		})
		var took [2]time.Duration
		for i := 0; i < len(took) && err == nil; i++ {
			l.delayed.Store(i == 1)
			began := time.Now()
			o, err = work(ctx)
			took[i] = time.Since(began)
		}
		o.figure = float64(took[1]-took[0]) / float64(roundTrip)
		return o, err
	}
}

// linkRows ask for one message.
func (b *bench) linkRows() []comparison {
	e := b.still()
	offset := e.messages / partitions / 2
	at := func(offset int) string {
		return fmt.Sprintf("SELECT id, type FROM %s WHERE _partition = 1 AND _offset = %d", e.topic, offset)
	}
	process := func(brokers string) (side, error) {
		return func(ctx context.Context) (outcome, error) {
			binary, err := b.binary(ctx)
			if err != nil {
				return outcome{}, err
			}
			return countOutput(ctx, binary, "query", "-b", brokers, "-o", "jsonl", at(offset))
		}, nil
	}
	kcat := func(brokers string) (side, error) {
		return func(ctx context.Context) (outcome, error) {
			return countOutput(ctx, "kcat", "-C", "-q", "-b", brokers, "-t", e.topic, "-p", "1", "-o", strconv.Itoa(offset), "-c", "1")
		}, nil
	}
	open := func(brokers string) (side, error) {
		db, err := b.open("kafka", "BootstrapServers="+brokers)
		next := offset
		return func(ctx context.Context) (outcome, error) {
			// Another offset each time, which no cache has.
			next++
			r, err := ask(ctx, db, at(next))
			return outcome{answer: strconv.Itoa(len(r))}, err
		}, err
	}
	one := []*dataset{e.dataset}
	return []comparison{
		{work: "One offset over a 40 ms link, new process", baselineName: "kcat", needs: one, unit: trips, ours: b.tripsOf(process), baseline: b.tripsOf(kcat), check: answer("1")},
		{work: "One offset over a 40 ms link, open sql.DB", needs: one, unit: trips, ours: b.tripsOf(open), check: answer("1")},
	}
}
