//go:build interop

package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestCommandsOnApache(t *testing.T)    { t.Parallel(); testCommands(t, cluster.Apache) }
func TestMembersOnApache(t *testing.T)     { t.Parallel(); testMembers(t, cluster.Apache) }
func TestCredentialsOnApache(t *testing.T) { t.Parallel(); testCredentials(t, cluster.Apache) }

func TestShellOnApache(t *testing.T) {
	t.Parallel()
	testRunbook(start(t, cluster.Options{Voters: cluster.Apache.Times(1)}))
}

func TestZkCliAnswersAsTheShellDoes(t *testing.T) {
	t.Parallel()
	const zkCli = "/usr/share/zookeeper/bin/zkCli.sh"
	harness.Require(t, zkCli, "zookeeper")
	commands, want := runbook()
	cmd := exec.CommandContext(t.Context(), zkCli, "-server", standalone(t).servers.ConnectString(), "-waitforconnection")
	cmd.Env = append(cmd.Environ(), "CLIENT_JVMFLAGS="+strings.Join(cluster.LightJVM(), " "))
	cmd.Stdin = strings.NewReader(commands)
	out, _ := cmd.CombinedOutput()
	if got := answers(string(out)); got != want || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("exit %d, and it printed\n%s", cmd.ProcessState.ExitCode(), got)
	}
}
