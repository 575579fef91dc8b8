package link

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their times are exact and cost nothing.

func watchedPipe(t *testing.T) (ours *watchedConn, theirs net.Conn) {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	return &watchedConn{Conn: near, traffic: new(Traffic)}, far
}

// eachSecond does step n times, each after a second.
func eachSecond(n int, step func()) {
	for range n {
		time.Sleep(time.Second)
		step()
	}
}

func wantTimeoutAfter(t *testing.T, want time.Duration, wait func() error) {
	t.Helper()
	began := time.Now()
	err := wait()
	timedOut := errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
	if took := time.Since(began); !timedOut || took != want {
		t.Errorf("got %v after %v, want a timeout after %v", err, took, want)
	}
}

func TestDeadlinesLimitSilence(t *testing.T) {
	const patience = 5 * time.Second
	readAll := func(conn net.Conn) func() error {
		return func() error {
			_ = conn.SetReadDeadline(time.Now().Add(patience))
			_, err := io.ReadAll(conn)
			return err
		}
	}
	write := func(conn net.Conn, size int) error {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_, err := conn.Write(make([]byte, size))
		return err
	}
	for name, test := range map[string]func(t *testing.T, ours, theirs net.Conn){
		"a slow response": func(t *testing.T, ours, theirs net.Conn) {
			go eachSecond(20, func() { _, _ = theirs.Write([]byte{0}) })
			wantTimeoutAfter(t, 20*time.Second+patience, readAll(ours))
		},
		"a slow request": func(t *testing.T, ours, theirs net.Conn) {
			go eachSecond(20, func() { _, _ = io.CopyN(io.Discard, theirs, writePiece) })
			wantTimeoutAfter(t, 20*time.Second+patience, func() error { return write(ours, 30*writePiece) })
		},
		"a response behind a slow request": func(t *testing.T, ours, theirs net.Conn) {
			go eachSecond(20, func() { _, _ = io.CopyN(io.Discard, theirs, writePiece) })
			go func() { _ = write(ours, 20*writePiece) }()
			wantTimeoutAfter(t, 20*time.Second+patience, readAll(ours))
		},
		"small requests are no sign of life": func(t *testing.T, ours, theirs net.Conn) {
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			go eachSecond(4, func() { _ = write(ours, 100) })
			wantTimeoutAfter(t, patience, readAll(ours))
		},
		"an interruption": func(t *testing.T, ours, theirs net.Conn) {
			go eachSecond(2, func() { _, _ = theirs.Write([]byte{0}) })
			time.AfterFunc(2*time.Second, func() { _ = ours.SetDeadline(time.Now()) })
			wantTimeoutAfter(t, 2*time.Second, readAll(ours))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ours, theirs := watchedPipe(t)
				test(t, ours, theirs)
			})
		})
	}
}

func TestSendingAgainIsNoProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sending Traffic
		const size, timeout = 10 << 20, 5 * time.Second
		ctx, cancel := UntilSilent(t.Context(), time.Now(), timeout, sending.WhileSending(size))
		defer cancel()
		seconds := 0
		for ; ctx.Err() == nil && seconds < 100; seconds++ {
			time.Sleep(time.Second)
			sending.sent.Add(1 << 20)
			sending.noteMoved(time.Now())
		}
		if seconds < 10 || seconds > 30 || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("%v after %d seconds of sending what takes 10", ctx.Err(), seconds)
		}
	})
}

func TestRateFollowsTheLink(t *testing.T) {
	var link Traffic
	for _, rate := range []int{500_000_000, 300_000, 10_000_000, 20_000, 500_000_000} {
		for range 200 {
			size := min(link.bytesIn(roundTime), largeFetch)
			link.noteResponse(size, time.Duration(size)*time.Second/time.Duration(rate))
		}
		if got := link.bytesIn(time.Second); got < rate/2 || got > 2*rate {
			t.Errorf("a link of %d bytes a second is taken for one of %d", rate, got)
		}
	}
}
