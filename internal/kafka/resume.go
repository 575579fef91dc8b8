package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// commits returns the commits that the partitions start from.
func (w *window) commits(ctx context.Context, tps []TP, leases map[TP]Lease, late bool) (commits map[TP]Commit, err error) {
	commits = map[TP]Commit{}
	if w.Starts == nil && w.Window.StartFrom.Kind != config.Unset && !late {
		return commits, nil
	}
	var unstaged []TP
	for _, tp := range tps {
		if start, ok := w.Starts[tp]; ok {
			commits[tp] = start
		} else if staged, ok := w.Staged[tp]; ok && (w.Member == nil || staged.Lease == 0 && !late || staged.Lease == leases[tp]) {
			commits[tp] = staged
		} else {
			unstaged = append(unstaged, tp)
		}
	}
	switch {
	case len(unstaged) == 0:
	case w.Kept != nil:
		var kept map[TP]Commit
		kept, err = w.Kept(ctx)
		for _, tp := range unstaged {
			if commit, ok := kept[tp]; ok {
				commits[tp] = commit
			}
		}
	case w.Group != "":
		err = w.c.awaitCommits(ctx, w.Group, unstaged, commits, w.notice)
	}
	return commits, err
}

// Commits returns those that a read would start from now.
func (c *Client) Commits(ctx context.Context, spec ReadSpec) (map[TP]Commit, error) {
	if spec.Kept != nil {
		return spec.Kept(ctx)
	}
	w, err := c.newWindow(ctx, spec)
	if err != nil {
		return nil, err
	}
	return w.commits(ctx, sortedTPs(w.first), nil, false)
}

// origins returns the origin of each topic's cursors. What has come since the
// read began is new to the group too.
func (w *window) origins(ctx context.Context, where layout, tps []TP, commits map[TP]Commit) (map[string]Origin, error) {
	origins, first := where.origins(), w.first.origins()
	for topic, origin := range origins {
		if first[topic].TopicID != origin.TopicID {
			origins[topic] = Origin{origin.TopicID, 0}
		} else {
			origins[topic] = first[topic]
		}
	}
	// A partition without a commit of ours must learn from the others whether it is new.
	all := maps.Clone(commits)
	if len(tps) < len(where) && slices.ContainsFunc(tps, func(tp TP) bool { return commits[tp].Origin == Origin{} }) {
		if err := w.peek(ctx, where, all); err != nil {
			return nil, err
		}
	}
	accountFor(origins, all)
	return origins, nil
}

// added reports that a partition without a commit is new, and so is read from its
// beginning. A StartFrom holds for all that existed when the read began.
func (w *window) added(cur *cursor) bool {
	if w.Window.StartFrom.Kind == config.Unset {
		return cur.Partition >= cur.origin.Partitions
	}
	first, existed := w.first[cur.TP]
	return !existed || first.topicID != cur.origin.TopicID
}

// peek adds the commits of all partitions as they stand, and waits for none.
func (w *window) peek(ctx context.Context, where layout, found map[TP]Commit) error {
	switch {
	case w.Kept != nil:
		kept, err := w.Kept(ctx)
		maps.Copy(found, kept)
		return err
	case w.Group != "":
		_, err := w.c.fetchCommits(ctx, w.Group, sortedTPs(where), false, found)
		return err
	}
	return nil
}

func reachesOf(commits map[TP]Commit, where layout) map[TP]reach {
	reaches := map[TP]reach{}
	for tp, c := range commits {
		if !c.Origin.TopicID.Differs(where[tp].topicID) {
			reaches[tp] = reachOf(c.Offset, c.Resume, c.Epoch)
		}
	}
	return reaches
}

// resume starts a cursor at a commit, which the log may no longer hold.
func (w *window) resume(cur *cursor, commit Commit, e extent, cuts map[TP]int64) error {
	cut, wasCut := cuts[cur.TP]
	cur.pos = e.start
	switch wanted := max(commit.Offset, w.Bounds.MinOffset); {
	case commit.Origin.TopicID.Differs(cur.origin.TopicID):
		if w.Group == "" {
			return nil // Kafka too forgets the offsets of a deleted topic
		}
		return w.loseCommit(sqlerr.DataLoss.New("the committed offset is of another topic of this name, one that was deleted or is on another cluster").
			In(cur.Topic, cur.Partition, commit.Offset))
	case wasCut && commit.Offset > e.start:
		cur.pos = max(cut, e.start)
		return w.loseCommit(cutBack(cur.TP, cur.pos))
	case commit.Offset > e.high:
		return w.loseCommit(sqlerr.DataLoss.New("the committed offset is past the log's end (%d), so the topic was recreated or truncated", e.high).
			In(cur.Topic, cur.Partition, commit.Offset))
	case wanted < min(e.start, cur.stop):
		return w.lose(lostRange(cur.TP, wanted, e.start))
	case commit.Offset >= e.start && !wasCut:
		cur.pos, cur.resume, cur.epoch = commit.Offset, commit.Resume, cmp.Or(commit.Epoch, e.epoch)
	}
	return nil
}

// loseCommit is lose for a commit that means nothing in the log any more.
func (w *window) loseCommit(lost *sqlerr.Error) error {
	if w.lose(lost) == nil {
		return nil
	}
	return lost.WithHint("%s, or move the group with CALL SeekOffset", lost.Hint)
}
