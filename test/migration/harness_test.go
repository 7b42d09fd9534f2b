//go:build interop

package migration

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	zooid  = cluster.Zooid
	apache = cluster.Apache

	// longSession outlasts any test, so a client need not ping.
	longSession = 2 * time.Minute
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An ensemble is a cluster whose failures end the test.
type ensemble struct {
	*cluster.Cluster
	t *testing.T
}

// start returns an ensemble that serves. No server of it may ever complain of another.
func start(t *testing.T, opts cluster.Options) ensemble {
	t.Helper()
	e := ensemble{cluster.ForTest(t, opts), t}
	t.Cleanup(func() { check(t, e.Complaints()) })
	e.leader()
	check(t, e.Nudge(t.Context()))
	return e
}

func (e ensemble) eventually(what string, holds func() bool) {
	e.t.Helper()
	check(e.t, cluster.Await(what, holds))
}

// leader waits until every running server serves.
func (e ensemble) leader() *cluster.Server {
	e.t.Helper()
	leader, err := e.AwaitLeader()
	check(e.t, err)
	return leader
}

func (e ensemble) elect(s *cluster.Server) {
	e.t.Helper()
	check(e.t, e.Elect(s))
}

// startAs starts a stopped server, and waits until it serves.
func (e ensemble) startAs(s *cluster.Server, kind cluster.Kind) {
	e.t.Helper()
	check(e.t, s.StartAs(kind))
	e.leader()
}

func (e ensemble) metric(s *cluster.Server, key string) (n int64) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%v reports %s", s, key), func() bool {
		var err error
		n, err = s.Metric(key)
		return err == nil
	})
	return n
}

// syncs counts how a server was caught up by its leaders.
type syncs struct{ diffs, truncs, snaps int64 }

// syncsOf counts from the start of the running process.
func (e ensemble) syncsOf(s *cluster.Server) syncs {
	e.t.Helper()
	if s.Kind() == zooid {
		count := func(how string) int64 { return e.metric(s, "zk_zooid_"+how+"_received") }
		return syncs{count("diffs"), count("truncs"), count("snaps")}
	}
	log := s.Log()
	log = log[strings.LastIndex(log, "=== starting"):]
	count := func(line string) int64 { return int64(strings.Count(log, line)) }
	return syncs{count("Getting a diff from"), count("Truncating log to get in sync"), count("Getting a snapshot from")}
}

// wantSyncs demands exactly these syncs of s since it had those before.
func (e ensemble) wantSyncs(s *cluster.Server, before, want syncs) {
	e.t.Helper()
	now := e.syncsOf(s)
	if got := (syncs{now.diffs - before.diffs, now.truncs - before.truncs, now.snaps - before.snaps}); got != want {
		e.t.Fatalf("%v was caught up by %+v, want %+v", s, got, want)
	}
}

func (e ensemble) connect(s *cluster.Server, timeout time.Duration) (conn *rawclient.Conn) {
	e.t.Helper()
	e.eventually(s.String()+" grants a session", func() bool {
		conn, _ = rawclient.Dial(s.Addr(), rawclient.NewSession(timeout))
		return conn != nil
	})
	e.t.Cleanup(conn.Close)
	return conn
}

// ok pipelines requests that must all succeed, and returns the replies.
func (e ensemble) ok(conn *rawclient.Conn, requests ...rawclient.Request) []rawclient.Frame {
	e.t.Helper()
	replies, err := conn.Do(requests...)
	check(e.t, err)
	for i, f := range replies {
		if f.Code != wire.OK {
			e.t.Fatalf("op %d %.60q got the %v", requests[i].Op, requests[i].Body, f)
		}
	}
	return replies
}

func create(path string, mode wire.CreateMode) rawclient.Request {
	return rawclient.Create(path, []byte(path), mode)
}

// write makes a burst of txns through each of the servers, in a session that it
// then closes. It returns a node that each burst leaves.
func (e ensemble) write(servers ...*cluster.Server) (paths []string) {
	e.t.Helper()
	for _, s := range servers {
		root := "/" + rand.Text()
		burst := slices.Repeat([]rawclient.Request{rawclient.SetData(root, []byte(root), rawclient.AnyVersion)}, 20)
		conn := e.connect(s, longSession)
		e.ok(conn, create(root, wire.Persistent), create(root+"/mine", wire.Ephemeral),
			rawclient.Multi(create(root+"/s", wire.Sequential), rawclient.Check(root, 0)))
		e.ok(conn, append(burst, rawclient.CloseSession())...)
		paths = append(paths, root)
	}
	return paths
}

type node struct {
	data string
	stat wire.Stat
}

// A tree holds a server's nodes by path. It leaves out /zookeeper, where each
// member writes the membership for itself.
type tree map[string]node

func (e ensemble) readTree(s *cluster.Server) tree {
	e.t.Helper()
	conn, nodes := e.connect(s, longSession), tree{}
	defer conn.Close()
	e.ok(conn, rawclient.Sync())
	for level := []string{"/"}; len(level) > 0; {
		var requests []rawclient.Request
		for _, p := range level {
			requests = append(requests, rawclient.GetData(p, false), rawclient.GetChildren(p, false))
		}
		replies := e.ok(conn, requests...)
		var next []string
		for i, p := range level {
			nodes[p] = node{string(replies[2*i].Data()), replies[2*i].Stat()}
			for _, name := range replies[2*i+1].Names() {
				next = append(next, path.Join(p, name))
			}
		}
		level = slices.DeleteFunc(next, func(p string) bool { return p == "/zookeeper" })
	}
	return nodes
}

// wantTree demands that tree of each server, and that none saw a wrong digest.
func (e ensemble) wantTree(want tree, servers ...*cluster.Server) {
	e.t.Helper()
	for _, s := range servers {
		got := e.readTree(s)
		for _, p := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			if got[p] != want[p] {
				e.t.Fatalf("%v differs at %.80s:\n got %+v\nwant %+v", s, p, got[p], want[p])
			}
		}
		if n := e.metric(s, "zk_digest_mismatches_count"); n != 0 {
			e.t.Fatalf("%v counts %d digest mismatches", s, n)
		}
	}
}

// wantOneTree demands the same tree of all the servers, in which each of the
// written nodes holds its own path.
func (e ensemble) wantOneTree(servers []*cluster.Server, written ...string) tree {
	e.t.Helper()
	nodes := e.readTree(servers[0])
	for _, p := range written {
		if nodes[p].data != p {
			e.t.Fatalf("%s was acknowledged, and %v has %+v there", p, servers[0], nodes[p])
		}
	}
	e.wantTree(nodes, servers...)
	return nodes
}
