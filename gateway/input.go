package gateway

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	readSize = 8 << 10
	// readAhead is how many bytes of messages may wait before we stop reading.
	readAhead = 128 << 10
	// frameCost is what a waiting message takes besides its body.
	frameCost = 64
)

// The type bytes of the messages that we look for before their turn.
const (
	queryMessage     = 'Q'
	executeMessage   = 'E'
	closeMessage     = 'C'
	flushMessage     = 'H'
	syncMessage      = 'S'
	terminateMessage = 'X'
	copyDataMessage  = 'd'
	copyDoneMessage  = 'c'
	copyFailMessage  = 'f'
)

// frame is a message that is not yet decoded, or the reason why there is none.
type frame struct {
	kind byte
	body []byte
	err  error
	// A large message has an account, or a refusal in place of its body.
	account *memory.Account
	refusal error
}

// input reads messages ahead of the protocol. So we see a client leave while a
// statement is running, and know what it has sent after that statement.
type input struct {
	ctx context.Context
	// hungUp ends when the client can no longer be heard or answered. The
	// messages that came before that are still handed out.
	hungUp context.Context
	hangUp context.CancelFunc
	// quit, unless nil, ends a wait for the next message.
	quit <-chan struct{}

	arrived, taken chan struct{}
	done           chan struct{} // closed when pump has returned

	mu     sync.Mutex
	frames []frame
	size   int
}

func newInput(ctx context.Context) *input {
	in := &input{ctx: ctx, arrived: make(chan struct{}, 1), taken: make(chan struct{}, 1), done: make(chan struct{})}
	in.hungUp, in.hangUp = context.WithCancel(context.Background())
	return in
}

// pump runs until the socket fails or is closed.
func (in *input) pump(socket io.Reader, limit int, body bodyReader) {
	defer close(in.done)
	defer in.hangUp()
	reader := bufio.NewReaderSize(socket, readSize)
	for in.awaitRoom() {
		found, err := in.pumpCopyData(reader)
		if err != nil {
			return
		}
		if found {
			continue
		}
		f := readFrame(reader, limit, body)
		if _, ours := errors.AsType[*sqlerr.Error](f.err); f.err != nil && !ours {
			return
		}
		in.add(f)
		if f.err != nil {
			break
		}
	}
	_, _ = io.Copy(io.Discard, reader)
}

// close waits for pump, and frees the messages that were not taken.
func (in *input) close() {
	<-in.done
	for _, f := range in.frames {
		f.account.Close()
	}
}

type bodyReader func(r io.Reader, size int) frame

// readFrame reads one message and nothing beyond it.
func readFrame(r io.Reader, limit int, body bodyReader) frame {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{err: err}
	}
	size := int64(binary.BigEndian.Uint32(header[1:])) - 4
	switch {
	case size < 0:
		return frame{err: violation("malformed message: its length is %d", size+4)}
	case size > int64(limit):
		return frame{err: violation("a message of %d bytes is over the limit of %d", size, limit).
			WithHint("send fewer rows in a statement, or raise --max-message-bytes")}
	}
	f := body(r, int(size))
	f.kind = header[0]
	return f
}

func readBody(r io.Reader, size int) frame {
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return frame{body: body, err: err}
}

func (f frame) decode() (pgproto3.FrontendMessage, error) {
	var message pgproto3.FrontendMessage
	switch f.kind {
	case queryMessage:
		message = &pgproto3.Query{}
	case 'P':
		message = &pgproto3.Parse{}
	case 'B':
		message = &pgproto3.Bind{}
	case 'D':
		message = &pgproto3.Describe{}
	case executeMessage:
		message = &pgproto3.Execute{}
	case closeMessage:
		message = &pgproto3.Close{}
	case flushMessage:
		message = &pgproto3.Flush{}
	case syncMessage:
		message = &pgproto3.Sync{}
	case terminateMessage:
		message = &pgproto3.Terminate{}
	case 'F':
		return &pgproto3.FunctionCall{}, nil // which is refused whatever it holds
	default:
		return nil, violation("unexpected message of type %q", f.kind)
	}
	if err := message.Decode(f.body); err != nil {
		return nil, violation("malformed message: %w", err)
	}
	return message, nil
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (in *input) add(f frame) {
	in.mu.Lock()
	in.frames = append(in.frames, f)
	in.size += frameCost + len(f.body)
	in.mu.Unlock()
	signal(in.arrived)
}

func (in *input) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.size >= readAhead
}

// awaitRoom returns false once the connection has ended.
func (in *input) awaitRoom() bool {
	for in.full() {
		select {
		case <-in.taken:
		case <-in.ctx.Done():
			return false
		}
	}
	return in.ctx.Err() == nil
}

func (in *input) at(i int) (frame, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i >= len(in.frames) {
		return frame{}, false
	}
	return in.frames[i], true
}

// peek waits for the message that has i others before it. The timeout may be nil.
func (in *input) peek(ctx context.Context, i int, timeout <-chan time.Time) frame {
	for {
		if f, ok := in.at(i); ok {
			return f
		}
		select {
		case <-in.arrived:
		case <-in.done:
			if f, ok := in.at(i); ok {
				return f
			}
			return frame{err: errGone}
		case <-timeout:
			return frame{err: context.DeadlineExceeded}
		case <-in.quit:
			return frame{err: errShutdown}
		case <-ctx.Done():
			return frame{err: context.Cause(ctx)}
		}
	}
}

// next waits for a message and takes it. It passes over those of a COPY, which a client
// may still be sending after that has failed.
func (in *input) next() frame {
	f := in.take(in.ctx)
	for f.err == nil && isCopyMessage(f.kind) {
		f.account.Close()
		f = in.take(in.ctx)
	}
	in.quit = nil
	return f
}

// take waits for a message of any kind, until ctx ends.
func (in *input) take(ctx context.Context) frame {
	f := in.peek(ctx, 0, nil)
	if f.err != nil {
		return f
	}
	in.mu.Lock()
	in.frames[0] = frame{}
	in.frames = in.frames[1:]
	in.size -= frameCost + len(f.body)
	in.mu.Unlock()
	signal(in.taken)
	return f
}

// syncFollows reports that no other statement comes before the next Sync. It may
// wait for the client, which expects no answer before it sends Sync or Flush.
func (in *input) syncFollows() bool {
	// Some drivers send Flush after every message, and Sync without waiting.
	const afterFlush = 20 * time.Millisecond
	var timeout <-chan time.Time
	for i := 0; ; i++ {
		kind := in.peek(in.ctx, i, timeout).kind
		if kind != flushMessage && kind != closeMessage && !isCopyMessage(kind) || in.full() {
			return kind == syncMessage
		}
		if kind == flushMessage && timeout == nil {
			timeout = time.After(afterFlush)
		}
	}
}

// holds reports that a message of that kind is waiting.
func (in *input) holds(kind byte) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.frames, func(f frame) bool { return f.kind == kind })
}
