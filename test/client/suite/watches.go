//nolint:staticcheck // The deprecated calls that return channels must keep working.
package suite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
)

type events = <-chan client.Event

func (s *scene) watch(c *client.Client, path string) events { return s.watchAs(s.ctx, c, "node", path) }
func (s *scene) tree(c *client.Client, path string) events  { return s.watchAs(s.ctx, c, "tree", path) }

func (s *scene) watchAs(ctx context.Context, c *client.Client, kind, path string) (ch events) {
	s.Helper()
	var err error
	switch kind {
	case "get":
		_, _, ch, err = c.GetW(ctx, path)
	case "exists":
		_, _, ch, err = c.ExistsW(ctx, path)
	case "children":
		_, _, ch, err = c.ChildrenW(ctx, path)
	case "node":
		ch, err = c.Watch(ctx, path)
	default:
		ch, err = c.WatchTree(ctx, path)
	}
	s.ok(err)
	return ch
}

// drain takes the events that are in the channel now.
func drain(ch events) (got []string) {
	for len(ch) > 0 {
		e := <-ch
		got = append(got, fmt.Sprint(e.Type, " ", e.Path))
	}
	return got
}

func (s *scene) wantEvents(ch events, want ...string) { s.Helper(); s.equal(drain(ch), want) }

func oneShots(s *scene) {
	born := s.watchAs(s.ctx, s.c, "exists", "/a")
	s.create("/a")
	s.wantEvents(born, "created /a")
	_, open := <-born
	s.equal(open, false)

	ctx, cancel := context.WithCancel(s.ctx)
	dropped, data, list := s.watchAs(ctx, s.c, "get", "/a"), s.watchAs(s.ctx, s.c, "get", "/a"), s.watchAs(s.ctx, s.c, "children", "/a")
	cancel()
	s.equal(next(s, dropped), client.Event{})
	s.set("/a")
	s.wantEvents(data, "data changed /a")
	s.wantEvents(list)
	s.create("/a/b")
	s.wantEvents(list, "children changed /a")
}

func lastingWatches(s *scene) {
	node, tree := s.watch(s.c, "/a"), s.tree(s.c, "/")
	s.create("/a", "/a/b")
	s.set("/a")
	s.ok(second(s.c.Multi(s.ctx, client.DeleteOp("/a/b", -1), client.DeleteOp("/a", -1))))
	s.wantEvents(node, "created /a", "children changed /a", "data changed /a", "children changed /a", "deleted /a")
	s.wantEvents(tree, "created /a", "created /a/b", "data changed /a", "deleted /a/b", "deleted /a")
}

// kindsOnOnePath sets three watches on one path, in every sequence of watch kinds, and
// checks that each watch gets its own events. It repeats each sequence with one watch
// cancelled, either right after that watch is set or after all three are set.
func kindsOnOnePath(s *scene) {
	kinds := []string{"get", "children", "node", "tree"}
	for n := range 64 * 6 {
		path, three, gone := fmt.Sprint("/", n), []string{kinds[n&3], kinds[n>>2&3], kinds[n>>4&3]}, n>>6&3
		s.create(path)
		ctx, cancel := context.WithCancel(s.ctx)
		var chans []events
		for i, kind := range three {
			if i == gone {
				chans = append(chans, s.watchAs(ctx, s.c, kind, path))
				if n>>8 > 0 {
					s.end(cancel, chans[i])
				}
			} else {
				chans = append(chans, s.watchAs(s.ctx, s.c, kind, path))
			}
		}
		cancel()
		if gone < 3 {
			s.end(cancel, chans[gone])
		}
		s.ok(s.c.Sync(s.ctx))
		for _, ch := range chans {
			drain(ch)
		}
		s.ok(second(s.c.Multi(s.ctx, client.SetOp(path, nil, -1), client.CreateOp(path+"/b", nil), client.SetOp(path, nil, -1))))
		set, list := "data changed "+path, "children changed "+path
		want := map[string][]string{"get": {set}, "children": {list}, "node": {set, list, set}, "tree": {set, "created " + path + "/b", set}}
		for i, kind := range three {
			if got := drain(chans[i]); i != gone && !slices.Equal(got, want[kind]) {
				s.Errorf("%v without number %d: number %d got %q", three, gone, i, got)
			}
		}
	}
}

func (s *scene) end(cancel func(), ch events) {
	cancel()
	s.await("the watch has ended", func() bool {
		_, open := <-ch
		return !open
	})
}

// pipelinedKinds queues a WatchTree and a Watch for the same path, so that they are sent
// together. On Apache 3.8 the Watch replaces the WatchTree until the client sets the
// WatchTree again, so the WatchTree must report that it may have missed events.
func pipelinedKinds(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial})
	g.close()
	s.awaitState(c, client.Disconnected)
	tree := make(chan events, 1)
	c.WatchTreeAsync(s.ctx, "/", func(ch events, _ error) { tree <- ch })
	c.WatchAsync(s.ctx, "/", nil)
	g.open()
	s.ok(c.Sync(s.ctx))
	s.wantEvents(next(s, tree), "missed /")
}

func slowConsumer(s *scene) {
	ch := s.watch(s.c, "/")
	for range 12 {
		s.ok(second(s.c.Multi(s.ctx, slices.Repeat([]client.Op{client.SetOp("/", nil, -1)}, 100)...)))
	}
	s.wantEvents(ch, append(slices.Repeat([]string{"data changed /"}, 1024), "missed /")...)
	s.set("/")
	s.wantEvents(ch, "data changed /")
}

func restoredWatches(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial})
	s.create("/set", "/gone", "/parent", "/quiet", "/both")
	set, gone, born := s.watchAs(s.ctx, c, "get", "/set"), s.watchAs(s.ctx, c, "exists", "/gone"), s.watchAs(s.ctx, c, "exists", "/born")
	parent, quiet := s.watchAs(s.ctx, c, "children", "/parent"), s.watchAs(s.ctx, c, "get", "/quiet")
	node, tree, once := s.watch(c, "/both"), s.tree(c, "/both"), s.watchAs(s.ctx, c, "get", "/both")
	session := c.Status().Session
	g.close()
	s.awaitState(c, client.Disconnected)
	s.set("/set")
	s.create("/born", "/parent/child")
	s.ok(s.c.Delete(s.ctx, "/gone", -1))
	g.open()
	s.ok(c.Sync(s.ctx))
	s.equal(c.Status().Session, session)
	s.wantEvents(set, "data changed /set")
	s.wantEvents(gone, "deleted /gone")
	s.wantEvents(born, "created /born")
	s.wantEvents(parent, "children changed /parent")
	s.wantEvents(quiet)

	s.set("/quiet")
	s.set("/both")
	s.create("/both/b")
	s.ok(c.Sync(s.ctx))
	s.wantEvents(quiet, "data changed /quiet")
	s.wantEvents(once, "data changed /both")
	s.wantEvents(node, "missed /both", "data changed /both", "children changed /both")
	s.wantEvents(tree, "missed /both", "data changed /both", "created /both/b")
}

// manyWatches checks that the client restores its watches after a reconnection, even if
// their paths together exceed the servers' limit on the size of a request.
func manyWatches(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial, MaxRequest: 8192})
	var last events
	var path string
	for i := range 20 {
		path = fmt.Sprint("/", strings.Repeat("x", 3000), i)
		last = s.watchAs(s.ctx, c, "exists", path)
	}
	g.close()
	s.awaitState(c, client.Disconnected)
	g.open()
	s.ok(third(c.Create(s.ctx, path, nil)))
	s.wantEvents(last, "created "+path)
}
