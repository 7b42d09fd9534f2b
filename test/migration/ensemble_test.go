//go:build interop

package migration

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	zooid  = cluster.Zooid
	apache = cluster.Apache
)

// An ensemble is a cluster of zooid and Apache servers. Its methods end the test when
// they fail.
type ensemble struct {
	harness.Ensemble
}

// start returns an ensemble that serves. When the test ends, it fails the test if any
// server has logged a digest mismatch or a packet that it did not understand.
func start(t *testing.T, opts cluster.Options) ensemble {
	t.Helper()
	e := ensemble{harness.Ensemble{Cluster: cluster.ForTest(t, opts), T: t}}
	t.Cleanup(func() { harness.Check(t, e.Complaints()) })
	e.Leader()
	harness.Check(t, e.Nudge(t.Context()))
	return e
}

func (e ensemble) elect(s *cluster.Server) {
	e.T.Helper()
	harness.Check(e.T, e.Elect(s))
}

// startAs starts a stopped server, and waits until it serves.
func (e ensemble) startAs(s *cluster.Server, kind cluster.Kind) {
	e.T.Helper()
	harness.Check(e.T, s.StartAs(kind))
	e.Leader()
}

func (e ensemble) metric(s *cluster.Server, key string) (n int64) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%v reports %s", s, key), func() bool {
		var err error
		n, err = s.Metric(key)
		return err == nil
	})
	return n
}

// A value of the type syncs counts how many times a server was synchronized with a leader by a
// DIFF, a TRUNC and a SNAP.
type syncs struct{ diffs, truncs, snaps int64 }

// syncsOf returns the numbers of DIFFs, TRUNCs and SNAPs that s has received since its current
// process started.
func (e ensemble) syncsOf(s *cluster.Server) syncs {
	e.T.Helper()
	if s.Kind() == zooid {
		count := func(how string) int64 { return e.metric(s, "zk_zooid_"+how+"_received") }
		return syncs{count("diffs"), count("truncs"), count("snaps")}
	}
	log := s.Log()
	log = log[strings.LastIndex(log, "=== starting"):]
	count := func(line string) int64 { return int64(strings.Count(log, line)) }
	return syncs{count("Getting a diff from"), count("Truncating log to get in sync"), count("Getting a snapshot from")}
}

// wantSyncs checks that the synchronization counts of s have grown by exactly the counts in
// `want`. The argument `before` holds the earlier counts.
func (e ensemble) wantSyncs(s *cluster.Server, before, want syncs) {
	e.T.Helper()
	now := e.syncsOf(s)
	if got := (syncs{now.diffs - before.diffs, now.truncs - before.truncs, now.snaps - before.snaps}); got != want {
		e.T.Fatalf("%v was caught up by %+v, want %+v", s, got, want)
	}
}

func create(path string, mode wire.CreateMode) rawclient.Request {
	return rawclient.Create(path, []byte(path), mode)
}

// write sends a burst of txns through each of the servers, in a session that it then
// closes. It returns the path of one persistent znode from each burst.
func (e ensemble) write(servers ...*cluster.Server) (paths []string) {
	e.T.Helper()
	for _, s := range servers {
		root := "/" + rand.Text()
		burst := slices.Repeat([]rawclient.Request{rawclient.SetData(root, []byte(root), rawclient.AnyVersion)}, 20)
		conn := harness.AwaitSession(e.T, s, harness.LongSession)
		conn.OK(create(root, wire.Persistent), create(root+"/mine", wire.Ephemeral),
			rawclient.Multi(create(root+"/s", wire.Sequential), rawclient.Check(root, 0)))
		conn.OK(append(burst, rawclient.CloseSession())...)
		paths = append(paths, root)
	}
	return paths
}
