package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/sasl/oauth"
)

type TokenSource = tokenSource

var NewTokenSource = newTokenSource

func (s *tokenSource) Auth(ctx context.Context) (oauth.Auth, error) { return s.auth(ctx) }

// Age makes the token a day older.
func (s *tokenSource) Age() { s.renew = s.renew.AddDate(0, 0, -1) }
