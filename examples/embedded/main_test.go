package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// TestMain runs main when the test binary is started as one of the service's processes. Such a
// process ends with its standard input, so that it cannot outlive the test.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "-id" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		main()
		return
	}
	m.Run()
}

func TestAnotherProcessLeadsAfterTheLeaderIsKilled(t *testing.T) {
	type term struct{ id, token int64 }
	dir, port := t.TempDir(), cluster.ReservePorts(t)[0]
	terms, processes := make(chan term), map[int64]*exec.Cmd{}
	joined := make(chan struct{}, 3)
	for id := int64(1); id <= 3; id++ {
		cmd := exec.CommandContext(t.Context(), harness.Must(os.Executable()), "-id", fmt.Sprint(id), "-dir", dir, "-port", fmt.Sprint(port))
		cmd.Stderr = t.Output()
		harness.Must(cmd.StdinPipe())
		lines := bufio.NewScanner(harness.Must(cmd.StdoutPipe()))
		harness.Check(t, cmd.Start())
		processes[id] = cmd
		var reader sync.WaitGroup
		reader.Go(func() {
			for lines.Scan() {
				if strings.HasSuffix(lines.Text(), "has joined") {
					joined <- struct{}{}
				}
				var won term
				if _, err := fmt.Sscanf(lines.Text(), "process %d leads with token %d", &won.id, &won.token); err == nil {
					select {
					case terms <- won:
					case <-t.Context().Done():
					}
				}
			}
			_ = cmd.Wait() // Every process ends by being killed.
		})
		t.Cleanup(reader.Wait)
	}
	next := func() (won term) {
		select {
		case won = <-terms:
		case <-time.After(time.Minute):
			t.Fatal("no process leads")
		}
		return won
	}

	// A member that has never had the data cannot help to replace the leader.
	for range processes {
		select {
		case <-joined:
		case <-time.After(time.Minute):
			t.Fatal("not every process has joined")
		}
	}
	first := next()
	harness.Check(t, processes[first.id].Process.Kill())
	second := next()
	// On a busy machine, the first leader may have lost and won again before it was killed.
	for second.id == first.id {
		second = next()
	}
	if second.token <= first.token {
		t.Errorf("the token went from %d to %d", first.token, second.token)
	}
}
