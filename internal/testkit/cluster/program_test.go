package cluster

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func newTestProgram(t *testing.T) *Program {
	p, err := NewProgram("test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func TestOnlyAProgramThatEndsByItselfHasCrashed(t *testing.T) {
	p := newTestProgram(t)
	if err := p.Start("sleep", "60"); err != nil {
		t.Fatal(err)
	}
	p.Kill()
	if err := errors.Join(p.Crash(), p.Run("true"), p.Crash(), p.Start("true")); err != nil {
		t.Fatal(err)
	}
	if err := Await("the end counts as a crash", func() bool { return p.Crash() != nil }); err != nil {
		t.Error(err)
	}
}

func TestFailedRunShowsItsOutput(t *testing.T) {
	err := newTestProgram(t).Run("sh", "-c", "echo no luck; exit 3")
	if err == nil || !strings.Contains(err.Error(), "no luck") {
		t.Errorf("got the error %v", err)
	}
}

func TestProgramEndsWithItsJanitor(t *testing.T) {
	p := newTestProgram(t)
	if err := p.Start("sleep", "60"); err != nil {
		t.Fatal(err)
	}

	p.janitor.close() // To the janitor, this looks like the death of the test process.

	if err := Await("the process is gone", func() bool { return p.Crash() != nil }); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(p.Dir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there (%v)", p.Dir(), err)
	}
}
