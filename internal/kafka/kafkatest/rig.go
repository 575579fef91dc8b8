// Package kafkatest has what the tests of internal/kafka and its packages share.
package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// Rig is a Client on a test cluster, with shorthands for reading.
type Rig struct {
	*Clients
	Kit *testkit.Kit
	T   testing.TB
	Ctx context.Context

	mu      sync.Mutex
	notices []string
}

// NewRig returns a Rig that is closed with the test.
func NewRig(t testing.TB, kit *testkit.Kit, properties ...string) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*testkit.Patience)
	t.Cleanup(cancel)
	r := &Rig{Kit: kit, T: t, Ctx: ctx}
	r.Clients = OpenClients(t, r.With(properties...), kafka.Extras{})
	return r
}

// Check ends the test on an error.
func (r *Rig) Check(err error) {
	r.T.Helper()
	WantNoError(r.T, err)
}

// With returns the cluster's Config with more properties.
func (r *Rig) With(properties ...string) *config.Config {
	r.T.Helper()
	cfg, err := config.Parse(r.Kit.DSN(properties...))
	r.Check(err)
	return &cfg
}

// Spec describes a read of a topic, whose notices the Rig keeps.
func (r *Rig) Spec(topic string, properties ...string) fetch.ReadSpec {
	r.T.Helper()
	return fetch.ReadSpec{Topics: []string{topic}, Window: fetch.WindowOf(r.With(properties...)), Bounds: narrow.All(), Notice: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, text)
	}}
}

// told returns the notices since the last call.
func (r *Rig) told() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.Join(r.notices, "\n")
	r.notices = nil
	return text
}

// WantNotice checks the notices since the last call. "" wants none.
func (r *Rig) WantNotice(part string) {
	r.T.Helper()
	if text := r.told(); !strings.Contains(text, part) || part == "" && text != "" {
		r.T.Errorf("notices = %q, want %q", text, part)
	}
}

// WantError checks an error's kind and a part of its text.
func (r *Rig) WantError(err, kind error, part string) {
	r.T.Helper()
	WantKind(r.T, err, kind, part)
}

// Reading is a Reader that checks the order of its chunks.
type Reading struct {
	*fetch.Reader
	rig    *Rig
	next   map[kafka.TP]kafka.Commit
	Values []string
	buf    records.Buffer
}

// Open starts a read that is closed with the test.
func (r *Rig) Open(spec fetch.ReadSpec) *Reading {
	r.T.Helper()
	reader, err := fetch.Read(r.Ctx, r.Client, spec)
	r.Check(err)
	r.T.Cleanup(reader.Close)
	return &Reading{Reader: reader, rig: r, next: map[kafka.TP]kafka.Commit{}}
}

// Step reads one chunk.
func (g *Reading) Step() error {
	c, err := g.Next(g.rig.Ctx)
	if err != nil {
		return err
	}
	if at, seen := g.next[c.TP]; seen && at.Lease == c.Lease && at.Offset != c.From || (!seen || at.Lease != c.Lease) && c.From != c.Next {
		g.rig.T.Errorf("chunk [%d, %d) of %v follows %+v", c.From, c.Next, c.TP, at)
	}
	g.next[c.TP] = kafka.Commit{TP: c.TP, Offset: c.Next, Lease: c.Lease}
	messages, err := c.Messages(&g.buf)
	for _, m := range messages {
		g.Values = append(g.Values, string(m.Value))
	}
	c.Release()
	return err
}

// Until reads until there are n values.
func (g *Reading) Until(n int) {
	g.rig.T.Helper()
	for len(g.Values) < n {
		g.rig.Check(g.Step())
	}
}

// Rest reads to the end, and returns the error if that is not io.EOF.
func (g *Reading) Rest() error {
	for {
		if err := g.Step(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Want reads to the end. The values may come in any order.
func (g *Reading) Want(values string) *Reading {
	g.rig.T.Helper()
	g.rig.Check(g.Rest())
	if got := strings.Join(slices.Sorted(slices.Values(g.Values)), " "); got != values {
		g.rig.T.Errorf("read %q, want %q", got, values)
	}
	return g
}

// WantEnded checks why the read ended.
func (g *Reading) WantEnded(why string) {
	g.rig.T.Helper()
	if got := g.Stats().Ended; got != why {
		g.rig.T.Errorf("ended by %q, want %q", got, why)
	}
}

// Commits returns how far the read has come in each partition.
func (g *Reading) Commits() (commits []kafka.Commit) {
	for _, tp := range kafka.SortedTPs(g.next) {
		commits = append(commits, g.next[tp])
	}
	return commits
}

// Join returns a member that leaves with the test.
func (r *Rig) Join(group, topic string, properties ...string) *consumergroup.Member {
	r.T.Helper()
	m, err := consumergroup.Join(r.Ctx, r.Client, group, []string{topic}, r.With(append(properties, "ConsumerGroupId="+group)...))
	r.Check(err)
	r.T.Cleanup(m.Close)
	return m
}

// SpecFor is Spec for a member's read.
func (r *Rig) SpecFor(m *consumergroup.Member, topic string, properties ...string) fetch.ReadSpec {
	spec := r.Spec(topic, properties...)
	spec.Group, spec.Member = m.Group(), m
	return spec
}

// AwaitShares waits until the members, in one generation, own these numbers of partitions.
func (r *Rig) AwaitShares(members []*consumergroup.Member, shares ...int) {
	r.T.Helper()
	testkit.Eventually(r.T, fmt.Sprint("shares of ", shares), func() bool {
		for i, m := range members {
			if a := m.Assignment(); !a.Settled || len(a.Leases) != shares[i] || a.Generation != members[0].Assignment().Generation {
				return false
			}
		}
		return true
	})
}

// WantCount reads to the end, and checks the number of values.
func (g *Reading) WantCount(n int) {
	g.rig.T.Helper()
	g.rig.Check(g.Rest())
	if len(g.Values) != n {
		g.rig.T.Errorf("read %d messages, want %d", len(g.Values), n)
	}
}
