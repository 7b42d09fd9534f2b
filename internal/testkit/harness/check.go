// Package harness holds the steps that the black-box tests under test/ share:
// starting servers, connecting clients, running commands and checking results.
//
// It builds on the packages cluster and rawclient, which return errors. The
// functions here fail the test instead, so call them only from the goroutine that
// runs the test. Servers and connections that they open are closed when the test
// ends. Whatever only one test package needs stays in that package.
package harness

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns v, and panics if err is not nil. Use it for steps that only set a
// test up, because a panic ends every test of the package.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Eventually polls the condition until it is true, and ends the test if that takes 30 seconds.
// The failure message is "gave up waiting until " followed by the text in `what`.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Check(t, cluster.Await(what, condition))
}

// ContainsAll reports whether text contains every one of the phrases.
func ContainsAll(text string, phrases ...string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
}

// WantContains reports a test error for each phrase that text does not contain.
func WantContains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%.4000s", phrase, text)
		}
	}
}

// WantMatch reports a test error for each regular expression that text does not match.
func WantMatch(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %q in\n%s", pattern, text)
		}
	}
}
