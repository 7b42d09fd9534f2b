//go:build interop

package packaging

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

const repo = "../.."

// dist is the temporary directory into which the release files for this machine's
// architecture are built.
var dist string

func TestMain(m *testing.M) {
	var err error
	if dist, err = os.MkdirTemp("", "zooid-dist"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(dist)
	m.Run()
}

var build = sync.OnceValue(func() error {
	// Walk the source directories, so that "go test" discards its cached result when they
	// change. The test cache tracks the files that a test opens, but not those that a
	// child process opens.
	for _, dir := range []string{"packaging", "cmd", "client", "internal"} {
		if err := filepath.WalkDir(filepath.Join(repo, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	if out, err := exec.Command(repo+"/packaging/build", "-o", dist, "linux/"+runtime.GOARCH).CombinedOutput(); err != nil {
		return fmt.Errorf("packaging/build: %w\n%s", err, out)
	}
	return nil
})

// released builds the release if necessary, and returns the path of the one release file whose
// name has the suffix given in `end`.
func released(t *testing.T, end string) string {
	t.Helper()
	harness.Check(t, build())
	files, _ := filepath.Glob(filepath.Join(dist, "*"+end))
	if len(files) != 1 {
		t.Fatalf("the files that end in %s are %q", end, files)
	}
	return files[0]
}

// unpack returns a directory with the files of the .deb.
func unpack(t *testing.T) string {
	t.Helper()
	root := openDir(t)
	harness.Run(t, exec.Command("dpkg-deb", "--extract", released(t, ".deb"), root))
	return root
}

// openDir returns a temporary directory that other users can enter, because the server
// runs as the user zookeeper.
func openDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}
