package probe

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
)

// A Poller assesses an ensemble as Survey does, but makes no writes, so it is cheap to use
// continuously. It remembers the membership, and so still knows the members when the listed
// servers are down. It is not safe for concurrent use.
type Poller struct {
	Addrs []string
	TLS   *tls.Config
	// Limit is how long a server gets for each answer.
	Limit time.Duration
	// Session returns a client that the caller keeps open, because opening one is a write.
	Session func(context.Context) (*client.Client, error)

	membership string
}

// Poll probes the servers once.
func (p *Poller) Poll(ctx context.Context) Ensemble {
	asker := prober{p.TLS, p.Limit}
	e := Ensemble{Members: asker.askAll(ctx, p.Addrs), Warnings: []string{}}
	inEnsemble := func(m Member) bool { return m.Role == "leader" || m.Role == "follower" || m.Role == "observer" }
	proven := slices.ContainsFunc(e.Members, inEnsemble) && p.readMembership(ctx)
	e.complete(ctx, asker, asker.findOthers(ctx, e.Members, p.membership))
	e.assess(p.membership, proven)
	return e
}

// readMembership refreshes the membership, and reports whether a sync got through to a leader.
func (p *Poller) readMembership(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, p.Limit)
	defer cancel()
	c, err := p.Session(ctx)
	if err != nil || c.Sync(ctx) != nil {
		return false
	}
	if text, _, err := c.Membership(ctx); err == nil {
		p.membership = text
	}
	return c.Status().State == client.Connected
}
