package produce_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var expiredTicket = &login.Failure{Explained: sqlerr.Authentication.New("the ticket has expired").WithHint("run kinit")}

func fakeWithLogin(t *testing.T) *kfake.Cluster {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "pw"))
	kafkatest.WantNoError(t, err)
	t.Cleanup(fake.Close)
	return fake
}

func TestRowsAreNotWrittenWhenTheLoginFails(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		acks, want string
		atBroker   bool
	}{
		"no ticket":         {acks: "All", want: "run kinit"},
		"no ticket, Acks=1": {acks: "1", want: "run kinit"},
		"no ticket, Acks=0": {acks: "0", want: "run kinit"},
		"refused":           {acks: "All", want: "SASL authentication failed", atBroker: true},
		"refused, Acks=1":   {acks: "1", want: "SASL authentication failed", atBroker: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakeWithLogin(t)
			var failing atomic.Bool
			fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				fake.KeepControl()
				response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
				return response, nil, failing.Load()
			})
			mechanism := plain.Plain(func(context.Context) (plain.Auth, error) {
				if failing.Load() && !test.atBroker {
					return plain.Auth{}, expiredTicket
				}
				return plain.Auth{User: "me", Pass: "pw"}, nil
			})
			c := kafkatest.ClientFor(t, "Acks="+test.acks+";BootstrapServers="+fake.ListenAddrs()[0], kafka.Extras{SASL: mechanism})
			_, err := c.ShapeOf(t.Context(), "t")
			kafkatest.WantNoError(t, err)

			failing.Store(true)
			err = kafkatest.ProduceWith(c, kafkatest.RecordsFor("t", "a", "b")...)
			wantOutcome(t, err, nil, []int{0, 1}, nil)
			kafkatest.WantKind(t, err, sqlerr.Authentication, test.want)

			failing.Store(false)
			again := kafkatest.RecordsFor("t", "c")
			if err := kafkatest.ProduceWith(c, again...); err != nil || again[0].Offset > 0 {
				t.Errorf("the next write gave offset %d, %v", again[0].Offset, err)
			}
		})
	}
}

func TestARowWithALostReplyStaysUnknownWhenTheLoginFails(t *testing.T) {
	t.Parallel()
	fake := fakeWithLogin(t)
	var sent atomic.Bool
	fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		sent.Store(true)
		return nil, errors.New("hang up"), true
	})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var failures atomic.Int32
	mechanism := plain.Plain(func(context.Context) (plain.Auth, error) {
		if !sent.Load() {
			return plain.Auth{User: "me", Pass: "pw"}, nil
		}
		if failures.Add(1) == 5 {
			giveUp()
		}
		return plain.Auth{}, expiredTicket
	})
	c := kafkatest.ClientFor(t, "BootstrapServers="+fake.ListenAddrs()[0], kafka.Extras{SASL: mechanism})
	wantOutcome(t, c.Producer(c.Config.Writing, "").Produce(ctx, kafkatest.RecordsFor("t", "a")), nil, nil, []int{0})
}
