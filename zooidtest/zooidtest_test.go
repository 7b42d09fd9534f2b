package zooidtest_test

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/zooidtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, addr string) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), addr, client.Options{})
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// create creates a node, retrying after lost connections until the node exists.
func create(t *testing.T, c *client.Client, path string, options ...client.CreateOption) {
	t.Helper()
	for {
		_, _, err := c.Create(t.Context(), path, nil, options...)
		if err == nil || errors.Is(err, client.ErrNodeExists) {
			return
		} else if !errors.Is(err, client.ErrConnectionLost) {
			t.Fatal(err)
		}
	}
}

func exists(t *testing.T, c *client.Client, path string) bool {
	t.Helper()
	found, _, err := c.Exists(t.Context(), path)
	check(t, err)
	return found
}

func TestRestartKeepsPortDataAndSession(t *testing.T) {
	e := zooidtest.NewServer(t)
	c := e.Client(t)
	create(t, c, "/mine", client.Ephemeral())
	e.Leader().Stop()
	if thief, err := net.Listen("tcp", e.Addr()); err == nil {
		thief.Close()
		t.Error("a stopped server's port was free")
	}
	e.Servers[0].Start()
	if !exists(t, c, "/mine") {
		t.Error("the node is gone")
	}
}

func TestExpireOnEachServer(t *testing.T) {
	e := zooidtest.NewEnsemble(t, 3)
	witness := e.Client(t)
	for _, s := range e.Servers {
		c := connect(t, s.Addr())
		create(t, c, "/mine", client.Ephemeral())
		statuses := c.WatchStatus()
		e.Expire(c.Status().Session)
		if exists(t, witness, "/mine") {
			t.Error("the node outlived Expire")
		}
		for status := (client.Status{}); status.State != client.Expired; {
			var err error
			status, err = statuses.Next(t.Context())
			check(t, err)
		}
	}
}

func TestIsolatedLeaderIsReplacedAndRejoins(t *testing.T) {
	e := zooidtest.NewEnsemble(t, 3)
	old := e.Leader()
	old.Isolate()
	create(t, connect(t, e.Leader().Addr()), "/meanwhile")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if c, err := client.Connect(ctx, old.Addr(), client.Options{}); err == nil {
		c.Close()
		t.Error("an isolated server made a session")
	}
	old.Rejoin()
	if !exists(t, connect(t, old.Addr()), "/meanwhile") {
		t.Error("it did not catch up")
	}
}

func TestContainersAndTTLNodesAreReaped(t *testing.T) {
	c := zooidtest.NewServer(t).Client(t)
	events, err := c.WatchNode(t.Context(), "/box")
	check(t, err)
	create(t, c, "/box", client.Container())
	create(t, c, "/box/brief", client.TTL(time.Millisecond))
	for event := (client.Event{}); event.Type != client.Deleted; {
		event, err = events.Next(t.Context())
		check(t, err)
	}
	if exists(t, c, "/box") {
		t.Error("the container is still there")
	}
}

func TestConfig(t *testing.T) {
	c := zooidtest.NewServer(t, "maxSessionTimeout=4000", "-Dzookeeper.extendedTypesEnabled=false").Client(t)
	if got := c.Status().Timeout; got != 4*time.Second {
		t.Errorf("the timeout is %v", got)
	}
	for _, line := range []string{"tickTime=soon", "tikTime=50"} {
		key, _, _ := strings.Cut(line, "=")
		if _, err := zooidtest.Start(1, line); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", line, err)
		}
	}
	if _, err := zooidtest.Start(0); err == nil {
		t.Error("an ensemble of none started")
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	before := runtime.NumGoroutine()
	e, err := zooidtest.Start(3)
	check(t, err)
	c := connect(t, e.NewProxy().Addr())
	create(t, c, "/a")
	check(t, c.Close())
	e.Leader().Stop()
	e.Leader().Isolate()
	check(t, e.Close())
	check(t, e.Close())
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		if time.Now().After(deadline) {
			stacks := make([]byte, 1<<20)
			t.Fatalf("goroutines are left:\n%s", stacks[:runtime.Stack(stacks, true)])
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

// BenchmarkReady measures how long it takes to start a standalone server and open a client's
// session on it.
func BenchmarkReady(b *testing.B) {
	for b.Loop() {
		e, err := zooidtest.Start(1)
		check(b, err)
		c, err := client.Connect(b.Context(), e.Addr(), client.Options{})
		check(b, err)
		b.StopTimer()
		check(b, errors.Join(c.Close(), e.Close()))
		b.StartTimer()
	}
}
