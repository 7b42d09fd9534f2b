package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/auth/secure"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A refusal is an error with an HTTP status.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

// A caller is one request for a command that moves the whole database.
type caller struct {
	w    http.ResponseWriter
	r    *http.Request
	addr netip.Addr
	ids  []wire.Identity
}

func (m *Monitor) serveTransfer(w http.ResponseWriter, r *http.Request, cmd command) {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	c := &caller{w: w, r: r, addr: remote.Addr().Unmap()}
	err := m.authorize(c)
	if err == nil {
		err = cmd.transfer(m, c)
	}
	if m.Audit != nil {
		m.Audit.Admin(c.addr, c.ids, cmd.name(), err == nil)
	}
	if err == nil {
		return
	}
	code := http.StatusInternalServerError
	if r, ok := errors.AsType[refusal](err); ok {
		code = r.code
	}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		m.denied.Add(1)
	}
	respondJSON(w, code, cmd.name(), failure("%v", err))
}

// authorize asks more than Apache does, which lets anyone in while / has its default ACL.
func (m *Monitor) authorize(c *caller) error {
	open := m.Config.Monitoring.OpenAdmin
	if fromWebPage(c.r, open) {
		return refuse(http.StatusForbidden, "another site's page may not use this command; call it directly, or through 127.0.0.1 under zooid.openAdmin")
	}
	policy, err := acl.NewPolicy(m.Config)
	if err != nil {
		return err
	}
	policy.Skip = false
	if c.r.Header.Get("Authorization") != "" || !open {
		if c.ids = identify(&policy, c); len(c.ids) == 0 {
			return refuse(http.StatusUnauthorized, "send Authorization: digest USER:PASSWORD, or ip, or x509 with a client certificate")
		}
	}
	var root wire.ACL
	if err := m.whileReady(func() {
		t, _ := m.Replica.Tree()
		root = t.ACL(t.Lookup([]byte("/")))
	}); err != nil {
		return err
	}
	// The first entry grants nothing. An empty list would grant everything.
	entries := []wire.ACLEntry{{}}
	for e := range root.Entries() {
		if e.Perms&wire.PermAll == wire.PermAll && (open || string(e.Scheme) != "world") {
			entries = append(entries, e)
		}
	}
	if !policy.Allows(wire.NewACL(entries...), wire.PermAll, c.ids) {
		return refuse(http.StatusForbidden, "this needs a super user, or an ACL entry on / that names the caller with cdrwa; world:anyone does not count")
	}
	return nil
}

func identify(policy *acl.Policy, c *caller) []wire.Identity {
	switch scheme, secret, _ := strings.Cut(c.r.Header.Get("Authorization"), " "); scheme {
	case "digest":
		ids, _ := policy.Authenticate([]byte(scheme), []byte(secret))
		return ids
	case "ip":
		return []wire.Identity{acl.AddressIdentity(c.addr)}
	case "x509":
		if subject, certified := secure.Caller(c.r.TLS); certified {
			return policy.Certified(subject)
		}
	}
	return nil
}

// fromWebPage reports whether a browser may have sent r for another site. Where
// no credentials are needed, a foreign Host is such a site that has pointed its
// own name at this machine.
func fromWebPage(r *http.Request, open bool) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	return site != "" && site != "none" && site != "same-origin" ||
		origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host ||
		open && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// whileReady runs f in a turn, if the tree is one that a quorum stands behind.
func (m *Monitor) whileReady(f func()) error {
	err := errEnded
	m.Turn(func() {
		if err = m.Replica.Ready(); err == nil {
			f()
		}
	})
	if err != nil {
		return refusal{http.StatusServiceUnavailable, err}
	}
	return nil
}

// A gate lets one transfer pass at a time, and after a success none for a while.
type gate struct {
	busy chan struct{} // holds a value during a transfer
	last time.Time
}

func (g *gate) pass(interval time.Duration, transfer func() error) error {
	// A caller can have the last byte of one transfer, and ask for the next, before the first has ended here.
	select {
	case g.busy <- struct{}{}:
	case <-time.After(time.Second):
		return refuse(http.StatusTooManyRequests, "this command is running already")
	}
	defer func() { <-g.busy }()
	if since := time.Since(g.last); since < interval {
		return refuse(http.StatusTooManyRequests, "try again in %v, or lower admin.rateLimiterIntervalInMS", (interval - since).Round(time.Second))
	}
	err := transfer()
	if err == nil {
		g.last = time.Now()
	}
	return err
}
