package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// previousCommit is the git commit of the release from which an upgrade must work.
const previousCommit = "88d91b7"

// buildPrevious builds zooid as of previousCommit, and returns the path of the binary.
func buildPrevious(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	if out, err := exec.Command("git", "cat-file", "-e", previousCommit+"^{commit}").CombinedOutput(); err != nil {
		// Fail in CI instead of skipping. A skip there would go unnoticed, and the upgrade
		// would never be tested.
		giveUp := t.Skipf
		if _, inCI := os.LookupEnv("CI"); inCI {
			giveUp = t.Fatalf
		}
		giveUp("this test needs git and a clone that has commit %s; try git fetch --unshallow: %v\n%s", previousCommit, err, out)
	}
	// Run git in the repository's root, because in a subdirectory it would archive only
	// that subdirectory.
	harness.Run(t, exec.Command("git", "-C", "../..", "archive", "--output", archive, previousCommit))
	harness.Run(t, exec.Command("tar", "-x", "-f", archive, "-C", dir))
	b, err := cluster.BuildIn(dir)
	harness.Check(t, err)
	t.Cleanup(b.Remove)
	return b.Path
}
