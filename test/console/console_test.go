//go:build interop

package console

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

func TestWhoHoldsWhat(t *testing.T) {
	for _, kind := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
		t.Run(string(kind), func(t *testing.T) {
			servers, first := standalone(t, kind, "*")
			second := connect(t, servers.ConnectString())
			create(t, first, "/jobs", "nightly")
			// The first lock's name sorts last, to check that the console orders the queue by
			// sequence number and not by name.
			held := create(t, first, "/jobs/z-lock-", "", client.Ephemeral(), client.Sequential())
			create(t, second, "/jobs/a-lock-", "", client.Ephemeral(), client.Sequential())
			if _, _, _, err := second.GetAndWatch(t.Context(), held); err != nil {
				t.Fatal(err)
			}
			id := func(c *client.Client) string { return fmt.Sprintf("%#x", uint64(c.Status().Session)) }

			address, _ := startConsole(t, servers)
			p := open(t, address)
			p.see("main", "standalone", "of paths and data")
			// A connection without a session is what a probe looks like to a server.
			defer harness.Must(net.Dial("tcp", servers.ConnectString())).Close()
			create(t, first, "/later", "")
			p.see("#nodes-tile strong", "9")
			p.await("document.querySelector('#sessions-tile strong').innerText === '2'")
			p.see("#requests-tile", "a second", "in total")
			p.visit("tree?path=/jobs")
			p.see("#value", "nightly")
			p.await("!document.querySelector('[aria-label=\"Edit the value\"]')")
			p.visit("sessions")
			p.see("#sessions tbody tr", id(second), "127.0.0.1:", "/jobs/a-lock-", held)
			p.checkView("sessions")
			create(t, first, "/block-", "", client.Ephemeral(), client.Sequential())
			p.visit("sessions?filter=/block")
			p.see("#sessions", "1 session", "/block-", "1 other path")
			p.visit("locks")
			p.await("document.querySelectorAll('#locks a').length === 1")
			p.see("#queue tbody tr", "holder", id(first), "127.0.0.1:")
			p.see("#queue tbody tr + tr", "waiting 1", id(second))
			p.checkView("locks")
			first.Close()
			p.see("#queue tbody tr", id(second), "holder")
			p.see("#locks", "1 in line")
			p.visit("locks?path=/released")
			p.see("#queue", "Nobody holds it")

			for range 2 {
				harness.Must(recipes.NewSemaphore(second, "/pool", 2).Acquire(t.Context()))
			}
			create(t, second, "/pool/x-permit-", "", client.Ephemeral(), client.Sequential())
			p.visit("locks?path=/pool")
			p.see("#queue tr:nth-child(2)", "holder", "127.0.0.1:")
			p.see("#queue tr:nth-child(3)", "waiting 1")
		})
	}
}

func TestTokenDeniedWordsAndDisconnection(t *testing.T) {
	const token, whitelist = "0123456789abcdef", "4lw.commands.whitelist=srvr,mntr,cons,dump,wchc"
	servers, _ := standalone(t, cluster.Zooid, "srvr")
	file := harness.TempFile(t, "token", "\ufeff"+token+" \r\n")
	address, stop := startConsole(t, servers, "--token-file", file)
	p := open(t, address)
	p.see("main", "needs its token")
	p.keys("wrong\r")
	p.see("main", "not the token")
	p.checkView("token")
	p.keys(token + "\r")
	p.see("main", whitelist)
	p.visit("sessions")
	p.see("main", whitelist, "Could not ask")
	p.visit("locks")
	p.see("#locks", "Could not ask")
	p.checkView("words")
	stop()
	p.see("#banner", "does not answer")
	p.checkView("disconnected")
}

func TestFailoverUnderDev(t *testing.T) {
	// "zooid dev" starts its own servers. The cluster only provides the binary and some
	// free ports.
	servers, _ := standalone(t, cluster.Zooid, "*")
	address, _ := run(t, servers.Binary(), "dev", "--port", strconv.Itoa(servers.Servers[0].SparePort(0)))
	p := open(t, address)
	const leader = "document.querySelector('#members .good')?.closest('tr').cells[0].innerText"
	p.see("#health", "Healthy")
	p.see("#history", "server 1", "server 2", "server 3")
	old := p.eval(leader)
	p.press("Kill " + old)
	p.see("#members", "stopped")
	p.await("(%s ?? %q) !== %[2]q", leader, old)
	next := p.eval(leader)
	p.see("#history", "Could not ask server")
	p.checkView("failover")
	p.press("Pause " + next)
	p.see("#health", "No quorum")
	p.press("Resume " + next)
	p.press("Restart " + old)
	p.see("#health", "Healthy")
	p.await("document.querySelector('#history') && !document.querySelector('#history .notice, #polled')")
	p.checkView("ensemble")
	// Leave a server paused: "zooid dev" must still stop cleanly when the test ends.
	p.press("Pause " + old)
	p.see("#members", "paused")
}
