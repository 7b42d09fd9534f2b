package cluster

import (
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// testBinary builds zooid once for each test process. If the tests run under the race
// detector, the binary is built with the race detector too.
var testBinary = sync.OnceValues(func() (*Binary, error) {
	var flags []string
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = []string{"-race"}
	}
	b, err := Build(flags...)
	if err != nil {
		return nil, err
	}
	return b, readSourceDirs()
})

// WorkingTree returns the path of a zooid binary built from the working tree. ForTest
// runs this binary by default.
func WorkingTree(t testing.TB) string {
	t.Helper()
	b, err := testBinary()
	if err != nil {
		t.Fatal(err)
	}
	return b.Path
}

// ApacheJars returns the class path of TestedApache.
func ApacheJars(t testing.TB) string {
	t.Helper()
	jars, err := TestedApache().ClassPath()
	if err != nil {
		t.Fatal(err)
	}
	return jars
}

// NeedApache skips the test if the Apache release under test is older than the given release.
func NeedApache(t testing.TB, since ApacheRelease) {
	t.Helper()
	if TestedApache().Before(since) {
		t.Skipf("Apache %s is older than %s", TestedApache(), since)
	}
}

// LightJVM returns flags that make a JVM start quickly and use little memory, at the
// cost of its peak speed.
func LightJVM() []string {
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData", "-Xmx512m"}
}

// ApacheOnly reports whether ZOOID_TEST_APACHE_ONLY is set. ForTest then runs Apache in
// place of zooid, which shows whether a failure is the fault of the test or of zooid.
func ApacheOnly() bool { return os.Getenv("ZOOID_TEST_APACHE_ONLY") != "" }

// ForTest starts a cluster with settings that suit tests, and with a zooid built from
// the working tree. It does not wait for the servers to serve. The cluster is closed
// when the test ends. The test fails if a server crashed or reported a data race, and a
// failed test shows the servers' logs.
func ForTest(t testing.TB, opts Options) *Cluster {
	t.Helper()
	// The tick is short, so that sessions expire quickly. initLimit and syncLimit are many
	// ticks, so that a busy machine causes no election.
	settings := map[string]string{
		"tickTime":          "250",
		"initLimit":         "120",
		"syncLimit":         "40",
		"minSessionTimeout": "2000",
		"maxSessionTimeout": "120000",
		"maxClientCnxns":    "0",
		"preAllocSize":      "1024",
	}
	maps.Copy(settings, opts.Settings)
	opts.Settings = settings
	opts.JVMFlags = append(LightJVM(), opts.JVMFlags...)
	opts.apacheOnly = ApacheOnly()
	if opts.Binary == "" && !opts.apacheOnly {
		opts.Binary = WorkingTree(t)
	}
	c, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer c.Close()
		c.report(t)
	})
	return c
}

func (c *Cluster) report(t testing.TB) {
	if err := c.Crashes(); err != nil {
		t.Error(err)
	}
	for _, s := range c.Servers {
		if _, report, raced := strings.Cut(s.Log(), "WARNING: DATA RACE"); raced {
			report, _, _ = strings.Cut(report, "==================")
			t.Errorf("data race in %v:%s", s, report)
		}
	}
	if t.Failed() {
		t.Log("\n" + c.LogTails())
	}
}
