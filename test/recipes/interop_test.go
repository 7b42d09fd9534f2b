//go:build interop

package recipes

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
)

func TestOnApache(t *testing.T) { runAll(t, cluster.Apache) }

func TestSharedWithCurator(t *testing.T) {
	for _, kind := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
		servers, _ := harness.StartWithoutPings(t, cluster.Options{Voters: kind.Times(1)})
		runEach(t, servers, nil, map[string]func(*scene){string(kind): func(s *scene) {
			java := startCurator(s)
			shareLocks(s, java)
			shareElection(s, java)
			shareDiscovery(s, java)
		}})
	}
}

// A curator is a running testdata/Partner.java, a Java program that uses Apache Curator.
// It answers each line of input with one line of output.
type curator struct {
	s   *scene
	in  io.Writer
	out *bufio.Scanner
}

func startCurator(s *scene) *curator {
	const source = "testdata/Partner.java"
	_, err := os.ReadFile(source) // Reading the file makes "go test" rerun the test when the file changes.
	harness.Check(s, err)
	harness.Require(s, "javac", "default-jdk-headless")
	jars := []string{cluster.ApacheJars(s)}
	for _, name := range []string{
		"curator-recipes", "curator-x-discovery", "curator-framework", "curator-client", "guava",
		"jackson-databind", "jackson-core", "jackson-annotations",
	} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
		harness.Require(s, jars[len(jars)-1], "libcurator-recipes-java libcurator-discovery-java")
	}
	cmd := exec.CommandContext(s.ctx, "java", append(cluster.LightJVM(), "-cp", strings.Join(jars, ":"), source, s.servers.ConnectString(), s.path)...)
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	in, err := cmd.StdinPipe()
	harness.Check(s, err)
	out, err := cmd.StdoutPipe()
	harness.Check(s, err)
	harness.Check(s, cmd.Start())
	s.Cleanup(func() {
		if err := cmd.Wait(); s.Failed() {
			s.Logf("Java ended with %v:\n%s", err, stderr.Bytes()[max(0, stderr.Len()-4000):])
		}
	})
	return &curator{s, in, bufio.NewScanner(out)}
}

func (j *curator) send(command string) { fmt.Fprintln(j.in, command) }

func (j *curator) expect(want string) {
	j.s.Helper()
	j.out.Scan()
	if j.out.Text() != want {
		j.s.Fatalf("Curator said %q, want %q", j.out.Text(), want)
	}
}

func (j *curator) ask(command, want string) {
	j.s.Helper()
	j.send(command)
	j.expect(want)
}

func shareLocks(s *scene, java *curator) {
	c := s.observer.Client
	mutex, read, write := recipes.NewLock(c, s.path), recipes.NewReadLock(c, s.path), recipes.NewWriteLock(c, s.path)
	for _, pair := range []struct {
		ours   *recipes.Lock
		theirs string
	}{{mutex, "mutex"}, {read, "write"}, {write, "read"}, {write, "write"}} {
		hold := s.acquire(pair.ours)
		java.ask("try "+pair.theirs, "false")
		java.send("acquire " + pair.theirs)
		s.untilChildren(s.path, 2)
		harness.Check(s, hold.Release(s.ctx))
		java.expect("true")
		_, err := pair.ours.TryAcquire(s.ctx)
		s.want(err, recipes.ErrHeld)
		s.untilChildren(s.path, 1)
		next := s.enqueue(pair.ours, 2)
		java.ask("release "+pair.theirs, "true")
		harness.Check(s, next().Release(s.ctx))
	}
	java.ask("try read", "true")
	hold := s.acquire(read)
	java.ask("release read", "true")
	java.ask("try read", "true")
	java.ask("release read", "true")
	harness.Check(s, hold.Release(s.ctx))
}

func shareElection(s *scene, java *curator) {
	election := recipes.NewElection(s.observer.Client, s.path)
	harness.Check(s, election.Lead(s.ctx, "go", func(context.Context, int64) error {
		java.ask("stand -", "true")
		s.untilChildren(s.path, 2)
		java.ask("leader -", "go false")
		return nil
	}))
	java.ask("await -", "true")
	if id, err := election.Leader(s.ctx); id != "java" {
		s.Fatalf("the leader is %q: %v", id, err)
	}
	result := background(func() (any, error) {
		return nil, election.Lead(s.ctx, "go", func(context.Context, int64) error { return io.EOF })
	})
	s.untilChildren(s.path, 2)
	java.ask("leader -", "java true")
	java.ask("resign -", "true")
	_, err := result()
	s.want(err, io.EOF)
}

func shareDiscovery(s *scene, java *curator) {
	discovery := recipes.NewDiscovery(s.observer.Client, s.path)
	member, err := discovery.Register(s.ctx, recipes.Instance{Name: "web", ID: "go", Address: "a.example", Port: 80, Payload: []byte(`"é"`)})
	harness.Check(s, err)
	java.ask("instances web", "[go a.example 80 null 233 DYNAMIC true]")
	harness.Check(s, member.Leave(s.ctx))
	java.ask("instances web", "[]")

	java.ask("register web", "true")
	instances, err := discovery.Instances(s.ctx, "web")
	if got := fmt.Sprintf("%v", instances); err != nil || got != fmt.Sprint([]recipes.Instance{
		{Name: "web", ID: "java", Address: "b.example", SSLPort: 443, Payload: []byte(`"zone"`)},
	}) {
		s.Errorf("got %s: %v", got, err)
	}
}
