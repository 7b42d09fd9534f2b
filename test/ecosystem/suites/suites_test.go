//go:build ecosystem

package suites

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// parallelJVMs is how many JVMs run at once. It may exceed the number of cores, because
// the tests spend most of their time sleeping.
const parallelJVMs = 6

func TestCurator(t *testing.T) {
	runSuite(t, "curator", switches{})
}

func TestZooKeeper(t *testing.T) {
	runSuite(t, "zookeeper", switches{
		// Apache's own build sets this property for all its tests.
		all: []string{"-Dzookeeper.DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU="},
		early: map[string][]string{
			"BufferSizeTest":               {"-Djute.maxbuffer=100"},
			"SaslAuthDesignatedClientTest": {"-Dzookeeper.letAnySaslUserDoX=anyone"},
			"SaslSuperUserTest":            {"-Dzookeeper.superUser.1=other_super"},
		},
	})
}

func runSuite(t *testing.T, name string, extra switches) {
	s := prepare(t, name, extra)
	excluded := s.readList(t, "excluded.txt")
	short := s.readList(t, "short.txt")
	selected, err := regexp.Compile(os.Getenv("ZOOID_TEST_SELECT"))
	harness.Check(t, err)

	var wanted []testName
	reasons := map[string]int{}
	for _, test := range s.tests {
		if _, isShort := short[test]; testing.Short() && !isShort || !selected.MatchString(string(test)) {
			continue
		}
		if reason, ok := excluded[test]; ok {
			reasons[reason]++
		} else {
			wanted = append(wanted, test)
		}
	}
	if len(wanted) == 0 {
		t.Skip("ZOOID_TEST_SELECT leaves no test of this suite")
	}

	results := s.runAll(t, wanted, parallelJVMs)
	// On a busy machine a test can miss its own deadlines, so it gets one more try alone.
	retried := results.with(failed)
	if len(retried) > 0 {
		t.Run("again", func(t *testing.T) { maps.Copy(results, s.runAll(t, retried, 1)) })
	}

	for _, test := range results.with(failed) {
		t.Errorf("%s failed twice: %s", test, results[test].detail)
	}
	if len(results.with(passed)) == 0 {
		t.Error("no test passed on a server")
	}
	t.Logf("%s: %d passed on %s, %d passed without a server, %d disabled by their authors, %d failed; %d were tried again",
		name, len(results.with(passed)), s.server.name, len(results.with(serverless)),
		len(results.with(disabled)), len(results.with(failed)), len(retried))
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		t.Logf("%s: %d excluded: %s", name, reasons[reason], reason)
	}
}

// runAll runs the tests, with a separate JVM for each class. The suites' own builds do
// the same, because tests leave system properties and static fields changed.
func (s *suite) runAll(t *testing.T, tests []testName, parallel int) results {
	byClass := map[string][]testName{}
	for _, test := range tests {
		byClass[test.class()] = append(byClass[test.class()], test)
	}
	// The largest classes go first, so that none is left to run alone at the end.
	classes := slices.SortedFunc(maps.Keys(byClass), func(a, b string) int {
		return cmp.Or(len(byClass[b])-len(byClass[a]), cmp.Compare(a, b))
	})

	all := results{}
	var mu sync.Mutex
	var running sync.WaitGroup
	slots := make(chan struct{}, parallel)
	for _, class := range classes {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(withoutPackage(class), func(t *testing.T) {
				got := s.runClass(t, class, byClass[class])
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(all, got)
			})
		})
	}
	running.Wait()
	return all
}
