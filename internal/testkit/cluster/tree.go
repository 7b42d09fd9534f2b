package cluster

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A Tree holds everything that a client can read of a server's znodes, by path.
type Tree map[string]Node

// A Node is one entry of a Tree.
type Node struct {
	Data string
	Null bool
	ACL  string
	Stat wire.Stat
}

func (n Node) String() string {
	return fmt.Sprintf("data %.40q (null %t), ACL %q, %+v", n.Data, n.Null, n.ACL, n.Stat)
}

// ReadTree reads every znode through conn, which needs permission to read them all. It
// leaves out /zookeeper/config, which differs between servers because each writes it
// with its own clock.
func ReadTree(conn *rawclient.Conn) (Tree, error) {
	if _, err := Succeed(conn, rawclient.Sync()); err != nil {
		return nil, err
	}
	nodes := Tree{}
	for level := []string{"/"}; len(level) > 0; {
		var requests []rawclient.Request
		for _, p := range level {
			requests = append(requests, rawclient.GetData(p, false), rawclient.GetACL(p), rawclient.GetChildren(p, false))
		}
		replies, err := Succeed(conn, requests...)
		if err != nil {
			return nil, err
		}
		var next []string
		for i, p := range level {
			data, acl, children := replies[3*i], replies[3*i+1], replies[3*i+2]
			nodes[p] = Node{string(data.Data()), data.Data() == nil, string(acl.ACL()), data.Stat()}
			for _, name := range children.Names() {
				next = append(next, path.Join(p, name))
			}
		}
		level = next
	}
	delete(nodes, "/zookeeper/config")
	return nodes, nil
}

// Compare reports the first way in which t differs from the expected tree `want`.
func (t Tree) Compare(want Tree) error {
	for _, p := range slices.Sorted(maps.Keys(want)) {
		if n, ok := t[p]; !ok || n != want[p] {
			return fmt.Errorf("the tree differs at %s (present: %t):\n got %v\nwant %v", p, ok, n, want[p])
		}
	}
	if len(t) != len(want) {
		return fmt.Errorf("the tree has %d nodes, want %d", len(t), len(want))
	}
	return nil
}

// OneTree reads the tree of each server. It returns the tree if all are equal, and
// otherwise an error that describes a difference.
func OneTree(servers ...*Server) (Tree, error) {
	var want Tree
	for _, s := range servers {
		conn, err := s.Connect(rawclient.NewSession(2 * time.Minute))
		if err != nil {
			return nil, err
		}
		got, err := ReadTree(conn)
		conn.Close()
		if want == nil {
			want = got
		} else if err == nil {
			err = got.Compare(want)
		}
		if err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
	}
	return want, nil
}
