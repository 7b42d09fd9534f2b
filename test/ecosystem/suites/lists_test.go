//go:build ecosystem

package suites

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// A testName is "package.Class#method".
type testName string

func (n testName) class() string {
	class, _, _ := strings.Cut(string(n), "#")
	return class
}

// matches reports whether the argument `name` refers to the test n or to its class. The
// argument may leave out leading parts of the Java package. For example, "b.Class#method" and
// "Class" both match the test "a.b.Class#method".
func (n testName) matches(name string) bool {
	return strings.HasSuffix("."+string(n), "."+name) || strings.HasSuffix("."+n.class(), "."+name)
}

func withoutPackage(name string) string { return name[strings.LastIndex(name, ".")+1:] }

func (s *suite) readList(t *testing.T, file string) map[testName]string {
	path := filepath.Join(s.dir, file)
	listed, err := parseList(harness.ReadFile(t, path), s.tests)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return listed
}

// parseList parses a list such as excluded.txt, and returns the reason that it gives for
// each test. A line without indentation is a reason, or a comment if it begins with "#".
// The indented lines below a reason have the form "Class" or "Class#method", and may end
// in a remark.
func parseList(text string, tests []testName) (map[testName]string, error) {
	listed := map[testName]string{}
	var reason string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || line[0] == '#':
			continue
		case strings.HasPrefix(line, words[0]):
			reason = strings.TrimSpace(line)
			continue
		case reason == "":
			return nil, fmt.Errorf("%s has no reason above it", words[0])
		}
		matches := slices.DeleteFunc(slices.Clone(tests), func(test testName) bool { return !test.matches(words[0]) })
		if len(matches) == 0 {
			return nil, fmt.Errorf("%s matches no test", words[0])
		}
		for _, test := range matches {
			if test.class() != matches[0].class() {
				return nil, fmt.Errorf("%s matches two classes; add the end of the package", words[0])
			}
			if _, twice := listed[test]; twice {
				return nil, fmt.Errorf("%s is listed twice", test)
			}
			listed[test] = reason
		}
	}
	return listed, nil
}

func TestListsNameTestsThatExist(t *testing.T) {
	tests := []testName{"p.A#one", "p.A#two", "p.B#one", "p.B#two", "q.B#one"}
	got, err := parseList("# A comment.\nFirst.\n  A\n\nSecond.\n  B#two  A remark.\n", tests)
	want := map[testName]string{"p.A#one": "First.", "p.A#two": "First.", "p.B#two": "Second."}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for _, bad := range []string{"Why.\n  C\n", "Why.\n  A#on\n", "Why.\n  A\n  A#one\n", "Why.\n  B\n", "  A\n"} {
		if _, err := parseList(bad, tests); err == nil {
			t.Errorf("the list %q was accepted", bad)
		}
	}
}
