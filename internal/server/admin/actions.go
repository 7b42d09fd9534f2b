package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/control"
)

// This file has the routes with which an operator acts on the ensemble.

const (
	// commitLimit is how long a change may take to commit before its outcome is reported as unknown.
	commitLimit = 10 * time.Second
	maxDrain    = time.Hour
	maxBody     = 16 << 10
)

// act calls `start` in the event loop. If that succeeds, act waits for the callback that it gave to
// start, and logs the change. The parameter `what` becomes an event, so it must name no user or znode.
func (m *Monitor) act(c *call, what string, start func(done func()) error) (any, error) {
	finished := make(chan struct{})
	var err error
	if stopped := m.inLoop(func() { err = start(func() { close(finished) }) }); stopped != nil {
		return nil, stopped
	}
	switch {
	case errors.Is(err, zab.ErrNotLeader):
		return nil, httpError{http.StatusMisdirectedRequest, err}
	case errors.Is(err, replica.ErrNoSession), errors.Is(err, limit.ErrNotSet):
		return nil, httpError{http.StatusNotFound, err}
	case errors.As(err, new(httpError)):
		return nil, err
	case err != nil:
		return nil, httpError{http.StatusConflict, err}
	}
	m.Log.Info(what, eventKey, "operator")
	m.Log.Info("an operator's request", "to", what, "subject", c.subject, "client", c.addr, "user", acl.Users(c.ids))
	select {
	case <-finished:
		return struct{}{}, nil
	case <-time.After(commitLimit):
		return nil, refuse(http.StatusGatewayTimeout, "no quorum confirmed the change within %v, so it may or may not take effect", commitLimit)
	}
}

// actAtOnce is act for a change that nothing has to commit.
func (m *Monitor) actAtOnce(c *call, what string, change func() error) (any, error) {
	return m.act(c, what, func(done func()) error {
		done()
		return change()
	})
}

func (m *Monitor) killSession(c *call) (any, error) {
	id, err := control.ParseID(c.r.URL.Query().Get("session"))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "session: %v", err)
	}
	c.subject = control.FormatID(id)
	return m.act(c, "kill a session", func(done func()) error { return m.Replica.Kill(id, done) })
}

func (m *Monitor) serveLimits(*call) (any, error) {
	var rules []limit.Rule
	var unreadable error
	if err := m.inLoop(func() { rules, unreadable = m.Replica.Limits() }); err != nil {
		return nil, err
	}
	list := []control.Limit{}
	for _, r := range rules {
		list = append(list, control.Limit{
			Kind: string(r.Kind), Target: r.Target, Requests: r.Requests, Bytes: r.Bytes, Ban: r.Ban, Delayed: m.Replica.Hub().Delayed(r),
		})
	}
	return list, unreadable
}

func (m *Monitor) setLimit(c *call) (any, error) { return m.changeLimits(c, "set a limit", limit.Put) }
func (m *Monitor) liftLimit(c *call) (any, error) {
	return m.changeLimits(c, "lift a limit", limit.Lift)
}

func (m *Monitor) changeLimits(c *call, what string, change func([]limit.Rule, limit.Rule) ([]limit.Rule, error)) (any, error) {
	var l control.Limit
	body := json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, maxBody))
	body.DisallowUnknownFields()
	if err := body.Decode(&l); err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not the JSON of a limit: %v", err)
	}
	rule := limit.Rule{Kind: limit.Kind(l.Kind), Target: l.Target, Requests: l.Requests, Bytes: l.Bytes, Ban: l.Ban}
	c.subject = rule.String()
	return m.act(c, what, func(done func()) error {
		return m.Replica.ChangeLimits(func(rules []limit.Rule) ([]limit.Rule, error) {
			rules, err := change(rules, rule)
			if err != nil {
				return nil, httpError{http.StatusBadRequest, err}
			}
			return rules, nil
		}, done)
	})
}

// moveLeader only begins the move. The caller finds out from the members how it has ended.
func (m *Monitor) moveLeader(c *call) (any, error) {
	id, err := strconv.ParseInt(c.r.URL.Query().Get("id"), 10, 64)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "id must be the number of a server")
	}
	c.subject = fmt.Sprint(id)
	return m.actAtOnce(c, fmt.Sprint("make server ", id, " the leader"), func() error { return m.Replica.TransferLeadership(id) })
}

func (m *Monitor) drain(c *call) (any, error) {
	over, err := c.duration("over", maxDrain)
	if err != nil {
		return nil, err
	}
	c.subject = over.String()
	return m.actAtOnce(c, "drain this server", func() error { return m.Replica.Drain(over) })
}

func (m *Monitor) undrain(c *call) (any, error) {
	return m.actAtOnce(c, "accept clients again", func() error { m.Replica.EndDrain(); return nil })
}
