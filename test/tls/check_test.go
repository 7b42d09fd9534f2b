package tls

import (
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// wantCheck runs "zooid check" on the configuration of a member with quorum TLS, and
// checks the exit code and the phrases in the output. The server is never started.
func wantCheck(t *testing.T, s settings, wantCode int, want ...string) {
	t.Helper()
	all := settings{
		"dataDir": filepath.Dir(harness.TempFile(t, "myid", "1")), "clientPort": "2181", "initLimit": "10", "syncLimit": "5", "sslQuorum": "true",
		"server.1": "127.0.0.1:2888:3888", "server.2": "127.0.0.1:2889:3889", "server.3": "127.0.0.1:2890:3890", "autopurge.purgeInterval": "1",
	}
	maps.Copy(all, s)
	var file strings.Builder
	for key, value := range all {
		fmt.Fprintf(&file, "%s=%s\n", key, value)
	}
	out, code := cluster.Run(cluster.WorkingTree(t), "check", harness.TempFile(t, "zoo.cfg", file.String()))
	if code != wantCode {
		t.Fatalf("exit code %d, want %d:\n%s", code, wantCode, out)
	}
	// Search only the warnings and errors, if there are any. The list of settings before
	// them names every file, and would match by accident.
	if i := max(strings.Index(out, "\nWarnings:"), 0); i > 0 {
		out = out[i:]
	} else if _, errors, found := strings.Cut(out, "\nErrors:"); found {
		out = errors
	}
	for _, text := range want {
		if !strings.Contains(out, text) {
			t.Errorf("the output lacks %q:\n%s", text, out)
		}
	}
}

func quorumStores(keys, trust string, more settings) settings {
	s := settings{"ssl.quorum.keyStore.location": keys, "ssl.quorum.trustStore.location": trust, "ssl.quorum.keyStore.password": password}
	maps.Copy(s, more)
	return s
}

func TestCheckTriesEachChainInBothRoles(t *testing.T) {
	t.Parallel()
	try := func(cases []chainCase, more settings) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				keys := harness.TempFile(t, "node.pem", c.keyStore())
				if s := quorumStores(keys, harness.TempFile(t, "ca.pem", c.anchor.certPEM()), more); c.refusal == "" {
					wantCheck(t, s, 0, "Verdict: READY")
				} else {
					wantCheck(t, s, 2, keys, c.refusal, "NOT READY")
				}
			})
		}
	}
	try(chainCases(), nil)
	cases, path := revocationFile(t)
	try(cases, settings{"zooid.ssl.quorum.crlFile": path})
}

func TestCheckNamesTheFileTheCauseAndTheCure(t *testing.T) {
	t.Parallel()
	ca := selfSigned(asAuthority)
	node, trust := harness.TempFile(t, "node.pem", ca.make().pem()), harness.TempFile(t, "ca.pem", ca.certPEM())
	elsewhere := harness.TempFile(t, "node.pem", ca.issue("node", "zk.invalid").pem())
	withList := func(list []byte) settings {
		return quorumStores(node, trust, settings{"zooid.ssl.quorum.crlFile": harness.TempFile(t, "ca.crl", string(list))})
	}
	beside := func(sample string) settings {
		return quorumStores(node, harness.TempFile(t, "both.pem", string(harness.Must(os.ReadFile(sample)))+ca.certPEM()), nil)
	}
	twoRoles := harness.TempFile(t, "two.pem", ca.make(only(x509.ExtKeyUsageClientAuth)).pem()+ca.make(only(x509.ExtKeyUsageServerAuth)).pem())
	for _, test := range []struct {
		name     string
		settings settings
		code     int
		want     []string
	}{
		{"nothing to say", quorumStores(node, trust, nil), 0, []string{"Verdict: READY.\n"}},
		{"a key for each role", quorumStores(twoRoles, trust, nil), 0, []string{"Verdict: READY.\n"}},
		{"an authority with an RSA-PSS key", quorumStores("testdata/under-pss-ca.pem", "testdata/pss-ca.pem", nil), 0, []string{"Verdict: READY.\n"}},
		{"another host", quorumStores(elsewhere, trust, nil), 2, []string{elsewhere, "names none", "ssl.quorum.hostnameVerification=false"}},
		{"another host, unchecked", quorumStores(elsewhere, trust, settings{"ssl.quorum.hostnameVerification": "false"}), 0, nil},
		{"another host, before the switch to TLS", quorumStores(elsewhere, trust, settings{"sslQuorum": "false", "portUnification": "true"}), 0, []string{"names none"}},
		{"a name that only the called side may use", quorumStores(harness.TempFile(t, "node.pem", ca.issue("node", "localhost").pem()), trust, settings{
			"server.1": "localhost:2888:3888", "ssl.quorum.allowReverseDnsLookup": "false",
		}), 2, []string{"ssl.quorum.clientHostnameVerification=false"}},
		{"a wildcard address", quorumStores(elsewhere, trust, settings{"server.1": "0.0.0.0:2888:3888"}), 0, []string{"not fully checked"}},
		{"an RSA-PSS key", quorumStores("testdata/pss.p12", trust, nil), 2, []string{"pss.p12", "RSA-PSS", "-keyalg RSA"}},
		{"a peer with an RSA-PSS key", beside("testdata/pss.pem"), 0, []string{"both.pem", "RSA-PSS", "-keyalg RSA"}},
		{"an entry that Go cannot read", beside("testdata/brainpool.pem"), 0, []string{"both.pem", "certificate 1", "left out"}},
		{"a suite for another kind of key", quorumStores(node, trust, settings{
			"ssl.quorum.ciphersuites": "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
		}), 2, []string{node, "no cipher suite"}},
		{"a certificate alone", quorumStores(trust, trust, nil), 2, []string{"zooid.ssl.quorum.keyFile"}},
		{"a client port that has expired", quorumStores(node, trust, stores(t, "ssl.", ca.make(expired), ca, settings{
			"secureClientPort": "2281",
		})), 0, []string{"expired at", "read the warnings"}},
		{"a list of version 1", quorumStores("testdata/node.pem", "testdata/ca.pem", settings{
			"zooid.ssl.quorum.crlFile": "testdata/version1.crl",
		}), 2, []string{"is revoked", "version1.crl"}},
		{"a forged list", withList(ca.impostor().revoke()), 2, []string{"ca.crl", "its signature"}},
		{"half a list", withList(ca.revoke()[:100]), 2, []string{"ca.crl", "damaged"}},
		{"no list", withList(nil), 2, []string{"ca.crl", "no revocation list"}},
		{"too large a list", withList(make([]byte, 16<<20+1)), 2, []string{"ca.crl", "16 MiB"}},
		{"a delta", withList(ca.signList(withExtension([]byte{2, 1, 1}, 2, 5, 29, 27))), 2, []string{"ca.crl", "full list"}},
		{"an indirect list", withList(ca.signList(withExtension([]byte{0x30, 3, 0x84, 1, 0xff}, 2, 5, 29, 28))), 2, []string{"ca.crl", "full list"}},
	} {
		t.Run(test.name, func(t *testing.T) { wantCheck(t, test.settings, test.code, test.want...) })
	}
}
