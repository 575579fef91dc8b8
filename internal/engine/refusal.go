package engine

import (
	"reflect"
	"strings"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// refusal returns why a result that follows a scan's window could not be committed, or nil.
// streams says that its rows come in the order of their messages.
func (st *statement) refusal(outline *plan.Outline, followed *plan.Scan, streams bool) error {
	const passes = "a commit would pass rows that are meant for the next run"
	switch {
	case st.analyzing:
		return sqlerr.CannotCommit.New("EXPLAIN ANALYZE hands over no row, so %s", passes)
	case st.watched:
		return sqlerr.CannotCommit.New("a watched statement may not show every row").WithHint("run it once without watching")
	case outline.Offset:
		return sqlerr.CannotCommit.New("the statement has OFFSET, so %s", passes).WithHint("choose the range with StartFrom and EndAt")
	case outline.DropsLateRows(followed):
		return sqlerr.CannotCommit.New("a condition has an upper bound on _offset or _timestamp, so %s", passes).WithHint("end the read with EndAt")
	case outline.Limit && !streams:
		return sqlerr.CannotCommit.New("an aggregate, a sort, a join or a subquery with LIMIT leaves rows out, so %s", passes).
			WithHint("end the read with MaxMessages or EndAt")
	}
	return nil
}

// followed returns the scans whose topics a commit would be about: those that start where
// the statement does. The others are only looked things up in.
func followed(tree *plan.Query, outline *plan.Outline) (scans, others []*plan.Scan) {
	for _, use := range tree.Scans {
		s, ok := use.Source.(*topicSource)
		switch {
		case !ok || outline.Readings[use] == 0:
		case s.Latest() || s.scope.ownStart:
			others = append(others, use)
		default:
			scans = append(scans, use)
		}
	}
	// A lone table with a start of its own is committed as one with the statement's is.
	if scans == nil && len(others) == 1 && !others[0].Source.Latest() {
		return others, nil
	}
	return scans, others
}

// joinRefusal returns why a result of analytics could not be committed, or nil.
func (st *statement) joinRefusal(outline *plan.Outline, scans, others []*plan.Scan) error {
	if scans == nil {
		return sqlerr.CannotCommit.New("no table of the statement starts at the group's offsets: each is a latest table or has a start of its own").
			WithHint("let one start there, or commit offsets by name, with CommitOffset(Topic, Partition, Offset)")
	}
	if len(scans) > 1 || outline.Readings[scans[0]] > 1 {
		first, last := scans[0].Source.(*topicSource), scans[len(scans)-1].Source.(*topicSource)
		other := strings.Join(last.table.Topics, "', '")
		return sqlerr.CannotCommit.New("both %q and %q start at the group's offsets, so pairs of rows that straddle two runs would be lost", first.label(), last.label()).
			WithHint("only one table may start there: read the others from the latest schema, as in latest.%s, "+
				"or give them a start of their own, as in topics('%s', StartFrom => 'Earliest')", last.label(), other)
	}
	own := scans[0].Source.(*topicSource)
	for _, use := range others {
		if name, example := cutsShort(use.Source.(*topicSource).scope, own.scope); name != "" {
			return sqlerr.CannotCommit.New("%s also cuts short the tables that are joined, so a commit would pass rows whose partners were not read", name).
				WithHint("give it to one table alone, as in topics('%s', %s => %d)", own.label(), name, example)
		}
	}
	return st.refusal(outline, scans[0], false)
}

// cutsShort names a property that leaves out some of a joined table by chance, and gives
// a value for an example. Offsets and partitions that were chosen for the followed table
// mean nothing in another, but a time does.
func cutsShort(joined, followed scope) (name string, example int) {
	isBorrowed := func(name string) bool {
		giver := joined.giver(name)
		return giver == nil || reflect.DeepEqual(giver, followed.giver(name))
	}
	switch {
	case joined.cfg.MaxMessages > 0:
		return "MaxMessages", 1000
	case joined.cfg.EndAt.Kind == config.AtOffset && isBorrowed("EndAt"):
		return "EndAt", 1000
	case joined.cfg.Partitions != nil && isBorrowed("Partitions"):
		return "Partitions", 0
	}
	return "", 0
}

// label names a table in a message.
func (s *topicSource) label() string {
	if len(s.table.Topics) == 1 {
		return s.table.Topics[0]
	}
	return s.table.Name
}
