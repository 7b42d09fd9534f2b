//go:build ecosystem

package suites

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A verdict is the outcome of a test, spelled as Runner.java writes it.
type verdict string

const (
	disabled   verdict = "disabled"
	serverless verdict = "serverless"
	passed     verdict = "passed"
	failed     verdict = "failed"
)

// weight ranks the verdicts. A parameterized test runs several times, and the verdict
// with the highest weight counts.
func (v verdict) weight() int {
	return slices.Index([]verdict{disabled, serverless, passed, failed}, v)
}

type result struct {
	verdict verdict
	detail  string
}

type results map[testName]result

func (r results) with(v verdict) []testName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(test testName) bool { return r[test].verdict != v })
}

// parseResults parses the file that Runner.java wrote. A test without a result counts as
// failed. If the JVM did not finish, every test counts as failed, because a
// parameterized test may have had more runs to come.
func parseResults(text string, tests []testName, jvmErr error) results {
	got := results{}
	for _, test := range tests {
		note := func(r result) {
			if old, ok := got[test]; !ok || r.verdict.weight() > old.verdict.weight() {
				got[test] = r
			}
		}
		for line := range strings.Lines(text) {
			fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			if len(fields) == 3 && (fields[0] == string(test) || fields[0] == "*") {
				note(result{verdict(fields[1]), fields[2]})
			}
		}
		if jvmErr != nil {
			note(result{failed, fmt.Sprint("the JVM did not finish: ", jvmErr)})
		} else if _, ok := got[test]; !ok {
			note(result{failed, "the JVM gave no result"})
		}
	}
	return got
}

func TestOnlyACompleteSuccessPasses(t *testing.T) {
	for _, c := range []struct {
		text   string
		jvmErr error
		want   verdict
	}{
		{"A#a\tpassed\t\n", nil, passed},
		{"A#a\tserverless\t\nA#b\tpassed\t\n", nil, serverless},
		{"A#a\tfailed\tfirst run\nA#a\tpassed\t\n", nil, failed},
		{"A#a\tpassed\t\n*\tfailed\tafter all\n", nil, failed},
		{"A#a\tpassed\t\n", errors.New("killed"), failed},
		{"", nil, failed},
	} {
		if got := parseResults(c.text, []testName{"A#a"}, c.jvmErr)["A#a"].verdict; got != c.want {
			t.Errorf("%q with error %v: got %s, want %s", c.text, c.jvmErr, got, c.want)
		}
	}
}
