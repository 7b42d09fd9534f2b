package cluster

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/testkit/maven"
)

// An ApacheRelease is a version of Apache ZooKeeper, such as "3.8.0".
type ApacheRelease string

// NewestApache is the release that tests and the benchmark run by default.
const NewestApache ApacheRelease = "3.9.6"

//go:embed apache.pom.xml
var apachePOM string

// TestedApache returns the release that the environment variable ZOOID_TEST_APACHE
// names, or NewestApache if the variable is empty.
func TestedApache() ApacheRelease {
	return cmp.Or(ApacheRelease(os.Getenv("ZOOID_TEST_APACHE")), NewestApache)
}

// Before reports whether r is older than other.
func (r ApacheRelease) Before(other ApacheRelease) bool {
	numbers := func(r ApacheRelease) []int {
		n := make([]int, 3)
		_, _ = fmt.Sscanf(string(r), "%d.%d.%d", &n[0], &n[1], &n[2]) // A missing part counts as 0.
		return n
	}
	return slices.Compare(numbers(r), numbers(other)) < 0
}

// ClassPath returns the jars of the release's server and Java client, and fetches them if need be.
func (r ApacheRelease) ClassPath() (string, error) {
	if err := Require("java", "default-jdk-headless"); err != nil {
		return "", err
	}
	return maven.ClassPath(strings.Replace(apachePOM, "APACHE_VERSION", string(r), 1))
}

// Require returns an error unless the given program exists on this machine. The program may be
// a path or the name of a command. The error tells the user to install debianPackage.
func Require(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	if _, err := os.Stat(program); err == nil {
		return nil
	}
	return fmt.Errorf("%s is missing; install it with: sudo apt-get install %s", program, debianPackage)
}

func (r ApacheRelease) command(flags []string, cfg string) (*exec.Cmd, error) {
	jars, err := r.ClassPath()
	if err != nil {
		return nil, err
	}
	return exec.Command("java", slices.Concat(flags, []string{
		"-XX:-UsePerfData", // Otherwise a killed JVM leaves its hsperfdata file in /tmp.
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.showShortLogName=true",
		"-cp", jars,
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", cfg,
	})...), nil
}
