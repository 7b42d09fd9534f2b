//go:build ecosystem

package suites

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const classTimeout = 30 * time.Minute

// isolated returns a command that runs args as the first process of new namespaces.
//
// The network has only a loopback device, so the wildcard addresses and fixed ports that tests
// bind cannot clash with any other process, and no other host can be reached. When the first
// process ends, however it ends, the kernel kills all the others.
func isolated(ctx context.Context, args []string) *exec.Cmd {
	return exec.CommandContext(ctx, "unshare", slices.Concat([]string{
		"--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", `ip link set lo up && exec "$@"`, "sh",
	}, args)...)
}

// runClass runs the given tests of one class in a new JVM, and returns their results. It
// logs the failed tests, but leaves it to the caller to fail the Go test.
func (s *suite) runClass(t *testing.T, class string, tests []testName) results {
	dir := t.TempDir()
	logPath, resultsPath := filepath.Join(t.ArtifactDir(), "log"), filepath.Join(t.ArtifactDir(), "results")
	log, err := os.Create(logPath)
	harness.Check(t, err)
	defer log.Close()

	args := slices.Concat([]string{"java"}, cluster.LightJVM(), s.switches.all, s.switches.early[withoutPackage(class)], []string{
		"-cp", s.classPath,
		"-ea", // Maven runs tests with assertions on.
		"-Djava.io.tmpdir=" + dir,
		"-Dbuild.test.dir=" + dir,
		"-Djdk.net.hosts.file=" + writeHosts(t, dir),
		"-Djunit.jupiter.execution.timeout.default=15m",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"suites.Runner", resultsPath, class,
	})
	for _, test := range tests {
		args = append(args, string(test))
	}
	ctx, cancel := context.WithTimeout(t.Context(), classTimeout)
	defer cancel()
	jvm := isolated(ctx, args)
	jvm.Dir, jvm.Stdout, jvm.Stderr = dir, log, log
	jvm.Env = append(jvm.Environ(), "SUITES_SERVER="+strings.Join(s.server.command, "\n"))
	// The JVM halts when its standard input closes. The pipe closes even if this process
	// is killed, so the JVM cannot outlive it.
	if _, err := jvm.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	jvmErr := jvm.Run()

	written, err := os.ReadFile(resultsPath)
	if err != nil {
		t.Fatalf("the JVM did not start (%v):\n%s", jvmErr, harness.ReadFile(t, logPath))
	}
	// Search the log for a Go stack trace. A Java test that stops its server does not
	// notice if the server had already crashed.
	if _, trace, crashed := strings.Cut(harness.ReadFile(t, logPath), "\ngoroutine "); crashed {
		t.Errorf("zooid crashed in goroutine %.2000s", trace)
	}
	got := parseResults(string(written), tests, jvmErr)
	for _, test := range got.with(failed) {
		t.Logf("%s: %s", withoutPackage(string(test)), got[test].detail)
	}
	return got
}

// writeHosts writes a hosts file for the JVM and returns its path. With that file, the
// JVM sends no DNS queries.
func writeHosts(t *testing.T, dir string) string {
	host, err := os.Hostname()
	harness.Check(t, err)
	path := filepath.Join(dir, "hosts")
	harness.Check(t, os.WriteFile(path, []byte("127.0.0.1 localhost "+host+"\n"), 0o644))
	return path
}
