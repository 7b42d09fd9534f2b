package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

// A storm is a test run in which servers are killed while several clients, the
// competitors, use each recipe. The competitors also lose replies and get disconnected.
type storm struct {
	over   atomic.Bool
	rounds atomic.Int64
	// While the mutex `pause` is locked, no competing client starts a new round. The test locks
	// it while a server restarts, because the load would leave a starting JVM too little CPU
	// time.
	pause sync.Mutex
}

func runStorm(t *testing.T, servers *cluster.Cluster) {
	storm, ended := &storm{}, make(chan struct{})
	defer func() {
		storm.over.Store(true)
		<-ended
	}()
	go func() {
		defer close(ended)
		runEach(t, servers, storm, map[string]func(*scene){
			"Lock": stormLock, "ReadWriteLock": stormReadWrite, "Semaphore": stormSemaphore, "Election": stormElection,
			"Barrier": stormBarrier, "DoubleBarrier": stormDoubleBarrier, "Queue": stormQueue, "Counter": stormCounter,
			"Register": stormRegister, "Discovery": stormDiscovery, "Caches": stormCaches, "Once": stormOnce,
		})
	}()
	progress := func() *cluster.Server {
		leader := harness.AwaitLeader(t, servers)
		goal := storm.rounds.Load() + 100
		harness.Eventually(t, "the competitors' progress", func() bool { return storm.rounds.Load() >= goal })
		return leader
	}
	first := progress()
	first.Kill()
	progress()
	storm.restart(t, servers, first)
	servers.VotersBut(progress())[0].Kill()
	progress()
}

func (s *storm) restart(t *testing.T, servers *cluster.Cluster, server *cluster.Server) {
	s.pause.Lock()
	defer s.pause.Unlock()
	harness.Check(t, server.Start())
	harness.AwaitLeader(t, servers)
}

const competitors = 4

// A turn is one round of one competing client. If the field `doomed` is true, the method die
// disconnects that client. A test should call that method at the moment when a disconnection
// is most harmful.
type turn struct {
	*process
	who, round int
	doomed     bool
}

func (t turn) die() bool {
	if t.doomed {
		t.cut()
	}
	return t.doomed
}

// compete starts several clients, and has each call the function `play` repeatedly until the
// run of server failures (the storm) is over. In the first client's third round, turn.doomed is
// true, so `play` may disconnect it. A new client takes its place afterwards.
func (s *scene) compete(play func(turn) error) {
	var all sync.WaitGroup
	for who := range competitors {
		first, second := s.process(2*brief), s.process(long)
		all.Go(func() {
			random, pace := rand.New(rand.NewPCG(1, uint64(who))), time.Tick(100*time.Millisecond)
			t := turn{process: first, who: who}
			for ; t.round < 6 || !s.storm.over.Load(); t.round++ {
				t.doomed = who == 0 && t.round == 2
				if random.IntN(4) == 0 {
					t.loseReply("/of/recipe/", false)
				}
				if err := play(t); err != nil {
					s.Errorf("competitor %d, round %d: %v", who, t.round, err)
					return
				}
				if t.doomed {
					t.process = second
				}
				s.storm.pause.Lock()
				s.storm.rounds.Add(1)
				s.storm.pause.Unlock()
				<-pace
			}
		})
	}
	all.Wait()
}

// wantNoOrphans waits until the recipe's znode has no children. The znode itself may
// remain: a disconnected client cannot remove the empty parents, and the servers delete
// those later.
func (s *scene) wantNoOrphans() {
	s.Helper()
	s.untilChildren(s.path, 0)
}

// A room checks mutual exclusion. It has a fixed number of places, and each holder of a lock or
// permit takes some of them. The method enter fails if more places are taken than exist. Each
// holder also has a fencing token, a number that must grow from one exclusive holder to the
// next. So enter also fails if a holder takes all places and its token is no higher than an
// earlier one.
type room struct {
	places int
	mu     sync.Mutex
	inside map[context.Context]int
	token  int64
}

func (r *room) enter(ctx context.Context, token int64, places int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inside == nil {
		r.inside = map[context.Context]int{}
	}
	if ctx.Err() != nil {
		return nil
	}
	r.inside[ctx] = places
	taken := 0
	for other, n := range r.inside {
		if other.Err() == nil {
			taken += n
		}
	}
	if taken > r.places || places == r.places && token <= r.token {
		return fmt.Errorf("%d of %d places are taken, and token %d follows %d", taken, r.places, token, r.token)
	}
	r.token = max(r.token, token)
	return nil
}

func (s *scene) competeToHold(places int, recipe func(turn) (acquirer, int)) {
	room := &room{places: places}
	s.compete(func(t turn) error {
		a, places := recipe(t)
		hold, err := a.Acquire(s.ctx)
		if err != nil {
			return err
		}
		if err := room.enter(hold.Context(), hold.Token(), places); err != nil || t.die() {
			return err
		}
		_ = t.Sync(hold.Context()) // The round trip only makes the hold last a while.
		return hold.Release(s.ctx)
	})
	s.wantNoOrphans()
}

func stormLock(s *scene) {
	s.competeToHold(1, func(t turn) (acquirer, int) { return recipes.NewLock(t.Client, s.path), 1 })
}

func stormSemaphore(s *scene) {
	s.competeToHold(2, func(t turn) (acquirer, int) { return recipes.NewSemaphore(t.Client, s.path, 2), 1 })
}

func stormReadWrite(s *scene) {
	s.competeToHold(competitors+1, func(t turn) (acquirer, int) {
		if (t.who+t.round)%2 == 0 {
			return recipes.NewWriteLock(t.Client, s.path), competitors + 1
		}
		return recipes.NewReadLock(t.Client, s.path), 1
	})
}

func stormElection(s *scene) {
	room := &room{places: 1}
	s.compete(func(t turn) error {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		var wrong error
		err := recipes.NewElection(t.Client, s.path).Lead(ctx, "id", func(ctx context.Context, token int64) error {
			wrong = errors.Join(wrong, room.enter(ctx, token, 1))
			if t.die() {
				<-ctx.Done()
				cancel()
			}
			return nil
		})
		if t.doomed && errors.Is(err, context.Canceled) {
			err = nil
		}
		return errors.Join(wrong, err)
	})
	s.wantNoOrphans()
}

// unknown reports whether err means that a write may or may not have taken effect.
func unknown(err error) bool { return errors.Is(err, client.ErrOutcomeUnknown) }

func stormBarrier(s *scene) {
	s.compete(func(t turn) error {
		path := fmt.Sprint(s.path, "/", t.who)
		err := recipes.NewBarrier(t.Client, path).Raise(s.ctx)
		for unknown(err) {
			err = recipes.NewBarrier(t.Client, path).Raise(s.ctx)
		}
		var lowering atomic.Bool
		passed := background(func() (bool, error) {
			err := recipes.NewBarrier(s.observer.Client, path).Wait(s.ctx)
			return lowering.Load(), err
		})
		if t.die() {
			t.process = s.observer
		}
		_ = t.Sync(s.ctx) // The round trip only keeps the Barrier recipe raised for a while.
		lowering.Store(true)
		err = errors.Join(err, recipes.NewBarrier(t.Client, path).Lower(s.ctx))
		if inTime, waitErr := passed(); !inTime || waitErr != nil {
			return cmp.Or(waitErr, errors.New("a waiter passed a raised barrier"))
		}
		return err
	})
	s.wantNoOrphans()
}

// stormDoubleBarrier pairs each competing client with a partner. The partner uses the client
// s.observer, whose connection is never disturbed. The partner enters late and leaves late,
// and the competitor must wait for it both times.
func stormDoubleBarrier(s *scene) {
	s.compete(func(t turn) error {
		path := fmt.Sprint(s.path, "/", t.who, "-", t.round)
		mine, theirs := recipes.NewDoubleBarrier(t.Client, path, 2), recipes.NewDoubleBarrier(s.observer.Client, path, 2)
		var came, going atomic.Bool
		partner := background(func() (any, error) {
			_ = s.observer.Sync(s.ctx)
			came.Store(true)
			hold, err := theirs.Enter(s.ctx)
			if err != nil {
				return nil, err
			}
			_ = s.observer.Sync(s.ctx)
			going.Store(true)
			return nil, theirs.Leave(s.ctx, hold)
		})
		hold, err := mine.Enter(s.ctx)
		if err == nil && !came.Load() {
			return errors.New("entered alone")
		}
		if err == nil && !t.die() {
			if err = mine.Leave(s.ctx, hold); err == nil && !going.Load() {
				return errors.New("left alone")
			}
		}
		_, partnerErr := partner()
		return errors.Join(err, partnerErr)
	})
}

func stormQueue(s *scene) {
	var mu sync.Mutex
	// Each item must be completed exactly once, unless its Put or its Done had an unknown
	// outcome.
	put, done, open := map[string]bool{}, map[string]int{}, map[string]bool{}
	finish := func(item *recipes.Item) error {
		err := item.Done(s.ctx)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			done[string(item.Data)]++
		case unknown(err):
			open[string(item.Data)] = true
		case !errors.Is(err, recipes.ErrLost):
			return err
		}
		return nil
	}
	s.compete(func(t turn) error {
		queue := recipes.NewQueue(t.Client, s.path)
		for try := 0; ; try++ {
			name := fmt.Sprint(t.who, t.round, try)
			if err := queue.Put(s.ctx, []byte(name)); err == nil {
				mu.Lock()
				put[name] = true
				mu.Unlock()
				break
			} else if !unknown(err) {
				return err
			}
		}
		item, err := queue.Take(s.ctx)
		if err != nil || t.die() {
			return err
		}
		return finish(item)
	})
	for name := range put {
		for done[name] == 0 && !open[name] {
			item, err := recipes.NewQueue(s.observer.Client, s.path).Take(s.ctx)
			harness.Check(s, err)
			harness.Check(s, finish(item))
		}
	}
	if most := slices.Max(slices.Collect(maps.Values(done))); most != 1 {
		s.Errorf("an item was done %d times", most)
	}
}

// competeToCount checks that the function `add` never returns the same number twice, and that
// `add` skips a number only if a call had an unknown outcome.
func (s *scene) competeToCount(add func(*client.Client) (int64, error)) {
	var seen sync.Map
	var sure, unsure atomic.Int64
	s.compete(func(t turn) error {
		if t.doomed {
			unsure.Add(1)
			t.loseReply("receipt", true)
			go func() { _, _ = add(t.Client) }()
			return nil
		}
		n, err := add(t.Client)
		if unknown(err) {
			unsure.Add(1)
			return nil
		}
		if _, twice := seen.LoadOrStore(n, true); twice && err == nil {
			return fmt.Errorf("%d was given twice", n)
		}
		sure.Add(1)
		return err
	})
	if n, err := add(s.observer.Client); n <= sure.Load() || n > sure.Load()+unsure.Load()+1 {
		s.Errorf("%d follows %d writes and %d unknown ones: %v", n, sure.Load(), unsure.Load(), err)
	}
	s.wantNoOrphans()
}

func stormCounter(s *scene) {
	s.competeToCount(func(c *client.Client) (int64, error) { return recipes.NewCounter(c, s.path).Add(s.ctx, 1) })
}

func stormRegister(s *scene) {
	s.competeToCount(func(c *client.Client) (int64, error) {
		for register := recipes.NewRegister(c, s.path); ; {
			old, err := register.Get(s.ctx)
			if err != nil {
				return 0, err
			}
			n := int64(len(old) + 1)
			if swapped, err := register.CompareAndSet(s.ctx, old, make([]byte, n)); swapped || err != nil {
				return n, err
			}
		}
	})
}

func stormDiscovery(s *scene) {
	var members [competitors]*recipes.Member
	var want [competitors]recipes.Instance
	var latest atomic.Value
	go func() {
		for instances := range recipes.NewDiscovery(s.observer.Client, s.path).Watch(s.ctx, "web") { //nolint:staticcheck // The deprecated form must keep working.
			latest.Store(fmt.Sprint(instances))
		}
	}()
	s.compete(func(t turn) (err error) {
		if old := members[t.who]; old != nil {
			err = old.Leave(s.ctx)
		}
		want[t.who] = (recipes.Instance{Name: "web", ID: strconv.Itoa(t.who), Port: t.round})
		if err == nil {
			members[t.who], err = recipes.NewDiscovery(t.Client, s.path).Register(s.ctx, want[t.who])
		}
		if t.die() {
			members[t.who] = nil
		}
		return err
	})
	harness.Eventually(s, "the last instances", func() bool { return latest.Load() == fmt.Sprint(want) })
}

func stormCaches(s *scene) {
	watcher := s.process(2 * brief)
	harness.Check(s, recipes.NewRegister(watcher.Client, s.path+"/0").Set(s.ctx, []byte("0")))
	cache, err := recipes.OpenCache(s.ctx, watcher.Client, s.root)
	harness.Check(s, err)
	config, err := recipes.OpenConfig(s.ctx, watcher.Client, s.path+"/0", parseInt)
	harness.Check(s, err)
	var want [competitors]int
	s.compete(func(t turn) error {
		if t.doomed {
			watcher.cut()
		} else if t.who == 0 {
			defer watcher.restore()
		}
		want[t.who] = t.round
		for {
			if err := recipes.NewRegister(t.Client, fmt.Sprint(s.path, "/", t.who)).Set(s.ctx, fmt.Append(nil, t.round)); !unknown(err) {
				t.die()
				return err
			}
		}
	})
	harness.Eventually(s, "the last values", func() bool {
		var got [competitors]int
		for who := range got {
			node, _ := cache.Get(fmt.Sprint(s.path, "/", who))
			got[who], _ = parseInt(node.Data)
			got[who] += len(cache.Children(fmt.Sprint(s.path, "/", who))) // A child is a write's temporary marker (receipt), which must get deleted.
		}
		return got == want && config.Get() == want[0]
	})
}

func stormOnce(s *scene) {
	var stored, rooms sync.Map
	s.compete(func(t turn) error {
		key := strconv.Itoa(t.round)
		lookup := func(context.Context) (string, bool, error) {
			_, found := stored.Load(key)
			return key, found && !t.doomed, nil
		}
		_, err := recipes.NewOnce[string](t.Client, s.path).Do(s.ctx, key, lookup, func(ctx context.Context) (string, error) {
			fetchers, _ := rooms.LoadOrStore(key, &room{places: 1})
			if err := fetchers.(*room).enter(ctx, time.Now().UnixNano(), 1); err != nil {
				return "", err
			}
			if t.die() {
				<-ctx.Done()
				return "", nil
			}
			if _, twice := stored.Swap(key, true); twice && ctx.Err() == nil {
				return "", errors.New("a value that was stored was fetched again")
			}
			return key, nil
		})
		return err
	})
}
