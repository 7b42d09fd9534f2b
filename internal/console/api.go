package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
)

// A route handles one API request, and returns the value to send as JSON.
type route func(context.Context, *http.Request) (any, error)

// An httpError is an error together with the HTTP status to send for it.
type httpError struct {
	status int
	reason string
}

func (r httpError) Error() string { return r.reason }

func (c *console) api(limit time.Duration, answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		err := c.authorize(r)
		if err != nil {
			reply(w, nil, err)
			return
		}
		select {
		case c.requests <- struct{}{}:
			defer func() { <-c.requests }()
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			body, err := answer(ctx, r)
			reply(w, body, err)
		default:
			reply(w, nil, httpError{http.StatusTooManyRequests, "the console is busy; try again"})
		}
	})
}

// scan wraps an API handler that is expensive for the servers, so that at most maxScans such
// requests run at once. Further requests wait.
func (c *console) scan(answer route) route {
	return func(ctx context.Context, r *http.Request) (any, error) {
		select {
		case c.scans <- struct{}{}:
			defer func() { <-c.scans }()
			return answer(ctx, r)
		case <-ctx.Done():
			return nil, httpError{http.StatusTooManyRequests, "other searches are running; try again"}
		}
	}
}

func reply(w http.ResponseWriter, body any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(statusOf(err))
		body = map[string]string{"error": explain(err)}
	}
	_ = json.NewEncoder(w).Encode(body) // fails if the browser has disconnected
}

// explain returns the text that the page shows for err. It replaces the errors of dialling
// and of deadlines, which tell a user nothing.
func explain(err error) string {
	if own, ok := errors.AsType[httpError](err); ok {
		return own.reason
	}
	if status := statusOf(err); status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout {
		return "No server answered in time."
	}
	return strings.TrimSuffix(err.Error(), ".") + "."
}

// writing wraps a route that changes nodes, so that each error says whether anything was written.
func writing(answer route) route {
	return func(ctx context.Context, r *http.Request) (any, error) {
		body, err := answer(ctx, r)
		if err == nil {
			return body, nil
		}
		outcome := "Nothing was written."
		if partial, ok := errors.AsType[partlyDeleted](err); ok {
			outcome = fmt.Sprintf("The deletion stopped after %d of the nodes. Look at the tree to see what is left.", partial.deleted)
		} else if errors.Is(err, client.ErrOutcomeUnknown) {
			outcome = "The change was sent, and may have been made or may still be. Look at the node before you try again."
		}
		return nil, httpError{statusOf(err), strings.TrimSuffix(explain(err), ".") + ". " + outcome}
	}
}

func statusOf(err error) int {
	if r, ok := errors.AsType[httpError](err); ok {
		return r.status
	}
	switch {
	// Test for ErrOutcomeUnknown first, because such an error also matches its cause.
	case errors.Is(err, client.ErrOutcomeUnknown):
		return http.StatusGatewayTimeout
	case errors.Is(err, client.ErrNoNode):
		return http.StatusNotFound
	case errors.Is(err, client.ErrBadVersion):
		return http.StatusConflict
	case errors.Is(err, client.ErrNoAuth), errors.Is(err, client.ErrAuthFailed), errors.Is(err, client.ErrAuthRequired):
		return http.StatusForbidden
	case errors.Is(err, client.ErrConnectionLost), errors.Is(err, client.ErrSessionExpired), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func decode(r *http.Request, into any) error {
	err := json.NewDecoder(r.Body).Decode(into)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return httpError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than %d MiB; use zooid set", maxBody>>20)}
	}
	return err
}

// hex formats a zxid or a session id as a string, because a JavaScript number cannot hold 64
// bits exactly.
func hex(id int64) string { return fmt.Sprintf("0x%x", uint64(id)) }
