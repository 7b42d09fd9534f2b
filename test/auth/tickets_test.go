//go:build interop

package auth

import (
	"os"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/auth/kerberos"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// exchange runs a Kerberos exchange between client and server. It returns the user name that
// the server accepted, and the client's first message (its GSSAPI token).
func exchange(client, server *kerberos.Login, service string) (user string, first []byte, err error) {
	initiator, acceptor := client.Initiate(service), server.Accept()
	var token []byte
	for done := false; !done; {
		if token, _, err = initiator.Step(token); err != nil {
			return "", nil, err
		}
		if first == nil {
			first = token
		}
		if token, done, err = acceptor.Step(token); err != nil {
			return "", nil, err
		}
	}
	return acceptor.User(), first, nil
}

func TestTicketsOverALongRun(t *testing.T) {
	k := startKDC(t)
	site, err := kerberos.LoadSite(k.path("krb5.conf"), "", "")
	harness.Check(t, err)
	login := func(principal, options string) *kerberos.Login {
		l, err := site.Login(k.add(principal, options), principal)
		harness.Check(t, err)
		return l
	}
	client, server, brief := login("zk/a", ""), login("zk/b", ""), login("zk/c", "-maxlife 2s")

	user, first, err := exchange(client, server, "zk/b")
	if err != nil || user != "zk/a@"+realm {
		t.Fatalf("got %q and %v", user, err)
	}
	if _, _, err := server.Accept().Step(first); err == nil || !strings.Contains(err.Error(), "used before") {
		t.Errorf("a replay got %v", err)
	}
	if _, _, err := exchange(client, brief, "zk/b"); err == nil {
		t.Error("another service's ticket passed")
	}
	for i := range first {
		damaged := append([]byte(nil), first...)
		damaged[i] ^= 0xff
		if _, _, err := server.Accept().Step(damaged); err == nil {
			t.Fatalf("a replay passed with byte %d changed", i)
		}
	}

	harness.Eventually(t, "a short ticket is renewed", func() bool {
		_, _, err := exchange(client, brief, "zk/c")
		harness.Check(t, err)
		return k.logged("for zk/c@") >= 2
	})

	// Replace the server's key. The client's cached Kerberos ticket is encrypted with the old
	// key, so the client has to get a new ticket.
	keytab := k.path("zk_b.keytab")
	harness.Check(t, os.Remove(keytab))
	k.admin("ktadd -k " + keytab + " zk/b")
	newcomer := login("zk/d", "")
	for _, c := range []*kerberos.Login{newcomer, client} {
		harness.Eventually(t, "the new key is in use", func() bool {
			if _, _, err = exchange(c, server, "zk/b"); err != nil {
				c.Refused("zk/b")
			}
			return err == nil
		})
	}

	k.stop()
	if _, _, err := exchange(client, server, "zk/b"); err != nil {
		t.Errorf("without the KDC, a valid ticket got %v", err)
	}
	if _, _, err := exchange(newcomer, brief, "zk/c"); err == nil || !strings.Contains(err.Error(), "no Kerberos ticket for zk/c") {
		t.Errorf("without the KDC or a ticket, got %v", err)
	}
}
