//go:build ecosystem

package applications

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/maven"
)

const (
	// sessionTimeout is the applications' session timeout. Every failover takes at least
	// this long, but a shorter timeout could expire while a JVM is short of CPU time.
	sessionTimeout = 10 * time.Second
	// patience is the time limit for every wait. It is long enough for several JVMs to
	// start on a busy machine.
	patience = 4 * time.Minute
)

// A deployment is a running application, with its members and its client, on an ensemble
// of three servers.
type deployment struct {
	app       application
	classPath string
	ensemble  *cluster.Cluster
	members   []*cluster.Program
	client    *cluster.Program
	datasets  []*dataset
}

// jars returns the class path of the application's pom.xml, and fetches it if need be.
func (app application) jars() (string, error) {
	pom, err := os.ReadFile(filepath.Join("testdata", app.name, "pom.xml"))
	if err != nil {
		return "", err
	}
	return maven.ClassPath(string(pom))
}

// compile compiles the application's Member.java and Client.java. It returns a class
// path with those classes, the application's directory in testdata, and its jars.
func compile(t *testing.T, app application, jars string) string {
	harness.Require(t, "javac", "default-jdk-headless")
	testdata, err := filepath.Abs("testdata")
	harness.Check(t, err)
	dir := filepath.Join(testdata, app.name)

	compiler := newProgram(t, "javac")
	args := []string{"-proc:none", "-cp", jars, "-d", compiler.Dir()}
	for _, flag := range cluster.LightJVM() {
		args = append(args, "-J"+flag)
	}
	for _, from := range []string{dir, filepath.Join(testdata, "shared")} {
		sources, err := filepath.Glob(filepath.Join(from, "*.java"))
		harness.Check(t, err)
		args = append(args, sources...)
	}
	harness.Check(t, compiler.Run("javac", args...))
	return strings.Join([]string{compiler.Dir(), dir, jars}, string(filepath.ListSeparator))
}

func newProgram(t *testing.T, name string) *cluster.Program {
	p, err := cluster.NewProgram(name)
	harness.Check(t, err)
	t.Cleanup(p.Close)
	return p
}

func deploy(t *testing.T, app application, classPath string, kind cluster.Kind) *deployment {
	d := &deployment{app: app, classPath: classPath, client: newProgram(t, "client")}
	d.ensemble = cluster.ForTest(t, cluster.Options{Voters: kind.Times(3)})
	for i := range app.members {
		d.members = append(d.members, newProgram(t, fmt.Sprint("member ", i+1)))
	}
	t.Cleanup(func() { d.showLogsIfFailed(t) })
	d.leader(t)
	// Start the client first, because it creates the znodes that the members expect to
	// find.
	d.launch(t, d.client)
	d.must(t, "ping")
	for _, member := range d.members {
		d.launch(t, member)
	}
	return d
}

// launch starts the client or a member, with the properties that Site.java reads.
func (d *deployment) launch(t *testing.T, p *cluster.Program) {
	t.Helper()
	main := "Member"
	if p == d.client {
		main = "Client"
	}
	var ports []string
	for _, member := range d.members {
		ports = append(ports, strconv.Itoa(member.Port()))
	}
	harness.Check(t, p.Start("java", slices.Concat(cluster.LightJVM(), d.app.jvmFlags, []string{
		"-Dsite.zookeeper=" + d.ensemble.ConnectString(),
		fmt.Sprint("-Dsite.sessionMillis=", sessionTimeout.Milliseconds()),
		fmt.Sprint("-Dsite.port=", p.Port()),
		"-Dsite.members=" + strings.Join(ports, ","),
		"-Dsite.sharedDir=" + d.client.Dir(),
		"-Djava.io.tmpdir=" + p.Dir(),
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-Dorg.slf4j.simpleLogger.showShortLogName=true",
		"-cp", d.classPath, main,
	})...))
}

func (d *deployment) programs() []*cluster.Program {
	return append(slices.Clone(d.members), d.client)
}

// leader waits until every running server of the ensemble serves.
func (d *deployment) leader(t *testing.T) *cluster.Server {
	t.Helper()
	return harness.AwaitLeader(t, d.ensemble)
}

func (d *deployment) crashes() error {
	var errs []error
	for _, p := range d.programs() {
		errs = append(errs, p.Crash())
	}
	return errors.Join(errs...)
}

// retry calls the function `try` until it succeeds. It gives up at once if a process of the
// application has ended.
func (d *deployment) retry(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		if crash := d.crashes(); crash != nil {
			return errors.Join(crash, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up trying: %w", err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// showLogsIfFailed keeps each whole log as an artifact, for go test -artifacts.
func (d *deployment) showLogsIfFailed(t *testing.T) {
	if !t.Failed() {
		return
	}
	const keep = 6000
	for i, p := range d.programs() {
		log := p.Log()
		t.Logf("--- end of the log of %v\n%s", p, log[max(0, len(log)-keep):])
		harness.Check(t, os.WriteFile(filepath.Join(t.ArtifactDir(), fmt.Sprint(i+1, ".log")), []byte(log), 0o644))
	}
}
