package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// model follows a group through a topic of bulk messages whose rows count up
// within each partition. Each read must start at exactly the committed row.
type model struct {
	*rig
	random  *rand.Rand
	topic   string
	dsn     []string
	written [2]int
	// committed is the first row of each partition that a commit has not passed.
	// With a filter, the commit may also have passed dropped rows up to limit.
	committed, limit [2]int
	// Without a named group, a connection that has not committed goes by the
	// last commit of the same query.
	held   bool
	byStep [4]struct{ committed, limit [2]int }
}

func TestNoSequenceOfReadsAndCommitsSkipsARow(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := newRig(t)
			m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 1)), topic: r.Topic(2)}
			if _, inGroup := r.group(); seed%2 == 0 {
				m.dsn = []string{inGroup}
			}
			m.run()
		})
	}
}

func (m *model) run() {
	db := m.open(m.dsn...)
	c := m.conn(db)
	m.write()
	for range 60 {
		switch m.random.IntN(10) {
		case 0, 1, 2:
			m.write()
		case 3:
			if m.ok(c.Close()); m.dsn != nil {
				db = m.open(m.dsn...)
			}
			c, m.held = m.conn(db), false
		default:
			m.read(c, 1+m.random.IntN(3), m.random.IntN(12))
		}
	}
	m.read(c, 1, -1)
}

func (m *model) write() {
	for p := range m.written {
		for range 1 + m.random.IntN(3) {
			rows := 1 + m.random.IntN(5)
			m.Send(m.topic, int32(p), "["+strings.Join(numbered(m.written[p], m.written[p]+rows), ",")+"]")
			m.written[p] += rows
		}
	}
}

// read takes the multiples of step, up to most of them or all for -1.
func (m *model) read(c *sql.Conn, step, most int) {
	query := fmt.Sprintf("SELECT _partition, n FROM %s WHERE n %% %d = 0", m.topic, step)
	if most > 0 && m.random.IntN(2) == 0 {
		query += fmt.Sprint(" LIMIT ", most)
	}
	rows := m.query(c, query, 0)
	defer rows.Close()
	up := func(n int) int { return (n + step - 1) / step * step }
	low, high := m.committed, m.limit
	if m.dsn == nil && !m.held {
		low, high = m.byStep[step].committed, m.byStep[step].limit
	}
	commitNow := func() {
		_, err := c.ExecContext(context.Background(), commit)
		m.ok(err)
		for p := range low {
			m.committed[p], m.limit[p] = low[p], min(up(high[p]), m.written[p])
		}
		m.held, m.byStep[step].committed, m.byStep[step].limit = true, m.committed, m.limit
	}
	taken := 0
	for ; taken != most && rows.Next(); taken++ {
		var p, n int
		if m.ok(rows.Scan(&p, &n)); n < low[p] || n > up(high[p]) {
			m.t.Fatalf("%s: partition %d gave row %d, want one from %d to %d", query, p, n, low[p], up(high[p]))
		}
		low[p], high[p] = n+1, n+1
		if m.random.IntN(6) == 0 {
			commitNow()
		}
	}
	m.ok(rows.Err())
	for p := range low {
		if taken != most && up(high[p]) < m.written[p] {
			m.t.Fatalf("%s: partition %d ended at row %d of %d", query, p, high[p], m.written[p])
		}
	}
	if m.random.IntN(2) == 0 {
		commitNow()
	}
}
