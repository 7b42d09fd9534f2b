//go:build interop

package migration

import (
	"maps"
	"path"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

type node struct {
	data string
	stat wire.Stat
}

// A tree holds a server's znodes by path. It leaves out /zookeeper, which differs
// between servers because each writes the membership there for itself.
type tree map[string]node

func (e ensemble) readTree(s *cluster.Server) tree {
	e.T.Helper()
	conn, nodes := harness.AwaitSession(e.T, s, harness.LongSession), tree{}
	defer conn.Close()
	conn.OK(rawclient.Sync())
	for level := []string{"/"}; len(level) > 0; {
		var requests []rawclient.Request
		for _, p := range level {
			requests = append(requests, rawclient.GetData(p, false), rawclient.GetChildren(p, false))
		}
		replies, err := cluster.Succeed(conn.Conn, requests...)
		harness.Check(e.T, err)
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

// wantTree checks that each server has the expected tree `want`, and has counted no digest
// mismatch.
func (e ensemble) wantTree(want tree, servers ...*cluster.Server) {
	e.T.Helper()
	for _, s := range servers {
		got := e.readTree(s)
		for _, p := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			if got[p] != want[p] {
				e.T.Fatalf("%v differs at %.80s:\n got %+v\nwant %+v", s, p, got[p], want[p])
			}
		}
		if n := e.metric(s, "zk_digest_mismatches_count"); n != 0 {
			e.T.Fatalf("%v counts %d digest mismatches", s, n)
		}
	}
}

// wantOneTree checks that all the servers have the same tree, and that each of the
// written znodes holds its own path as data. It returns the tree.
func (e ensemble) wantOneTree(servers []*cluster.Server, written ...string) tree {
	e.T.Helper()
	nodes := e.readTree(servers[0])
	for _, p := range written {
		if nodes[p].data != p {
			e.T.Fatalf("%s was acknowledged, and %v has %+v there", p, servers[0], nodes[p])
		}
	}
	e.wantTree(nodes, servers...)
	return nodes
}
