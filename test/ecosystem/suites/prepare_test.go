//go:build ecosystem

package suites

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/maven"
)

// A suite is one project's published tests, together with the compiled stand-ins: Java classes
// that replace the project's own, so that its tests start the server as a separate process.
type suite struct {
	dir       string
	classPath string
	switches  switches
	server    server
	tests     []testName
}

// switches are the system properties that a suite's JVMs start with.
type switches struct {
	all []string
	// The map `early` holds, by class name, the properties that a test class sets only after its
	// server has started. A server in a separate process would never see them, so they are set
	// from the start.
	early map[string][]string
}

// A server is the program that the Java tests start in place of a server inside their JVM.
// ServerProcess.java replaces the placeholders {switches} and {config} in its command.
type server struct {
	name    string
	command []string
}

func testedServer(t *testing.T) server {
	if !cluster.ApacheOnly() {
		return server{"zooid", []string{cluster.WorkingTree(t), "serve", "{switches}", "{config}"}}
	}
	return server{"Apache " + string(cluster.TestedApache()), slices.Concat([]string{"java"}, cluster.LightJVM(), []string{
		"{switches}", "-cp", cluster.ApacheJars(t), "org.apache.zookeeper.server.quorum.QuorumPeerMain", "{config}",
	})}
}

func prepare(t *testing.T, name string, extra switches) *suite {
	for program, debianPackage := range map[string]string{"javac": "default-jdk-headless", "unshare": "util-linux", "ip": "iproute2"} {
		harness.Require(t, program, debianPackage)
	}
	s := &suite{dir: filepath.Join("testdata", name), switches: extra, server: testedServer(t)}
	jars, err := maven.ClassPath(harness.ReadFile(t, filepath.Join(s.dir, "pom.xml")))
	harness.Check(t, err)
	classes := t.TempDir()
	s.classPath = classes + string(os.PathListSeparator) + jars

	compile := []string{"-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-cp", jars, "-d", classes}
	runJava(t, slices.Concat(compile, javaSources(t, "testdata/harness"), javaSources(t, s.dir))...)
	catalog := filepath.Join(classes, "catalog")
	runJava(t, "-cp", s.classPath, "suites.Prepare", classes, catalog)
	for _, test := range strings.Fields(harness.ReadFile(t, catalog)) {
		s.tests = append(s.tests, testName(test))
	}
	return s
}

func javaSources(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.java"))
	harness.Check(t, err)
	return files
}

func runJava(t *testing.T, args ...string) {
	t.Helper()
	harness.Run(t, exec.Command("java", append(cluster.LightJVM(), args...)...))
}
