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

// testBinary is built once for each test process. If the tests run under the
// race detector, so do their servers.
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

// WorkingTree returns the path of the zooid that ForTest runs by default.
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

// NeedApache skips a test of something that Apache has had only since the given release.
func NeedApache(t testing.TB, since ApacheRelease) {
	t.Helper()
	if TestedApache().Before(since) {
		t.Skipf("Apache %s is older than %s", TestedApache(), since)
	}
}

// LightJVM returns flags that make a JVM start fast and run slowly.
func LightJVM() []string {
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData", "-Xmx512m"}
}

// ApacheOnly reports whether ZOOID_TEST_APACHE_ONLY is set. ForTest then runs
// Apache in place of zooid, which tells a wrong test from a wrong server.
func ApacheOnly() bool { return os.Getenv("ZOOID_TEST_APACHE_ONLY") != "" }

// ForTest is Start with settings that suit tests, and a zooid built from the
// working tree. The cluster ends with the test. A server that crashed or raced
// fails the test, and a failed test shows the servers' logs.
func ForTest(t testing.TB, opts Options) *Cluster {
	t.Helper()
	// Short ticks let sessions expire soon; many of them forgive a busy machine.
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
