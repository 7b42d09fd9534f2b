//go:build interop

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func (p tab) set(name, value string) {
	p.t.Helper()
	p.await("(e => e && (e.value = %q, e.dispatchEvent(new Event('input', {bubbles: true}))))(document.querySelector('dialog [name=%s]'))", value, name)
}

func TestFindAndStopAClient(t *testing.T) {
	servers, _ := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Admin: true, Settings: map[string]string{
		"4lw.commands.whitelist": "srvr", "zooid.slowRequest": "1", "DigestAuthenticationProvider.superDigest": harness.Digest("super:secret"),
	}})
	const user = "<b>batch"
	c := harness.Must(client.Connect(t.Context(), servers.ConnectString(), client.Options{Digest: []client.Credentials{{User: user, Password: "x"}}}))
	defer c.Close()
	id := fmt.Sprintf("%#x", uint64(c.Status().Session))
	create(t, c, "/held", "", client.Ephemeral())
	if _, _, _, err := c.GetAndWatch(t.Context(), "/held"); err != nil {
		t.Fatal(err)
	}
	anonymous := connect(t, servers.ConnectString())
	if _, _, _, err := anonymous.GetAndWatch(t.Context(), "/held"); err != nil {
		t.Fatal(err)
	}

	address, _ := startConsole(t, servers)
	p := open(t, address)
	p.see("#history", "Write latency", "p99")
	p.see("#events", "start")
	p.await("document.querySelector('#history line.event') && !document.body.innerText.includes('since start')")
	p.visit("top")
	p.see("#top", "Permission denied", "--digest-file")

	address, _ = startConsole(t, servers, "--write", "--digest-file", harness.TempFile(t, "digests", "super:secret\nother:word\n"))
	p = open(t, address+"#top")
	p.see("#top", id, user)
	p.checkView("top")
	p.press("Limit " + id)
	p.set("requests", "0.001")
	p.press("Review")
	p.press("Set the limit")
	p.see("dialog", "least rates", "Nothing was changed")
	p.set("requests", "2")
	p.press("Review")
	p.see("dialog", "user "+user+" will share 2 requests a second")
	p.checkView("limit")
	p.press("Set the limit")
	p.see("#outcome", "is set")

	p.visit("top?by=user")
	p.press("Limit ip:127.0.0.1")
	p.see("dialog select", "address 127.0.0.1")
	p.press("Cancel")

	p.visit("slow")
	harness.Eventually(t, "a large write among the slow requests", func() bool {
		create(t, anonymous, "/job-", strings.Repeat("x", 1_000_000), client.Sequential())
		p.press("Refresh")
		p.see("#slow", "as of")
		return strings.Contains(p.eval("document.querySelector('#slow').innerText"), "/job-")
	})
	p.await("/^[a-z ]+: [0-9.,]+ ms/.test(document.querySelector('#slow td[data-label^=Where]').innerText)")
	p.checkView("slow")
	p.visit("limits")
	p.see("#limits", user)
	p.checkView("limits")
	p.press("Lift user " + user)
	p.press("Lift it")
	p.see("#limits", "No limit is set")

	p.visit("sessions?filter=batch")
	p.see("#sessions", "1 session", id, user)
	p.see("#sessions td[data-label=Ephemerals]", "1")
	p.checkView("listed")
	p.press("Limit " + id)
	p.set("ban", "ban")
	p.press("Review")
	p.press("Set the ban")
	p.see("#outcome", "The ban for user")
	p.press("Kill " + id)
	p.see("dialog", "ephemeral nodes (1) go at once")
	p.press("Kill the session")
	p.see("#outcome", id+" has ended")
	p.visit("tree?path=/held")
	p.see("main", "No such node")
	p.visit("limits")
	p.see("#limits", "banned")
}

func TestWithoutZooidsAdminPorts(t *testing.T) {
	for kind, why := range map[cluster.Kind]string{cluster.Apache: "is Apache ZooKeeper or an older zooid", cluster.Zooid: "name it with --admin"} {
		t.Run(string(kind), func(t *testing.T) {
			servers, _ := harness.Start(t, cluster.Options{Voters: kind.Times(1), Admin: kind == cluster.Apache})
			address, _ := startConsole(t, servers, "--write")
			p := open(t, address)
			p.see("main", "events are unavailable", why)
			p.see("#polled", "Requests")
			p.checkView("polled-" + string(kind))
			for _, view := range []string{"top", "slow", "limits"} {
				p.visit(view)
				p.see("#"+view+" [data-state=failed]", why)
			}
			p.visit("sessions")
			p.see("#sessions", why, "127.0.0.1:")
			p.await("!document.querySelector('#sessions button')")
		})
	}
}

func TestAnUnaskedMemberAndAnUnknownOutcome(t *testing.T) {
	hangUp := make(chan struct{})
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			select {
			case <-hangUp:
			case <-t.Context().Done():
			}
			panic(http.ErrAbortHandler)
		}
		w.Header().Set(control.Header, "mock")
		fmt.Fprint(w, map[string]string{
			"members": `{"id": 1, "role": "leader", "members": [{"id": 1}, {"id": 2}]}`, "top": `{"rows": []}`, "slow": "[]", "limits": "[]",
		}[path.Base(r.URL.Path)])
	}))
	t.Cleanup(mock.Close)
	servers, _ := standalone(t, cluster.Zooid, "*")
	p := consoleAt(t, servers, servers.ConnectString(), "--write", "--admin", mock.URL)
	for _, view := range []string{"top", "slow", "limits"} {
		p.visit(view)
		p.see("#"+view, "Could not ask server 2", "Could not ask every server")
	}
	p.press("Set a limit")
	p.set("target", "batch")
	p.set("requests", "5")
	p.press("Review")
	p.press("Set the limit")
	p.see("dialog", "Waiting for the servers")
	close(hangUp)
	p.see("dialog", "may have been made")
	p.press("Cancel")
	p.press("Discard")
	p.awaitClosedDialog()
}
