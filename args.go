package kafkasql

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// CheckNamedValue takes, beside the usual types, those whose meaning
// database/sql's own conversion would lose or refuse.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	switch arg.Value.(type) {
	case nil, string, int, int64, float64, float32, bool, []byte, time.Time, uint64, time.Duration, json.RawMessage, json.Number, uuid.UUID:
		return nil
	}
	converted, err := driver.DefaultParameterConverter.ConvertValue(arg.Value)
	if err == nil {
		// A Valuer can give JSON only as a string, which an INSERT would put in quotes.
		text, isText := converted.(string)
		if _, isJSON := arg.Value.(jsonValuer); isJSON && isText {
			converted = json.RawMessage(text)
		}
		arg.Value = converted
		return nil
	}
	// Maps and slices become JSON.
	if _, valuer := arg.Value.(driver.Valuer); !valuer {
		if kind := reflect.TypeOf(arg.Value).Kind(); kind == reflect.Map || kind == reflect.Slice {
			return nil
		}
	}
	return c.refuse(sqlerr.InvalidArgument.New("argument %d: %w", arg.Ordinal, err))
}

// bindAny is bind for arguments that database/sql has not seen.
func (c *conn) bindAny(parsed *sqlparse.Statement, args []any) ([]batch.Value, error) {
	checked := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		checked[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		if named, ok := arg.(sql.NamedArg); ok {
			checked[i].Name, checked[i].Value = named.Name, named.Value
		}
		if err := c.CheckNamedValue(&checked[i]); err != nil {
			return nil, err
		}
	}
	return bind(nil, parsed, checked)
}

// bind puts the arguments in the order of the statement's parameters, in the
// memory of values if that is large enough.
func bind(values []batch.Value, parsed *sqlparse.Statement, args []driver.NamedValue) ([]batch.Value, error) {
	if len(args) != len(parsed.Params) {
		return nil, sqlerr.InvalidArgument.New("the statement has %d parameters, and %d arguments were given", len(parsed.Params), len(args))
	}
	values = slices.Grow(values[:0], len(args))[:len(args)]
	var given []bool
	if slices.ContainsFunc(args, func(arg driver.NamedValue) bool { return arg.Name != "" }) {
		given = make([]bool, len(args))
	}
	for i, arg := range args {
		if arg.Name != "" {
			i = slices.IndexFunc(parsed.Params, func(name string) bool { return strings.EqualFold(name, arg.Name) })
			if i < 0 {
				return nil, sqlerr.InvalidArgument.New("the statement has no parameter @%s", arg.Name).Suggest(arg.Name, parsed.Params)
			}
		}
		if given != nil {
			if given[i] {
				return nil, sqlerr.InvalidArgument.New("parameter @%s is given twice", parsed.Params[i])
			}
			given[i] = true
		}
		var err error
		if values[i], err = batch.FromGo(arg.Value); err != nil {
			return nil, err
		}
	}
	return values, nil
}
