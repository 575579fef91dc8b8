package gateway

import (
	"context"
	"io"
	"time"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The engine counts what running statements hold. This file counts the rest
// against the same budget: messages, syntax trees, parameters and output.

const (
	// A connection has this much for each of these outside the budget, so that a client can
	// commit or close a cursor when the budget is used up.
	freeBytes = 128 << 10
	// shortScript is the longest text whose parsing stays within that.
	shortScript = 256
	// memoryPatience bounds the waits that a cancel request cannot end.
	memoryPatience = 10 * time.Second

	// A connection keeps statements and portals worth this many of the largest
	// messages, and each counts for entryCost more than its own bytes.
	keptMessages = 4
	entryCost    = 1024
	valueCost    = 48
)

var forConnection = &memory.Use{For: "for its connection", Hint: "raise --max-memory"}

// cost is what a connection keeps for a statement or a portal.
type cost struct {
	text int   // names, SQL and parameters
	tree int64 // the parsed SQL
}

func (k cost) bytes() int64 { return int64(k.text) + k.tree }

func treeSize(commands ...*command) (size int64) {
	for _, cmd := range commands {
		size += cmd.Size
	}
	return size
}

// holdings are a connection's part of the budget.
type holdings struct {
	account      *memory.Account
	kept, output memory.Meter
	total        cost
	prepared     int64 // the bytes of its named statements
}

func (c *conn) openHoldings() {
	account := c.server.budget.Open(c.ctx, 0, memoryPatience)
	c.held = holdings{account: account, kept: account.Keeping(forConnection), output: account.Keeping(forConnection)}
}

func (c *conn) closeHoldings() {
	c.countPrepared(-c.held.prepared)
	c.held.account.Close()
}

func pastFree(bytes int64) int64 { return max(0, bytes-freeBytes) }

// checkRoom is an error unless the connection can keep that much more text.
func (c *conn) checkRoom(text int) error {
	if room := keptMessages * max(c.server.opts.Limits.MessageBytes, 1<<20); c.held.total.text+text > room {
		return sqlerr.Limit.New("this connection's prepared statements, parameters and cursors would take over %d bytes", room).
			WithHint("DEALLOCATE or CLOSE some")
	}
	return nil
}

func (c *conn) keep(k cost) error {
	if err := c.checkRoom(k.text); err != nil {
		return err
	}
	h := &c.held
	if err := h.kept.Set(pastFree(h.total.bytes() + k.bytes())); err != nil {
		return err
	}
	h.total = cost{h.total.text + k.text, h.total.tree + k.tree}
	return nil
}

func (c *conn) drop(k cost) {
	h := &c.held
	h.total = cost{h.total.text - k.text, h.total.tree - k.tree}
	h.kept.Note(pastFree(h.total.bytes()))
}

// keepStatement holds all named statements to a quarter of the budget, since no
// timeout takes one away.
func (c *conn) keepStatement(name string, k cost) error {
	if name == "" {
		return c.keep(k)
	}
	var err error
	room := c.server.opts.Limits.Memory / 4
	if all := c.countPrepared(k.bytes()); all > room && c.held.prepared > freeBytes {
		err = sqlerr.Limit.New("the prepared statements of all clients would take over %d bytes, a quarter of the gateway's memory", room).
			WithCode("53200").WithHint("DEALLOCATE some, or raise --max-memory")
	} else {
		err = c.keep(k)
	}
	if err != nil {
		c.countPrepared(-k.bytes())
	}
	return err
}

// countPrepared returns the new total of all connections.
func (c *conn) countPrepared(more int64) int64 {
	c.held.prepared += more
	return c.server.prepared.Add(more)
}

// countOutput charges the output buffer without asking, since it has already grown.
func (c *conn) countOutput() { c.held.output.Note(pastFree(int64(cap(c.out)))) }

// parseScript parses the statements of a message, once there is memory for that.
func (c *conn) parseScript(script string) (commands []*command, err error) {
	parse := func() (err error) {
		commands, err = parseCommands(script)
		return err
	}
	if len(script) <= shortScript {
		err = parse()
	} else {
		err = c.interruptible(func(ctx context.Context) error { return c.session.WhileParsing(ctx, script, parse) })
	}
	return commands, err
}

// readBody reads a message's body, or passes over it if there is no memory for it.
// It runs in the goroutine of pump.
func (c *conn) readBody(r io.Reader, size int) frame {
	if size <= freeBytes {
		return readBody(r, size)
	}
	if limit := c.server.opts.Limits.Idle; limit > 0 {
		defer time.AfterFunc(memoryPatience+limit, func() { c.end(errUnfinished) }).Stop()
	}
	account := c.server.budget.Open(c.ctx, 0, memoryPatience)
	meter := account.Keeping(forConnection)
	need := 2 * int64(size) // decoding copies it
	// Admit waits in line, where growing would take memory from running statements.
	refusal := account.Admit(need)
	if refusal == nil {
		refusal = meter.Set(need)
	}
	if refusal != nil {
		account.Close()
		_, err := io.CopyN(io.Discard, r, int64(size))
		return frame{refusal: refusal, err: err}
	}
	f := readBody(r, size)
	if f.err != nil {
		account.Close()
	}
	f.account = account
	return f
}
