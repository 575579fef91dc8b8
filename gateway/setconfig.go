package gateway

import (
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/gateway/internal/settings"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// deferredSets are what the running statement has asked of set_config. They wait for its
// end, since it runs on other goroutines, and with the settings that it started with.
type deferredSets struct {
	mu   sync.Mutex
	sets []*sqlparse.Set
}

// deferSet returns the value that a setting will have.
func (c *conn) deferSet(s *sqlparse.Set) (string, error) {
	if property, err := config.Lookup(s.Name); err == nil && s.Reset {
		// Only the engine knows the value that it would go back to.
		return "", sqlerr.Unsupported.New("set_config cannot reset a property").WithHint("use RESET %s", property.Name)
	}
	values, err := c.settings.Load().Set(settings.Session, s.Name, s.Value)
	if s.Reset {
		values, err = c.settings.Load().Reset(s.Name)
	}
	if err != nil {
		return "", err
	}
	d := &c.deferred
	d.mu.Lock()
	defer d.mu.Unlock()
	// Only the last counts, so that a call for each of many rows keeps no more than one does.
	d.sets = slices.DeleteFunc(d.sets, func(old *sqlparse.Set) bool { return old.Name == s.Name && old.Local == s.Local })
	d.sets = append(d.sets, s)
	return values.Get(s.Name)
}

// settleSets runs the deferred ones, unless their statement has failed with err.
func (c *conn) settleSets(err error) error {
	d := &c.deferred
	d.mu.Lock()
	sets := d.sets
	d.sets = nil
	d.mu.Unlock()
	for _, s := range sets {
		if err == nil {
			c.tx.read = true // the query that called it comes before
			err = c.set(s)
		}
	}
	return err
}
