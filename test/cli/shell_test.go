package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

var (
	varying = regexp.MustCompile(`(?m)^(.Zxid|.time|ephemeralOwner) = .*`)
	noise   = regexp.MustCompile(`^(Connecting to|Welcome to|JLine|SLF4J|WATCHER::|\[zk: |$)|type:None`)
)

// The function answers normalizes the output of a shell session for comparison. It removes
// banners and the values that vary between runs. Watch events arrive at unpredictable moments,
// so it sorts them and moves them to the end.
func answers(output string) string {
	var lines, events []string
	for line := range strings.SplitSeq(varying.ReplaceAllString(output, "$1"), "\n") {
		switch {
		case noise.MatchString(line):
		case strings.HasPrefix(line, "WatchedEvent"):
			events = append(events, line)
		default:
			lines = append(lines, line)
		}
	}
	slices.Sort(events)
	return strings.Join(append(lines, events...), "\n") + "\n"
}

func runbook() (commands, want string) {
	return string(harness.Must(os.ReadFile("testdata/runbook.txt"))), string(harness.Must(os.ReadFile("testdata/runbook.out")))
}

func testRunbook(u user) {
	commands, want := runbook()
	cmd := u.feed("\ufeff"+strings.ReplaceAll(commands, "\n", " \r\n")).command("shell", "-server", u.servers.ConnectString(), "-timeout", "20000")
	out, _ := cmd.CombinedOutput()
	if got := answers(string(out)); got != want || cmd.ProcessState.ExitCode() != 1 {
		u.t.Errorf("exit %d, and it printed\n%s", cmd.ProcessState.ExitCode(), got)
	}
}

func TestShell(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	testRunbook(u)
	u.prints("shell -r -waitforconnection ls -R /zookeeper", "/zookeeper\n/zookeeper/config\n/zookeeper/quota\n")
	u.feed("addauth digest u:s3cret\nclose\nconnect\nsync /\nredo 3\nhistory\n").
		prints("shell", "Sync is OK\nSync is OK\n0 - addauth ...\n1 - close\n2 - connect\n3 - sync /\n4 - redo 3\n5 - history\n")
	u.feed("create /a 'open\n").fails("shell", 1, "closing '")
	u.fails("shell addauth digest u:s3cret", 2, "ZOOID_DIGEST")
}
