//nolint:staticcheck // The deprecated calls that return channels must keep working.
package suite

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
)

func outcomes(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial})
	g.losesReplies.Store(true)
	ctx, cancel := context.WithCancel(s.ctx)
	lost, abandoned, read := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go func() { read <- third(c.Get(s.ctx, "/")) }()
	c.CreateAsync(ctx, "/abandoned", nil, func(_ string, _ client.Stat, err error) { abandoned <- err })
	c.CreateAsync(s.ctx, "/lost", nil, func(_ string, _ client.Stat, err error) { lost <- err })
	s.await("the writes have arrived", func() bool { return s.exists("/lost") })
	cancel()
	err := next(s, abandoned)
	s.is(err, client.ErrOutcomeUnknown)
	s.is(err, context.Canceled)
	g.close()
	err = next(s, lost)
	s.is(err, client.ErrOutcomeUnknown)
	s.is(err, client.ErrConnectionLost)

	ctx, cancel = context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	err = third(c.Create(ctx, "/unsent", nil))
	s.failed(err, context.DeadlineExceeded)
	s.failed(err, client.ErrConnectionLost)
	g.open()
	s.ok(next(s, read))
	s.ok(third(c.Create(s.ctx, "/unsent", nil)))
}

// hold creates an ephemeral znode, and returns the context of a session lease. That context
// ends before the session that owns the znode can have expired.
func (s *scene) hold(c *client.Client, path string) context.Context {
	s.Helper()
	_, stat, err := c.Create(s.ctx, path, nil, client.Ephemeral())
	s.ok(err)
	held, release, err := c.Lease(s.ctx, stat.EphemeralOwner)
	s.ok(err)
	s.Cleanup(release)
	s.ok(s.c.Sync(s.ctx))
	return held
}

// wantLeaseEndsFirst disconnects a client by calling the function `cut`. It waits until another
// client sees the deletion of the ephemeral znode at path. By then the context `held` must have
// ended. That context is the disconnected client's session lease, which promises that its
// session is still alive.
func (s *scene) wantLeaseEndsFirst(held context.Context, path string, cut func()) {
	s.Helper()
	gone := s.watchAs(s.ctx, s.c, "get", path)
	s.ok(held.Err())
	cut()
	s.equal(next(s, gone).Type, client.Deleted)
	s.is(context.Cause(held), client.ErrConnectionLost)
}

func expiry(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial, SessionTimeout: brief, Digest: []client.Credentials{{User: "ann", Password: "s3cret"}}})
	old := c.Status().Session
	once, lasting := s.watchAs(s.ctx, c, "exists", "/later"), s.watch(c, "/later")
	s.wantLeaseEndsFirst(s.hold(c, "/mine"), "/mine", g.close)
	statuses := c.Statuses(s.ctx)
	drain(lasting)
	queued := make(chan error, 1)
	c.CreateAsync(s.ctx, "/stale", nil, func(_ string, _ client.Stat, err error) { queued <- err })
	g.open()
	s.failed(next(s, queued), client.ErrSessionExpired)
	for i, state := range []client.State{client.Disconnected, client.Expired, client.Connected} {
		status := next(s, statuses)
		s.equal([]any{status.State, status.Session == old}, []any{state, i < 2})
	}
	s.is(third(c.Lease(s.ctx, old)), client.ErrSessionExpired)
	s.ok(third(c.Create(s.ctx, "/later", nil)))
	s.wantEvents(once, "missed /later")
	s.wantEvents(lasting, "missed /later", "created /later")
	s.equal([]bool{s.exists("/stale"), s.knownAs(c, ann)}, []bool{false, true})
}

// leaseWithoutRights checks that a session lease, the time for which the client knows that its
// session is alive, is renewed even if the client may not read its root znode. The lease must
// outlast one session timeout. To let that much time pass, the test waits until another session
// with the same timeout has expired.
func leaseWithoutRights(s *scene) {
	g := &gate{}
	held := s.hold(s.connect(client.Options{SessionTimeout: 2 * brief}), "/mine")
	clock := s.hold(s.connect(client.Options{Dial: g.dial, SessionTimeout: 2 * brief}), "/clock")
	s.ok(second(s.c.SetACL(s.ctx, "/", worldMay(client.PermCreate), -1)))
	s.wantLeaseEndsFirst(clock, "/clock", g.close)
	s.ok(held.Err())
}

func leaseOnCutOffServer(s *scene, e Ensemble) {
	follower := (e.Leader() + 1) % len(e.Addrs)
	c := s.connectTo(e.Addrs[follower]+s.root, client.Options{SessionTimeout: brief})
	s.wantLeaseEndsFirst(s.hold(c, "/mine"), "/mine", func() { e.Isolate(follower) })
	e.Rejoin(follower)
	s.await("the client has a session again", func() bool { return c.Sync(s.ctx) == nil })
}

func closing(s *scene) {
	c := s.connect(client.Options{})
	held, watch, statuses := s.hold(c, "/mine"), s.watch(c, "/none"), c.Statuses(s.ctx)
	c.CreateAsync(s.ctx, "/last", nil, nil)
	s.ok(c.Close())
	s.ok(c.Close())
	s.is(context.Cause(held), client.ErrClosed)
	s.equal([]any{s.exists("/mine"), s.exists("/last"), next(s, watch)}, []any{false, true, client.Event{}})
	s.equal([]client.State{next(s, statuses).State, next(s, statuses).State}, []client.State{client.Connected, client.Closed})
	s.failed(c.Delete(s.ctx, "/last", -1), client.ErrClosed)
}

func spread(s *scene, e Ensemble) {
	used := map[string]bool{}
	s.await("each server has had a client", func() bool {
		c := s.connect(client.Options{})
		used[c.Status().Server] = true
		return c.Close() == nil && len(used) == len(e.Addrs)
	})
}

// failover checks that a client that is forced to reconnect again and again keeps its
// session and reads its own writes.
func failover(s *scene, e Ensemble) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial, SessionTimeout: patience})
	s.ok(third(c.Create(s.ctx, "/mine", nil, client.Ephemeral())))
	const rounds = 10
	for round := range rounds {
		written, err := c.Set(s.ctx, "/mine", nil, -1)
		for errors.Is(err, client.ErrConnectionLost) {
			written, err = c.Set(s.ctx, "/mine", nil, -1)
		}
		s.ok(err)
		if round == rounds-1 {
			e.Stop(slices.Index(e.Addrs, c.Status().Server))
		} else {
			g.close()
			g.open()
		}
		_, read, err := c.Get(s.ctx, "/mine")
		s.equal([]any{read, err}, []any{written, nil})
	}
}

func readOnly(s *scene, e Ensemble) {
	s.ok(s.c.Close())
	e.Sever(0)
	c := s.connect(client.Options{ReadOnly: true})
	s.awaitState(c, client.ConnectedReadOnly)
	s.ok(third(c.Get(s.ctx, "/")))
	s.failed(third(c.Create(s.ctx, "/a", nil)), client.ErrReadOnly)
	e.Rejoin(0)
	s.await("it can write", func() bool { return second(c.Set(s.ctx, "/", nil, -1)) == nil })
	s.equal(c.Status().State, client.Connected)
}
