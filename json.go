package kafkasql

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// JSON scans a JSON column into a T, by the rules of encoding/json. A number that
// goes into an any is a [json.Number], so that it keeps all its digits.
//
// As an argument it is a JSON value, which an INSERT nests in the message.
type JSON[T any] struct {
	// V is the value. It is zero after a scan of NULL.
	V T
	// Valid is false for NULL, and for JSON's own null. An argument is NULL without it.
	Valid bool
}

// Scan implements [sql.Scanner]. It keeps nothing of the value before. Its errors match [ErrScan].
func (j *JSON[T]) Scan(src any) error {
	*j = JSON[T]{}
	var text sql.NullString
	if err := text.Scan(src); err != nil || !text.Valid {
		return err
	}
	var value *T // stays nil for null
	decoder := json.NewDecoder(strings.NewReader(text.String))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return public(sqlerr.Scan.New("the value is not the JSON of a %v: %w", reflect.TypeFor[T](), err))
	}
	if rest := text.String[decoder.InputOffset():]; strings.TrimSpace(rest) != "" {
		return public(sqlerr.Scan.New("the value is not JSON: it goes on with %.20q", rest))
	}
	if value != nil {
		*j = JSON[T]{V: *value, Valid: true}
	}
	return nil
}

// Value implements [driver.Valuer].
func (j JSON[T]) Value() (driver.Value, error) {
	if !j.Valid {
		return nil, nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&j.V); err != nil {
		return nil, err
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// GormDataType lets a GORM model have a field of this type without a tag.
func (JSON[T]) GormDataType() string { return "json" }

// jsonValuer is a JSON of any type.
type jsonValuer interface{ isJSON() }

func (JSON[T]) isJSON() {}
