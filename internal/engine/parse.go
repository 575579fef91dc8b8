package engine

import (
	"sync"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxCachedSQL bounds the text of the cached statements, and so their trees.
const maxCachedSQL = 256 << 10

// parseCache spares programs that do not prepare their statements.
type parseCache struct {
	mu         sync.Mutex
	statements map[string]*sqlparse.Statement
	size       int
}

// Parse parses one statement. The result is shared, and must not be changed.
func (db *DB) Parse(sql string) (*sqlparse.Statement, error) {
	c := &db.parsed
	c.mu.Lock()
	st := c.statements[sql]
	c.mu.Unlock()
	if st != nil {
		return st, nil
	}
	if len(sql) > maxCachedSQL/2 {
		return db.parseLong(sql)
	}
	st, err := sqlparse.Parse(sql)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += len(sql)
	if c.statements == nil || c.size > maxCachedSQL {
		c.statements, c.size = map[string]*sqlparse.Statement{}, len(sql)
	}
	c.statements[sql] = st
	return st, nil
}

func (db *DB) parseLong(sql string) (st *sqlparse.Statement, err error) {
	err = whileParsing(memory.Alone(db.cfg.MaxMemory), sqlparse.Cost(sql), func() error {
		st, err = sqlparse.Parse(sql)
		return err
	})
	return st, err
}
