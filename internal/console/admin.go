package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/remote"
)

// discoveryCacheTime is how long the console relies on what it has found out about the admin ports.
const discoveryCacheTime = 2 * time.Second

// A discovery is what the console knows of the admin ports.
type discovery struct {
	shared[*remote.Ensemble]
	// known is the last ensemble that was found. It leads to the other members while the given
	// ones are down.
	known *remote.Ensemble
}

// adminPorts returns the members' admin ports. The result is the caller's own copy, because a
// change updates it while it looks for the leader.
func (c *console) adminPorts(ctx context.Context) (*remote.Ensemble, error) {
	if len(c.Admins) == 0 {
		return nil, httpError{http.StatusNotImplemented, "The console knows no admin port. Name one with --admin."}
	}
	d := &c.discovery
	found, err := d.get(ctx, discoveryCacheTime, func(ctx context.Context) (*remote.Ensemble, error) {
		e, err := remote.Discover(ctx, c.Admins)
		if errors.Is(err, client.ErrConnectionLost) && d.known != nil {
			if others, again := d.known.Rediscover(ctx); again == nil {
				e, err = others, nil
			}
		}
		d.known = cmp.Or(e, d.known)
		return e, err
	})
	if err != nil {
		return nil, adminError(err)
	}
	own := *found
	return &own, nil
}

// askAdmin asks the admin ports a question whose answer all pages share for the time maxAge.
func askAdmin[T any](ctx context.Context, c *console, s *shared[T], maxAge time.Duration, ask func(*remote.Ensemble, context.Context) (T, error)) (T, error) {
	return s.get(ctx, maxAge, func(ctx context.Context) (answer T, err error) {
		e, err := c.adminPorts(ctx)
		if err != nil {
			return answer, err
		}
		if answer, err = ask(e, ctx); err != nil {
			return answer, adminError(err)
		}
		return answer, nil
	})
}

// adminError gives the failure of an admin port its HTTP status, and says what to do about it.
func adminError(err error) httpError {
	status, advice := http.StatusBadGateway, ""
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		status = http.StatusGatewayTimeout
	case errors.Is(err, client.ErrNoAuth):
		status = http.StatusForbidden
	case errors.Is(err, remote.ErrUnsupported):
		status, advice = http.StatusNotImplemented, " This needs servers that run this version of zooid."
	case errors.Is(err, remote.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, remote.ErrRefused):
		status = http.StatusConflict
	case errors.Is(err, client.ErrBadArguments):
		status = http.StatusBadRequest
	case errors.Is(err, client.ErrConnectionLost):
		advice = " Check that the servers run, and that admin.enableServer is not false."
	}
	return httpError{status, strings.ReplaceAll(err.Error(), "\n", "; ") + "." + advice}
}
