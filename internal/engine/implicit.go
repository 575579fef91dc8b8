package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// BeginImplicit starts a transaction that the user has not asked for, around
// statements that were sent together. Such a user expects a SELECT to see the
// INSERTs before it, and Kafka hides them until the commit, so it is refused.
func (s *Session) BeginImplicit() error {
	if err := s.Begin(false); err != nil {
		return err
	}
	s.tx.implicit, s.tx.written = true, map[string]bool{}
	return nil
}

// MakeExplicit notes that the user has asked for the transaction in progress after all.
func (s *Session) MakeExplicit() { s.tx.implicit = false }

// ConfigFor returns the properties that a statement would run with. A mistake
// in its WITH is left for the run to report.
func (s *Session) ConfigFor(parsed *sqlparse.Statement, args []batch.Value) config.Config {
	cfg, _ := s.configFor(parsed, args)
	return cfg
}

// configFor also reports whether the arguments and the WITH are in order.
func (s *Session) configFor(parsed *sqlparse.Statement, args []batch.Value) (_ config.Config, valid bool) {
	hasArgs := len(args) == len(parsed.Params)
	if len(parsed.With) == 0 || !hasArgs {
		return s.cfg, hasArgs
	}
	st := s.newStatement(&record{})
	st.env.Args = args
	err := st.applyWith(parsed.With)
	return st.cfg, err == nil
}

// checkRead refuses a read that would lack the rows of an implicit transaction.
func (tx *transaction) checkRead(topics []string) error {
	if tx == nil {
		return nil
	}
	for _, topic := range topics {
		if tx.written[topic] {
			return sqlerr.DueToTx(sqlerr.Unsupported.New("topic %q cannot be read in a transaction that has written it, since the new rows would be missing", topic).
				WithHint("put COMMIT before the read"))
		}
	}
	return nil
}

// notingProducer notes the topics that an implicit transaction writes.
type notingProducer struct{ tx *transaction }

func (p notingProducer) Produce(ctx context.Context, records []produce.Record) error {
	if len(records) > 0 {
		p.tx.written[records[0].Topic] = true // a statement writes one topic
	}
	return p.tx.producer.Produce(ctx, records)
}
