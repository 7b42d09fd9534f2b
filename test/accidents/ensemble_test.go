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

// An ensemble is a cluster whose failures end the test.
type ensemble struct {
	harness.Ensemble
	// acked holds the acknowledged nodes that must survive.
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
	// Only a session that is open keeps an idle Apache member from stalling.
	if !slices.ContainsFunc(e.Servers, func(s *cluster.Server) bool { return s.Pid() == 0 }) {
		harness.Check(e.T, e.Nudge(e.T.Context()))
	}
}

// stop ends the servers cleanly. The leader goes last, so no new epoch begins.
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

// restart stops the servers and starts them again, which begins an epoch and a log.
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

// create makes n nodes that each hold their own path. When it returns, every
// server that serves knows that they are committed.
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

// write is create for nodes that must survive.
func (e *ensemble) write(n int) {
	e.T.Helper()
	e.acked = append(e.acked, e.create(fmt.Sprint("/acked", len(e.acked)), n)...)
}

func (e *ensemble) serving() []*cluster.Server {
	return slices.DeleteFunc(slices.Clone(e.Servers), func(s *cluster.Server) bool { return s.Pid() == 0 || !s.Serves() })
}

// count returns how many of the nodes that create made are in the tree.
func count(tree cluster.Tree, paths []string) (n int) {
	for _, path := range paths {
		if tree[path].Data == path {
			n++
		}
	}
	return n
}

// wantNodes demands one tree of the servers, with all the present nodes and none of the absent.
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

// wantNothingLost demands that the servers take writes, and have every acknowledged node.
func (e *ensemble) wantNothingLost(servers ...*cluster.Server) {
	e.T.Helper()
	e.wantNodes(e.acked, nil, servers...)
	e.write(1)
	e.wantNodes(e.acked, nil, servers...)
}

// describeServers says what each server has left, to explain a failure.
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
