package recipes

import (
	"context"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

// calmTests are the tests in which no server fails.
var calmTests = map[string]func(*scene){
	"ReleaseWakesOneWaiter":        releaseWakesOneWaiter,
	"PermitWakesNoHerd":            permitWakesNoHerd,
	"LostCreateLeavesNoOrphan":     lostCreateLeavesNoOrphan,
	"CancelledWaitLeavesNoOrphan":  cancelledWaitLeavesNoOrphan,
	"HoldEndsBeforeTheNextBegins":  holdEndsBeforeTheNextBegins,
	"LostHoldGoesInALiveSession":   lostHoldGoesThoughTheSessionLives,
	"DeletedNodeEndsTheHold":       deletedNodeEndsTheHold,
	"ReadersShareAndWritersQueue":  readersShareAndWritersQueue,
	"OverflowedNumbersKeepOrder":   overflowedNumbersKeepOrder,
	"UsersParentStays":             usersParentStays,
	"BadArguments":                 badArguments,
	"LeaderStandsAgain":            leaderStandsAgain,
	"LostRepliesCountOnce":         lostRepliesCountOnce,
	"ExpiryMakesAnOutcomeUnknown":  expiryMakesAnOutcomeUnknown,
	"ItemOutlivesItsConsumer":      itemOutlivesItsConsumer,
	"MemberAndWatchersRecover":     memberAndWatchersRecover,
	"LeavingSparesASuccessor":      leavingSparesASuccessor,
	"OnceHandsOverToOne":           onceHandsOverToOne,
	"PartiesFormAndLeaveTogether":  partiesFormAndLeaveTogether,
	"CacheReportsAnUnreadableRoot": cacheReportsAnUnreadableRoot,
	"GuardFailsOnACopy":            guardFailsOnACopy,
	"ACLCoversEveryNode":           aclCoversEveryNode,
	"RecipesEndWithASession":       recipesEndWithASession,
	"DataSurvivesARejoin":          dataSurvivesARejoin,
	"ConfigFallsBack":              configFallsBack,
	"LeaderIsWatched":              leaderIsWatched,
}

type acquirer interface {
	Acquire(context.Context) (*recipes.Hold, error)
}

func (s *scene) acquire(a acquirer) *recipes.Hold {
	s.Helper()
	hold, err := a.Acquire(s.ctx)
	harness.Check(s, err)
	return hold
}

// enqueue starts to acquire the lock or semaphore `a` in the background, and returns once the
// recipe's znode has the given number of children. The returned function waits for the
// acquisition.
func (s *scene) enqueue(a acquirer, length int) func() *recipes.Hold {
	s.Helper()
	result := background(func() (*recipes.Hold, error) { return a.Acquire(s.ctx) })
	s.untilChildren(s.path, length)
	return func() *recipes.Hold {
		s.Helper()
		hold, err := result()
		harness.Check(s, err)
		return hold
	}
}

func releaseWakesOneWaiter(s *scene) {
	wantNoHerd(s, 1, func(c *client.Client) acquirer { return recipes.NewLock(c, s.path) })
}

func permitWakesNoHerd(s *scene) {
	wantNoHerd(s, 2, func(c *client.Client) acquirer { return recipes.NewSemaphore(c, s.path, 2) })
}

func wantNoHerd(s *scene, holders int, recipe func(*client.Client) acquirer) {
	const waiters = 12
	var holds []*recipes.Hold
	for range holders {
		holds = append(holds, s.acquire(recipe(s.observer.Client)))
	}
	var line []func() *recipes.Hold
	var last *process
	for i := range waiters {
		last = s.process(long)
		line = append(line, s.enqueue(recipe(last.Client), holders+i+1))
	}
	for i, next := range line {
		// Joining the queue takes three requests: a create, a list of the children and a
		// watch. Any further request means that the last waiter was woken needlessly.
		if n := last.requests(); i == waiters-3 && n > 3 {
			s.Errorf("the last waiter made %d requests while others had their turns", n)
		}
		newest := holds[holders-1]
		harness.Check(s, newest.Release(s.ctx))
		holds[holders-1] = next()
		if holds[holders-1].Token() <= newest.Token() {
			s.Error("the token did not grow")
		}
	}
	for _, hold := range holds {
		harness.Check(s, hold.Release(s.ctx))
	}
	s.wantNothingLeft()
}

func lostCreateLeavesNoOrphan(s *scene) {
	p := s.process(long)
	// The recipes put this text in the data of the parent znodes that they create, so this loses
	// the reply to the first request that creates a parent. That request fails, because a parent
	// higher up is missing too.
	p.loseReply("zooid recipes", false)
	first := s.acquire(recipes.NewLock(p.Client, s.path))
	p.loseReply("-lock-", false)
	second := s.enqueue(recipes.NewLock(p.Client, s.path), 2)
	harness.Check(s, first.Release(s.ctx))
	hold := second()
	s.untilChildren(s.path, 1)
	p.loseReply("-lock-", false)
	harness.Check(s, hold.Release(s.ctx))
	s.wantNothingLeft()
}

func cancelledWaitLeavesNoOrphan(s *scene) {
	holder, p := s.acquire(recipes.NewLock(s.observer.Client, s.path)), s.process(long)
	session := p.Status().Session
	for _, harm := range []func(){func() {}, func() { p.loseReply("-lock-", true) }} {
		harm()
		ctx, cancel := context.WithCancel(s.ctx)
		result := background(func() (*recipes.Hold, error) { return recipes.NewLock(p.Client, s.path).Acquire(ctx) })
		s.untilChildren(s.path, 2)
		cancel()
		_, err := result()
		s.want(err, context.Canceled)
		p.restore()
		s.untilChildren(s.path, 1)
	}
	_, err := recipes.NewLock(p.Client, s.path).TryAcquire(s.ctx)
	s.want(err, recipes.ErrHeld)
	harness.Check(s, holder.Release(s.ctx))
	s.wantNothingLeft()
	if p.Status().Session != session {
		s.Error("an expiry did the cleaning")
	}
}

func holdEndsBeforeTheNextBegins(s *scene) {
	p := s.process(brief)
	first := s.acquire(recipes.NewLock(p.Client, s.path))
	next := s.enqueue(recipes.NewLock(s.observer.Client, s.path), 2)
	p.cut()
	second := next()
	s.want(context.Cause(first.Context()), recipes.ErrLost)
	p.restore()
	harness.Check(s, first.Release(s.ctx))
	harness.Check(s, second.Context().Err())
	harness.Check(s, second.Release(s.ctx))
	s.wantNothingLeft()
}

func lostHoldGoesThoughTheSessionLives(s *scene) {
	p := s.process(8 * time.Second)
	session, hold := p.Status().Session, s.acquire(recipes.NewLock(p.Client, s.path))
	p.cut()
	<-hold.Context().Done()
	p.restore()
	s.want(context.Cause(hold.Context()), client.ErrConnectionLost)
	s.wantNothingLeft()
	if p.Status().Session != session {
		s.Error("the session expired")
	}
}

func deletedNodeEndsTheHold(s *scene) {
	hold := s.acquire(recipes.NewLock(s.process(long).Client, s.path))
	harness.Check(s, s.observer.Sync(s.ctx))
	names, _, err := s.observer.Children(s.ctx, s.path)
	harness.Check(s, err)
	harness.Check(s, s.observer.Delete(s.ctx, s.path+"/"+names[0], client.AnyVersion))
	harness.Eventually(s, "the end of the hold", func() bool { return hold.Context().Err() != nil })
	s.want(context.Cause(hold.Context()), recipes.ErrLost)
	harness.Check(s, hold.Release(s.ctx))
	s.wantNothingLeft()
}

func readersShareAndWritersQueue(s *scene) {
	read, write := recipes.NewReadLock(s.observer.Client, s.path), recipes.NewWriteLock(s.observer.Client, s.path)
	a, b := s.acquire(read), s.acquire(read)
	writer := s.enqueue(write, 3)
	_, err := read.TryAcquire(s.ctx)
	s.want(err, recipes.ErrHeld)
	s.untilChildren(s.path, 3)
	c, d := s.enqueue(read, 4), s.enqueue(read, 5)
	harness.Check(s, b.Release(s.ctx))
	harness.Check(s, a.Release(s.ctx))
	harness.Check(s, writer().Release(s.ctx))
	for _, hold := range []*recipes.Hold{c(), d()} {
		harness.Check(s, hold.Release(s.ctx))
	}
	s.wantNothingLeft()
}

// overflowedNumbersKeepOrder checks that a lock is granted in the order of arrival even
// after the parent's sequence counter has overflowed, when the numbers no longer show
// which znode is older.
func overflowedNumbersKeepOrder(s *scene) {
	c, lock := s.observer, recipes.NewLock(s.observer.Client, s.path)
	first := s.acquire(lock)
	second := s.enqueue(lock, 2)
	negative, stuck := s.path+"/late-lock--2147483648", s.path+"/late-lock-2147483647"
	_, err := c.Multi(s.ctx, client.CreateOp(negative, nil), client.CreateOp(stuck, nil))
	harness.Check(s, err)
	harness.Check(s, first.Release(s.ctx))
	harness.Check(s, second().Release(s.ctx))
	harness.Check(s, c.Delete(s.ctx, negative, client.AnyVersion))
	_, err = lock.TryAcquire(s.ctx)
	s.want(err, recipes.ErrHeld)
}

func usersParentStays(s *scene) {
	c := s.observer
	_, _, err := c.Create(s.ctx, s.root, nil)
	harness.Check(s, err)
	harness.Check(s, s.acquire(recipes.NewLock(c.Client, s.path)).Release(s.ctx))
	_, stat, err := c.Get(s.ctx, s.root)
	if err != nil || stat.NumChildren != 0 {
		s.Errorf("the parent has %d children: %v", stat.NumChildren, err)
	}
}

func badArguments(s *scene) {
	c := s.observer.Client
	for _, path := range []string{"", "relative", s.root + "/", s.root + "//x", s.root + "/../x", s.root + "/\x00"} {
		_, err := recipes.NewLock(c, path).Acquire(s.ctx)
		s.want(err, client.ErrBadArguments)
		s.want(recipes.NewQueue(c, path).Put(s.ctx, nil), client.ErrBadArguments)
		s.want(recipes.NewBarrier(c, path).Raise(s.ctx), client.ErrBadArguments)
		s.want(recipes.NewRegister(c, path).Set(s.ctx, nil), client.ErrBadArguments)
		_, err = recipes.OpenCache(s.ctx, c, path)
		s.want(err, client.ErrBadArguments)
	}
	for _, id := range []string{"", "a/b", ".."} {
		_, err := recipes.NewGroup(c, s.path).Join(s.ctx, id, nil)
		s.want(err, client.ErrBadArguments)
	}
	_, err := recipes.NewSemaphore(c, s.path, 0).Acquire(s.ctx)
	s.want(err, client.ErrBadArguments)
	_, err = recipes.NewDoubleBarrier(c, s.path, 0).Enter(s.ctx)
	s.want(err, client.ErrBadArguments)
	_, err = recipes.NewDiscovery(c, s.path).Register(s.ctx, recipes.Instance{Name: "a", Payload: []byte("{")})
	s.want(err, client.ErrBadArguments)
	s.want(recipes.NewQueue(c, s.path).Put(s.ctx, make([]byte, 1<<20)), client.ErrTooLarge)
	s.wantNothingLeft()

	rootless, err := client.Connect(s.ctx, s.servers.ConnectString()+s.root, client.Options{})
	harness.Check(s, err)
	defer rootless.Close()
	_, err = recipes.NewLock(rootless, "/a/b").Acquire(s.ctx)
	s.want(err, client.ErrNoNode)
}

func leaderStandsAgain(s *scene) {
	p, terms := s.process(brief), make(chan int64, 8)
	ctx, resign := context.WithCancel(s.ctx)
	defer resign()
	result := background(func() (any, error) {
		return nil, recipes.NewElection(p.Client, s.path).Lead(ctx, "p", func(ctx context.Context, token int64) error {
			terms <- token
			<-ctx.Done()
			return ctx.Err()
		})
	})
	first := receive(s, terms)
	s.expire(p)
	_, err := recipes.NewElection(s.observer.Client, s.path).Leader(s.ctx)
	s.want(err, recipes.ErrNoLeader)
	p.restore()
	if second := receive(s, terms); second <= first {
		s.Errorf("token %d follows %d", second, first)
	}
	resign()
	_, err = result()
	s.want(err, context.Canceled)
	s.wantNothingLeft()
}

func receive[T any](s *scene, ch <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-ch:
	case <-s.ctx.Done():
		s.Fatal("nothing came")
	}
	return value
}
