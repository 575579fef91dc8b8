package table

import (
	"context"

	"github.com/kafkasql/kafkasql/serialization"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// CheckValueRules refuses values for a decoded table of one topic if the registry
// has a rule that a writer must run on them.
func (t *Table) CheckValueRules(ctx context.Context) error {
	value := t.layouts[t.Topics[0]].value
	guessed := value.Provisional() && t.file == nil && t.view.cfg.SerializationFormat == autoFormat
	return checkRules(ctx, value, guessed)
}

func (t *Table) checkKeyRules(ctx context.Context) error {
	l := t.layouts[t.Topics[0]]
	return checkRules(ctx, l.key, l.noKeys)
}

// checkRules lets a subject that may not be read pass, unless the format is only
// a guess: some registries forbid every subject that does not exist.
func checkRules(ctx context.Context, codec *serialization.Codec, guessed bool) error {
	err := codec.CheckRules(ctx)
	if registry.Forbidden(err) && !guessed {
		return nil
	}
	return err
}
