package cluster

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestJanitorKillsOnlyWhatItHoldsAndRemovesTheDirectory(t *testing.T) {
	j, err := newJanitor()
	if err != nil {
		t.Fatal(err)
	}
	held, forgotten := exec.Command("sleep", "60"), exec.Command("sleep", "60")
	for _, cmd := range []*exec.Cmd{held, forgotten} {
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		j.adopt(cmd.Process.Pid)
	}
	j.forget(forgotten.Process.Pid)

	j.close() // To the janitor, this looks like the death of the test process.

	if err := forgotten.Process.Signal(syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	for cmd, want := range map[*exec.Cmd]string{held: "signal: killed", forgotten: "signal: terminated"} {
		if err := cmd.Wait(); err == nil || err.Error() != want {
			t.Errorf("the process ended with %v, want %s", err, want)
		}
	}
	if _, err := os.Stat(j.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there (%v)", j.dir, err)
	}
}
