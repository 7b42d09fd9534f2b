package cli_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// This test runs the commands in the README's first two sh blocks, with free ports in place
// of the default ports. The first command runs as written. In the later commands, the test
// binary stands in for the zooid alias.
func TestTheReadmesFirstLines(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	port := freePorts(t, 3)
	ports := strings.NewReplacer("2181", strconv.Itoa(port), "2182", strconv.Itoa(port+1), "2183", strconv.Itoa(port+2))
	var dev, watch *process
	var env []string
	killed := false
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), 2) {
		for line := range strings.Lines(ports.Replace(block[1])) {
			command, comment, _ := strings.Cut(strings.TrimSpace(line), "#")
			_, want, _ := strings.Cut(comment, "prints: ")
			switch words := strings.Fields(command); {
			case dev == nil:
				if strings.Count(block[1], "\n") != 1 {
					t.Errorf("the start takes more than one command:\n%s", block[1])
				}
				cmd := exec.Command(words[0], append(words[1:], "--port", strconv.Itoa(port))...)
				cmd.Dir = "../.."
				// The servers stop only after go run has exited, so wait for their ports to
				// be free.
				t.Cleanup(func() {
					eventually(t, "the servers' end", func() bool { return isFree(port) && isFree(port+1) && isFree(port+2) })
				})
				dev = launch(t, cmd, nil, nil)
				dev.await("Ready")
			case words[0] == "alias":
				if want := "alias zooid='go run ./cmd/zooid'"; command != want {
					t.Errorf("got %q, want %q", command, want)
				}
			case words[0] == "export":
				env = words[1:]
			case words[0] == "kill":
				pid, _ := strconv.Atoi(dev.await(`(?s).*\(pid (\d+)\) is leader`)[1])
				killed = syscall.Kill(pid, syscall.SIGKILL) == nil
				eventually(t, "the leader's end", func() bool { return isGone(pid) })
			case words[len(words)-1] == "&":
				watch = startWithEnv(t, env, words[1:len(words)-1]...)
				watch.await(want)
			case strings.Contains(comment, "the watch"):
				startWithEnv(t, env, words[1:]...).wantExit(0)
				// The watch may have been connected to the server that was killed, in which
				// case it prints "missed" in place of the event.
				watch.await(want + "|missed /hello")
			default:
				startWithEnv(t, env, words[1:]...).wantExit(0, want)
			}
		}
	}
	if !killed || watch == nil {
		t.Error("the README no longer watches a node and kills the leader")
	}
}
