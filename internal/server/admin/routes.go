package admin

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/protocol/control"
)

// access says who may use a route.
type access uint8

const (
	anyone access = iota // It shows only figures.
	viewer               // It shows users or paths, so it needs the permission for a snapshot.
	actor                // It changes something. That needs the same permission and a POST, and is audited.
)

// A route is one of zooid's own commands on the admin port. Package control has the types of its JSON.
type route struct {
	access access
	// serve returns the answer, or nil if it has written the response itself.
	serve func(*Monitor, *call) (any, error)
}

func routes() map[string]route {
	return map[string]route{
		"members":  {anyone, (*Monitor).serveMembers},
		"history":  {anyone, (*Monitor).serveHistory},
		"top":      {viewer, (*Monitor).serveTop},
		"sessions": {viewer, (*Monitor).serveSessions},
		"slow":     {viewer, (*Monitor).serveSlow},
		"limits":   {viewer, (*Monitor).serveLimits},
		"txns":     {viewer, (*Monitor).serveTxns},
		"changes":  {viewer, (*Monitor).serveChanges},
		"kill":     {actor, (*Monitor).killSession},
		"limit":    {actor, (*Monitor).setLimit},
		"lift":     {actor, (*Monitor).liftLimit},
		"leader":   {actor, (*Monitor).moveLeader},
		"drain":    {actor, (*Monitor).drain},
		"undrain":  {actor, (*Monitor).undrain},
	}
}

func (m *Monitor) serveRoute(w http.ResponseWriter, r *http.Request, name string) {
	c := newCall(w, r)
	w.Header().Set(control.Header, "1")
	rt, known := routes()[name]
	answer, err := m.runRoute(c, rt, known)
	if rt.access == actor && m.Audit != nil {
		m.Audit.Admin(c.addr, c.ids, strings.TrimSpace(name+" "+c.subject), err == nil)
	}
	code := http.StatusOK
	if err != nil {
		code, answer = m.statusOf(err), control.Failure{Error: err.Error()}
	}
	if answer != nil {
		text, err := json.Marshal(answer)
		respondEncoded(w, code, append(text, '\n'), err)
	}
}

func (m *Monitor) runRoute(c *call, rt route, known bool) (any, error) {
	switch {
	case !known:
		return nil, refuse(http.StatusNotImplemented, "this release of zooid has no such route")
	case rt.access == actor && c.r.Method != http.MethodPost:
		return nil, refuse(http.StatusMethodNotAllowed, "use POST")
	case rt.access != anyone:
		// These are for incidents, so they must work without a quorum and with a full disk. The
		// root's ACL is then the last that this server has seen.
		if err := m.authorize(c, m.inLoop); err != nil {
			return nil, err
		}
	}
	return rt.serve(m, c)
}

// inLoop runs f in the event loop, or returns an error if the server has stopped.
func (m *Monitor) inLoop(f func()) error {
	var err error = httpError{http.StatusServiceUnavailable, errEnded}
	m.Turn(func() {
		err = nil
		f()
	})
	return err
}

// duration returns the request's parameter of that name, which must be from 0 to `most`.
func (c *call) duration(name string, most time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(c.r.URL.Query().Get(name))
	if err != nil || d < 0 || d > most {
		return 0, refuse(http.StatusBadRequest, "%s must be a duration such as 5s, of at most %v", name, most)
	}
	return d, nil
}

// id returns this server's id, or 0 if it is standalone.
func (m *Monitor) id() int64 {
	if m.standalone() {
		return 0
	}
	return m.Config.ID
}

// statusOf returns the HTTP status for an error, and counts it if it is a denial.
func (m *Monitor) statusOf(err error) int {
	refused, ok := errors.AsType[httpError](err)
	if !ok {
		return http.StatusInternalServerError
	}
	if refused.code == http.StatusUnauthorized || refused.code == http.StatusForbidden {
		m.denied.Add(1)
	}
	return refused.code
}

func (m *Monitor) serveMembers(*call) (any, error) {
	s := m.status()
	answer := control.Server{ID: m.id(), Role: s.mode(), Draining: s.Draining, TakesClients: s.TakesClients, Instance: instance(m.Started), Sessions: s.Clients.Sessions, Members: []control.Member{}}
	err := m.inLoop(func() {
		if m.standalone() {
			return
		}
		for _, member := range s.Zab.Membership.Members {
			host, _, _ := net.SplitHostPort(member.QuorumAddrs()[0])
			answer.Members = append(answer.Members, announcedBy(member.ID, host, m.Replica.AdminOf(member.ID)))
		}
	})
	return answer, err
}

func instance(started time.Time) string { return strconv.FormatInt(started.UnixNano(), 36) }

// Announcement returns what a server tells the other members of its admin port, which listens on the
// given address.
func Announcement(cfg *config.Config, address net.Addr, started time.Time) string {
	return (&url.URL{Host: address.String(), Path: cfg.Monitoring.CommandURL, Fragment: instance(started)}).String()
}

// announcedBy reads a member's Announcement. Commands send credentials to the result, and anybody may
// be able to reach the election port. So the host is always that of the member's server.N line, unless
// the port is on loopback.
func announcedBy(id int64, host, announcement string) control.Member {
	member := control.Member{ID: id, Host: host}
	if at, err := url.Parse(announcement); err == nil && at.Port() != "" {
		if config.IsLoopback(at.Hostname()) {
			host = at.Hostname()
		}
		member.Admin, member.Instance = net.JoinHostPort(host, at.Port())+at.EscapedPath(), at.Fragment
	}
	return member
}
