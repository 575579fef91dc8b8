package cache

import "time"

// Age makes the entries as old as they would be after some time.
func (c *Cache) Age(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		p.expires = p.expires.Add(-by)
	}
}
