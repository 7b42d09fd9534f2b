package kerberos

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNames(t *testing.T) {
	const rules = `RULE:[2:$1@$0](rs@.*)s/.*/hbase/ RULE:[1:$1@$0](.*@AD)s/(.*)@.*/$1x/ RULE:[1:$1](a-.*)s/-/_/g RULE:[1:$1@$0](.*@RAW) DEFAULT`
	n, err := NewNaming(rules, "R")
	must(t, err)
	for principal, want := range map[string][2]string{
		"bob": {"bob", "bob"}, "a/b": {"a/b", "a/b"}, "bob@R": {"bob@R", "bob"}, "zk/h@R": {"zk/h@R", "zk"},
		"rs/h@Q": {"hbase/h@Q", "hbase"}, "bob@AD": {"bobx@AD", "bobx"}, "a-b-c@Q": {"a_b_c@Q", "a_b_c"},
		"bob@Q": {"bob@Q", "bob@Q"}, "bob@RAW": {"bob@RAW", "bob@RAW"}, "a/b/c@R": {"a/b/c@R", "a/b/c@R"},
	} {
		for i, remove := range []bool{false, true} {
			n.RemoveHost, n.RemoveRealm = remove, remove
			if n.Name(principal) != want[i] {
				t.Errorf("%s became %s, want %s", principal, n.Name(principal), want[i])
			}
		}
	}
	for _, bad := range []string{"RULE:[x:$1]", "DEFAULT x", "RULE:[1:$1]([)", "RULE:[1:$1]s/(/x/"} {
		if _, err := NewNaming(bad, "R"); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}

func TestConfigurationAsDistributionsShipIt(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
		return filepath.Join(dir, name)
	}
	write("r.conf", "[realms]\nR = {\n kdc = a\n v4 = {\n kdc = no\n }\n kdc = b:750\n}\n")
	write("r.conf~", "[libdefaults]\ndefault_realm = OLD\n")
	s, err := LoadSite(write("krb5.main", "\ufeffincludedir "+dir+
		"\n# x\n[libdefaults]\n dns_canonicalize_hostname = fallback\n default_realm = R \n clockskew = 60\n"), "", "")
	must(t, err)
	if s.DefaultRealm() != "R" || !slices.Equal(s.conf.Realms[0].KDC, []string{"a:88", "b:750"}) || s.conf.LibDefaults.Clockskew != time.Minute {
		t.Errorf("got %+v", s.conf)
	}
	if _, err := LoadSite(write("loop.x", "include "+dir+"/loop.x"), "", ""); err == nil {
		t.Error("a cycle of includes passed")
	}
}

// selfIssued returns a Login that already holds a ticket for its own principal. The ticket
// expires at the time given in `end`, but the Login treats it as fresh, so no KDC is needed.
func selfIssued(t testing.TB, end time.Time) *Login {
	keys, name, began := keytab.New(), types.NewPrincipalName(1, "zk/a"), end.Add(-2*time.Hour).UTC()
	// Use a random key. With a fixed key, one fuzzing process would accept the seed tokens of another.
	must(t, keys.AddEntry("zk/a", "R", rand.Text(), began, 1, aes()[0]))
	issued, key, err := messages.NewTicket(name, "R", name, "R", types.NewKrbFlags(), keys, aes()[0], 1, began, began, end.UTC(), end.UTC())
	must(t, err)
	later := time.Now().Add(time.Hour)
	return &Login{
		site: &Site{conf: config.New()}, name: "zk/a", realm: "R", keytab: keys,
		tickets: map[string]*ticketSlot{"zk/a": {ticket: ticket{Ticket: issued, key: key, stale: later, expires: later}}},
	}
}

func TestExpiredTicketIsRefused(t *testing.T) {
	l := selfIssued(t, time.Now().Add(-time.Hour))
	token, _, err := l.Initiate("zk/a").Step(nil)
	must(t, err)
	if _, _, err := l.Accept().Step(token); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("got %v", err)
	}
}

func TestReplaysAreRememberedForAPeriod(t *testing.T) {
	var r replayCache
	at := func(minute int64, token string) error {
		return r.add([]byte(token), time.Unix(60*minute, 0), 10*time.Minute)
	}
	must(t, at(0, "a"))
	must(t, at(9, "b"))
	if at(18, "b") == nil {
		t.Error("forgotten too soon")
	}
	must(t, at(29, "b"))
}

// FuzzAccept checks that no token from the fuzzer authenticates anyone, whether it is sent as
// the first or the last token of an exchange.
func FuzzAccept(f *testing.F) {
	l := selfIssued(f, time.Now().Add(time.Hour))
	request, _, err := l.Initiate("zk/a").Step(nil)
	must(f, err)
	offer, _, err := l.Accept().Step(request)
	must(f, err)
	f.Add(request)
	f.Add(offer)
	f.Fuzz(func(t *testing.T, token []byte) {
		if _, _, err := l.Accept().Step(token); err == nil {
			t.Fatal("a first token passed")
		}
		request, _, err := l.Initiate("zk/a").Step(nil)
		must(t, err)
		a := l.Accept()
		_, _, err = a.Step(request)
		must(t, err)
		if _, done, _ := a.Step(token); done || a.User() != "" {
			t.Fatal("a last token passed")
		}
	})
}
