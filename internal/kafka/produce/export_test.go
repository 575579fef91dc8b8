package produce

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
)

func (p *Pool) Senders() int { return len(p.senders) }

func (t *Tx) CloseSender() { t.sender.kc.Close() }

func (t *Tx) Abandon(ctx context.Context) { abandon(ctx, t.c, t.sender) }

func (t *Tx) AddOffsets(ctx context.Context, gc consumergroup.GroupCommit) error {
	return t.addOffsets(ctx, gc)
}

const MaxIdleSenders = maxIdleSenders

var MaxMessageBytes = maxMessageBytes
