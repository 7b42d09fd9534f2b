package recipes

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

func lostRepliesCountOnce(s *scene) {
	p := s.process(long)
	counter, queue := recipes.NewCounter(p.Client, s.path+"/n"), recipes.NewQueue(p.Client, s.path+"/q")
	for want := int64(1); want <= 3; want++ {
		p.loseReply("receipt", false)
		if n, err := counter.Add(s.ctx, 1); n != want || err != nil {
			s.Fatalf("got %d, %v, want %d", n, err, want)
		}
		p.loseReply("receipt", false)
		harness.Check(s, queue.Put(s.ctx, []byte{byte(want)}))
	}
	for want := byte(1); want <= 3; want++ {
		item, err := queue.Take(s.ctx)
		harness.Check(s, err)
		if item.Data[0] != want {
			s.Fatalf("took %v, want %d", item.Data, want)
		}
		p.loseReply("receipt", false)
		harness.Check(s, item.Done(s.ctx))
	}
	_, err := counter.Add(s.ctx, math.MaxInt64)
	s.want(err, client.ErrBadArguments)
	s.untilChildren(s.path, 1)
	s.untilChildren(s.path+"/n", 0)
}

func expiryMakesAnOutcomeUnknown(s *scene) {
	p, counter := s.process(brief), recipes.NewCounter(s.observer.Client, s.path)
	_, err := counter.Add(s.ctx, 1)
	harness.Check(s, err)
	p.loseReply("receipt", true)
	result := background(func() (int64, error) { return recipes.NewCounter(p.Client, s.path).Add(s.ctx, 1) })
	harness.Eventually(s, "the write", func() bool {
		n, _ := counter.Get(s.ctx)
		return n == 2
	})
	s.untilChildren(s.path, 0)
	p.restore()
	_, err = result()
	s.want(err, client.ErrOutcomeUnknown)
	if n, err := counter.Get(s.ctx); n != 2 {
		s.Errorf("got %d, %v", n, err)
	}
}

func itemOutlivesItsConsumer(s *scene) {
	p, queue := s.process(brief), recipes.NewQueue(s.observer.Client, s.path)
	harness.Check(s, queue.Put(s.ctx, []byte("job")))
	first, err := recipes.NewQueue(p.Client, s.path).Take(s.ctx)
	harness.Check(s, err)
	p.cut()
	second, err := queue.Take(s.ctx)
	harness.Check(s, err)
	s.want(context.Cause(first.Context()), recipes.ErrLost)
	p.restore()
	s.want(first.Done(s.ctx), recipes.ErrLost)
	harness.Check(s, second.Release(s.ctx))
	third, err := queue.Take(s.ctx)
	harness.Check(s, err)
	harness.Check(s, third.Done(s.ctx))
	s.want(third.Done(s.ctx), recipes.ErrLost)
	s.wantNothingLeft()
}

func parseInt(data []byte) (int, error) { return strconv.Atoi(string(data)) }

func memberAndWatchersRecover(s *scene) {
	p, setting := s.process(brief), recipes.NewRegister(s.observer.Client, s.path+"/setting")
	harness.Check(s, setting.Set(s.ctx, []byte("1")))
	harness.Check(s, recipes.NewBarrier(s.observer.Client, s.path+"/old/deep").Raise(s.ctx))
	config, err := recipes.OpenConfig(s.ctx, p.Client, s.path+"/setting", parseInt)
	harness.Check(s, err)
	cache, err := recipes.OpenCache(s.ctx, p.Client, s.root)
	harness.Check(s, err)
	p.loseReply("registrationTimeUTC", false)
	member, err := recipes.NewDiscovery(p.Client, s.path).Register(s.ctx, recipes.Instance{Name: "web", ID: "p"})
	harness.Check(s, err)

	s.expire(p)
	harness.Check(s, setting.Set(s.ctx, []byte("2")))
	harness.Check(s, recipes.NewBarrier(s.observer.Client, s.path+"/old/deep").Lower(s.ctx))
	if _, kept := cache.Get(s.path + "/old/deep"); !kept || config.Get() != 1 {
		s.Error("a disconnection lost what was cached")
	}
	p.restore()
	s.untilChildren(s.path+"/web", 1)
	harness.Eventually(s, "the caches", func() bool {
		_, old := cache.Get(s.path + "/old/deep")
		return config.Get() == 2 && !old && len(cache.Children(s.path+"/web")) == 1
	})
	harness.Check(s, s.observer.Delete(s.ctx, s.path+"/web/p", client.AnyVersion))
	s.untilChildren(s.path+"/web", 1)
	harness.Check(s, member.Leave(s.ctx))

	s.untilChildren(s.path+"/setting", 0)
	harness.Check(s, s.observer.Delete(s.ctx, s.path+"/setting", client.AnyVersion))
	harness.Eventually(s, "news of the deletion", func() bool { return errors.Is(config.Err(), client.ErrNoNode) && config.Get() == 2 })
	harness.Check(s, p.Close())
	harness.Eventually(s, "news of the close", func() bool {
		return errors.Is(config.Err(), client.ErrClosed) && errors.Is(cache.Err(), client.ErrClosed)
	})
}

func leavingSparesASuccessor(s *scene) {
	p, group := s.process(brief), recipes.NewGroup(s.observer.Client, s.path)
	old, err := recipes.NewGroup(p.Client, s.path).Join(s.ctx, "id", []byte("old"))
	harness.Check(s, err)
	p.cut()
	successor, err := group.Join(s.ctx, "id", []byte("new"))
	harness.Check(s, err)
	_, before, err := s.observer.Get(s.ctx, s.path+"/id")
	harness.Check(s, err)
	p.restore()
	harness.Check(s, old.Leave(s.ctx))
	harness.Check(s, s.observer.Sync(s.ctx))
	if data, after, err := s.observer.Get(s.ctx, s.path+"/id"); string(data) != "new" || after != before {
		s.Errorf("the node has %q and %+v: %v", data, after, err)
	}
	harness.Check(s, successor.Leave(s.ctx))
	s.wantNothingLeft()
}

// onceHandsOverToOne checks that Once lets only one caller fetch at a time, and passes
// the job on after a failure. The first caller to fetch is disconnected, the second
// returns an error, and the third succeeds.
func onceHandsOverToOne(s *scene) {
	const callers = 8
	key := strings.Repeat("/../\x00\xff😀", 200_000)
	var stored atomic.Bool
	var lookups atomic.Int32
	lookup := func(context.Context) (string, bool, error) {
		lookups.Add(1)
		return "value", stored.Load(), nil
	}
	fetching, outcomes, refused := make(chan bool, callers), make(chan error), errors.New("refused")
	fetch := func(ctx context.Context) (string, error) {
		fetching <- true
		select {
		case err := <-outcomes:
			stored.Store(err == nil)
			return "value", err
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	call := func(p *process) func() (string, error) {
		return background(func() (string, error) { return recipes.NewOnce[string](p.Client, s.path).Do(s.ctx, key, lookup, fetch) })
	}
	victim := s.process(brief)
	first := call(victim)
	receive(s, fetching)
	var rest []func() (string, error)
	for range callers - 1 {
		rest = append(rest, call(s.process(long)))
	}
	harness.Eventually(s, "all to wait", func() bool {
		n, _ := s.observer.Descendants(s.ctx, s.path)
		return n == callers+1
	})
	victim.cut()
	_, err := first()
	s.want(err, recipes.ErrLost)
	receive(s, fetching)
	outcomes <- refused
	receive(s, fetching)
	if n := lookups.Load(); n != callers+3 {
		s.Errorf("%d lookups, want one for each caller and each fetch", n)
	}
	outcomes <- nil
	failures := 0
	for _, result := range rest {
		if _, err := result(); err != nil {
			s.want(err, refused)
			failures++
		}
	}
	if failures != 1 || len(fetching) != 0 {
		s.Errorf("%d failures and %d needless fetches", failures, len(fetching))
	}
	s.wantNothingLeft()
}

func partiesFormAndLeaveTogether(s *scene) {
	barrier := recipes.NewDoubleBarrier(s.observer.Client, s.path, 2)
	enter := func() (*recipes.Hold, error) { return barrier.Enter(s.ctx) }
	pair := func() (a, b *recipes.Hold) {
		other := background(enter)
		a, err := enter()
		harness.Check(s, err)
		b, err = other()
		harness.Check(s, err)
		return a, b
	}
	a, b := pair()
	c, d := pair()
	left := background(func() (bool, error) {
		err := barrier.Leave(s.ctx, a)
		return b.Context().Err() != nil, err
	})
	s.untilChildren(s.path, 3)
	harness.Check(s, barrier.Leave(s.ctx, b))
	if together, err := left(); !together || err != nil {
		s.Errorf("one left alone: %v", err)
	}
	harness.Check(s, c.Release(s.ctx))
	harness.Check(s, barrier.Leave(s.ctx, d))
	s.wantNothingLeft()
}

func cacheReportsAnUnreadableRoot(s *scene) {
	c := s.observer
	_, err := c.Multi(s.ctx, client.CreateOp(s.root, nil), client.CreateOp(s.root+"/open", nil),
		client.CreateOp(s.root+"/secret", nil, client.WithACL(client.ACL{Scheme: "world", ID: "anyone", Perms: client.PermWrite})))
	harness.Check(s, err)
	cache, err := recipes.OpenCache(s.ctx, c.Client, s.root)
	harness.Check(s, err)
	defer cache.Close()
	if nodes := cache.Children(s.root); len(nodes) != 1 {
		s.Errorf("the cache has %v", nodes)
	}
	_, err = recipes.OpenCache(s.ctx, c.Client, s.root+"/secret")
	s.want(err, client.ErrNoAuth)
}
