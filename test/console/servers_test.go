//go:build interop

package console

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func standalone(t *testing.T, kind cluster.Kind, words string) (*cluster.Cluster, *client.Client) {
	servers, _ := harness.Start(t, cluster.Options{Voters: kind.Times(1), Settings: map[string]string{"4lw.commands.whitelist": words}})
	return servers, connect(t, servers.ConnectString())
}

func connect(t *testing.T, servers string) *client.Client {
	c := harness.Must(client.Connect(t.Context(), servers, client.Options{}))
	t.Cleanup(func() { c.Close() })
	return c
}

func create(t *testing.T, c *client.Client, path, data string, options ...client.CreateOption) string {
	t.Helper()
	path, _, err := c.Create(t.Context(), path, []byte(data), options...)
	harness.Check(t, err)
	return path
}

// run starts a zooid command, and returns the address of its console.
func run(t *testing.T, binary string, args ...string) (url string, stop func()) {
	out := harness.Must(os.Create(filepath.Join(t.TempDir(), "output")))
	defer out.Close()
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, out, 15*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	harness.Check(t, cmd.Start())
	stop = func() {
		cancel()
		_ = cmd.Wait()
		if !cmd.ProcessState.Success() || t.Failed() {
			t.Errorf("zooid %s: %v\n%s", args[0], cmd.ProcessState, harness.Must(os.ReadFile(out.Name())))
		}
	}
	t.Cleanup(stop)
	harness.Eventually(t, "the console's address", func() bool {
		url = string(regexp.MustCompile(`http://[\d.:]+/\n`).Find(harness.Must(os.ReadFile(out.Name()))))
		return url != ""
	})
	return strings.TrimSpace(url), stop
}

// startConsole names the first server's admin port, whether or not it is on, so that the console guesses none.
func startConsole(t *testing.T, servers *cluster.Cluster, args ...string) (url string, stop func()) {
	return run(t, servers.Binary(), append([]string{"console", "--server", servers.ConnectString(), "--listen", "127.0.0.1:0", "--admin", servers.Servers[0].SpareAddr(0)}, args...)...)
}
