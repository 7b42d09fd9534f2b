package suite

import (
	"context"
	"fmt"

	"github.com/zooid/zooid/client"
)

func (s *scene) wantEvent(w *client.Watcher, kind client.EventType, path string) {
	s.Helper()
	event, err := w.Next(s.ctx)
	s.ok(err)
	s.equal(event, client.Event{Type: kind, Path: path})
}

// Neither the context that opened a Watcher nor that of a Next ends it, and its end is an error.
func watchers(s *scene) {
	c := s.connect(client.Options{})
	s.create("/a")
	s.ok(c.Sync(s.ctx))
	opening, cancel := context.WithCancel(s.ctx)
	node, tree := s.opened(c.WatchNode(opening, "/a")), s.opened(c.WatchSubtree(opening, "/"))
	_, _, data, err := c.GetAndWatch(opening, "/a")
	s.ok(err)
	_, _, children, err := c.ChildrenAndWatch(opening, "/a")
	s.ok(err)
	_, _, absent, err := c.ExistsAndWatch(opening, "/a/b")
	s.ok(err)
	s.is(fourth(c.GetAndWatch(opening, "/none")), client.ErrNoNode)
	cancel()
	s.is(second(node.Next(opening)), context.Canceled)

	s.set("/a")
	s.create("/a/b")
	for _, w := range []*client.Watcher{node, tree, data} {
		s.wantEvent(w, client.DataChanged, "/a")
	}
	s.wantEvent(node, client.ChildrenChanged, "/a")
	s.wantEvent(children, client.ChildrenChanged, "/a")
	s.wantEvent(absent, client.Created, "/a/b")
	s.wantEvent(tree, client.Created, "/a/b")
	node.Close()
	statuses := c.WatchStatus()
	s.ok(c.Close())
	for _, w := range []*client.Watcher{node, data, children, absent} {
		s.is(second(w.Next(s.ctx)), client.ErrWatchEnded)
	}
	s.is(second(tree.Next(s.ctx)), client.ErrClosed)
	for err = nil; err == nil; {
		_, err = statuses.Next(s.ctx)
	}
	s.is(err, client.ErrClosed)
}

func trees(s *scene) {
	acl := []client.ACL{{Scheme: "world", ID: "anyone", Perms: client.PermAll &^ client.PermWrite}}
	path, err := s.c.CreateWithParents(s.ctx, "/a/b/", nil, client.Ephemeral(), client.Sequential(), client.WithACL(acl...))
	s.ok(err)
	s.equal(path, "/a/b/0000000000")
	got, stat, err := s.c.GetACL(s.ctx, "/a")
	s.ok(err)
	s.equal([]any{got, stat.EphemeralOwner}, []any{acl, int64(0)})
	s.is(second(s.c.CreateWithParents(s.ctx, "/a/b", nil)), client.ErrNodeExists)
	s.is(second(s.c.CreateWithParents(s.ctx, "a/b", nil)), client.ErrBadArguments)
	readOnly := client.WithACL(client.ACL{Scheme: "world", ID: "anyone", Perms: client.PermRead})
	s.is(second(s.c.CreateWithParents(s.ctx, "/x/y", nil, readOnly)), client.ErrNoAuth)
	s.equal(s.exists("/x"), false)

	// The subtree is wider than one batch of deletes, and has a leaf that may not be listed.
	ops := []client.Op{client.CreateOp("/a/hidden", nil, client.WithACL(client.ACL{Scheme: "world", ID: "anyone", Perms: client.PermWrite}))}
	for i := range 600 {
		ops = append(ops, client.CreateOp(fmt.Sprint("/a/", i), nil))
	}
	s.ok(second(s.c.Multi(s.ctx, ops...)))
	s.is(second(s.c.DeleteTree(s.ctx, "/")), client.ErrBadArguments)
	deleted, err := s.c.DeleteTree(s.ctx, "/a")
	s.ok(err)
	s.equal([]any{deleted, s.exists("/a")}, []any{604, false})
	s.is(second(s.c.DeleteTree(s.ctx, "/a")), client.ErrNoNode)
}

func settle(s *scene) {
	var g gate
	c := s.connect(client.Options{Dial: g.dial})
	g.losesReplies.Store(true)
	outcome := make(chan error, 1)
	go func() { outcome <- third(c.Create(s.ctx, "/a", nil)) }()
	s.await("the node exists", func() bool { return s.exists("/a") })
	g.close()
	s.is(next(s, outcome), client.ErrOutcomeUnknown)
	g.open()
	s.ok(c.Settle(s.ctx))
	s.ok(third(c.Get(s.ctx, "/a")))
}

// No call of a Session runs in the next session, whether it was queued, blocked or made later.
func oneSession(s *scene) {
	var g gate
	c := s.connect(client.Options{Dial: g.dial, SessionTimeout: brief})
	session, err := c.Session(s.ctx)
	s.ok(err)
	s.create("/data")
	s.ok(third(session.Create(s.ctx, "/mine", nil, client.Ephemeral())))
	// Otherwise a server that lags would make the node seem to have expired already.
	s.ok(s.c.Settle(s.ctx))
	tied, lasting := s.opened(session.WatchNode(s.ctx, "/none")), s.opened(c.WatchNode(s.ctx, "/none"))
	statuses := session.WatchStatus()
	g.close()
	s.awaitState(c, client.Disconnected)
	// Together these calls exceed the client's 16 MiB, so that some of them block.
	const calls = 24
	outcomes, big := make(chan error, calls), make([]byte, 1_000_000)
	for range calls {
		go func() { outcomes <- second(session.Set(s.ctx, "/data", big, client.AnyVersion)) }()
	}
	s.await("the session has expired", func() bool { return !s.exists("/mine") })
	g.open()
	for range calls {
		s.is(next(s, outcomes), client.ErrSessionExpired)
	}
	later, err := c.Session(s.ctx)
	s.ok(err)
	s.equal(later.ID() != session.ID(), true)
	s.is(second(session.Set(s.ctx, "/data", nil, client.AnyVersion)), client.ErrSessionExpired)
	s.is(second(session.Session(s.ctx)), client.ErrSessionExpired)
	s.is(second(tied.Next(s.ctx)), client.ErrSessionExpired)
	s.wantEvent(lasting, client.Missed, "/none")
	for err == nil {
		_, err = statuses.Next(s.ctx)
	}
	s.is(err, client.ErrSessionExpired)
	s.is(session.Close(), client.ErrBadArguments)
	s.ok(later.Settle(s.ctx))
	_, stat, err := later.Get(s.ctx, "/data")
	s.ok(err)
	s.equal(stat.Version, int32(0))
}

// opened returns the Watcher of a call that must succeed.
func (s *scene) opened(w *client.Watcher, err error) *client.Watcher {
	s.Helper()
	s.ok(err)
	return w
}
