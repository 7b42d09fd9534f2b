package incidents

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const super = "super:hunter2"

// An ensemble is three servers, and an operator who knows the admin port of one.
type ensemble struct {
	harness.Ensemble
	known *cluster.Server
	login string
}

func start(t *testing.T, opts cluster.Options) (e *ensemble, leader *cluster.Server) {
	t.Helper()
	settings := map[string]string{"DigestAuthenticationProvider.superDigest": harness.Digest(super), "zooid.silenceLimit": "5000"}
	maps.Copy(settings, opts.Settings)
	opts.Voters, opts.Admin, opts.Settings = cluster.Zooid.Times(3), true, settings
	c, leader := harness.StartWithoutPings(t, opts)
	return &ensemble{harness.Ensemble{Cluster: c, T: t}, c.VotersBut(leader)[0], harness.TempFile(t, "super", super)}, leader
}

// run runs an operator's command, whose words are separated by spaces.
func (e *ensemble) run(command string, code int, phrases ...string) string {
	e.T.Helper()
	return harness.Zooid(e.T, e.Cluster, append(strings.Fields(command), "--admin", e.known.SpareAddr(0), "--digest-file", e.login), code, phrases...)
}

// follow runs a command after checking that docs/operating.md shows it, up to the word "|".
func (e *ensemble) follow(command string, phrases ...string) string {
	e.T.Helper()
	shown, rest, _ := strings.Cut(command, " |")
	harness.WantContains(e.T, harness.ReadFile(e.T, "../../docs/operating.md"), "zooid "+shown)
	return e.run(shown+rest, 0, phrases...)
}

func ask[T any](e *ensemble, command string) (answer T) {
	e.T.Helper()
	harness.Check(e.T, json.NewDecoder(strings.NewReader(e.run(command+" --json", 0))).Decode(&answer))
	return answer
}

func (e *ensemble) client(servers, user string) *client.Client {
	e.T.Helper()
	opts := client.Options{SessionTimeout: time.Minute}
	if user != "" {
		opts.Digest = []client.Credentials{{User: user, Password: "password"}}
	}
	ctx, cancel := context.WithTimeout(e.T.Context(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, servers, opts)
	harness.Check(e.T, err)
	e.T.Cleanup(func() { c.Close() })
	return c
}

// A load is a client that writes one node over and over, until a write fails or the test ends.
type load struct {
	done   atomic.Int64
	failed atomic.Pointer[error]
}

func (e *ensemble) load(c *client.Client, path string) *load {
	e.T.Helper()
	_, _, err := c.Create(e.T.Context(), path, nil)
	harness.Check(e.T, err)
	l := new(load)
	var running sync.WaitGroup
	e.T.Cleanup(running.Wait)
	running.Go(func() {
		for ; ; l.done.Add(1) {
			if _, err := c.Set(e.T.Context(), path, make([]byte, 100), client.AnyVersion); err != nil {
				l.failed.Store(&err)
				return
			}
		}
	})
	return l
}

// awaitProgress waits until the load has made more writes, and ends the test if one has failed.
func (l *load) awaitProgress(t testing.TB, writes int64) {
	t.Helper()
	goal := l.done.Load() + writes
	harness.Eventually(t, "the load has gone on", func() bool { return l.done.Load() >= goal || l.failed.Load() != nil })
	if err := l.failed.Load(); err != nil {
		t.Fatalf("a write failed: %v", *err)
	}
}

func idOf(c *client.Client) string { return fmt.Sprintf("%#x", c.Status().Session) }
