package conn

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// maxUnproven limits a frame from a client that has yet to prove a required identity.
const maxUnproven = sasl.MaxToken + 1<<10

// Auth is how a server's clients must and may prove who they are.
type Auth struct {
	// Accept begins a SASL exchange. It is nil on a server without SASL.
	Accept func() sasl.Acceptor
	// Name turns the user of a finished exchange into the id of its identity.
	Name func(user string) string
	// Required lists schemes. Unless it is empty, a client needs an identity of one.
	Required []string
	// AllowFailed keeps a client whose SASL exchange fails, unless sasl is required.
	AllowFailed bool
}

// authState is how far one connection has come with that.
type authState struct {
	// exchange stays when it has ended, so a connection gets one guess at a password.
	exchange  sasl.Acceptor
	certified bool
}

// AuthFailures counts the clients that failed to authenticate, or lacked a
// required identity. It is for any goroutine.
func (h *Hub) AuthFailures() int64 { return h.authFailures.Load() }

// Certified adds the identities of a verified client certificate. It precedes any Feed.
func (c *Conn) Certified(subject string) {
	c.mu.Lock()
	defer c.unlock()
	c.auth.certified = true
	c.identify(c.hub.opts.Policy.Certified(subject))
}

// screen sees each request as it arrives, and may decide its answer. Identities
// take effect here, because the writes behind them are forwarded without waiting.
func (c *Conn) screen(req *request) {
	switch {
	case req.op == wire.OpAuth:
		c.authenticate(req)
	case req.op == wire.OpSASL:
		c.exchangeToken(req)
	case c.unproven():
		req.route, req.body, req.code, req.last = refused, nil, wire.AuthRequired, true
		c.authFailed("it sent a request before it authenticated with " + strings.Join(c.hub.opts.Auth.Required, " or ") +
			", which this server requires")
	}
}

// unproven reports whether the connection lacks a required identity.
func (c *Conn) unproven() bool {
	required := c.hub.opts.Auth.Required
	return len(required) > 0 &&
		!slices.ContainsFunc(c.identities, func(id wire.Identity) bool { return slices.Contains(required, id.Scheme) })
}

func (c *Conn) authFailed(why string) {
	c.hub.authFailures.Add(1)
	c.hub.opts.Refused(c.addr, refusal.Auth, why)
}

func (c *Conn) authenticate(req *request) {
	policy, r := c.hub.opts.Policy, wire.NewReader(req.body)
	r.Int()
	scheme, secret := r.Buf(), r.Buf()
	req.route, req.body = refused, nil
	ids, ok := policy.Authenticate(scheme, secret)
	switch {
	case r.Err() != nil:
		c.refuse(refusal.Auth, "a malformed auth request")
	case policy.OtherEnsemble(scheme, secret):
		// With no reply the client tries its next server, where AuthFailed would end it.
		c.authFailed("it asked for an ensemble that ensembleAuthName does not list")
		c.abort()
	case ok, string(scheme) == acl.SchemeX509 && c.auth.certified:
		c.identify(ids)
	default:
		req.code, req.last = wire.AuthFailed, true
		c.authFailed("its auth request named a scheme that is unknown, switched off, or not proved that way")
	}
}

// exchangeToken leaves the token of the reply in req.body.
func (c *Conn) exchangeToken(req *request) {
	auth, r := &c.hub.opts.Auth, wire.NewReader(req.body)
	token := r.Buf()
	req.route, req.body = refused, nil
	if auth.Accept == nil {
		return
	}
	if token == nil || len(token) > sasl.MaxToken {
		c.authFailed("its SASL request had no token, or one of more than 64 KiB")
		c.abort()
		return
	}
	if c.auth.exchange == nil {
		c.auth.exchange = auth.Accept()
	}
	reply, done, err := c.auth.exchange.Step(token)
	switch required := slices.Contains(auth.Required, acl.SchemeSASL); {
	case done:
		c.identify(c.hub.opts.Policy.LoggedIn(auth.Name(c.auth.exchange.User())))
	case err == nil:
	case auth.AllowFailed && !required:
		c.authFailed("SASL failed, though allowSaslFailedClients keeps this connection open: " + err.Error())
	default:
		if req.code, req.last = wire.AuthFailed, true; required {
			req.code = wire.AuthRequired
		}
		c.authFailed("SASL failed: " + err.Error())
	}
	req.body = reply
}

func (c *Conn) identify(ids []wire.Identity) {
	for _, id := range ids {
		if !slices.Contains(c.identities, id) {
			c.identities = append(c.identities, id)
		}
	}
	size := 0
	for _, id := range c.identities {
		size += len(id.Scheme) + len(id.ID)
	}
	if size > maxIdentityLen {
		c.refuse(refusal.TooLarge, "more than 64 KiB of identities")
	}
}
