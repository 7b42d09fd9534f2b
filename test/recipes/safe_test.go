package recipes

import (
	"context"
	"errors"
	"path"
	"strconv"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

func errOf[T any](_ T, err error) error { return err }

// until reads a watcher until it delivers a value that the callback `wanted` accepts.
func until[T any](s *scene, w *recipes.Watcher[T], wanted func(T) bool) {
	s.Helper()
	for {
		value, err := w.Next(s.ctx)
		harness.Check(s, err)
		if wanted(value) {
			return
		}
	}
}

// Released programs may compare recipes, or use them as keys.
func TestRecipesAreComparable(t *testing.T) {
	lock := recipes.NewLock(nil, "/a")
	if *lock != *recipes.NewLock(nil, "/a") || *lock == *lock.WithLabel("mine") || *lock == *lock.WithACL() {
		t.Error("locks do not compare by their settings")
	}
}

func guardFailsOnACopy(s *scene) {
	c := s.observer.Client
	for _, acquire := range []func(context.Context) (*recipes.Hold, error){
		recipes.NewLock(c, s.path).Acquire, recipes.NewSemaphore(c, s.path, 2).Acquire,
		func(ctx context.Context) (*recipes.Hold, error) {
			return recipes.NewElection(c, s.path).Campaign(ctx, "a")
		},
	} {
		hold := harness.Must(acquire(s.ctx))
		guard := harness.Must(hold.Guard(s.ctx))
		harness.Must(c.Multi(s.ctx, guard))
		names, _, err := c.Children(s.ctx, s.path)
		harness.Check(s, err)
		node := s.path + "/" + names[0]
		harness.Must(c.Multi(s.ctx, client.DeleteOp(node, client.AnyVersion), client.DeleteOp(s.path, client.AnyVersion),
			client.CreateOp(s.path, nil), client.CreateOp(node, nil, client.Ephemeral())))
		s.want(errOf(c.Multi(s.ctx, guard)), client.ErrBadVersion)
		harness.Eventually(s, "the end of the hold", func() bool { return hold.Context().Err() != nil })
		s.want(context.Cause(hold.Context()), recipes.ErrLost)
		harness.Check(s, hold.Release(s.ctx))
		s.want(errOf(c.Multi(s.ctx, guard)), client.ErrNoNode)
		s.want(errOf(hold.Guard(s.ctx)), recipes.ErrLost)
	}
}

func aclCoversEveryNode(s *scene) {
	c := s.process(long).Client
	harness.Check(s, c.AddAuth(s.ctx, "digest", []byte("owner:secret")))
	acl := client.ACL{Scheme: "auth", Perms: client.PermAll}
	at := func(name string) string { return s.path + "/" + name + "/recipe" }
	s.want(recipes.NewRegister(c, at("empty")).WithACL().Set(s.ctx, nil), client.ErrInvalidACL)

	harness.Must(recipes.NewLock(c, at("lock")).WithACL(acl).WithLabel("mine").Acquire(s.ctx))
	harness.Must(recipes.NewSemaphore(c, at("semaphore"), 1).WithACL(acl).Acquire(s.ctx))
	harness.Must(recipes.NewElection(c, at("election")).WithACL(acl).Campaign(s.ctx, "a"))
	harness.Must(recipes.NewDoubleBarrier(c, at("party"), 1).WithACL(acl).Enter(s.ctx))
	harness.Must(recipes.NewCounter(c, at("counter")).WithACL(acl).Add(s.ctx, 1))
	harness.Must(recipes.NewGroup(c, at("group")).WithACL(acl).Join(s.ctx, "a", nil))
	harness.Must(recipes.NewDiscovery(c, at("discovery")).WithACL(acl).Register(s.ctx, recipes.Instance{Name: "web"}))
	harness.Check(s, recipes.NewBarrier(c, at("barrier")).WithACL(acl).Raise(s.ctx))
	harness.Check(s, recipes.NewRegister(c, at("register")).WithACL(acl).Set(s.ctx, []byte("secret")))
	queue := recipes.NewQueue(c, at("queue")).WithACL(acl)
	harness.Check(s, queue.Put(s.ctx, nil))
	harness.Must(queue.Take(s.ctx))
	go func() { _, _ = queue.Take(s.ctx) }()
	harness.Eventually(s, "a waiting consumer", func() bool {
		n, _ := c.Descendants(s.ctx, at("queue")+"/takers")
		return n == 1
	})

	var walk func(node string) int
	walk = func(node string) int {
		if _, _, err := s.observer.Get(s.ctx, node); !errors.Is(err, client.ErrNoAuth) && !errors.Is(err, client.ErrNoNode) {
			s.Errorf("a stranger's read of %s gave %v", node, err)
		}
		names, _, _ := c.Children(s.ctx, node)
		nodes := 1
		for _, name := range names {
			nodes += walk(path.Join(node, name))
		}
		return nodes
	}
	miss := func(context.Context) (int, bool, error) { return 0, false, nil }
	nodes := harness.Must(recipes.NewOnce[int](c, at("once")).WithACL(acl).Do(s.ctx, "key", miss, func(ctx context.Context) (int, error) {
		err := s.observer.Settle(ctx)
		return walk(s.root), err
	}))
	if nodes < 38 {
		s.Errorf("only %d nodes were checked", nodes)
	}
}

func recipesEndWithASession(s *scene) {
	p := s.process(brief)
	session := harness.Must(p.Session(s.ctx))
	hold := harness.Must(recipes.NewLock(s.observer.Client, s.path).Acquire(s.ctx))
	members := harness.Must(recipes.NewGroup(session.Client, s.root+"/group").WatchMembers(s.ctx))
	harness.Must(members.Next(s.ctx))
	waiter := background(func() (*recipes.Hold, error) { return recipes.NewLock(session.Client, s.path).Acquire(s.ctx) })
	s.untilChildren(s.path, 2)
	p.cut()
	s.untilChildren(s.path, 1)
	p.restore()
	s.want(errOf(waiter()), client.ErrSessionExpired)
	s.want(errOf(members.Next(s.ctx)), client.ErrSessionExpired)
	s.want(recipes.NewRegister(session.Client, s.root+"/value").Set(s.ctx, nil), client.ErrSessionExpired)
	harness.Check(s, hold.Release(s.ctx))
}

func dataSurvivesARejoin(s *scene) {
	p := s.process(brief)
	services := recipes.NewDiscovery(p.Client, s.path)
	member := harness.Must(services.Register(s.ctx, recipes.Instance{Name: "web", Port: 1}))
	watcher := harness.Must(recipes.NewDiscovery(s.observer.Client, s.path).WatchInstances(s.ctx, "web"))
	defer watcher.Close()
	harness.Check(s, services.Update(s.ctx, member, recipes.Instance{Name: "web", Port: 2}))
	s.want(services.Update(s.ctx, member, recipes.Instance{Name: "db"}), client.ErrBadArguments)
	s.want(member.SetData(s.ctx, make([]byte, 2<<20)), client.ErrTooLarge)
	p.cut()
	until(s, watcher, func(list []recipes.Instance) bool { return len(list) == 0 })
	p.restore()
	if list := harness.Must(watcher.Next(s.ctx)); len(list) != 1 || list[0].Port != 2 {
		s.Errorf("it rejoined as %v", list)
	}
	harness.Check(s, member.Leave(s.ctx))
	s.want(member.SetData(s.ctx, nil), client.ErrClosed)
}

func configFallsBack(s *scene) {
	c := s.observer.Client
	config := harness.Must(recipes.OpenConfigWithDefault(s.ctx, c, s.path, 7, func(b []byte) (int, error) { return strconv.Atoi(string(b)) }))
	watcher := config.Watch()
	until(s, watcher, func(n int) bool { return n == 7 })
	harness.Must(c.CreateWithParents(s.ctx, s.path, []byte("8")))
	until(s, watcher, func(n int) bool { return n == 8 })
	harness.Must(c.DeleteTree(s.ctx, s.root))
	until(s, watcher, func(n int) bool { return n == 7 })
	harness.Check(s, config.Err())
	config.Close()
	s.want(errOf(watcher.Next(s.ctx)), client.ErrClosed)
}

func leaderIsWatched(s *scene) {
	election := recipes.NewElection(s.observer.Client, s.path)
	opening, cancel := context.WithCancel(s.ctx)
	watcher := harness.Must(election.WatchLeader(opening))
	cancel()
	s.want(errOf(watcher.Next(opening)), context.Canceled)
	want := func(term recipes.Term) {
		s.Helper()
		if got := harness.Must(watcher.Next(s.ctx)); got != term {
			s.Fatalf("got %v, want %v", got, term)
		}
	}
	want(recipes.Term{})
	first := harness.Must(election.Campaign(s.ctx, "a"))
	want(recipes.Term{Leader: "a", Token: first.Token()})
	second := background(func() (*recipes.Hold, error) { return election.Campaign(s.ctx, "b") })
	s.untilChildren(s.path, 2)
	harness.Check(s, first.Release(s.ctx))
	want(recipes.Term{Leader: "b", Token: harness.Must(second()).Token()})
	waiting := background(func() (recipes.Term, error) { return watcher.Next(s.ctx) })
	watcher.Close()
	s.want(errOf(waiting()), client.ErrWatchEnded)
}
