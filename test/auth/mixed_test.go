//go:build interop

package auth

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// eachMix runs test on an ensemble of one zooid and one Apache voter, once with each of
// them as the leader. With two voters, a quorum proves that each has authenticated to
// the other.
func eachMix(t *testing.T, opts cluster.Options, test func(t *testing.T, zooid *cluster.Server, leads bool)) {
	for _, voters := range [][]cluster.Kind{{cluster.Zooid, cluster.Apache}, {cluster.Apache, cluster.Zooid}} {
		t.Run(string(voters[1])+" leads", func(t *testing.T) {
			opts.Voters = voters
			c, leader := start(t, opts)
			if leader.ID != 2 {
				t.Fatalf("%v leads", leader)
			}
			zooid := c.Servers[slices.Index(voters, cluster.Zooid)]
			test(t, zooid, zooid == leader)
			harness.Check(t, c.Complaints())
		})
	}
}

// wantFromJava runs SaslClients.java against s. That program logs in with each of the JAAS
// sections, and prints one line for each. Those lines must equal the lines given in `want`.
func wantFromJava(t *testing.T, s *cluster.Server, switches, sections []string, want ...string) {
	t.Helper()
	harness.Require(t, "javac", "default-jdk-headless")
	cmd := exec.CommandContext(t.Context(), "java", slices.Concat(cluster.LightJVM(), switches,
		[]string{"-Dfile.encoding=UTF-8", "-cp", cluster.ApacheJars(t), "testdata/SaslClients.java", s.Addr()}, sections)...)
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	if got := strings.Split(strings.TrimSpace(string(out)), "\n"); err != nil || !slices.Equal(got, want) {
		t.Errorf("Java printed %q and ended with %v, want %q\n%s", got, err, want, &log)
	}
}

func TestDigestWithApache(t *testing.T) {
	// Since 3.9.4, Apache's server and client refuse DIGEST-MD5 unless fips-mode is false.
	opts := cluster.Options{Settings: quorumSASL(), Switches: []string{jaasSwitch(t, digestJAAS), "-Dzookeeper.fips-mode=false"}}
	eachMix(t, opts, func(t *testing.T, zooid *cluster.Server, leads bool) {
		checkOwnership(t, zooid)
		if !leads {
			wantFromJava(t, zooid, opts.Switches, []string{"Bob", "Zoe", "Impostor"}, "sasl:bob", "sasl:zoë", "AuthFailed")
		}
	})
}

func TestKerberosWithApache(t *testing.T) {
	k := startKDC(t)
	const service, quorum = "zookeeper/127.0.0.1", "zkquorum/127.0.0.1"
	quorumKeys := k.add(quorum, "")
	jaas := kerberosSection("Server", service+"@"+realm, k.add(service, "")) +
		kerberosSection("QuorumServer", quorum, quorumKeys) + kerberosSection("QuorumLearner", quorum, quorumKeys) +
		kerberosSection("Alice", "alice", k.add("alice", "")) + kerberosSection("Region", "rs/node7", k.add("rs/node7", ""))
	opts := cluster.Options{
		Settings: quorumSASL(), Switches: []string{jaasSwitch(t, jaas), "-Djava.security.krb5.conf=" + k.path("krb5.conf")},
	}
	opts.Settings["quorum.auth.kerberos.servicePrincipal"] = "zkquorum/_HOST"
	opts.Settings["kerberos.removeHostFromPrincipal"] = "true"
	opts.Settings["kerberos.removeRealmFromPrincipal"] = "true"
	opts.Settings["security.auth_to_local"] = "RULE:[2:$1](rs)s/.*/hbase/ DEFAULT"
	eachMix(t, opts, func(t *testing.T, zooid *cluster.Server, leads bool) {
		harness.Connect(t, zooid).OK(rawclient.Create("/a", nil, wire.Persistent))
		if !leads {
			wantFromJava(t, zooid, append(opts.Switches, "-Dzookeeper.server.principal="+service),
				[]string{"Alice", "Region", "mutual:Alice"}, "sasl:alice", "sasl:hbase", "mutual")
		}
	})

	t.Run("a ticket from another host joins no ensemble", func(t *testing.T) {
		opts.Voters = cluster.Zooid.Times(3)
		c, _ := start(t, opts)
		reconfigure(t, c.Servers[2], map[string]string{"quorum.auth.learner.saslLoginContext": "Region"})
		harness.AwaitLog(t, c.Servers[0], "with the host of a server line")
	})
}
