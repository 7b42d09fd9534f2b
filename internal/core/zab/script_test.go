package zab_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "replace the output in testdata/*.txt by what the commands give")

// TestScripts runs each script in testdata against real Nodes with fake disks and a fake
// network, and compares the output with the recorded one. testdata/README.md describes the
// format and the commands.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var (
		c         cluster
		rewritten []string
		line      = 1
	)
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		input, want, hasOutput := strings.Cut(block, "\n----")
		commands := slices.DeleteFunc(strings.Split(input, "\n"), func(s string) bool { return s == "" || s[0] == '#' })
		where := fmt.Sprintf("%s:%d", path, line)
		line += strings.Count(block, "\n") + 2
		if !hasOutput {
			if len(commands) > 0 {
				t.Fatalf("%s: the commands are not followed by a ---- line", where)
			}
			rewritten = append(rewritten, block)
			continue
		}
		got, err := runBlock(&c, commands)
		if err != nil {
			t.Fatalf("%s: %v\n\noutput so far:\n%s", where, err, got)
		}
		want = strings.TrimSpace(want)
		if got != want && !*rewrite {
			t.Fatalf("%s:\n%s\n\ngot:\n%s\n\nwant:\n%s\n\nIf the change is intended, run with -rewrite.", where, input, got, want)
		}
		rewritten = append(rewritten, input+"\n----\n"+got)
	}
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// runBlock runs commands and returns their output. It turns a panic into an error, so that
// a broken invariant is reported with its place in the script, and the other scripts still run.
func runBlock(c *cluster, commands []string) (output string, err error) {
	c.output = nil
	defer func() {
		output = strings.Join(c.output, "\n")
		if output == "" {
			output = "(no output)"
		}
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for _, command := range commands {
		c.run(strings.Fields(command))
	}
	return output, nil
}

// A failure is the panic with which failf ends a script.
type failure struct{ error }

// failf fails the script, even under -rewrite. The fakes can call it from inside a Node's call.
func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }
