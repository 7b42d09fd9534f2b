package recipes_test

import (
	"context"
	"errors"
	"io"
	"log"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
	"github.com/zooid/zooid/zooidtest"
)

func TestLockAndGoZookeepersLockExcludeEachOther(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	servers := zooidtest.NewServer(t).Addr()
	c, err := client.Connect(ctx, servers, client.Options{SessionTimeout: harness.LongSession})
	harness.Check(t, err)
	defer c.Close()
	conn, _, err := zk.Connect(strings.Split(servers, ","), harness.LongSession, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	defer conn.Close()
	context.AfterFunc(ctx, conn.Close)

	// Each of these takes the lock, and returns the function that releases it.
	ours := func() (func() error, error) {
		hold, err := recipes.NewLock(c, "/lock").Acquire(ctx)
		return func() error { return hold.Release(ctx) }, err
	}
	theirs := func() (func() error, error) {
		lock := zk.NewLock(conn, "/lock", zk.WorldACL(zk.PermAll))
		return lock.Unlock, lock.Lock()
	}
	type locker = func() (func() error, error)

	// The counter is read and written without a version, so two holders at once lose an increment.
	_, _, err = c.Create(ctx, "/counter", []byte("0"))
	harness.Check(t, err)
	increment := func(lock locker) error {
		unlock, err := lock()
		if err != nil {
			return err
		}
		data, _, readErr := c.Get(ctx, "/counter")
		n, parseErr := strconv.Atoi(string(data))
		_, err = c.Set(ctx, "/counter", []byte(strconv.Itoa(n+1)), client.AnyVersion)
		return errors.Join(readErr, parseErr, err, unlock())
	}
	wantCounter := func(want int) {
		t.Helper()
		if data, _, err := c.Get(ctx, "/counter"); string(data) != strconv.Itoa(want) {
			t.Fatalf("the counter is %s (%v), want %d", data, err, want)
		}
	}

	for i, pair := range [][2]locker{{theirs, ours}, {ours, theirs}} {
		unlock, err := pair[0]()
		harness.Check(t, err)
		done := make(chan error, 1)
		go func() { done <- increment(pair[1]) }()
		harness.Eventually(t, "the second is in line", func() bool {
			names, _, _ := c.Children(ctx, "/lock")
			return len(names) == 2 || len(done) > 0
		})
		// Each read is a round trip in which a waiter that ignored the holder could go on.
		for range 50 {
			wantCounter(i)
		}
		harness.Check(t, unlock())
		harness.Check(t, <-done)
		wantCounter(i + 1)
	}

	var contending sync.WaitGroup
	for _, lock := range []locker{ours, theirs, ours, theirs, ours, theirs} {
		contending.Go(func() {
			for range 25 {
				if err := increment(lock); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	contending.Wait()
	wantCounter(2 + 6*25)
}
