package conn

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// maxBeforeAuth is the longest frame from a client that must authenticate and has not
	// done so yet. It leaves room for one SASL token.
	maxBeforeAuth = sasl.MaxToken + 1<<10
	// maxIdentityBytes limits the total length of one connection's identities.
	maxIdentityBytes = 64 << 10
)

// Auth says how clients may authenticate, and whether they have to.
type Auth struct {
	// Accept begins a SASL exchange with a client. It is nil on a server without SASL.
	Accept func() sasl.Acceptor
	// Name maps the user who completed a SASL exchange to the name that ACLs know it by.
	Name func(user string) string
	// Required lists authentication schemes. If it is not empty, a client must have an
	// identity in one of them before it may send any other request.
	Required []string
	// AllowFailed keeps a connection open after its SASL exchange has failed. It has no
	// effect if Required lists sasl.
	AllowFailed bool
}

// An authenticator handles a connection's auth and SASL requests, and keeps the
// identities that the client has proved.
type authenticator struct {
	conn *Conn
	// identities is only ever appended to. So each request can keep the slice as it was
	// when the request arrived, without a copy.
	identities []wire.Identity
	// exchange is the SASL exchange, or nil before it begins. It is never replaced, so a
	// connection gets only one guess at a password.
	exchange sasl.Acceptor
	// certified means that the client presented a valid TLS certificate.
	certified bool
	// user names the identities for an operator. It is empty until the client has logged in.
	user string
}

// Certified gives the connection the identities of a verified client certificate. Call it
// before the first Feed.
func (c *Conn) Certified(subject string) {
	c.mu.Lock()
	defer c.unlock()
	c.auth.certified = true
	c.auth.add(c.hub.opts.Policy.Certified(subject))
}

// check looks at each request as it arrives. It decides the outcome of auth and SASL
// requests, and refuses any other request while a required identity is missing.
//
// A new identity takes effect here, and not when its reply is sent. The writes that
// follow an auth request are forwarded to the leader at once, and must already carry the
// new identity.
func (a *authenticator) check(req *request) {
	switch {
	case req.op == wire.OpAuth:
		a.conn.reader.spent += authWork
		a.addAuth(req)
	case req.op == wire.OpSASL:
		a.conn.reader.spent += authWork
		a.stepSASL(req)
	case a.required():
		req.route, req.body, req.code, req.last = decided, nil, wire.AuthRequired, true
		a.failed("it sent a request before it authenticated with " + strings.Join(a.conn.hub.opts.Auth.Required, " or ") +
			", which this server requires")
	}
}

// required reports whether the client still has to authenticate before it is served.
func (a *authenticator) required() bool {
	schemes := a.conn.hub.opts.Auth.Required
	return len(schemes) > 0 &&
		!slices.ContainsFunc(a.identities, func(id wire.Identity) bool { return slices.Contains(schemes, id.Scheme) })
}

// failed counts and reports a failure. The caller decides whether the connection closes.
func (a *authenticator) failed(detail string) {
	h := a.conn.hub
	h.stats.authFailures.Add(1)
	h.opts.Refused(a.conn.addr, refusal.Auth, detail)
}

// addAuth handles an auth request, which names a scheme and gives a credential for it.
func (a *authenticator) addAuth(req *request) {
	policy, r := a.conn.hub.opts.Policy, wire.NewReader(req.body)
	r.Int()
	scheme, secret := r.Buf(), r.Buf()
	req.route, req.body = decided, nil
	ids, ok := policy.Authenticate(scheme, secret)
	switch {
	case r.Err() != nil:
		a.conn.refuse(refusal.Auth, "a malformed auth request")
	case policy.OtherEnsemble(scheme, secret):
		// Close without a reply, so that the client tries its next server. A reply of
		// AuthFailed would make it give up for good.
		a.failed("it asked for an ensemble that ensembleAuthName does not list")
		a.conn.abort()
	case ok, string(scheme) == acl.SchemeX509 && a.certified:
		a.add(ids)
	default:
		req.code, req.last = wire.AuthFailed, true
		a.failed("its auth request named a scheme that is unknown, switched off, or not proved that way")
	}
}

// stepSASL passes the client's token to the SASL exchange. It replaces req.body with the
// token to send back.
func (a *authenticator) stepSASL(req *request) {
	opts, r := &a.conn.hub.opts, wire.NewReader(req.body)
	token := r.Buf()
	req.route, req.body = decided, nil
	if opts.Auth.Accept == nil {
		return
	}
	if token == nil || len(token) > sasl.MaxToken {
		a.failed("its SASL request had no token, or one of more than 64 KiB")
		a.conn.abort()
		return
	}
	if a.exchange == nil {
		a.exchange = opts.Auth.Accept()
	}
	reply, done, err := a.exchange.Step(token)
	switch required := slices.Contains(opts.Auth.Required, acl.SchemeSASL); {
	case done:
		a.add(opts.Policy.LoggedIn(opts.Auth.Name(a.exchange.User())))
	case err == nil:
	case opts.Auth.AllowFailed && !required:
		a.failed("SASL failed, though allowSaslFailedClients keeps this connection open: " + err.Error())
	default:
		req.code, req.last = wire.AuthFailed, true
		if required {
			req.code = wire.AuthRequired
		}
		a.failed("SASL failed: " + err.Error())
	}
	req.body = reply
}

func (a *authenticator) add(ids []wire.Identity) {
	before := len(a.identities)
	for _, id := range ids {
		if !slices.Contains(a.identities, id) {
			a.identities = append(a.identities, id)
		}
	}
	if len(a.identities) == before {
		return
	}
	a.user, a.conn.throttle.banned = acl.Users(a.identities), a.conn.isBanned()
	if identityBytes(a.identities) > maxIdentityBytes {
		a.conn.refuse(refusal.TooLarge, "more than 64 KiB of identities")
	}
}

func identityBytes(ids []wire.Identity) (size int) {
	for _, id := range ids {
		size += len(id.Scheme) + len(id.ID)
	}
	return size
}
