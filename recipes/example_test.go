package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/recipes"
	"github.com/zooid/zooid/zooidtest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect returns a client of a new server.
func connect() (ctx context.Context, c *client.Client, stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	server, err := zooidtest.Start(1)
	check(err)
	c, err = client.Connect(ctx, server.Addr(), client.Options{})
	check(err)
	return ctx, c, func() {
		check(errors.Join(c.Close(), server.Close()))
		cancel()
	}
}

func ExampleLock() {
	ctx, c, stop := connect()
	defer stop()

	lock := recipes.NewLock(c, "/locks/report")
	first, err := lock.Acquire(ctx)
	check(err)
	// Work under first.Context(), and pass the fencing token, first.Token(), with each
	// write.
	_, err = lock.TryAcquire(ctx)
	fmt.Println(err)
	check(first.Release(ctx))

	second, err := lock.Acquire(ctx)
	check(err)
	fmt.Println("the token grew:", second.Token() > first.Token())
	check(second.Release(ctx))
	// Output:
	// lock "/locks/report": held by another
	// the token grew: true
}

func ExampleNewReadLock() {
	ctx, c, stop := connect()
	defer stop()

	for range 2 {
		hold, err := recipes.NewReadLock(c, "/locks/index").Acquire(ctx)
		check(err)
		defer func() { check(hold.Release(ctx)) }()
		fmt.Println("reading")
	}
	_, err := recipes.NewWriteLock(c, "/locks/index").TryAcquire(ctx)
	fmt.Println("a writer must wait:", errors.Is(err, recipes.ErrHeld))
	// Output:
	// reading
	// reading
	// a writer must wait: true
}

func ExampleSemaphore() {
	ctx, c, stop := connect()
	defer stop()

	licences := recipes.NewSemaphore(c, "/licences", 2)
	for range 3 {
		hold, err := licences.TryAcquire(ctx)
		fmt.Println(err)
		if err == nil {
			defer func() { check(hold.Release(ctx)) }()
		}
	}
	// Output:
	// <nil>
	// <nil>
	// semaphore "/licences": held by another
}

func ExampleElection() {
	ctx, c, stop := connect()
	defer stop()

	election := recipes.NewElection(c, "/scheduler")
	check(election.Lead(ctx, "host-a", func(ctx context.Context, token int64) error {
		leader, err := election.Leader(ctx)
		fmt.Println(leader, "leads")
		return err // A real leader works until ctx ends.
	}))
	_, err := election.Leader(ctx)
	fmt.Println(err)
	// Output:
	// host-a leads
	// election "/scheduler": there is no leader
}

func ExampleBarrier() {
	ctx, c, stop := connect()
	defer stop()

	barrier := recipes.NewBarrier(c, "/migration")
	check(barrier.Raise(ctx))
	var worker sync.WaitGroup
	worker.Go(func() {
		check(barrier.Wait(ctx))
		fmt.Println("serving")
	})
	fmt.Println("migrated")
	check(barrier.Lower(ctx))
	worker.Wait()
	// Output:
	// migrated
	// serving
}

func ExampleDoubleBarrier() {
	ctx, c, stop := connect()
	defer stop()

	barrier := recipes.NewDoubleBarrier(c, "/step", 2)
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			hold, err := barrier.Enter(ctx)
			check(err)
			fmt.Println("computing")
			check(barrier.Leave(ctx, hold))
			fmt.Println("all are done")
		})
	}
	workers.Wait()
	// Output:
	// computing
	// computing
	// all are done
	// all are done
}

func ExampleQueue() {
	ctx, c, stop := connect()
	defer stop()

	jobs := recipes.NewQueue(c, "/jobs")
	check(jobs.Put(ctx, []byte("resize")))
	check(jobs.Put(ctx, []byte("upload")))
	for range 2 {
		item, err := jobs.Take(ctx)
		check(err)
		fmt.Printf("%s\n", item.Data)
		check(item.Done(ctx))
	}
	// Output:
	// resize
	// upload
}

func ExampleCounter() {
	ctx, c, stop := connect()
	defer stop()

	invoices := recipes.NewCounter(c, "/counters/invoices")
	fmt.Println(invoices.Add(ctx, 1))
	fmt.Println(invoices.Add(ctx, 10))
	// Output:
	// 1 <nil>
	// 11 <nil>
}

func ExampleRegister() {
	ctx, c, stop := connect()
	defer stop()

	live := recipes.NewRegister(c, "/deploy/live")
	check(live.Set(ctx, []byte("blue")))
	fmt.Println(live.CompareAndSet(ctx, []byte("blue"), []byte("green")))
	fmt.Println(live.CompareAndSet(ctx, []byte("blue"), []byte("red")))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleGroup() {
	ctx, c, stop := connect()
	defer stop()

	workers := recipes.NewGroup(c, "/workers")
	member, err := workers.Join(ctx, "host-a", []byte("8 cores"))
	check(err)
	watcher, err := workers.WatchMembers(ctx)
	check(err)
	defer watcher.Close()
	show := func() {
		members, err := watcher.Next(ctx)
		check(err)
		fmt.Printf("%s\n", members)
	}
	show()
	check(member.SetData(ctx, []byte("draining")))
	show()
	check(member.Leave(ctx))
	show()
	// Output:
	// map[host-a:8 cores]
	// map[host-a:draining]
	// map[]
}

func ExampleDiscovery() {
	ctx, c, stop := connect()
	defer stop()

	services := recipes.NewDiscovery(c, "/services")
	member, err := services.Register(ctx, recipes.Instance{Name: "search", Address: "search-1.example", Port: 8080})
	check(err)
	defer func() { check(member.Leave(ctx)) }()

	instances, err := services.Instances(ctx, "search")
	check(err)
	for _, instance := range instances {
		fmt.Println(instance.Address, instance.Port)
	}
	// Output: search-1.example 8080
}

func ExampleConfig() {
	ctx, c, stop := connect()
	defer stop()
	setting := recipes.NewRegister(c, "/settings/rate")
	check(setting.Set(ctx, []byte("100")))

	rate, err := recipes.OpenConfig(ctx, c, "/settings/rate", func(data []byte) (int, error) {
		return strconv.Atoi(string(data))
	})
	check(err)
	defer rate.Close()
	watcher := rate.Watch()
	defer watcher.Close()
	fmt.Println(watcher.Next(ctx))
	for _, text := range []string{"250", "fast"} {
		check(setting.Set(ctx, []byte(text)))
		value, err := watcher.Next(ctx)
		check(err)
		fmt.Println(value, rate.Err())
	}
	// Output:
	// 100 <nil>
	// 250 <nil>
	// 250 config "/settings/rate": strconv.Atoi: parsing "fast": invalid syntax
}

func ExampleCache() {
	ctx, c, stop := connect()
	defer stop()
	check(recipes.NewRegister(c, "/routes/eu").Set(ctx, []byte("lb-1")))

	routes, err := recipes.OpenCache(ctx, c, "/routes")
	check(err)
	defer routes.Close()
	watcher := routes.Watch()
	defer watcher.Close()
	_, _, err = c.Create(ctx, "/routes/us", []byte("lb-2"))
	check(err)
	for len(routes.Children("/routes")) < 2 {
		_, err := watcher.Next(ctx)
		check(err)
	}

	node, _ := routes.Get("/routes/us")
	fmt.Println(slices.Sorted(maps.Keys(routes.Children("/routes"))), string(node.Data))
	// Output: [eu us] lb-2
}

func ExampleOnce() {
	ctx, c, stop := connect()
	defer stop()

	const key = "https://example.com/rates?currency=€"
	var cache sync.Map // stands in for a cache that the processes share
	lookup := func(context.Context) (float64, bool, error) {
		value, _ := cache.Load(key)
		rate, found := value.(float64)
		return rate, found, nil
	}
	fetch := func(context.Context) (float64, error) {
		fmt.Println("paying for a fetch")
		cache.Store(key, 1.25)
		return 1.25, nil
	}

	once := recipes.NewOnce[float64](c, "/once/rates")
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { fmt.Println(once.Do(ctx, key, lookup, fetch)) })
	}
	callers.Wait()
	// Output:
	// paying for a fetch
	// 1.25 <nil>
	// 1.25 <nil>
	// 1.25 <nil>
}

func ExampleHold_Guard() {
	ctx, c, stop := connect()
	defer stop()

	hold, err := recipes.NewLock(c, "/locks/report").Acquire(ctx)
	check(err)
	held, err := hold.Guard(ctx)
	check(err)
	_, err = c.Multi(ctx, held, client.CreateOp("/report", []byte("first")))
	fmt.Println(err)

	check(hold.Release(ctx))
	_, err = c.Multi(ctx, held, client.SetOp("/report", []byte("late"), client.AnyVersion))
	fmt.Println(err)
	// Output:
	// <nil>
	// multi: operation 0: no such node
}

func ExampleElection_WatchLeader() {
	ctx, c, stop := connect()
	defer stop()

	election := recipes.NewElection(c, "/scheduler")
	watcher, err := election.WatchLeader(ctx)
	check(err)
	defer watcher.Close()
	hold, err := election.Campaign(ctx, "host-a")
	check(err)
	term, err := watcher.Next(ctx)
	fmt.Println(term.Leader, term.Token == hold.Token(), err)

	check(hold.Release(ctx))
	term, err = watcher.Next(ctx)
	fmt.Println("nobody leads:", term == recipes.Term{}, err)
	// Output:
	// host-a true <nil>
	// nobody leads: true <nil>
}
