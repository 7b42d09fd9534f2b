package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A user runs zooid commands against a cluster, with a given environment and standard
// input.
type user struct {
	t       *testing.T
	servers *cluster.Cluster
	env     []string
	input   string
}

func start(t *testing.T, opts cluster.Options) user {
	t.Helper()
	servers, _ := harness.StartWithoutPings(t, opts)
	return user{t: t, servers: servers, env: []string{"ZOOID_SERVER=" + servers.ConnectString()}}
}

func standalone(t *testing.T) user { return start(t, cluster.Options{Voters: cluster.Zooid.Times(1)}) }

func (u user) with(env ...string) user { u.env = slices.Concat(u.env, env); return u }
func (u user) feed(input string) user  { u.input = input; return u }

func (u user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, u.servers.Binary(), args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), u.env...), strings.NewReader(u.input)
	return cmd
}

func (u user) run(args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// ok returns the output of a command line that must succeed.
func (u user) ok(line string) string {
	u.t.Helper()
	out, errs, code := u.run(strings.Fields(line)...)
	if code != 0 {
		u.t.Fatalf("%s: exit %d: %s", line, code, errs)
	}
	return out
}

func (u user) prints(line, want string) {
	u.t.Helper()
	if got := u.ok(line); got != want {
		u.t.Errorf("%s printed\n%s\nwant\n%s", line, got, want)
	}
}

func (u user) matches(line, pattern string) {
	u.t.Helper()
	if got := u.ok(line); !regexp.MustCompile(pattern).MatchString(got) {
		u.t.Errorf("%s printed\n%s\nwant %s", line, got, pattern)
	}
}

// The method fails runs a command line that must exit with the code given in `want`, and print
// exactly one line on standard error. That line must contain the given text, and must not
// reveal the test's password.
func (u user) fails(line string, want int, text string) {
	u.t.Helper()
	_, errs, code := u.run(strings.Fields(line)...)
	if code != want || !strings.Contains(errs, text) || strings.Count(errs, "\n") != 1 || strings.Contains(errs, "s3cret") {
		u.t.Errorf("%s: exit %d: %q; want %d: %q", line, code, errs, want, text)
	}
}

// A value of the type running is a command that has been started in the background.
type running struct {
	*exec.Cmd
	t   *testing.T
	out *bufio.Reader
}

func (u user) background(args ...string) running {
	cmd := u.command(args...)
	from, to, err := os.Pipe()
	if err == nil {
		cmd.Stdout, cmd.Stderr = to, os.Stderr
		err = cmd.Start()
	}
	harness.Check(u.t, err)
	to.Close()
	_ = from.SetReadDeadline(time.Now().Add(time.Minute))
	u.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait(); from.Close() })
	return running{cmd, u.t, bufio.NewReader(from)}
}

func (r running) line() string { return strings.TrimSpace(harness.Must(r.out.ReadString('\n'))) }

// rest returns the command's remaining output. It blocks until the command, and every
// child that inherited its standard output, has ended.
func (r running) rest() string { return string(harness.Must(io.ReadAll(r.out))) }

func (r running) exits(want int) {
	r.t.Helper()
	if err := r.Wait(); r.ProcessState.ExitCode() != want {
		r.t.Errorf("%v: %v, want exit %d", r.Args, err, want)
	}
}
