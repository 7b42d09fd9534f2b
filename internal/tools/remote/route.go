package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
)

// maxRouteAnswer leaves room for a list of a million sessions.
const maxRouteAnswer = 256 << 20

// These errors, and some of package client, are matched by the errors for a server's refusals.
var (
	// ErrUnsupported means that the server is Apache ZooKeeper, or an older zooid.
	ErrUnsupported = errors.New("the server lacks this route")
	// ErrNotFound means that there is no such session or limit.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that the ensemble's state does not allow the change.
	ErrRefused   = errors.New("refused")
	errNotLeader = errors.New("not the leader")
)

// A route is a request to one of zooid's own routes.
type route struct {
	name  string
	query url.Values
	// change is the body of a POST, or nil for a GET.
	change any
	// public means that no credentials are sent.
	public bool
}

// call makes the request, and decodes the answer into the value that `answer` points to.
func (a Admin) call(ctx context.Context, r route, answer any) error {
	resp, err := a.open(ctx, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxRouteAnswer)).Decode(answer); err != nil {
		return failure{client.ErrConnectionLost, fmt.Errorf("reading the answer of %s: %w", a.URL, err)}
	}
	return nil
}

// open makes the request, and returns the response if it has succeeded.
func (a Admin) open(ctx context.Context, r route) (*http.Response, error) {
	req := request{method: http.MethodGet, command: control.Prefix + r.name, query: r.query}
	if !r.public {
		req.authorization = a.authorization()
	}
	if r.change != nil {
		body, err := json.Marshal(r.change)
		if err != nil {
			return nil, failure{client.ErrBadArguments, err}
		}
		req.method, req.body = http.MethodPost, bytes.NewReader(body)
	}
	resp, err := a.do(ctx, req)
	if err != nil {
		return nil, err
	}
	// Apache answers an unknown command with the status 200.
	own := resp.Header.Get(control.Header) != ""
	if own && resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer resp.Body.Close()
	answer := answerOf(resp)
	switch {
	case own:
		return nil, a.refusal(resp.StatusCode, answer.Error)
	case answer.Command != "" || answer.Error != "":
		return nil, failure{ErrUnsupported, fmt.Errorf("%s is Apache ZooKeeper or an older zooid, which cannot do this", a.URL)}
	}
	err = fmt.Errorf("%s answers %q, and not as zooid's admin port does", a.URL, resp.Status)
	return nil, failure{ErrUnsupported, a.withFlagAdvice(err, "check --admin, and --tls")}
}

func (a Admin) refusal(status int, reason string) error {
	err := errors.New(reason)
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return a.denied(err)
	}
	return failure{map[int]error{
		http.StatusBadRequest:         client.ErrBadArguments,
		http.StatusNotFound:           ErrNotFound,
		http.StatusGone:               ErrGone,
		http.StatusConflict:           ErrRefused,
		http.StatusMisdirectedRequest: errNotLeader,
		http.StatusNotImplemented:     ErrUnsupported,
		http.StatusServiceUnavailable: client.ErrConnectionLost,
		http.StatusGatewayTimeout:     client.ErrOutcomeUnknown,
	}[status], err}
}
