//go:build interop

package migration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// Since 3.9.0, Apache logs a write that it cannot decode with the zxid of the txn before it.
func TestWriteThatApacheCannotDecodeHarmsNoZooid(t *testing.T) {
	t.Parallel()
	cluster.NeedApache(t, "3.9.0")
	nullACL := rawclient.Multi(rawclient.Write(wire.Write{Op: wire.OpCreate, Path: []byte("/a"), ACL: wire.AppendInt(nil, int32(-1))}))
	refuse := func(e ensemble, s *cluster.Server) {
		replies, err := harness.AwaitSession(e.T, s, harness.LongSession).Do(nullACL)
		if err != nil || replies[0].Code != wire.MarshallingError {
			e.T.Fatalf("%v answered %v, %v", s, replies, err)
		}
	}
	t.Run("in its directory", func(t *testing.T) {
		e := start(t, cluster.Options{Voters: apache.Times(1)})
		s := e.Servers[0]
		refuse(e, s)
		e.write(s)
		want := e.readTree(s)
		harness.Check(t, s.Stop())
		if out, code := e.Zooid("inspect", "verify", s.DataDir()); code != 0 || strings.Contains(out, "comes after") {
			t.Errorf("verify gave %d:\n%s", code, out)
		}
		e.startAs(s, zooid)
		e.wantTree(want, s)
	})
	t.Run("through a zooid follower", func(t *testing.T) {
		e := start(t, cluster.Options{Voters: []cluster.Kind{zooid, zooid, apache}, Proxied: true})
		e.elect(e.Servers[2])
		refuse(e, e.Servers[0])
		e.wantOneTree(e.Servers, e.write(e.Servers...)...)
	})
}

func TestApacheReadsAMultiWithCreate2AndAHugeCloseSession(t *testing.T) {
	t.Parallel()
	e := start(t, cluster.Options{Voters: []cluster.Kind{apache, zooid, zooid}, Proxied: true})
	follower, leader := e.Servers[0], e.Servers[2]
	e.elect(leader)
	before := e.syncsOf(follower)

	var written []string
	for _, s := range []*cluster.Server{leader, follower} {
		root := fmt.Sprint("/via", s.ID)
		conn, create2 := harness.AwaitSession(e.T, s, harness.LongSession), create(root+"/two", wire.Persistent)
		create2.Op = wire.OpCreate2
		conn.OK(rawclient.Multi(create(root, wire.Persistent), create2, create(root+"/after", wire.Persistent)))
		written = append(written, root, root+"/two", root+"/after")

		// The txn that closes a session normally lists the paths of its ephemeral znodes. Apache
		// reads no txn above 2 MiB, which is twice jute.maxbuffer. Give this session 3 MiB of
		// such paths, to check that Apache can still read what zooid logs for the close.
		var ephemerals []rawclient.Request
		for n := range 768 {
			ephemerals = append(ephemerals, rawclient.Create(fmt.Sprint(root, "/", strings.Repeat("e", 4096), n), nil, wire.Ephemeral))
		}
		conn.OK(ephemerals...)
		conn.OK(rawclient.CloseSession())
	}
	want := e.wantOneTree(e.Servers, written...)
	if len(want) != len(written)+1 {
		t.Fatalf("%d nodes are left, want only the root and %q", len(want), written)
	}
	e.wantSyncs(follower, before, syncs{})

	// The Apache follower stays down until the other two have a leader, so the tree can
	// come only from the files that zooid wrote.
	for _, s := range e.Servers {
		s.Kill()
	}
	heirs := e.VotersBut(follower)
	for _, s := range heirs {
		harness.Check(t, s.StartAs(apache))
	}
	e.Leader()
	e.startAs(follower, apache)
	harness.Check(t, e.Nudge(t.Context()))
	e.wantTree(want, e.Servers...)
	for _, s := range e.VotersBut(e.Leader()) {
		e.wantSyncs(s, syncs{}, syncs{diffs: 1})
	}
}
