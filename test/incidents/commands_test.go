package incidents

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestLeadershipMovesWithoutFailingARequest(t *testing.T) {
	e, _ := start(t, cluster.Options{Observers: cluster.Zooid.Times(1)})
	var loads []*load
	for _, s := range e.Servers {
		loads = append(loads, e.load(e.client(s.Addr(), ""), fmt.Sprint("/", s.ID)))
	}
	for _, id := range []int{1, 2, 3, 1, 1} {
		e.run(fmt.Sprint("leader ", id), 0, fmt.Sprintf("Server %d leads", id))
		if leader := e.Leader(); leader.ID != id {
			t.Fatalf("%v leads", leader)
		}
		for _, l := range loads {
			l.awaitProgress(t, 10)
		}
	}
	e.run("leader 4", 6, "observer")
	e.run("leader 9", 2, "not a member")
}

func TestADrainedServersClientsMoveAndKeepTheirSessions(t *testing.T) {
	e, leader := start(t, cluster.Options{})
	var clients []*client.Client
	sessions := map[string]bool{}
	for here := 0; here < 4; {
		c := e.client(e.ConnectString(), "")
		if c.Status().Server == e.known.Addr() {
			here++
		}
		clients, sessions[idOf(c)] = append(clients, c), true
	}
	e.run("drain --duration 500ms", 0, fmt.Sprintf("Server %d has no clients", e.known.ID))
	for _, c := range clients {
		e.Eventually("the client has moved", func() bool { return c.Status().Server != "" && c.Status().Server != e.known.Addr() })
		if !sessions[idOf(c)] {
			t.Error("a client has a new session")
		}
	}
	if code, body, _ := e.known.Get("/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(body, "draining") {
		t.Errorf("/readyz gives %d %s", code, body)
	}
	if c, err := rawclient.Dial(e.known.Addr(), rawclient.NewSession(harness.LongSession)); err == nil {
		c.Close()
		t.Error("the drained server takes a new client")
	}
	e.run(fmt.Sprint("drain --duration 0s ", e.VotersBut(leader)[1].ID), 0)
	e.run(fmt.Sprint("drain ", leader.ID), 6, "--force")
	e.run("drain --cancel", 0, "accepts clients")
	e.Connect(e.known).OK(rawclient.Sync())
}

func TestPermissionsLocalSessionsAndNoQuorum(t *testing.T) {
	e, leader := start(t, cluster.Options{Settings: map[string]string{"localSessionsEnabled": "true"}})
	local := e.Connect(e.known)
	id := fmt.Sprintf("%#x", local.Resumption().Session)
	allowed := e.login
	e.login = harness.TempFile(t, "wrong", "super:wrong")
	for _, command := range []string{"top", "slow", "session list", "session kill " + id, "limit list", "limit set --user a --ban", "limit lift --user a", "leader 1", "drain"} {
		e.run(command, 7, "--digest-file")
	}
	e.run("history", 0, "start")

	e.login = allowed
	e.run("limit set --user a", 2, "needs a rate")
	e.run("limit set --address zk1 --ban", 2, "not an IP address")
	e.run("limit set --user a --path /a --rate 1", 2, "give one")
	e.run("session list", 0, id)
	e.run("session kill "+id, 0)
	local.WantClosed()

	leader.Kill()
	e.VotersBut(leader)[1].Kill()
	e.Eventually("the quorum is lost", func() bool { return !e.known.Serves() })
	e.run("history", 8, "looking for a leader", "could not ask server")
	e.run("limit list", 8, "could not ask server")
}

func TestTwoEnsemblesAreNotTakenForOne(t *testing.T) {
	e, _ := start(t, cluster.Options{})
	other, _ := start(t, cluster.Options{})
	for _, s := range other.Servers[:2] {
		harness.Zooid(t, e.Cluster, []string{"leader", "--admin", e.Servers[0].SpareAddr(0) + "," + s.SpareAddr(0)}, 2, "not of one ensemble")
	}
}

func TestALimitedClientsPingsAreAnsweredWhileItWaits(t *testing.T) {
	e, _ := start(t, cluster.Options{})
	c := harness.Dial(t, e.known, rawclient.NewSession(8*time.Second))
	e.run("limit set --address 127.0.0.0/8 --rate 0.01", 0)
	e.awaitLimits(1)
	c.OK(rawclient.Exists("/", false))
	harness.Check(t, c.Send(rawclient.Exists("/", false)))
	for range 2 {
		harness.Check(t, c.Send(rawclient.Ping()))
		if reply, err := c.Next(); err != nil || reply.Xid != wire.XidPing {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	e.run("limit lift --address 127.0.0.0/8", 0)
	if reply, err := c.Next(); err != nil || reply.Xid == wire.XidPing || reply.Code != wire.OK {
		t.Errorf("once the limit is lifted: %v, %v", reply, err)
	}
}
