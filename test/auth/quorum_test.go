package auth

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func reconfigure(t *testing.T, s *cluster.Server, changes map[string]string) {
	t.Helper()
	must(t, s.Stop())
	must(t, s.Configure(changes))
	must(t, s.Start())
}

func TestServerWithoutThePasswordCannotJoin(t *testing.T) {
	c, _ := start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: quorumSASL(), Switches: []string{jaasSwitch(t, digestJAAS)}})
	checkOwnership(t, c.Servers[0])

	outsider := c.Servers[2]
	reconfigure(t, outsider, map[string]string{"quorum.auth.learner.saslLoginContext": "Impostor"})
	awaitLog(t, c.Servers[0], "wrong password for the user")
	awaitLog(t, outsider, "it refused this server's credentials")
	reconfigure(t, outsider, map[string]string{"quorum.auth.learnerRequireSasl": "false", "quorum.auth.serverRequireSasl": "false"})
	awaitLog(t, c.Servers[0], "it did not authenticate")
	if status, err := outsider.Status(); err == nil && (status.Mode == cluster.Leader || status.Mode == cluster.Follower) {
		t.Errorf("the outsider is a %v", status.Mode)
	}
}

func TestQuorumSASLRollsOutOneServerAtATime(t *testing.T) {
	c, _ := start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Switches: []string{jaasSwitch(t, digestJAAS)}})
	for _, step := range []string{"enableSasl", "learnerRequireSasl", "serverRequireSasl"} {
		for _, s := range c.Servers {
			reconfigure(t, s, map[string]string{"quorum.auth." + step: "true"})
			_, err := c.AwaitLeader()
			must(t, err)
		}
		connect(t, c.Servers[0]).want(wire.OK, rawclient.Create("/"+step, nil, wire.Persistent))
	}
}
