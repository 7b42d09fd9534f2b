package recipes

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const (
	patience = 3 * time.Minute
	// The constant `brief` is the session timeout of a process that is meant to expire.
	brief = 2 * time.Second
	long  = time.Minute
)

func TestOnZooid(t *testing.T) { runAll(t, cluster.Zooid) }

func runAll(t *testing.T, kind cluster.Kind) {
	servers, _ := harness.StartWithoutPings(t, cluster.Options{Voters: kind.Times(3)})
	t.Run("calm", func(t *testing.T) { runEach(t, servers, nil, calmTests) })
	t.Run("storm", func(t *testing.T) { runStorm(t, servers) })
}

// A scene is the state of one test. Each test works in its own subtree, under root.
type scene struct {
	*testing.T
	ctx     context.Context
	servers *cluster.Cluster
	root    string
	path    string // the recipe's znode, two levels below root; neither exists at first
	// The field `observer` is a client whose connection the test never disturbs. It is not a
	// ZooKeeper observer.
	observer *process
	storm    *storm
}

// runEach runs all the tests concurrently, because they spend most of their time waiting
// for sessions to expire.
func runEach(t *testing.T, servers *cluster.Cluster, storm *storm, tests map[string]func(*scene)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				s := &scene{T: t, ctx: ctx, servers: servers, root: "/" + name, path: "/" + name + "/of/recipe", storm: storm}
				s.observer = s.process(long)
				test(s)
			})
		})
	}
	running.Wait()
}

func (s *scene) want(err, target error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("got %v, want %v", err, target)
	}
}

func (s *scene) untilChildren(path string, n int) {
	s.Helper()
	harness.Eventually(s, "the number of children", func() bool {
		names, _, err := s.observer.Children(s.ctx, path)
		return len(names) == n && (err == nil || errors.Is(err, client.ErrNoNode))
	})
}

// wantNothingLeft waits until the test's root znode is gone. That shows that the recipe cleans
// up by itself, because the servers do not delete its parents.
func (s *scene) wantNothingLeft() {
	s.Helper()
	harness.Eventually(s, "the removal of "+s.root, func() bool {
		exists, _, err := s.observer.Exists(s.ctx, s.root)
		return err == nil && !exists
	})
}

// background starts work in a goroutine, and returns a function that waits for its
// results.
func background[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	go func() { _, _ = result() }()
	return result
}
