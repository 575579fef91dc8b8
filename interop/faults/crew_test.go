//go:build interop && unix

package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	sessionTimeout = 3 * time.Second
	// A worker is frozen for so long that the group gives its partitions away,
	// and wakes before its transaction has timed out.
	freezeFor = sessionTimeout * 3 / 2
)

var digits = regexp.MustCompile(`\b\d+\b`)

// crew is three workers that copy the input in one way, and a count of their
// output that is kept without kafkasql.
type crew struct {
	way
	t             *testing.T
	group, output string
	env           []string
	running       sync.WaitGroup

	mu       sync.Mutex
	workers  map[*worker]bool
	retired  bool
	trap     *trap
	failures map[string]int
	tally
}

type tally struct {
	copies   []int // by row
	distinct int
	written  int
	byJava   int
	attempts int // the most that a written row took
	ends     int // partitions read to their closing message
}

type worker struct {
	*os.Process
	stdin   io.Closer
	stopped bool // on purpose
}

// trap harms the next worker to reach a stage.
type trap struct {
	stage string
	harm  func(*worker)
}

func newCrew(t *testing.T, kit *testkit.Kit, brokers []string, w way, input string) *crew {
	c := &crew{way: w, t: t, group: kit.Name(w.name), output: kit.Topic(outputPartitions), workers: map[*worker]bool{}}
	c.copies, c.failures = make([]int, totalRows), map[string]int{}
	dsn := fmt.Sprintf(`BootstrapServers=%s;ConsumerGroupId=%s;ConsumerProperties="session.timeout.ms=%d";%s`,
		strings.Join(brokers, ","), c.group, sessionTimeout.Milliseconds(), w.properties)
	c.env = append(os.Environ(), "FAULT_WORKER="+w.name, "FAULT_DSN="+dsn, "FAULT_INPUT="+input, "FAULT_OUTPUT="+c.output)

	counter := kit.NewClient(kgo.ConsumeTopics(c.output), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(250*time.Millisecond), kgo.MetadataMinAge(250*time.Millisecond))
	c.running.Go(func() {
		for t.Context().Err() == nil {
			counter.PollFetches(t.Context()).EachRecord(c.count)
		}
	})
	t.Cleanup(func() {
		c.retire(func(w *worker) { _ = w.Kill() })
		c.running.Wait()
	})
	return c
}

func (c *crew) count(r *kgo.Record) {
	var row struct {
		N, Attempt *int
		Java       bool
	}
	err := json.Unmarshal(r.Value, &row)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case string(r.Key) == closingKey:
		c.ends++
	case err != nil || row.N == nil || row.Attempt == nil || *row.N < 0 || *row.N >= totalRows:
		c.t.Errorf("%s wrote %q", c.name, r.Value)
	default:
		c.copies[*row.N]++
		if c.copies[*row.N] == 1 {
			c.distinct++
		}
		if row.Java {
			c.byJava++
		}
		c.written, c.attempts = c.written+1, max(c.attempts, *row.Attempt)
	}
}

// locked looks at the crew while nothing changes it.
func locked[T any](c *crew, look func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return look()
}

// hire starts a worker, and another whenever that one has ended.
func (c *crew) hire() {
	c.running.Go(func() {
		for !c.t.Failed() && !locked(c, func() bool { return c.retired }) {
			if err := c.supervise(); err != nil {
				c.t.Errorf("a %s worker: %v", c.name, err)
			}
		}
	})
}

func (c *crew) supervise() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = c.env, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w := &worker{Process: cmd.Process, stdin: stdin}
	c.mu.Lock()
	c.workers[w] = true
	if c.retired {
		w.kill()
	}
	c.mu.Unlock()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		c.hear(w, lines.Text())
	}
	err = cmd.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.workers, w)
	if !w.stopped || cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("it ended by itself: %w", err)
	}
	return nil
}

func (c *crew) hear(w *worker, line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stage, detail, _ := strings.Cut(line, " ")
	switch {
	case stage == failed:
		c.failures[digits.ReplaceAllString(detail, "N")]++
	case c.trap != nil && c.trap.stage == stage && !w.stopped:
		// A commit takes a few requests, and harm should come between any two.
		time.Sleep(rand.N(15 * time.Millisecond))
		c.trap.harm(w)
		c.trap = nil
	}
}

func (c *crew) arm(stage string, harm func(*worker)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trap = &trap{stage, harm}
}

// retire ends the workers for good.
func (c *crew) retire(end func(*worker)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	for w := range c.workers {
		w.stopped = true
		end(w)
	}
}

func (w *worker) kill() {
	w.stopped = true
	_ = w.Kill()
}

// dismiss makes the worker leave its group in good order. That is a rebalance,
// and so is its successor's arrival.
func (w *worker) dismiss() {
	w.stopped = true
	_ = w.stdin.Close()
}

// freeze makes a zombie: a worker that goes on with rows that are no longer its own.
func (w *worker) freeze() {
	_ = w.Signal(syscall.SIGSTOP)
	time.AfterFunc(freezeFor, func() { _ = w.Signal(syscall.SIGCONT) })
}

func (w *worker) spare() {}
