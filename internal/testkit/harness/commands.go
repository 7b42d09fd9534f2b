package harness

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// Require fails the test unless a program or file is installed. The failure
// message names the Debian package that provides it.
func Require(t testing.TB, program, debianPackage string) {
	t.Helper()
	Check(t, cluster.Require(program, debianPackage))
}

// Command returns a command that is killed when the test ends or after two
// minutes, so that the process can neither outlive the test nor hang it.
func Command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = time.Second
	return cmd
}

// Run runs a command that must succeed, and returns its standard output and
// standard error together.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// Zooid runs the cluster's zooid binary with args, and returns the output. It ends
// the test unless the command exits with the given code and prints all the phrases.
func Zooid(t testing.TB, c *cluster.Cluster, args []string, code int, phrases ...string) string {
	t.Helper()
	out, got := c.Zooid(args...)
	if got != code || !ContainsAll(out, phrases...) {
		t.Fatalf("zooid %q: want exit code %d and %q, got %d and:\n%s", args, code, phrases, got, out)
	}
	return out
}
