//go:build interop

package console

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// consoleAt names an admin port that the cluster has reserved and does not use, so that the console guesses none.
func consoleAt(t *testing.T, servers *cluster.Cluster, addr string, args ...string) tab {
	url, _ := run(t, servers.Binary(), append([]string{"console", "--server", addr, "--listen", "127.0.0.1:0", "--admin", servers.Servers[0].SpareAddr(1)}, args...)...)
	return open(t, url)
}

func TestPointedAtOneFollower(t *testing.T) {
	for _, kind := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
		t.Run(string(kind), func(t *testing.T) {
			servers, leader := harness.StartWithClientAddrs(t, kind.Times(3))
			followers := servers.VotersBut(leader)
			p := consoleAt(t, servers, followers[0].Addr())
			p.see("#ensemble-tile", "Healthy", "3 of 3")
			p.visit("sessions")
			p.see("#sessions [data-label='Data watches']:is(td)", "none")
			p.visit("ensemble")
			before := harness.Must(leader.Status()).Zxid
			followers[1].Kill()
			p.see("#ensemble-tile", "Degraded", "2 of 3")
			p.see("#members", "check that the server runs", "Do not stop")
			p.checkView("degraded-" + string(kind))
			if after := harness.Must(leader.Status()).Zxid; after != before {
				t.Errorf("watching moved the zxid from %#x to %#x", before, after)
			}
			if kind == cluster.Apache {
				p.see("#members", "Unavailable on Apache")
				return
			}

			leader.Kill()
			p.see("#health", "No quorum")
			for _, view := range []string{"Sessions", "Locks"} {
				p.visit(strings.ToLower(view))
				p.see("main h1", view)
				p.see("[data-state=failed]", "Could not ask")
			}
			p.checkView("unasked")
			harness.Check(t, leader.Start())
			p.see("#locks", "No lock is held")
		})
	}
}

func TestALaggingMember(t *testing.T) {
	// The long syncLimit keeps an Apache follower serving while it hears nothing.
	servers, leader := harness.Start(t, cluster.Options{Voters: cluster.Apache.Times(3), Proxied: true, Settings: map[string]string{"syncLimit": "600"}})
	c, p := connect(t, leader.Addr()), consoleAt(t, servers, leader.Addr())
	// This membership names no client addresses, so one address tells too little.
	p.see("#ensemble-tile", "Partly unknown", "1 of 3")
	p = consoleAt(t, servers, servers.ConnectString())
	p.see("#health", "Healthy")
	servers.Network.Cut(leader, servers.VotersBut(leader)[0])
	create(t, c, "/unseen", "")
	p.see("#ensemble-tile", "Degraded", "2 of 3")
	p.await("document.querySelector('#members [data-label=Lag] .warn')?.innerText > 0")
}

func TestTLSAndSASL(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	self := &x509.Certificate{DNSNames: []string{"zk"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	self.Subject.CommonName = "zk"
	block := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate := block("CERTIFICATE", harness.Must(x509.CreateCertificate(rand.Reader, self, self, public, private)))
	ca := harness.TempFile(t, "ca.pem", certificate)
	keys := harness.TempFile(t, "keys.pem", block("PRIVATE KEY", harness.Must(x509.MarshalPKCS8PrivateKey(private)))+certificate)
	jaas := harness.TempFile(t, "jaas.conf", `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_bob="s3cret"; };`)
	servers, server := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(1), Switches: []string{"-Djava.security.auth.login.config=" + jaas},
		Each: func(server *cluster.Server, s map[string]string) {
			s["authProvider.1"] = "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
			s["secureClientPort"], s["secureClientPortAddress"] = strconv.Itoa(server.SparePort(0)), "127.0.0.1"
			s["ssl.keyStore.location"], s["ssl.trustStore.location"] = keys, ca
		},
	})
	secure, bob := server.SpareAddr(0), harness.TempFile(t, "sasl", "bob:s3cret")
	harness.Zooid(t, servers, []string{"status", "--server", secure}, 1, "may need TLS")
	consoleAt(t, servers, secure, "--connect-timeout=100ms").see("#members", "may need TLS", "keeps trying")

	harness.Zooid(t, servers, []string{"create", "/bob", "private", "--acl", "sasl:bob:cdrwa", "--server", server.Addr()}, 0)
	p := consoleAt(t, servers, secure, "--tls-ca", ca, "--tls-cert", keys, "--sasl-file", bob, "--write")
	p.see("#health", "Healthy")
	p.visit("tree?path=/bob")
	p.see("#value", "private")
	// This ACL keeps the console's rights, so it draws no warning.
	p.press("Edit the ACL")
	p.fill("sasl:bob:ra")
	p.press("Save")
	p.awaitClosedDialog()
}
