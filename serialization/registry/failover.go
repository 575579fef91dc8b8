package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/login"
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second
	// roundsWhenAbsent keeps a wrong address from taking the whole Timeout to show.
	roundsWhenAbsent = 3
)

// get reads the JSON at a path. It tries each address in turn, from the one that
// answered last, and goes round again after a pause while the failure may pass.
func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return getFrom[T](ctx, c, c.apis, path)
}

// getFrom is get for one of the registry's APIs.
func getFrom[T any](ctx context.Context, c *Client, apis []*sr.Client, path string) (answer T, err error) {
	if err := c.prepare(); err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var passing, lasting error
	for round, pause := 1, firstPause; ; round, pause = round+1, min(2*pause, longestPause) {
		first, retry := int(c.preferred.Load()), false
		for step := range apis {
			i := (first + step) % len(apis)
			answer, err = try[T](ctx, apis[i], path, c.timeout/time.Duration(len(apis)))
			switch {
			case err == nil || final(err):
				c.preferred.Store(int32(i))
				c.reached.Store(true)
				return answer, err
			case ctx.Err() != nil:
				return answer, cmp.Or(passing, lasting, err)
			case !mayPass(err):
				lasting = err
			default:
				absent := !c.reached.Load() && nobodyThere(err)
				passing, retry = err, retry || !absent || round < roundsWhenAbsent
			}
		}
		if !retry {
			return answer, cmp.Or(lasting, passing)
		}
		select {
		case <-time.After(pause - rand.N(pause/4)):
		case <-ctx.Done():
			return answer, passing
		}
	}
}

// try gives one address its share of the time, so that a silent one leaves the
// others theirs.
func try[T any](ctx context.Context, api *sr.Client, path string, share time.Duration) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, share)
	defer cancel()
	err = api.Do(ctx, http.MethodGet, path, nil, &answer)
	return answer, err
}

// status returns the HTTP status of a failed request, or 0 if it got none.
func status(err error) int {
	if e, ok := errors.AsType[*sr.ResponseError](err); ok {
		return e.StatusCode
	}
	return 0
}

// final reports a refusal that every address of the registry would repeat.
func final(err error) bool {
	return notFound(err) || status(err) == http.StatusUnauthorized || status(err) == http.StatusForbidden
}

func mayPass(err error) bool {
	if noToken, ok := errors.AsType[*login.Failure](err); ok {
		return noToken.MayPass
	}
	if code := status(err); code != 0 {
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	// Not net.Error, which every failed request is, whatever its cause.
	op, network := errors.AsType[*net.OpError](err)
	if network && op.Op == "remote error" { // the server turned the TLS handshake down
		return false
	}
	return network || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func nobodyThere(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound || errors.Is(err, syscall.ECONNREFUSED)
}
