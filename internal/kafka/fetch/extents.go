package fetch

import (
	"context"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
)

// logs is what a read may see of its partitions.
type logs struct {
	// listed is how they are now, and visible what Ends and a Hold leave of that.
	listed, visible map[kafka.TP]kafka.Extent
	held            map[kafka.TP]heldLog
}

// logsOf takes the listing that came with the leaders, unless afresh is set.
func (w *planner) logsOf(ctx context.Context, leaders kafka.Leaders, tps []kafka.TP, afresh bool) (l logs, err error) {
	l.listed = w.listed
	if afresh || len(l.listed) == 0 {
		wanted := tps
		if w.Hold != nil {
			wanted = kafka.SortedTPs(leaders)
		}
		if l.listed, err = w.c.Extents(ctx, leaders, wanted, w.stable()); err != nil {
			return l, err
		}
	}
	if w.Hold != nil {
		if l.held, err = w.Hold.logsOf(leaders, l.listed, w.stable(), w.waits()); err != nil {
			return l, err
		}
	}
	l.visible = make(map[kafka.TP]kafka.Extent, len(tps))
	for _, tp := range tps {
		l.visible[tp] = l.listed[tp]
	}
	if !w.waits() && w.Ends == nil {
		w.noteOpen(l.visible)
	}
	for tp, e := range l.visible {
		if held, ok := l.held[tp]; ok {
			e.Start, e.End = held.start, max(held.end, held.start)
		}
		if end, ok := w.Ends[tp]; ok {
			e.End, e.High = max(end, e.Start), max(end, e.High)
		}
		l.visible[tp] = e
	}
	return l, nil
}

func (w *planner) noteOpen(extents map[kafka.TP]kafka.Extent) {
	open := slices.DeleteFunc(kafka.SortedTPs(extents), func(tp kafka.TP) bool { return extents[tp].End == extents[tp].High })
	if len(open) > 0 {
		w.notice("an open transaction in %s hides the messages after its start; read again once it ends, or set IsolationLevel=ReadUncommitted", kafka.NamePartitions(open...))
	}
}

// forStart returns the extents in which a start is found.
func (l logs) forStart(from config.Point) map[kafka.TP]kafka.Extent {
	if l.held == nil || from.Kind != config.Latest && from.Kind != config.FromEnd {
		return l.visible
	}
	extents := maps.Clone(l.visible)
	for tp, e := range extents {
		e.End = max(l.held[tp].firstEnd, e.Start)
		extents[tp] = e
	}
	return extents
}

// checkHeld finds the messages of a held window that retention has removed since.
func (w *planner) checkHeld(l logs, cursors []*cursor) error {
	for _, cur := range cursors {
		start := l.listed[cur.TP].Start
		if l.held == nil || cur.pos >= start {
			continue
		}
		if end := min(start, cur.limit(w.waits())); cur.pos < end {
			if err := w.lose(lostRange(cur.TP, cur.pos, end)); err != nil {
				return err
			}
			cur.pos, cur.resume = start, kafka.Resume{}
		}
	}
	return nil
}
