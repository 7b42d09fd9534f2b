//go:build interop

package test

import (
	"errors"
	"io"
	"log"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func connectGo(t *testing.T, c *cluster.Cluster) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect(c.Addrs(), harness.LongSession, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	awaitGo(t, conn)
	return conn
}

func awaitGo(t *testing.T, conn *zk.Conn) {
	t.Helper()
	harness.Eventually(t, "the client is connected", func() bool {
		_, err := conn.Sync("/")
		return err == nil
	})
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestGoClientNodesAndMulti(t *testing.T) {
	t.Parallel()
	servers, _ := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Switches: []string{"-Dzookeeper.extendedTypesEnabled=true"},
	})
	conn, open := connectGo(t, servers), zk.WorldACL(zk.PermAll)

	results, err := conn.Multi(
		&zk.CreateRequest{Path: "/a", Acl: open}, &zk.CreateRequest{Path: "/a/s", Acl: open, Flags: zk.FlagSequence},
		&zk.SetDataRequest{Path: "/a", Data: []byte("one")}, &zk.CheckVersionRequest{Path: "/a", Version: 1})
	harness.Check(t, err)
	data, stat, err := conn.Get("/a")
	harness.Check(t, err)
	if results[1].String != "/a/s0000000000" || string(data) != "one" || *stat != *results[2].Stat {
		t.Errorf("a multi gave %+v, and left %q with %+v", results, data, stat)
	}
	_, err = conn.Multi(&zk.DeleteRequest{Path: "/a/s0000000000"}, &zk.CheckVersionRequest{Path: "/a", Version: 9})
	wantError(t, err, zk.ErrBadVersion)
	wantError(t, conn.Delete("/a", anyVersion), zk.ErrNotEmpty)

	_, err = conn.CreateContainer("/a/box", nil, zk.FlagContainer, open)
	harness.Check(t, err)
	_, err = conn.CreateTTL("/a/ttl", nil, zk.FlagTTL, open, time.Hour)
	harness.Check(t, err)
	names, _, err := conn.Children("/a")
	slices.Sort(names)
	if err != nil || !slices.Equal(names, []string{"box", "s0000000000", "ttl"}) {
		t.Errorf("the children are %q, %v", names, err)
	}
}

func TestGoClientLock(t *testing.T) {
	t.Parallel()
	servers, _ := ensemble(t, 3)
	const workers, turns = 3, 10
	var conn *zk.Conn
	errs := make(chan error, workers)
	for range workers {
		conn = connectGo(t, servers)
		go func(conn *zk.Conn) { errs <- countUnderLock(conn, turns) }(conn)
	}
	for range workers {
		harness.Check(t, <-errs)
	}
	awaitGo(t, conn)
	if data, _, err := conn.Get("/lock"); string(data) != strconv.Itoa(workers*turns) {
		t.Errorf("the count is %q, %v; want %d", data, err, workers*turns)
	}
}

func countUnderLock(conn *zk.Conn, turns int) error {
	lock := zk.NewLock(conn, "/lock", zk.WorldACL(zk.PermAll))
	for range turns {
		if err := lock.Lock(); err != nil {
			return err
		}
		data, _, getErr := conn.Get("/lock")
		count, _ := strconv.Atoi(string(data)) // The data is empty at first, which counts as 0.
		_, setErr := conn.Set("/lock", []byte(strconv.Itoa(count+1)), anyVersion)
		if err := errors.Join(getErr, setErr, lock.Unlock()); err != nil {
			return err
		}
	}
	return nil
}

func TestGoClientKeepsItsSessionIdentityAndWatchThroughARestart(t *testing.T) {
	t.Parallel()
	servers, _ := ensemble(t, 3)
	conn := connectGo(t, servers)
	session := conn.SessionID()
	harness.Check(t, conn.AddAuth("digest", []byte(userSecret)))
	_, err := conn.Create("/mine", nil, zk.FlagEphemeral, zk.AuthACL(zk.PermAll))
	harness.Check(t, err)
	_, _, events, err := conn.GetW("/mine")
	harness.Check(t, err)

	restartAll(t, servers)

	_, err = connectGo(t, servers).Set("/mine", nil, anyVersion)
	wantError(t, err, zk.ErrNoAuth)
	awaitGo(t, conn)
	stat, err := conn.Set("/mine", nil, anyVersion)
	harness.Check(t, err)
	if stat.EphemeralOwner != session || conn.SessionID() != session {
		t.Errorf("session %#x became %#x, and its node belongs to %#x", session, conn.SessionID(), stat.EphemeralOwner)
	}
	harness.Eventually(t, "the watch fires", func() bool { return len(events) > 0 })
	if e := <-events; e.Type != zk.EventNodeDataChanged || e.Path != "/mine" {
		t.Errorf("got %+v, want a change of /mine", e)
	}
}
