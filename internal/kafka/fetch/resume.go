package fetch

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// commits returns the commits that the partitions start from.
func (w *planner) commits(ctx context.Context, tps []kafka.TP, leases map[kafka.TP]kafka.Lease, late bool) (commits map[kafka.TP]kafka.Commit, err error) {
	commits = map[kafka.TP]kafka.Commit{}
	if w.Starts == nil && w.Window.StartFrom.Kind != config.Unset && !late {
		return commits, nil
	}
	var unstaged []kafka.TP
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
		var kept map[kafka.TP]kafka.Commit
		kept, err = w.Kept(ctx)
		for _, tp := range unstaged {
			if commit, ok := kept[tp]; ok {
				commits[tp] = commit
			}
		}
	case w.Group != "":
		err = consumergroup.AwaitCommits(ctx, w.c, w.Group, unstaged, commits, w.notice)
		// Nobody else moves the partitions of a member.
		if err == nil && w.Hold != nil && w.Member == nil {
			w.Hold.keepCommits(w.Group, unstaged, w.stable(), commits)
		}
	}
	return commits, err
}

// Commits returns those that a read would start from now.
func Commits(ctx context.Context, c *kafka.Client, spec ReadSpec) (map[kafka.TP]kafka.Commit, error) {
	if spec.Kept != nil {
		return spec.Kept(ctx)
	}
	w, err := newPlanner(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	return w.commits(ctx, kafka.SortedTPs(w.first), nil, false)
}

// origins returns the origin of each topic's cursors. What has come since the
// read began is new to the group too.
func (w *planner) origins(ctx context.Context, leaders kafka.Leaders, tps []kafka.TP, commits map[kafka.TP]kafka.Commit) (map[string]kafka.Origin, error) {
	origins, first := leaders.Origins(), w.first.Origins()
	for topic, origin := range origins {
		if first[topic].TopicID != origin.TopicID {
			origins[topic] = kafka.Origin{TopicID: origin.TopicID, Partitions: 0}
		} else {
			origins[topic] = first[topic]
		}
	}
	// A partition without a commit of ours must learn from the others whether it is new.
	all := maps.Clone(commits)
	if len(tps) < len(leaders) && slices.ContainsFunc(tps, func(tp kafka.TP) bool { return commits[tp].Origin == kafka.Origin{} }) {
		if err := w.peek(ctx, leaders, all); err != nil {
			return nil, err
		}
	}
	consumergroup.AccountFor(origins, all)
	return origins, nil
}

// added reports that a partition without a commit is new, and so is read from its
// beginning. A StartFrom holds for all that existed when the read began.
func (w *planner) added(cur *cursor) bool {
	if w.Window.StartFrom.Kind == config.Unset {
		return cur.Partition >= cur.origin.Partitions
	}
	first, existed := w.first[cur.TP]
	return !existed || first.TopicID != cur.origin.TopicID
}

// peek adds the commits of all partitions as they stand, and waits for none.
func (w *planner) peek(ctx context.Context, leaders kafka.Leaders, found map[kafka.TP]kafka.Commit) error {
	switch {
	case w.Kept != nil:
		kept, err := w.Kept(ctx)
		maps.Copy(found, kept)
		return err
	case w.Group != "":
		_, err := consumergroup.FetchCommits(ctx, w.c, w.Group, kafka.SortedTPs(leaders), false, found)
		return err
	}
	return nil
}

// resume starts a cursor at a commit, which the log may no longer hold.
func (w *planner) resume(cur *cursor, commit kafka.Commit, e kafka.Extent, cuts map[kafka.TP]int64) error {
	cut, wasCut := cuts[cur.TP]
	cur.pos = e.Start
	switch wanted := max(commit.Offset, w.Bounds.MinOffset); {
	case commit.Origin.TopicID.Differs(cur.origin.TopicID):
		if w.Group == "" {
			return nil // Kafka too forgets the offsets of a deleted topic
		}
		return w.loseCommit(sqlerr.DataLoss.New("the committed offset is of another topic of this name, one that was deleted or is on another cluster").
			In(cur.Topic, cur.Partition, commit.Offset))
	case wasCut && commit.Offset > e.Start:
		cur.pos = max(cut, e.Start)
		return w.loseCommit(cutBack(cur.TP, cur.pos))
	case commit.Offset > e.High:
		return w.loseCommit(sqlerr.DataLoss.New("the committed offset is past the log's end (%d), so the topic was recreated or truncated", e.High).
			In(cur.Topic, cur.Partition, commit.Offset))
	case wanted < min(e.Start, cur.stop):
		return w.lose(lostRange(cur.TP, wanted, e.Start))
	case commit.Offset >= e.Start && !wasCut:
		cur.pos, cur.resume, cur.epoch = commit.Offset, commit.Resume, cmp.Or(commit.Epoch, e.Epoch)
	}
	return nil
}

// loseCommit is lose for a commit that means nothing in the log any more.
func (w *planner) loseCommit(lost *sqlerr.Error) error {
	if w.lose(lost) == nil {
		return nil
	}
	return lost.WithHint("%s, or move the group with CALL SeekOffset", lost.Hint)
}
