package table

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// guess is the check of a name that was resolved by what had last been seen of the cluster.
type guess struct {
	done chan struct{}
	err  error
}

// Guess lets Resolve take a known topic without waiting for a broker, which is asked
// meanwhile. The statement must call Confirm before it gives a row or has any effect.
func (v *View) Guess() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.guessing = true
}

// Confirm ends the guessing, and returns kafka.ErrStalePlan if a guess was wrong.
func (v *View) Confirm() error {
	v.mu.Lock()
	guesses := v.guesses
	v.guessing = false
	v.mu.Unlock()
	for _, g := range guesses {
		<-g.done
		if g.err != nil {
			return g.err
		}
	}
	return nil
}

// guess returns the first reading that is a known topic. The check is that it still
// exists, and that no reading before it does.
func (v *View) guess(ctx context.Context, all []reading) (reading, bool) {
	// A member of a group or a share group acts before its read could confirm.
	if v.cfg.Share || v.cfg.ConsumerGroupID != "" {
		return reading{}, false
	}
	var names []string
	for _, r := range all {
		if file, err := v.file(r.name); file != nil || err != nil {
			break
		}
		if !v.visible(r.name) || !kafka.LegalTopic(r.name) {
			continue
		}
		names = append(names, r.name)
		if v.catalog.client.Knows(r.name) {
			return r, v.startCheck(ctx, names)
		}
	}
	return reading{}, false
}

// startCheck reports false if the view may not guess.
func (v *View) startCheck(ctx context.Context, names []string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, guessed := v.catalog.client, names[len(names)-1]
	if !v.guessing || len(names) == 1 && c.CachedShape(guessed) != nil {
		return v.guessing
	}
	g := &guess{done: make(chan struct{})}
	v.guesses = append(v.guesses, g)
	go func() {
		defer close(g.done)
		g.err = c.Retry(ctx, func(ctx context.Context) error {
			leaders, _, err := c.LookUpLeaders(ctx, names)
			if err == nil && !slices.Equal(kafka.TopicsOf(kafka.SortedTPs(leaders)), []string{guessed}) {
				return kafka.StalePlan(guessed)
			}
			return err
		})
	}()
	return true
}
