package backup

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const super = "super:hunter2"

// An ensemble is a cluster whose zooid servers have their AdminServer on spare port 0.
type ensemble struct {
	harness.Ensemble
}

func start(t *testing.T, voters []cluster.Kind, each func(*cluster.Server, map[string]string), switches ...string) (ensemble, *cluster.Server) {
	t.Helper()
	c, leader := harness.StartWithoutPings(t, cluster.Options{Voters: voters, Switches: switches, Each: func(s *cluster.Server, all map[string]string) {
		maps.Copy(all, map[string]string{"extendedTypesEnabled": "true", "DigestAuthenticationProvider.superDigest": harness.Digest(super)})
		if s.Kind() == cluster.Zooid {
			maps.Copy(all, map[string]string{"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1",
				"admin.serverPort": strconv.Itoa(s.SparePort(0)), "admin.rateLimiterIntervalInMS": "0"})
		}
		if each != nil {
			each(s, all)
		}
	}})
	return ensemble{harness.Ensemble{Cluster: c, T: t}}, leader
}

// run runs a zooid command and returns its output. It checks the exit code, and that the
// output matches each of the regular expressions.
func (e ensemble) run(code int, args []string, patterns ...string) string {
	e.T.Helper()
	out, got := e.Zooid(args...)
	if got != code || slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(out) }) {
		e.T.Fatalf("zooid %q: want exit code %d and %q, got %d and:\n%s", args, code, patterns, got, out)
	}
	return out
}

func args(all ...string) []string { return all }

func (e ensemble) backup(s *cluster.Server) string {
	e.T.Helper()
	dir := e.T.TempDir()
	file, login := filepath.Join(dir, "backup.snapshot"), filepath.Join(dir, "login")
	harness.Check(e.T, os.WriteFile(login, []byte("\ufeff"+super+"\r\n"), 0o600))
	e.run(0, args("backup", file, "--admin", s.SpareAddr(0), "--digest-file", login), "verified")
	return file
}

// wipe stops every server and removes its data.
func (e ensemble) wipe() {
	for _, s := range e.Servers {
		s.Kill()
		harness.Wipe(e.T, s)
	}
}

// restoreAll wipes every server and runs "zooid restore" on its directory. As the
// command's output instructs, it passes the first restore's --epoch to the later
// restores. It then starts the servers as the given kinds, and returns the leader.
func (e ensemble) restoreAll(kinds []cluster.Kind, source ...string) *cluster.Server {
	e.T.Helper()
	e.wipe()
	for _, s := range e.Servers {
		out := e.run(0, slices.Concat(args("restore"), source, args(s.DataDir())), `--epoch \d+`)
		source = append(source, strings.Fields(regexp.MustCompile(`--epoch \d+`).FindString(out))...)
	}
	for i, s := range e.Servers {
		harness.Check(e.T, s.StartAs(kinds[i]))
	}
	return e.Leader()
}

type event struct{ Time, Zxid, Session, Op, Path, Via string }

func (e ensemble) log(dir string, flags ...string) (events []event) {
	e.T.Helper()
	for line := range strings.Lines(e.run(0, append(args("inspect", "log", "--json", dir), flags...))) {
		var one event
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			e.T.Fatalf("%v: %s", err, line)
		}
		events = append(events, one)
	}
	return events
}
