package auth

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func reconfigure(t *testing.T, s *cluster.Server, changes map[string]string) {
	t.Helper()
	harness.Check(t, s.Stop())
	harness.Check(t, s.Configure(changes))
	harness.Check(t, s.Start())
}

func TestServerWithoutThePasswordCannotJoin(t *testing.T) {
	c, _ := start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: quorumSASL(), Switches: []string{jaasSwitch(t, digestJAAS)}})
	checkOwnership(t, c.Servers[0])

	outsider := c.Servers[2]
	reconfigure(t, outsider, map[string]string{"quorum.auth.learner.saslLoginContext": "Impostor"})
	harness.AwaitLog(t, c.Servers[0], "wrong password for the user")
	harness.AwaitLog(t, outsider, "it refused this server's credentials")
	reconfigure(t, outsider, map[string]string{"quorum.auth.learnerRequireSasl": "false", "quorum.auth.serverRequireSasl": "false"})
	harness.AwaitLog(t, c.Servers[0], "it did not authenticate")
	if status, err := outsider.Status(); err == nil && (status.Mode == cluster.Leader || status.Mode == cluster.Follower) {
		t.Errorf("the outsider is a %v", status.Mode)
	}
}

func TestQuorumSASLRollsOutOneServerAtATime(t *testing.T) {
	c, _ := start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Switches: []string{jaasSwitch(t, digestJAAS)}})
	for _, step := range []string{"enableSasl", "learnerRequireSasl", "serverRequireSasl"} {
		for _, s := range c.Servers {
			reconfigure(t, s, map[string]string{"quorum.auth." + step: "true"})
			harness.AwaitLeader(t, c)
		}
		harness.Connect(t, c.Servers[0]).OK(rawclient.Create("/"+step, nil, wire.Persistent))
	}
}
