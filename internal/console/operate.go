package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/remote"
)

func (c *console) killSession(ctx context.Context, r *http.Request) (any, error) {
	var body struct{ ID string }
	if err := decode(r, &body); err != nil {
		return nil, notChanged(err)
	}
	id, err := control.ParseID(body.ID)
	if err != nil {
		return nil, notChanged(fmt.Errorf("that is not a session's id; %w", err))
	}
	e, err := c.adminPorts(ctx)
	if err != nil {
		return nil, notChanged(err)
	}
	return nil, outcome(e.Kill(ctx, id))
}

// changeLimit returns a route that sets or lifts a limit. Its answer names the members that may
// not apply limits.
func (c *console) changeLimit(change func(*remote.Ensemble, context.Context, control.Limit) error) route {
	return func(ctx context.Context, r *http.Request) (any, error) {
		var limit control.Limit
		if err := decode(r, &limit); err != nil {
			return nil, notChanged(err)
		}
		e, err := c.adminPorts(ctx)
		if err != nil {
			return nil, notChanged(err)
		}
		err = change(e, ctx, limit)
		doubtful := []remote.Missing{}
		for _, m := range e.Members {
			if errors.Is(m.Err, remote.ErrUnsupported) {
				doubtful = append(doubtful, remote.Missing{Server: m.ID, Error: m.Err.Error()})
			}
		}
		return doubtful, outcome(err)
	}
}

func notChanged(err error) error {
	return httpError{statusOf(err), strings.TrimSuffix(explain(err), ".") + ". Nothing was changed."}
}

// outcome adds to the error of a change whether it was made. Only a known refusal proves that it was not.
func outcome(err error) error {
	if err == nil {
		return nil
	}
	refusals := []error{client.ErrNoAuth, client.ErrBadArguments, client.ErrConnectionLost, remote.ErrUnsupported, remote.ErrNotFound, remote.ErrRefused}
	failure := adminError(err)
	if !errors.Is(err, client.ErrOutcomeUnknown) && slices.ContainsFunc(refusals, func(kind error) bool { return errors.Is(err, kind) }) {
		return notChanged(failure)
	}
	failure.reason += " The change may have been made, or may still be. Look at the list before you try again."
	return failure
}
