package consumergroup

import "context"

func (m *Member) ID() string { return m.Assignment().memberID }

// AwaitPending returns once a rebalance waits for the Member's holds.
func (m *Member) AwaitPending(ctx context.Context) error {
	_, err := m.await(ctx, func() bool { return m.pending })
	return err
}
