package test

import (
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// limitDescriptors sets the soft limit on open files (RLIMIT_NOFILE) of a running
// server.
func limitDescriptors(t *testing.T, s *cluster.Server, n uint64) {
	t.Helper()
	var limit unix.Rlimit
	harness.Check(t, unix.Prlimit(s.Pid(), unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = n
	harness.Check(t, unix.Prlimit(s.Pid(), unix.RLIMIT_NOFILE, &limit, nil))
}

// leak opens n connections that send nothing. It returns a function that closes them.
func leak(t *testing.T, addr string, n int) (release func()) {
	t.Helper()
	var conns []net.Conn
	release = func() {
		for _, conn := range conns {
			conn.Close()
		}
	}
	t.Cleanup(release)
	for range n {
		conn, err := net.Dial("tcp", addr)
		harness.Check(t, err)
		conns = append(conns, conn)
	}
	return release
}

// writeUntilSnapshots writes through c until each of the servers has taken two more
// snapshots.
func writeUntilSnapshots(t *testing.T, c *harness.Client, servers ...*cluster.Server) {
	t.Helper()
	for _, s := range servers {
		goal := len(s.Files("snapshot.*")) + 2
		harness.Eventually(t, s.String()+" writes snapshots", func() bool {
			c.OK(set("/", "x"))
			return len(s.Files("snapshot.*")) >= goal
		})
	}
}

func TestLeakedConnectionsLeaveDescriptorsForFilesAndPeers(t *testing.T) {
	t.Parallel()
	const limit = 128
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: map[string]string{"snapCount": "20"}})
	followers := servers.VotersBut(leader)
	c := harness.Connect(t, followers[0])
	var releases []func()
	for _, s := range servers.Servers {
		limitDescriptors(t, s, limit)
		releases = append(releases, leak(t, s.Addr(), limit))
	}
	writeUntilSnapshots(t, c, servers.Servers...)

	// Force an election, which needs descriptors for new sockets and for the epoch files.
	leader.Kill()
	writeUntilSnapshots(t, c, followers...)
	for _, release := range releases {
		release()
	}
	for _, s := range followers {
		harness.AwaitLog(t, s, "ulimit -n")
		harness.Connect(t, s)
		if strings.Contains(s.Log(), "too many open files") {
			t.Errorf("%v ran out of descriptors", s)
		}
	}
	harness.Eventually(t, "the refusals are counted", func() bool {
		n, _ := followers[0].Metric("zk_connection_rejected") // The connection for mntr may be refused too.
		return n > 0
	})
}

func TestLeakOnAnotherPortLeavesDescriptorsForFiles(t *testing.T) {
	t.Parallel()
	const limit = 96
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: map[string]string{
		"snapCount": "20", "admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": "0",
	}})
	c := harness.Connect(t, leader)
	limitDescriptors(t, leader, limit)
	quorum, election := leader.PeerAddrs()
	for _, addr := range []string{adminAddr(t, leader), quorum, election} {
		leak(t, addr, limit)
	}
	writeUntilSnapshots(t, c, servers.Servers...)
	if strings.Contains(leader.Log(), "too many open files") {
		t.Error("the leader ran out of descriptors")
	}
}

// The server keeps descriptors in reserve, but that does not help if its limit is
// lowered while it runs, or if the whole system runs out of descriptors.
func TestServerWithNoDescriptorWaitsForOne(t *testing.T) {
	t.Parallel()
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: map[string]string{
		"snapCount": "2",
	}})
	c := harness.Connect(t, s)
	limitDescriptors(t, s, 3)
	failed := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !strings.Contains(s.Log(), "no file descriptor is free") {
			_, err = c.Do(rawclient.SetData("/", nil, anyVersion))
		}
		failed <- err
	}()
	harness.AwaitLog(t, s, "no file descriptor is free")
	limitDescriptors(t, s, 256)
	harness.Check(t, <-failed)
	writeUntilSnapshots(t, c, s)
	if strings.Contains(s.Log(), "disk failed") || strings.Contains(s.Log(), "snapshot failed") {
		t.Error("it reports a failure")
	}
}
