package table

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/serialization"
)

// maxFalls bounds the falls that are remembered of one topic. A forgotten one is found again.
const maxFalls = 256

// remembered is what reading has taught about a topic. It outlasts the topic's samples.
type remembered struct {
	// widenings hold for every window.
	widenings [2][]serialization.Lesson
	falls     []fall
}

// fall is a lesson that holds only for the windows that have its message.
type fall struct {
	partition int32
	offset    int64
	side      side
	lesson    serialization.Lesson
	effect    serialization.Effect
}

// widen adds to a new sample the widenings that are still no more than that.
func (r *remembered) widen(l *layout) *layout {
	for s, lessons := range r.widenings {
		effects, err := l.codec(side(s)).Effects(lessons)
		if err != nil {
			r.widenings[s] = nil
			continue
		}
		r.widenings[s] = upTo(serialization.Widens, lessons, effects)
		if taught, err := l.taught(side(s), r.widenings[s]); err == nil {
			l = taught
		}
	}
	return l
}

// upTo returns the lessons whose effect is at most the given one.
func upTo(most serialization.Effect, lessons []serialization.Lesson, effects []serialization.Effect) (mild []serialization.Lesson) {
	for i, effect := range effects {
		if effect <= most {
			mild = append(mild, lessons[i])
		}
	}
	return mild
}

// remember keeps a message's lessons for later statements. They are judged by the entry's
// own layout, since in the reader's a column may have fallen already.
func (e *entry) remember(from *layout, s side, lessons []serialization.Lesson, partition int32, offset int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.layout == nil || e.layout.topicID.Differs(from.topicID) {
		return
	}
	effects, err := e.layout.codec(s).Effects(lessons)
	if err != nil {
		return
	}
	r, widenings := &e.remembered, upTo(serialization.Widens, lessons, effects)
	if taught, err := e.layout.taught(s, widenings); err == nil && taught != e.layout {
		e.layout, r.widenings[s] = taught, append(r.widenings[s], widenings...)
	}
	for i, effect := range effects {
		f := fall{partition, offset, s, lessons[i], effect}
		if effect != serialization.Widens && !slices.ContainsFunc(r.falls, f.same) {
			r.falls = append(slices.Clip(r.falls[max(len(r.falls)+1-maxFalls, 0):]), f)
		}
	}
}

func (f fall) same(other fall) bool {
	return f.partition == other.partition && f.offset == other.offset && f.side == other.side && slices.Equal(f.lesson.Path, other.lesson.Path)
}

func (e *entry) falls() []fall {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.remembered.falls
}

// HasFalls reports that a message somewhere is known to change a column for the worse.
func (t *Table) HasFalls() bool {
	for _, l := range t.layouts {
		if len(l.entry.falls()) > 0 {
			return true
		}
	}
	return false
}

// RecallFalls teaches the statement the falls whose messages are in a window. It reports
// whether its tables must then be opened again.
func (t *Table) RecallFalls(holds func(tp kafka.TP, offset int64) bool) (taught bool) {
	for topic, l := range t.layouts {
		var lessons [2][]serialization.Lesson
		for _, f := range l.entry.falls() {
			if f.effect <= t.view.harshestEffect() && holds(kafka.TP{Topic: topic, Partition: f.partition}, f.offset) {
				lessons[f.side] = append(lessons[f.side], f.lesson)
			}
		}
		for s := range lessons {
			after, err := t.view.teach(l, side(s), lessons[s])
			taught = taught || err == nil && after != l
		}
	}
	return taught
}

// harshestEffect is the most that a message may do to a column. Where bad messages are
// expected, one that would take a column's type away is bad.
func (v *View) harshestEffect() serialization.Effect {
	if v.cfg.OnBadMessage == "Fail" {
		return serialization.Falls
	}
	return serialization.Doubts
}

// keptKey tells apart a statement's layouts of one entry, whose tables may declare other columns.
type keptKey struct {
	entry  *entry
	format config.Format
}

func (v *View) keyOf(e *entry) keptKey { return keptKey{e, v.cfg.Format} }

// teach adds lessons to the statement's layout of a topic, of which l is an earlier state.
func (v *View) teach(l *layout, s side, lessons []serialization.Lesson) (*layout, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if own := v.layouts[v.keyOf(l.entry)]; own != nil && own.sampled == l.sampled {
		l = own
	}
	l, err := l.taught(s, lessons)
	if err == nil && v.layouts != nil {
		v.layouts[v.keyOf(l.entry)] = l
	}
	return l, err
}

// keep makes a layout the one from which the statement's tables are made.
func (v *View) keep(l *layout) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.layouts == nil {
		v.layouts = map[keptKey]*layout{}
	}
	v.layouts[v.keyOf(l.entry)] = l
}

// keepLate is keep, unless another worker has kept a layout of the same sample.
func (v *View) keepLate(l *layout) {
	if own := v.kept(l.entry); own == nil || own.sampled != l.sampled {
		v.keep(l)
	}
}

func (v *View) kept(e *entry) *layout {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.layouts[v.keyOf(e)]
}

// Forget drops what the statement has learned.
func (v *View) Forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.layouts)
}
