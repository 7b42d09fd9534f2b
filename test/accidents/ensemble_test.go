package accidents

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// An ensemble is a cluster that remembers which writes it has acknowledged. Its methods
// end the test when they fail.
type ensemble struct {
	harness.Ensemble
	// acked holds the paths of the acknowledged znodes, none of which may be lost.
	acked []string
}

// prepare returns an ensemble in which no server has started yet.
func prepare(t *testing.T, opts cluster.Options) *ensemble {
	t.Helper()
	opts.Stopped = true
	each := opts.Each
	opts.Admin, opts.Each = true, func(s *cluster.Server, settings map[string]string) {
		if s.Kind() == cluster.Apache {
			settings["admin.enableServer"] = "false"
		}
		if each != nil {
			each(s, settings)
		}
	}
	e := &ensemble{Ensemble: harness.Ensemble{Cluster: cluster.ForTest(t, opts), T: t}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(e.describeServers())
		}
	})
	return e
}

// launch returns an ensemble that serves.
func launch(t *testing.T, opts cluster.Options) *ensemble {
	t.Helper()
	e := prepare(t, opts)
	e.serve(e.Servers...)
	return e
}

func zooids(n int) cluster.Options { return cluster.Options{Voters: cluster.Zooid.Times(n)} }

func (e *ensemble) start(servers ...*cluster.Server) {
	e.T.Helper()
	for _, s := range servers {
		harness.Check(e.T, s.Start())
	}
}

// serve starts the servers, and waits until every running server serves.
func (e *ensemble) serve(servers ...*cluster.Server) {
	e.T.Helper()
	e.start(servers...)
	e.Leader()
	// Nudge opens a session on every Apache member, to keep an idle member from stalling.
	// It can do so only when all servers are running.
	if !slices.ContainsFunc(e.Servers, func(s *cluster.Server) bool { return s.Pid() == 0 }) {
		harness.Check(e.T, e.Nudge(e.T.Context()))
	}
}

// stop ends the servers cleanly. It stops the leader last, so that the others do not
// start a new epoch.
func (e *ensemble) stop(servers ...*cluster.Server) {
	e.T.Helper()
	servers = slices.Clone(servers)
	if i := slices.IndexFunc(servers, (*cluster.Server).Leads); i >= 0 {
		servers[i], servers[len(servers)-1] = servers[len(servers)-1], servers[i]
	}
	for _, s := range servers {
		harness.Check(e.T, s.Stop())
	}
}

// restart stops the servers and starts them again, which begins a new epoch and a new
// log file.
func (e *ensemble) restart(servers ...*cluster.Server) {
	e.T.Helper()
	e.stop(servers...)
	e.serve(servers...)
}

// roles returns the leader of three members, and its followers.
func (e *ensemble) roles() (leader, a, b *cluster.Server) {
	e.T.Helper()
	leader = e.Leader()
	followers := e.VotersBut(leader)
	return leader, followers[0], followers[1]
}

// epoch returns the epoch in which a leader leads.
func (e *ensemble) epoch(leader *cluster.Server) int64 {
	e.T.Helper()
	status, err := leader.Status()
	harness.Check(e.T, err)
	return status.Zxid >> 32
}

// create creates n znodes, each with its own path as its data, and returns the paths.
// When it returns, every serving server knows that the creates are committed.
func (e *ensemble) create(prefix string, n int) (paths []string) {
	e.T.Helper()
	var requests []rawclient.Request
	for i := range n {
		path := fmt.Sprintf("%s-%04d", prefix, i)
		paths, requests = append(paths, path), append(requests, rawclient.Create(path, []byte(path), wire.Persistent))
	}
	serving := e.serving()
	if len(serving) == 0 {
		e.T.Fatal("no server takes writes")
	}
	_, err := cluster.Succeed(e.Connect(serving[0]).Conn, requests...)
	harness.Check(e.T, err)
	for _, s := range serving {
		e.Connect(s).OK(rawclient.Sync())
	}
	return paths
}

// write creates n znodes, and adds them to the acknowledged znodes that must not be
// lost.
func (e *ensemble) write(n int) {
	e.T.Helper()
	e.acked = append(e.acked, e.create(fmt.Sprint("/acked", len(e.acked)), n)...)
}

func (e *ensemble) serving() []*cluster.Server {
	return slices.DeleteFunc(slices.Clone(e.Servers), func(s *cluster.Server) bool { return s.Pid() == 0 || !s.Serves() })
}

// count returns how many of the paths are in the tree with their own path as data, as the
// method create wrote them.
func count(tree cluster.Tree, paths []string) (n int) {
	for _, path := range paths {
		if tree[path].Data == path {
			n++
		}
	}
	return n
}

// wantNodes checks that the servers all have the same tree, which contains every path in the
// list `present` and no path in the list `absent`.
func (e *ensemble) wantNodes(present, absent []string, servers ...*cluster.Server) {
	e.T.Helper()
	for _, s := range servers {
		e.Eventually(s.String()+" serves", s.Serves)
	}
	tree, err := cluster.OneTree(servers...)
	harness.Check(e.T, err)
	if n := count(tree, present); n != len(present) {
		e.T.Fatalf("%v have %d of %d acknowledged nodes", servers, n, len(present))
	}
	if n := count(tree, absent); n > 0 {
		e.T.Fatalf("%v have %d nodes of the history that was given up", servers, n)
	}
}

// wantNothingLost checks that the servers have every acknowledged znode, and that the
// ensemble accepts writes.
func (e *ensemble) wantNothingLost(servers ...*cluster.Server) {
	e.T.Helper()
	e.wantNodes(e.acked, nil, servers...)
	e.write(1)
	e.wantNodes(e.acked, nil, servers...)
}

// describeServers lists how many of the acknowledged znodes each server has, to help
// explain a failed test.
func (e *ensemble) describeServers() string {
	text := fmt.Sprintf("of %d acknowledged nodes:", len(e.acked))
	for _, s := range e.Servers {
		state := "does not serve"
		if s.Pid() != 0 && s.Serves() {
			tree, err := cluster.OneTree(s)
			state = fmt.Sprint("serves ", count(tree, e.acked))
			if err != nil {
				state = err.Error()
			}
		}
		text += fmt.Sprintf("\n    server %d %s", s.ID, state)
	}
	return text
}

// zooid runs a command that must succeed, and returns its output.
func (e *ensemble) zooid(args ...string) string {
	e.T.Helper()
	return harness.Zooid(e.T, e.Cluster, args, 0)
}
