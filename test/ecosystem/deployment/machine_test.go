//go:build ecosystem && linux

package deployment

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	repo     = "../../.."
	patience = 3 * time.Minute
)

// requireRootAndTime skips the test under -short, because it takes minutes. It fails the
// test unless it runs as root.
func requireRootAndTime(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	if os.Geteuid() != 0 {
		t.Fatal("it makes namespaces and containers; run it as root")
	}
}

// run runs a command outside the namespaces, and returns its standard output.
func run(t *testing.T, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", command, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
