package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("plant", false, "build each planted bug, and run seeds until it is caught")

// An edit replaces the text `old` with the text `new` in a source file. The path in `file` is
// relative to the directory "internal". The text `old` must occur in the file exactly once.
type edit struct{ file, old, new string }

// The table `planted` lists deliberate bugs that the random runs must catch.
var planted = []struct {
	name  string
	edits []edit
}{
	{"follower acknowledges before fsync", []edit{{"core/zab/follower.go", "min(f.received, f.log.Durable())", "f.received"}}},
	{"leader counts itself before fsync", []edit{{"core/zab/broadcast.go", "return l.log.Durable()", "return l.log.Last()"}}},
	{"log is not synced", []edit{{"storage/store/logwriter.go", `w.noSync && w.name == ""`, `w.name == ""`}}},
	{"epoch before history", []edit{{"core/zab/sync.go", "f.phase = syncing", "f.phase = syncing; f.epochs.Adopt(f.epoch, func() {})"}}},
	{"NEWLEADER acknowledged before fsync", []edit{
		{"core/zab/sync.go", "if in == nil {", "if in == nil { f.epochs.Adopt(f.epoch, func() {}); acknowledge(); return nil }; if in == nil {"},
	}},
	{"commit on a minority", []edit{{"core/zab/broadcast.go", "return p.acked", "return l.log.Durable()"}}},
	{"half is a quorum", []edit{{"core/quorum/membership.go", "2*t.agreeing > t.all", "2*t.agreeing >= t.all"}}},
	{"TRUNC skipped", []edit{{"core/zab/sync.go", "f.truncate(pk.zxid)", "f.committed = pk.zxid"}}},
	{"shorter history wins", []edit{{"core/zab/contact.go", "v.zxid > other.zxid", "v.zxid < other.zxid"}}},
	{"accepted epoch is not stored", []edit{{"core/history/epochs.go", "h.opts.Store.SetAcceptedEpoch(epoch)", "nil"}}},
	{"damaged member votes", []edit{{"core/history/integrity.go", "return profile.Damaged", "return profile.Trusted"}}},
	{"answers without a lease", []edit{{"core/replica/service.go", "s.hub.Lease(until,", "s.hub.Lease(1<<62,"}}},
	{"sync asks no quorum", []edit{{"core/zab/broadcast.go", "confirm && !l.standalone", "false"}}},
	{"write resent in the same epoch", []edit{{"core/replica/service.go", "c.InFlight()", "false"}}},
	{"resume is not logged", []edit{{"core/replica/leadership.go", "if alive &&", "if false &&"}}},
	{"new leader gives sessions no time", []edit{{"core/replica/leadership.go", "from := r.clock.Awake", "from := r.clock.Awake - time.Hour"}}},
	{"a change needs only the old quorum", []edit{{"core/zab/membership.go", "r.next == nil || r.next.Quorum(agrees)", "true"}}},
	{"an open change is forgotten", []edit{{"core/zab/membership.go", "n.setMemberships(n.members, next)", "_ = next; n.setMemberships(n.members, nil)"}}},
	{"leader ignores a newer history", []edit{{"core/zab/leader.go", "if inTime && p.promiseCounts()", "if false && inTime"}}},
	{"new epoch is compared with the current one", []edit{{"core/zab/follower.go", "accepted := f.epochs.Accepted()", "accepted := f.epochs.Current()"}}},
	{"repeated promise counts", []edit{{"core/zab/admission.go", "p.accepted < leaderEpoch", "p.accepted <= leaderEpoch"}}},
	{"sync trusts a heartbeat in flight", []edit{{"core/zab/broadcast.go", "l.lastHeartbeat+1, true", "l.confirmed+1, true"}}},
	{"wiped member is synced without a new heartbeat", []edit{{"core/zab/admission.go", "&& l.confirmed >= p.firstHeartbeat", ""}}},
	{"restored watch misses a change", []edit{{"core/conn/watches.go", "t.Meta(n).Pzxid > seen", "false"}}},
	{"long read shows later writes", []edit{{"core/conn/long_read.go", "l.hold()", ""}}},
	{"write overtakes a long read", []edit{{"core/conn/queue.go", "!q.empty() && q.list[len(q.list)-1].long", "!q.empty() && q.front().long"}}},
	{"pinned value is overwritten", []edit{{"core/tree/edit.go", "t.pins.copyOut(n)\n\tr := ", "r := "}}},
	{"event follows the reply", []edit{{"core/conn/events.go", "h.deliver()\n\th.applied", "h.applied"}}},
	{"recursive remove misses a pending create", []edit{{"core/prepare/pending.go", "p.born[string(parent)]", "p.born[\"\"]"}}},
	{"Keeper's write reaches a leader without it", []edit{{"core/conn/keeper.go", "if c.keeper.speaks {", "if false {"}}},
	{"moved node keeps its old handle", []edit{{"core/tree/compact.go", "t.relinkSiblings(r, from, to)", ""}}},
}

// overlay writes edited copies of the source files, and returns the path of a file that makes
// go test -overlay use them.
func overlay(t *testing.T, edits []edit) string {
	dir, replace := t.TempDir(), map[string]string{}
	for i, e := range edits {
		path, err := filepath.Abs(filepath.Join("..", "..", e.file))
		must(t, err)
		from, edited := replace[path]
		if !edited {
			from = path
		}
		source, err := os.ReadFile(from)
		must(t, err)
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s has %q %d times; make this bug's edit fit the source, and run -plant", e.file, e.old, n)
		}
		replace[path] = filepath.Join(dir, fmt.Sprint(i))
		must(t, os.WriteFile(replace[path], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// With -plant, this test builds the simulator with each planted bug, and requires some seed to
// catch the bug. Without the flag, it only checks that each edit still matches the source.
func TestPlantedBugs(t *testing.T) {
	caught := regexp.MustCompile(`(at \S+: .*|broken invariant .*|panic: runtime error.*)\n(?s:.*)replay: .* -seed (\d+)`)
	for _, bug := range planted {
		t.Run(bug.name, func(t *testing.T) {
			path := overlay(t, bug.edits)
			if !*plant {
				return
			}
			// On one core the seeds run in order, so the first to fail is the lowest.
			out, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", path, "-vet=off", "-count=1", "-cpu=1", ".",
				"-run=^TestRandom$", "-failures=1", fmt.Sprint("-first=", *firstSeed), fmt.Sprint("-seeds=", *seeds)).CombinedOutput()
			found := caught.FindSubmatch(out)
			if found == nil {
				t.Fatalf("no check caught it:\n%s", out)
			}
			t.Logf("seed %s, %s", found[2], found[1])
		})
	}
}
