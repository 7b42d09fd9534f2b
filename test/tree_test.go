package test

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// readTree reads every node through c, as the user whom the tests' ACLs allow.
func readTree(c *harness.Client) cluster.Tree {
	c.T.Helper()
	c.OK(rawclient.Auth("digest", userSecret))
	nodes, err := cluster.ReadTree(c.Conn)
	harness.Check(c.T, err)
	return nodes
}

func wantTree(t *testing.T, s *cluster.Server, want cluster.Tree) {
	t.Helper()
	if err := readTree(harness.Connect(t, s)).Compare(want); err != nil {
		t.Fatalf("%v: %v", s, err)
	}
}

// wantOneTree checks that all the servers have the same tree, and returns that tree.
func wantOneTree(t *testing.T, servers []*cluster.Server) cluster.Tree {
	t.Helper()
	want := readTree(harness.Connect(t, servers[0]))
	for _, s := range servers[1:] {
		wantTree(t, s, want)
	}
	return want
}
