package incidents

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
	"github.com/zooid/zooid/internal/tools/remote"
)

func TestWhoIsDoingThis(t *testing.T) {
	e, leader := start(t, cluster.Options{SeparateLogDir: true})
	home := e.VotersBut(leader)[1]
	batch, watcher := e.client(home.Addr(), "batch"), e.Connect(leader)
	watcher.OK(rawclient.GetData("/", true), rawclient.GetChildren("/zookeeper", true))
	e.load(batch, "/jobs").awaitProgress(t, 1)

	harness.WantMatch(t, e.follow("top --by user | --duration 1s"), `USER\n[1-9][0-9.]* +[1-9][^\n]* batch\n`, ` 2 +ip:127.0.0.1\n`)
	harness.WantMatch(t, e.follow("top --by path | --duration 1s"), `PATH\n[^\n]* /jobs\n`)
	top := ask[remote.Top](e, "top --duration 1s")
	if first := top.Rows[0]; first.Name != idOf(batch) || first.User != "batch" || first.Writes == 0 || first.BytesIn < 100*first.Writes || first.ServerMs == 0 {
		t.Errorf("the first row is %+v", first)
	}
	harness.WantMatch(t, e.follow("session list"), fmt.Sprintf(`%s +%d +127.0.0.1:\d+ +batch `, idOf(batch), home.ID))

	// Every server knows who made a change, though no audit log is on and the client is another's.
	for _, s := range e.Servers {
		e.Eventually("the log names the author", func() bool {
			out, _ := e.Zooid("inspect", "log", s.DataDir(), "--log-dir", s.LogDir(), "--path", "/jobs", "--since", "1h")
			return strings.Contains(out, "session "+idOf(batch)+"  create /jobs  0 bytes  user batch  from 127.0.0.1\n")
		})
	}
}

func TestWhyWasItSlow(t *testing.T) {
	e, leader := start(t, cluster.Options{Proxied: true})
	gone := e.VotersBut(leader)[1]
	c := e.client(leader.Addr(), "app")
	harness.Check(t, gone.Stop())
	e.Network.Slow(e.known, leader, 600*time.Millisecond)
	_, _, err := c.Create(t.Context(), "/late", nil)
	harness.Check(t, err)
	e.Network.Heal()

	// An answer that lacks a member says so, and still shows the rest.
	e.run("slow", 8, "/late", fmt.Sprint("could not ask server ", gone.ID))
	harness.Check(t, gone.Start())
	e.Leader()

	harness.WantMatch(t, e.follow("history --since 15m"), `WRITE P99`, `election +leading`, `peer +lost a learner`, `sync +synchronizing`)
	harness.WantMatch(t, e.follow("slow --since 15m"), fmt.Sprintf(`follower %d: \d+ms[^\n]* %s +127.0.0.1:\d+ +app +create +/late\n`, e.known.ID, idOf(c)))
	harness.AwaitLog(t, leader, "a request was slow")
	if !slices.ContainsFunc(ask[remote.History](e, "history").Servers[leader.ID-1].Intervals, func(in control.Interval) bool {
		return in.Writes.MaxMs > 500 && in.Slow > 0
	}) {
		t.Error("no interval of the leader's history shows the slow write")
	}
	if later := ask[remote.Slow](e, "slow --since 2100-01-01"); len(later.Requests) > 0 {
		t.Errorf("--since lets through %+v", later.Requests)
	}
}

func TestHowDoIStopIt(t *testing.T) {
	e, leader := start(t, cluster.Options{Settings: map[string]string{"audit.enable": "true"}})
	batch := e.client(e.ConnectString(), "batch")
	session := idOf(batch)
	_, _, err := batch.Create(t.Context(), "/lock", nil, client.Ephemeral())
	harness.Check(t, err)
	greedy, modest := e.load(batch, "/jobs"), e.load(e.client(e.ConnectString(), "app"), "/app")

	e.follow("limit set --user batch --rate | 5")
	e.awaitLimits(1)
	began, before := time.Now(), greedy.done.Load()
	greedy.awaitProgress(t, 8)
	if most := 5*time.Since(began).Seconds() + 4; float64(greedy.done.Load()-before) > most {
		t.Errorf("%d writes in %v", greedy.done.Load()-before, time.Since(began))
	}
	modest.awaitProgress(t, 100)
	harness.WantMatch(t, e.follow("limit list"), `user +batch +5 +- +- +[1-9]`)
	if idOf(batch) != session {
		t.Error("the limit has cost the client its session")
	}

	e.follow("limit set --user batch --ban")
	e.awaitLimits(1)
	e.follow("session kill | " + session)
	if e.Connect(leader).Has("/lock") {
		t.Error("the killed session still has its lock")
	}
	e.run("session kill "+session, 5, "no such session")
	e.Eventually("the ban has refused the client", func() bool {
		return slices.ContainsFunc(e.Servers, func(s *cluster.Server) bool { return harness.Metric(t, s, "zk_zooid_refused_connections_banned") > 0 })
	})
	e.Eventually("the changes are audited", func() bool {
		audit, _ := os.ReadFile(filepath.Join(leader.DataDir(), "zookeeper_audit.log"))
		return harness.ContainsAll(string(audit), "user=super\tip=127.0.0.1\toperation=limit user batch, 5 requests/s\tresult=success", "operation=kill "+session+"\tresult=success")
	})

	// The ban outlives a restart of every server, and no client can lift it.
	for _, s := range e.Servers {
		s.Kill()
	}
	for _, s := range e.Servers {
		harness.Check(t, s.Start())
	}
	e.Leader()
	for _, s := range e.Servers {
		c := e.Connect(s)
		c.Want(wire.NoAuth, rawclient.Delete("/zookeeper/zooid-limits", -1), rawclient.GetData("/zookeeper/zooid-limits", false))
		if _, err := c.Do(rawclient.Auth("digest", "batch:password")); !rawclient.IsClosed(err) {
			t.Errorf("%v lets the banned user in: %v", s, err)
		}
	}
	harness.Zooid(t, e.Cluster, []string{"tree", "/zookeeper", "--server", e.ConnectString()}, 0)
	e.follow("limit lift --user batch")
	e.awaitLimits(0)
	e.run("limit lift --user batch", 5, "no such limit")
	if _, _, err := e.client(e.ConnectString(), "batch").Get(t.Context(), "/lock"); !errors.Is(err, client.ErrNoNode) {
		t.Errorf("after the ban: %v", err)
	}
}

func (e *ensemble) awaitLimits(n int64) {
	e.T.Helper()
	for _, s := range e.Servers {
		e.Eventually("every server has the limits", func() bool { return harness.Metric(e.T, s, "zk_zooid_limits") == n })
	}
}
