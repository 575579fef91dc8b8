//go:build cgo

package gateway

import (
	"errors"
	"testing"

	"github.com/kafkasql/kafkasql"
)

func TestNewGivesTheDriversErrors(t *testing.T) {
	_, err := New(kafkasql.Config{Properties: map[string]string{"Colour": "blue"}}, Options{})
	if e, ok := errors.AsType[*kafkasql.Error](err); !ok || e.Code != "42704" || !errors.Is(e, kafkasql.ErrUnknownProperty) {
		t.Errorf("got %v", err)
	}
}
