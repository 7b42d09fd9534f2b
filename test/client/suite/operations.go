//nolint:staticcheck // The deprecated calls that return channels must keep working.
package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
)

func worldMay(perms client.Perm) []client.ACL {
	return []client.ACL{{Scheme: "world", ID: "anyone", Perms: perms}}
}

func blocking(s *scene) {
	c, ctx := s.c, s.ctx
	path, made, err := c.Create(ctx, "/a", []byte("one"))
	s.equal([]any{path, made.DataLength, err}, []any{"/a", int32(3), nil})
	data, stat, err := c.Get(ctx, "/a")
	s.equal([]any{string(data), stat, err}, []any{"one", made, nil})
	for _, value := range [][]byte{nil, {}, make([]byte, 1_000_000)} {
		set, err := c.Set(ctx, "/a", value, stat.Version)
		s.equal([]any{set.Version, err}, []any{stat.Version + 1, nil})
		data, stat, err = c.Get(ctx, "/a")
		s.equal([]any{len(data), data == nil, stat, err}, []any{len(value), value == nil, set, nil})
	}
	for i, kind := range [][]client.CreateOption{nil, {client.Ephemeral()}, {client.TTL(time.Hour)}} {
		path, stat, err = c.Create(ctx, "/a/", nil, append(kind, client.Sequential())...)
		s.equal([]any{path, stat.EphemeralOwner == c.Status().Session, err}, []any{fmt.Sprintf("/a/%010d", i), i == 1, nil})
	}
	s.ok(third(c.Create(ctx, "/box", nil, client.Container())))
	names, stat, err := c.Children(ctx, "/")
	s.equal([]any{slices.Sorted(slices.Values(names)), stat.NumChildren, err}, []any{[]string{"a", "box"}, int32(2), nil})
	count, err := c.Descendants(ctx, "/")
	s.equal([]any{count, err}, []any{5, nil})
	for prefix, want := range map[string][]string{"": {"/a/0000000001"}, "/": {"/a/0000000001"}, "/a/": {"/a/0000000001"}, "/b": nil} {
		names, err = c.Ephemerals(ctx, prefix)
		s.equal([]any{names, err}, []any{want, nil})
	}
	rights := worldMay(client.PermAll &^ client.PermWrite)
	s.ok(second(c.SetACL(ctx, "/box", rights, 0)))
	acl, stat, err := c.GetACL(ctx, "/box")
	s.equal([]any{acl, stat.Aversion, err}, []any{rights, int32(1), nil})
	s.ok(c.Delete(ctx, "/box", 0))
	s.ok(c.Sync(ctx))
	s.equal(s.exists("/box"), false)

	results, err := c.Multi(ctx, client.CreateOp("/m", []byte("m")), client.CreateOp("/m/box", nil, client.Container()),
		client.CreateOp("/m/ttl", nil, client.TTL(time.Hour)), client.SetOp("/m", []byte("n"), 0),
		client.CheckOp("/m", 1), client.DeleteOp("/m/box", 0))
	s.ok(err)
	s.equal([]any{len(results), results[0].Path, results[1].Path, results[2].Path, results[3].Stat.Czxid},
		[]any{6, "/m", "/m/box", "/m/ttl", results[0].Zxid})
	reads, err := c.MultiRead(ctx, client.GetOp("/none"), client.GetOp("/m"), client.ChildrenOp("/m"))
	s.ok(err)
	s.equal([]any{reads[0].Err, string(reads[1].Data), reads[2].Children}, []any{client.ErrNoNode, "n", []string{"ttl"}})
	members, _, err := c.Membership(ctx)
	s.equal([]any{strings.Count(members, "server."), err}, []any{3, nil})
}

func asynchronous(s *scene) {
	c, ctx := s.c, s.ctx
	var got []string
	note := func(value any, err error) { got = append(got, fmt.Sprint(value, " ", errors.Unwrap(err))) }
	var watches []<-chan client.Event
	watched := func(events <-chan client.Event, err error) {
		watches = append(watches, events)
		note("watch", err)
	}
	c.CreateAsync(ctx, "/a", []byte("one"), func(path string, _ client.Stat, err error) { note(path, err) }, client.Ephemeral())
	c.SetAsync(ctx, "/a", []byte("two"), 0, nil)
	c.SetAsync(ctx, "/a", []byte("three"), 1, func(stat client.Stat, err error) { note(stat.Version, err) })
	c.GetAsync(ctx, "/a", func(data []byte, _ client.Stat, err error) { note(string(data), err) })
	c.ExistsAsync(ctx, "/b", func(found bool, _ client.Stat, err error) { note(found, err) })
	c.ChildrenAsync(ctx, "/", func(names []string, _ client.Stat, err error) { note(names, err) })
	c.SetACLAsync(ctx, "/a", worldMay(client.PermRead), 0, func(stat client.Stat, err error) { note(stat.Aversion, err) })
	c.GetACLAsync(ctx, "/a", func(acl []client.ACL, _ client.Stat, err error) { note(acl, err) })
	c.DescendantsAsync(ctx, "/", func(n int, err error) { note(n, err) })
	c.EphemeralsAsync(ctx, "/", func(paths []string, err error) { note(paths, err) })
	c.SyncAsync(ctx, func(err error) { note("sync", err) })
	c.AddAuthAsync(ctx, "digest", []byte("ann:s3cret"), func(err error) { note("auth", err) })
	c.WhoAmIAsync(ctx, func(ids []client.Identity, err error) { note(slices.Contains(ids, ann), err) })
	c.MultiAsync(ctx, func(r []client.Result, err error) { note(len(r), err) }, client.CheckOp("/a", 2))
	c.MultiReadAsync(ctx, func(r []client.ReadResult, err error) { note(len(r), err) }, client.GetOp("/a"))
	c.MembershipAsync(ctx, func(text string, _ client.Stat, err error) { note(text != "", err) })
	c.ReconfigAsync(ctx, client.MembershipChange{Remove: []int64{3}}, -1, func(_ string, _ client.Stat, err error) { note("reconfig", err) })
	c.GetWAsync(ctx, "/a", func(_ []byte, _ client.Stat, events <-chan client.Event, err error) { watched(events, err) })
	c.ExistsWAsync(ctx, "/a", func(_ bool, _ client.Stat, events <-chan client.Event, err error) { watched(events, err) })
	c.ChildrenWAsync(ctx, "/a", func(_ []string, _ client.Stat, events <-chan client.Event, err error) { watched(events, err) })
	c.WatchAsync(ctx, "/a", watched)
	c.WatchTreeAsync(ctx, "/", watched)
	done := make(chan error)
	c.DeleteAsync(ctx, "/a", 2, func(err error) { done <- err })
	s.ok(next(s, done))
	s.equal(strings.ReplaceAll(strings.Join(got, ", "), " <nil>", ""), "/a, 2, three, false, [a], 1, [{world anyone 1}], 1, [/a], "+
		"sync, auth, true, 1, 1, true, reconfig reconfig is disabled, watch, watch, watch, watch, watch")
	for _, events := range watches {
		s.wantEvents(events, "deleted /a")
	}
}

func refusals(s *scene) {
	c, ctx := s.c, s.ctx
	s.create("/a", "/a/b")
	s.ok(third(c.Create(ctx, "/mine", nil, client.Ephemeral(), client.WithACL(worldMay(client.PermCreate)...))))
	_, multi := c.Multi(ctx, client.CreateOp("/undone", nil), client.CheckOp("/a", 7), client.DeleteOp("/a/b", 0))
	for _, refusal := range [][2]error{
		{third(c.Get(ctx, "/none")), client.ErrNoNode},
		{fourth(c.GetW(ctx, "/none")), client.ErrNoNode},
		{third(c.GetACL(ctx, "/none")), client.ErrNoNode},
		{third(c.Children(ctx, "/mine")), client.ErrNoAuth},
		{third(c.Create(ctx, "/a", nil)), client.ErrNodeExists},
		{third(c.Create(ctx, "/mine/b", nil)), client.ErrNoChildrenForEphemerals},
		{third(c.Create(ctx, "/b", nil, client.WithACL())), client.ErrInvalidACL},
		{third(c.Create(ctx, "/b", nil, client.TTL(0))), client.ErrBadArguments},
		{third(c.Create(ctx, "/b", nil, client.Container(), client.Ephemeral())), client.ErrBadArguments},
		{third(c.Create(ctx, "b", nil)), client.ErrBadArguments},
		{second(c.Watch(ctx, "/a/")), client.ErrBadArguments},
		{second(c.Multi(ctx, client.Op{})), client.ErrBadArguments},
		{second(c.MultiRead(ctx, client.ReadOp{})), client.ErrBadArguments},
		{second(c.Set(ctx, "/a", make([]byte, 1<<20), 0)), client.ErrTooLarge},
		{second(c.Set(ctx, "/a", nil, 7)), client.ErrBadVersion},
		{c.Delete(ctx, "/a", 0), client.ErrNotEmpty},
		{third(c.Reconfig(ctx, client.MembershipChange{}, -1)), client.ErrBadArguments},
		{third(c.Reconfig(ctx, client.MembershipChange{Remove: []int64{3}}, -1)), client.ErrReconfigDisabled},
		{multi, client.ErrBadVersion},
	} {
		s.failed(refusal[0], refusal[1])
	}
	which, _ := errors.AsType[*client.MultiError](multi)
	s.equal([]any{which.Index, s.exists("/undone")}, []any{1, false})
}

// failed checks that err matches the error `want`. It also checks that err is not an
// ErrOutcomeUnknown, so the caller can be sure that the write had no effect.
func (s *scene) failed(err, want error) {
	s.Helper()
	s.is(err, want)
	if errors.Is(err, client.ErrOutcomeUnknown) {
		s.Fatalf("got %v, want a known outcome", err)
	}
}

func chroot(s *scene) {
	whole := s.connectTo(s.servers, client.Options{})
	events := s.tree(s.c, "/")
	s.ok(third(whole.Create(s.ctx, s.root+"-beside", nil)))
	s.ok(third(s.c.Create(s.ctx, "/", nil, client.Sequential())))
	s.ok(third(whole.Get(s.ctx, s.root+"/0000000000")))
	s.set("/")
	s.wantEvents(events, "created /0000000000", "data changed /")
}

// order checks that callbacks run in the order of their calls. That includes calls that
// fail without being sent, and calls whose context has already ended.
func order(s *scene) {
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	var all sync.WaitGroup
	for g := range 4 {
		path, seen := fmt.Sprint("/", g), int32(0)
		s.create(path)
		step := func(n int32, right bool) {
			seen++
			if seen != n+1 || !right {
				s.Errorf("callback %d came in place %d; its result is right: %v", n, seen-1, right)
			}
			all.Done()
		}
		const rounds = 200
		all.Add(4 * rounds)
		go func() {
			for i := range int32(rounds) {
				s.c.SetAsync(s.ctx, path, nil, i, func(_ client.Stat, err error) { step(4*i, err == nil) })
				s.c.DeleteAsync(s.ctx, "bad", 0, func(err error) { step(4*i+1, errors.Is(err, client.ErrBadArguments)) })
				s.c.DeleteAsync(ended, path, -1, func(err error) { step(4*i+2, errors.Is(err, context.Canceled)) })
				s.c.GetAsync(s.ctx, path, func(_ []byte, stat client.Stat, _ error) {
					step(4*i+3, stat.Version == i+1 && (i%50 > 0 || s.c.Sync(s.ctx) == nil))
				})
			}
		}()
	}
	all.Wait()
}
