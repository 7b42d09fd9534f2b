package admin

import (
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

// An httpError is an error together with the HTTP status code to send for it.
type httpError struct {
	code int
	error
}

func (e httpError) Unwrap() error { return e.error }

func refuse(code int, format string, args ...any) error {
	return httpError{code, fmt.Errorf(format, args...)}
}

// A call is one HTTP request that may need permission.
type call struct {
	w    http.ResponseWriter
	r    *http.Request
	addr netip.Addr
	ids  []wire.Identity
	// subject says what a change is about, for the audit log.
	subject string
}

func newCall(w http.ResponseWriter, r *http.Request) *call {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	return &call{w: w, r: r, addr: remote.Addr().Unmap()}
}

// serveTransfer authorizes and runs the snapshot or the restore command, and audits the outcome.
func (m *Monitor) serveTransfer(w http.ResponseWriter, r *http.Request, cmd command) {
	c := newCall(w, r)
	err := m.authorize(c, m.whileReady)
	if err == nil {
		err = cmd.transfer(m, c)
	}
	if m.Audit != nil {
		m.Audit.Admin(c.addr, c.ids, cmd.name(), err == nil)
	}
	if err != nil {
		respondJSON(w, m.statusOf(err), cmd.name(), failure("%v", err))
	}
}

// authorize checks that the caller is a super user, or has all permissions in the ACL of the
// root znode. Unlike in Apache, a world:anyone entry counts only with zooid.openAdmin. Otherwise
// anyone could download or replace the data while the root has its default ACL. It reads that ACL
// through the callback `inLoop`.
func (m *Monitor) authorize(c *call, inLoop func(func()) error) error {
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
		c.ids = identify(&policy, c)
		if len(c.ids) == 0 {
			return refuse(http.StatusUnauthorized, "send Authorization: digest USER:PASSWORD, or ip, or x509 with a client certificate")
		}
	}
	var root wire.ACL
	if err := inLoop(func() {
		t, _ := m.Replica.Tree()
		root = t.ACL(t.Lookup([]byte("/")))
	}); err != nil {
		return err
	}
	// Start with an entry that grants nothing, because an empty ACL would grant everything.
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

func identify(policy *acl.Policy, c *call) []wire.Identity {
	switch scheme, secret, _ := strings.Cut(c.r.Header.Get("Authorization"), " "); scheme {
	case "digest":
		ids, _ := policy.Authenticate([]byte(scheme), []byte(secret))
		return ids
	case "ip":
		return []wire.Identity{acl.AddressIdentity(c.addr)}
	case "x509":
		if subject, certified := secure.ClientSubject(c.r.TLS); certified {
			return policy.Certified(subject)
		}
	}
	return nil
}

// fromWebPage reports whether a browser may have sent r on behalf of another web site. The
// parameter `open` is the setting zooid.openAdmin, under which no credentials are needed. If it
// is true, a request whose Host header is not a loopback host is suspect too. It may come from a
// site that has pointed its own name at this machine (DNS rebinding).
func fromWebPage(r *http.Request, open bool) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	return site != "" && site != "none" && site != "same-origin" ||
		origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host ||
		open && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// whileReady runs f in the event loop if this server is in a quorum, has caught up and may answer
// clients, so that f sees a tree that a quorum has confirmed. Otherwise it returns an error with
// the status 503.
func (m *Monitor) whileReady(f func()) error {
	err := errEnded
	m.Turn(func() {
		if err = m.Replica.Ready(); err == nil {
			f()
		}
	})
	if err != nil {
		return httpError{http.StatusServiceUnavailable, err}
	}
	return nil
}

// A transferLimiter lets one snapshot or restore run at a time, and enforces a pause after
// each one that succeeds.
type transferLimiter struct {
	busy chan struct{} // holds a value during a transfer
	last time.Time     // when the last successful transfer ended
}

// run calls the callback `transfer`. It refuses instead if another transfer is running, or if
// the last successful one ended less than `interval` ago.
func (g *transferLimiter) run(interval time.Duration, transfer func() error) error {
	// Wait briefly rather than refuse at once. A client can receive the last byte of one
	// transfer, and request the next, before the first handler has returned.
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
