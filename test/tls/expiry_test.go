package tls

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestExpiryMetricFollowsRenewals(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	lasting := func(hours time.Duration) *identity {
		return ca.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "node"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(hours * time.Hour),
		})
	}
	forClients, forPeers := lasting(2), lasting(3)
	files := stores(t, "ssl.", forClients, ca, stores(t, "ssl.quorum.", forPeers, ca, settings{
		"client.portUnification": "true", "sslQuorum": "true", "admin.portUnification": "true",
	}))
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(2), Settings: files, Each: func(server *cluster.Server, s settings) {
		s["admin.enableServer"], s["admin.serverAddress"], s["admin.serverPort"] = "true", "127.0.0.1", strconv.Itoa(server.SparePort(0))
	}})
	line := func(port string, id *identity) string {
		return fmt.Sprintf("\nzooid_certificate_expiry_timestamp_seconds{port=%q,subject=%q,serial=\"%x\"} %d\n",
			port, id.cert.Subject, id.cert.SerialNumber, id.cert.NotAfter.Unix())
	}
	showsOnly := func(lines ...string) bool {
		_, body, err := s.Get("/metrics")
		harness.Check(t, err)
		return harness.ContainsAll(body, lines...) && strings.Count(body, "\nzooid_certificate_expiry") == len(lines)
	}
	harness.Eventually(t, "the first certificates", func() bool {
		return showsOnly(line("client", forClients), line("quorum", forPeers), line("admin", forPeers))
	})

	replace(t, files["ssl.keyStore.location"], lasting(-1).pem())
	harness.Eventually(t, "a complaint", func() bool {
		if !showsOnly(line("client", forClients), line("quorum", forPeers), line("admin", forPeers)) {
			t.Fatal("the metric shows a renewal that the server refused")
		}
		return strings.Contains(s.Log(), "old contents stay")
	})

	forClients, forPeers = lasting(4), lasting(5)
	replace(t, files["ssl.keyStore.location"], forClients.pem()+ca.certPEM())
	replace(t, files["ssl.quorum.keyStore.location"], forPeers.pem())
	harness.Eventually(t, "the renewed certificates, and the issuer in a chain", func() bool {
		return showsOnly(line("client", forClients), line("client", ca), line("quorum", forPeers), line("admin", forPeers))
	})
}
