package engine

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// quietTime is how long a notice is held back once it has been logged.
	quietTime = time.Minute
	// alikeNotices that differ only in their numbers are logged in that time.
	alikeNotices = 5
	maxLogged    = 1000
)

// notify gives a notice, once. Any goroutine may call it.
func (st *statement) notify(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !st.env.Describing && st.record.addNotice(text) {
		st.session.warn(text)
	}
}

// tellLostDigits is for a column that an INSERT ... SELECT of the gateway computes with.
func (st *statement) tellLostDigits(column string) {
	st.notify("column %q has nanoseconds, and what the gateway computes from it has microseconds; "+
		"to keep them, select it unchanged or run the statement with the kafkasql command", column)
}

// warn gives a notice that belongs to no statement.
func (s *Session) warn(text string) {
	if s.db.logger != nil {
		s.db.logger.Warn(text)
	}
	if s.notice != nil {
		s.notice(text)
	}
	if s.db.logger == nil && s.notice == nil {
		s.db.defaultLog.warn(text, time.Now())
	}
}

// defaultLog writes notices to slog.Default, for a program that has asked for
// them nowhere else. It holds back repeats, since a loop may give one each turn.
type defaultLog struct {
	mu     sync.Mutex
	logged map[string]*loggedNotices // by their text without its numbers
}

type loggedNotices struct {
	texts    []string
	since    time.Time
	heldBack int
}

var number = regexp.MustCompile(`\b\d+`)

func (l *defaultLog) warn(text string, now time.Time) {
	heldBack, due := l.admit(text, now)
	switch {
	case !due:
	case heldBack > 0:
		slog.Warn("kafkasql: "+text, "held_back", heldBack)
	default:
		slog.Warn("kafkasql: " + text)
	}
}

// admit reports whether to log a notice, and how many like it went unlogged before.
func (l *defaultLog) admit(text string, now time.Time) (heldBack int, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logged == nil || len(l.logged) >= maxLogged {
		l.logged = map[string]*loggedNotices{}
	}
	kind := number.ReplaceAllString(text, "")
	alike := l.logged[kind]
	if alike == nil {
		alike = &loggedNotices{}
		l.logged[kind] = alike
	}
	if now.Sub(alike.since) >= quietTime {
		alike.texts, alike.since = nil, now
	}
	if len(alike.texts) == alikeNotices || slices.Contains(alike.texts, text) {
		alike.heldBack++
		return 0, false
	}
	heldBack, alike.heldBack = alike.heldBack, 0
	alike.texts = append(alike.texts, text)
	return heldBack, true
}

// tellOfNewField is for a field that comes when the columns of a * can no longer change.
func (st *statement) tellOfNewField(topic, field string) {
	if st.record.newFieldDue(topic) {
		st.notify("%s; the table has it, and any other new field, from the next statement on", newField(topic, field))
	}
}

// newFieldDue reports whether to tell of a field that SELECT * leaves out. Many
// often come together, so a statement names one for each topic and then pauses.
func (r *record) newFieldDue(topic string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.toldOfField[topic]) < quietTime {
		return false
	}
	if r.toldOfField == nil {
		r.toldOfField = map[string]time.Time{}
	}
	r.toldOfField[topic] = time.Now()
	return true
}

func newField(topic, field string) string {
	return fmt.Sprintf("a message of %q has the field %q, which is not among this result's columns", topic, field)
}
