package client_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/zooidtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	servers := must(zooidtest.Start(1))
	defer servers.Close()
	c := must(client.Connect(ctx, servers.Addr(), client.Options{}))
	defer c.Close()

	path, stat, err := c.Create(ctx, "/colour", []byte("red"))
	fmt.Println(path, err)

	// Of two writes that expect the same version, only the first succeeds.
	must(c.Set(ctx, path, []byte("green"), stat.Version))
	_, err = c.Set(ctx, path, []byte("blue"), stat.Version)
	fmt.Println(errors.Is(err, client.ErrBadVersion), err)
	// Output:
	// /colour <nil>
	// true set "/colour": the version does not match
}

func ExampleClient_WatchSubtree() {
	ctx := context.Background()
	servers := must(zooidtest.Start(1))
	defer servers.Close()
	c := must(client.Connect(ctx, servers.Addr(), client.Options{}))
	defer c.Close()

	watcher := must(c.WatchSubtree(ctx, "/jobs"))
	defer watcher.Close()
	c.CreateAsync(ctx, "/jobs", nil, nil)
	c.CreateAsync(ctx, "/jobs/job-", nil, nil, client.Sequential())
	for range 2 {
		fmt.Println(must(watcher.Next(ctx)))
	}
	// Output:
	// {created /jobs}
	// {created /jobs/job-0000000000}
}

func ExampleClient_Lease() {
	ctx := context.Background()
	servers := must(zooidtest.Start(1))
	defer servers.Close()
	c := must(client.Connect(ctx, servers.Addr(), client.Options{}))
	defer c.Close()

	_, stat, err := c.Create(ctx, "/owner", nil, client.Ephemeral())
	if err != nil {
		panic(err)
	}
	held, release, err := c.Lease(ctx, stat.EphemeralOwner)
	if err != nil {
		panic(err)
	}
	defer release()

	servers.Expire(stat.EphemeralOwner)
	<-held.Done()
	fmt.Println(context.Cause(held))
	// Output: the session has expired
}

func ExampleSession() {
	ctx := context.Background()
	servers := must(zooidtest.Start(1))
	defer servers.Close()
	c := must(client.Connect(ctx, servers.Addr(), client.Options{}))
	defer c.Close()

	session := must(c.Session(ctx))
	must(session.CreateWithParents(ctx, "/jobs/owner", nil, client.Ephemeral()))
	servers.Expire(session.ID())
	fmt.Println(errors.Is(session.Settle(ctx), client.ErrSessionExpired))

	// The client goes on in a new session, but the former owner can no longer write.
	_, err := session.Set(ctx, "/jobs", []byte("mine"), client.AnyVersion)
	fmt.Println(err)
	// Output:
	// true
	// set "/jobs": the session has expired
}

func ExampleClient_DeleteTree() {
	ctx := context.Background()
	servers := must(zooidtest.Start(1))
	defer servers.Close()
	c := must(client.Connect(ctx, servers.Addr(), client.Options{}))
	defer c.Close()

	must(c.CreateWithParents(ctx, "/app/config/db", []byte("primary")))
	fmt.Println(c.DeleteTree(ctx, "/app"))
	// Output: 3 <nil>
}
