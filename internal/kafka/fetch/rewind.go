package fetch

import (
	"context"
	"maps"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// cutLog is a log that was cut at an offset, and what it holds now.
type cutLog struct {
	at int64
	kafka.Extent
}

// findCuts checks both what the cursors have read and what they know to exist.
// The cursors are copies, as the pump goes on meanwhile.
func findCuts(ctx context.Context, c *kafka.Client, leaders kafka.Leaders, cursors []cursor, stable bool) (map[kafka.TP]cutLog, error) {
	read, known := map[kafka.TP]kafka.Reach{}, map[kafka.TP]kafka.Reach{}
	for _, cur := range cursors {
		if l, ok := leaders[cur.TP]; ok && l.Node >= 0 && l.TopicID == cur.leader.TopicID && l.Epoch != cur.leader.Epoch {
			read[cur.TP], known[cur.TP] = reachOf(cur.pos, cur.resume, cur.epoch), kafka.Reach{Offset: cur.known, Epoch: cur.knownEpoch}
		}
	}
	cuts, err := c.Cuts(ctx, leaders, known)
	if err != nil {
		return nil, err
	}
	earlier, err := c.Cuts(ctx, leaders, read)
	if err != nil {
		return nil, err
	}
	maps.Copy(cuts, earlier)
	extents, err := c.Extents(ctx, leaders, kafka.SortedTPs(cuts), stable)
	logs := map[kafka.TP]cutLog{}
	for tp, e := range extents {
		logs[tp] = cutLog{max(cuts[tp], e.Start), e}
	}
	return logs, err
}

func cutBack(tp kafka.TP, at int64) *sqlerr.Error {
	return sqlerr.DataLoss.New("the log was cut back to offset %d, so the messages that it had from there on are gone", at).
		In(tp.Topic, tp.Partition, -1)
}

// rewind applies OnDataLoss to a cursor whose log was cut. To continue, it goes
// on with the messages that have taken the place of the lost ones.
func (p *pump) rewind(cur *cursor, log cutLog) {
	if log.at >= min(max(cur.known, cur.pos), cur.limit(p.live)) {
		return
	}
	if err := p.lose(cutBack(cur.TP, log.at)); err != nil {
		p.fail(err)
		return
	}
	cur.dismissGuide()
	cur.end, cur.known, cur.knownEpoch = min(cur.end, log.End), log.End, log.Epoch
	if log.at <= cur.pos {
		cur.pos, cur.resume, cur.epoch, cur.rewinds = log.at, kafka.Resume{}, log.Epoch, cur.rewinds+1
		p.queue = append(p.queue, queuedChunk{Chunk: cur.here()})
	}
}

func reachesOf(commits map[kafka.TP]kafka.Commit, leaders kafka.Leaders) map[kafka.TP]kafka.Reach {
	reaches := map[kafka.TP]kafka.Reach{}
	for tp, c := range commits {
		if !c.Origin.TopicID.Differs(leaders[tp].TopicID) {
			reaches[tp] = reachOf(c.Offset, c.Resume, c.Epoch)
		}
	}
	return reaches
}

func reachOf(offset int64, resume kafka.Resume, epoch kafka.Epoch) kafka.Reach {
	if resume.Row > 0 {
		offset++ // the half-read message must be the same one
	}
	return kafka.Reach{Offset: offset, Epoch: epoch}
}
