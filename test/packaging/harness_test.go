//go:build interop

package packaging

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

const repo = "../.."

// dist holds this machine's release files.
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
	// The cache of "go test" knows what a test opened, but not what its children did.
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

// released returns the one release file whose name has the given end.
func released(t *testing.T, end string) string {
	t.Helper()
	check(t, build())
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
	run(t, exec.Command("dpkg-deb", "--extract", released(t, ".deb"), root))
	return root
}

// openDir is TempDir, but the zookeeper user can enter it.
func openDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// vacancies returns stopped servers, whose ports and files a test gives to its own processes.
func vacancies(t *testing.T, root string, n int) *cluster.Cluster {
	t.Helper()
	c := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(n), Binary: root + "/usr/bin/zooid"})
	for _, s := range c.Servers {
		s.Kill()
	}
	return c
}

// start runs a server until the test ends, when SIGTERM must stop it cleanly.
func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("%v ended with %v:\n%s", cmd, err, &log)
		}
	})
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func wantFailure(t *testing.T, cmd *exec.Cmd, code int, message string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%v ended with %v, want code %d:\n%s", cmd, err, code, out)
	}
	wantAll(t, string(out), message)
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.4000s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
