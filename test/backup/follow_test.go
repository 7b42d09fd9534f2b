package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// asOperator returns the flags with which a command reaches the admin ports.
func (e ensemble) asOperator() []string {
	var ports []string
	for _, s := range e.Servers {
		ports = append(ports, s.SpareAddr(0))
	}
	return args("--admin", strings.Join(ports, ","), "--digest-file", harness.TempFile(e.T, "login", super))
}

// background starts a zooid command that runs until the test ends, or until it is killed.
func (e ensemble) background(command func(p *cluster.Program) []string) (p *cluster.Program, restart func()) {
	e.T.Helper()
	p = harness.Must(cluster.NewProgram("zooid"))
	e.T.Cleanup(func() {
		if e.T.Failed() {
			e.T.Logf("%v printed:\n%s", p, p.Log())
		}
		p.Close()
	})
	restart = func() {
		p.Kill()
		harness.Check(e.T, p.Start(e.Binary(), append(command(p), e.asOperator()...)...))
	}
	restart()
	return p, restart
}

// A follower is a running zooid backup --follow.
type follower struct {
	*cluster.Program
	t       testing.TB
	restart func()
}

func (e ensemble) follow(dest string, flags ...string) follower {
	e.T.Helper()
	p, restart := e.background(func(p *cluster.Program) []string {
		return append(args("backup", "--follow", dest, "--metrics", p.Addr()), flags...)
	})
	f := follower{p, e.T, restart}
	f.catchUp()
	return f
}

// metric returns one of the follower's metrics, or -1 if it does not answer.
func (f follower) metric(name string) float64 {
	resp, err := http.Get("http://" + f.Addr() + "/metrics")
	if err != nil {
		return -1
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	_, rest, _ := strings.Cut(string(text), "\nzooid_backup_"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	if err != nil {
		return -1
	}
	return value
}

// catchUp waits until the follower's lag says that it has stored all that has committed by now.
func (f follower) catchUp() {
	f.t.Helper()
	began := time.Now()
	harness.Eventually(f.t, "the archive has caught up", func() bool {
		passed, lag := time.Since(began), f.metric("lag_seconds")
		return lag >= 0 && lag < passed.Seconds()
	})
}

// A load writes through every server, and remembers when each write was acknowledged.
type load struct {
	stop  func()
	mu    sync.Mutex
	acked []acked
}

type acked struct {
	zxid int64
	at   time.Time
}

func (e ensemble) load() *load {
	ctx, cancel := context.WithCancel(e.T.Context())
	var writers sync.WaitGroup
	l := &load{stop: func() { cancel(); writers.Wait() }}
	e.T.Cleanup(l.stop)
	for i := range 3 {
		c := harness.Must(client.Connect(ctx, e.ConnectString(), client.Options{SessionTimeout: time.Minute}))
		writers.Go(func() {
			defer c.Close()
			for n := 0; ctx.Err() == nil; n++ {
				// A write that fails in an election may or may not have happened, and is not counted.
				if _, stat, err := c.Create(ctx, fmt.Sprintf("/w%d-%d", i, n), make([]byte, n%500)); err == nil {
					l.mu.Lock()
					l.acked = append(l.acked, acked{stat.Czxid, time.Now()})
					l.mu.Unlock()
				}
			}
		})
	}
	return l
}

func (l *load) await(t testing.TB, writes int) {
	t.Helper()
	count := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.acked)
	}
	goal := count() + writes
	harness.Eventually(t, "the load has gone on", func() bool { return count() >= goal })
}

type restored struct {
	Zxid, Digest string
	Nodes        int
	Epoch        int64
}

// restore restores into a new directory, which it returns too.
func (e ensemble) restore(source ...string) (r restored, dir string) {
	e.T.Helper()
	dir = e.T.TempDir()
	out := e.run(0, slices.Concat(args("restore", "--json"), source, args(dir)))
	harness.Check(e.T, json.Unmarshal([]byte(out[strings.Index(out, "{"):]), &r))
	return r, dir
}

// loseEverything writes under load while it kills the leader and the follower at random, and does
// whatever `mischief` does. It then destroys the ensemble, and restores it from the archive alone.
func loseEverything(t *testing.T, dest string, promisedLag time.Duration, rounds int, mischief func(follower)) {
	e, _ := start(t, cluster.Zooid.Times(3), func(_ *cluster.Server, settings map[string]string) { settings["snapCount"] = "1000" })
	populate(login(t, e.Leader()))
	f, writes, rng := e.follow(dest), e.load(), rand.New(rand.NewPCG(1, 2))
	for range rounds {
		writes.await(t, rng.IntN(400))
		if kind := rng.IntN(3); kind > 0 {
			leader := e.Leader()
			leader.Kill()
			writes.await(t, 1+rng.IntN(200))
			harness.Check(t, leader.Start())
		}
		if rng.IntN(3) > 0 {
			f.restart()
		}
	}
	mischief(f)

	// The disaster comes at a moment at which the follower says that it is within its promise.
	var covered time.Time
	e.Eventually("the lag is as promised", func() bool {
		asked, lag := time.Now(), time.Duration(f.metric("lag_seconds")*float64(time.Second))
		covered = asked.Add(-lag)
		return lag >= 0 && lag < promisedLag
	})
	f.Kill()
	witness := e.Leader()
	for _, s := range e.Servers {
		s.Kill()
	}
	writes.stop()
	got, _ := e.restore(dest)
	if want, _ := e.restore(witness.DataDir(), "--to-zxid", got.Zxid); got.Digest != want.Digest || got.Nodes != want.Nodes {
		t.Fatalf("the archive has %+v, and the original had %+v", got, want)
	}
	last := harness.Must(control.ParseID(got.Zxid))
	for _, w := range writes.acked {
		if w.at.Before(covered) && w.zxid > last {
			t.Fatalf("txn %#x is lost, though it was acknowledged %v before what the lag covers", w.zxid, covered.Sub(w.at))
		}
	}
	if out := e.run(0, args("inspect", "verify", dest)); strings.Contains(out, "history 000002") {
		t.Errorf("the archive has a gap:\n%s", out)
	}
	c := login(t, e.restoreAll(cluster.Zooid.Times(3), dest))
	if nodes := harness.Metric(t, e.Leader(), "zk_znode_count"); nodes != int64(got.Nodes)+1 || !c.Has("/app/private") {
		t.Errorf("the restored ensemble has %d nodes, and the archive %d", nodes, got.Nodes)
	}
}

func TestAnEnsembleIsRestoredFromItsArchiveAlone(t *testing.T) {
	t.Parallel()
	loseEverything(t, filepath.Join(t.TempDir(), "archive"), time.Second, 8, func(follower) {})
}

func TestAnArchiveRestoresToAnyTimeOrZxid(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	dest, c := t.TempDir(), login(t, s)
	backup, f := e.backup(s), e.follow(dest)
	e.run(1, append(args("backup", "--follow", dest), e.asOperator()...), "another zooid backup")
	quiet := func() string {
		f.catchUp()
		defer f.catchUp()
		return time.Now().UTC().Format(time.RFC3339Nano)
	}
	empty := quiet()
	first := control.FormatID(c.OK(create("/a", "")).Zxid)
	between := quiet()
	second := control.FormatID(c.OK(create("/b", "")).Zxid)
	after := quiet()
	e.Eventually("the archive covers the quiet time", func() bool {
		_, code := e.Zooid("restore", dest, "--to-time", after, "--export", "/")
		return code == 0
	})
	base, _ := e.restore(backup)
	for flags, added := range map[string]int{
		"--to-time " + empty: 0, "--before-zxid " + first: 0, "--to-zxid " + first: 1, "--to-time " + between: 1,
		"--before-zxid " + second: 1, "--to-time " + after: 2, "": 2,
	} {
		if got, _ := e.restore(append(strings.Fields(flags), dest)...); got.Nodes != base.Nodes+added || got.Epoch >= 1<<21 {
			t.Errorf("%q gives %+v, want %d nodes and an epoch whose zxids a double holds", flags, got, base.Nodes+added)
		}
	}
	for _, logs := range []string{dest, s.DataDir(), filepath.Join(s.DataDir(), "version-2")} {
		if got, _ := e.restore(backup, "--log-dir", logs, "--to-zxid", first); got.Nodes != base.Nodes+1 {
			t.Errorf("the logs in %s over the backup give %+v", logs, got)
		}
	}
	for _, flags := range []string{"--to-time 2020-01-01", "--to-time 2100-01-01", "--to-zxid 0x99"} {
		e.run(3, append(strings.Fields(flags), "restore", dest, t.TempDir()), "nothing was written")
	}
	e.run(0, args("inspect", "log", dest, "--path", "/b"), "create /b")
	e.run(0, args("inspect", "size", dest), "nodes")
	e.run(0, args("restore", dest, t.TempDir(), "--epoch", "3000000"), `exceed 2\^53`)
}

func TestATornOrMissingLogIsNoticedAndFetchedAgain(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	dest, c := t.TempDir(), login(t, s)
	f, backup := e.follow(dest), e.backup(s)
	last := control.FormatID(c.OK(create("/a", strings.Repeat("x", 2000))).Zxid)
	for _, harm := range []func(log string) error{func(log string) error { return os.Truncate(log, 300) }, os.Remove} {
		e.Eventually("the manifest names the txn", func() bool {
			return strings.Contains(harness.ReadFile(t, filepath.Join(dest, "zooid-archive.json")), `"last": "`+last+`"`)
		})
		f.Kill()
		logs := harness.Must(filepath.Glob(filepath.Join(dest, "*", "version-2", "log.*")))
		harness.Check(t, harm(logs[len(logs)-1]))
		e.run(3, args("restore", dest, t.TempDir()), "once reached "+last)
		e.run(3, args("restore", backup, t.TempDir(), "--log-dir", dest))
		e.run(3, args("inspect", "verify", dest), "FAILED +archive")
		f.restart()
		f.catchUp()
		if got, _ := e.restore(dest); got.Zxid != last {
			t.Errorf("the repaired archive ends at %s", got.Zxid)
		}
	}
}

func TestHistoriesAreNeverMixed(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	dest := t.TempDir()
	write := func(paths ...string) {
		c := login(t, e.Leader())
		for _, path := range paths {
			c.OK(create(path, ""))
		}
	}
	f := e.follow(dest)
	write("/first")
	changes := []struct {
		path, reason string
		happen       func()
	}{
		// A new standalone server uses the same zxids again.
		{"/wiped", "another ensemble", func() { e.wipe(); harness.Check(t, s.Start()); write("/x", "/y", "/z") }},
		{"/purged", "purged", func() {
			for _, path := range []string{"/p", "/q", "/r"} {
				write(path)
				e.backup(s)
			}
			e.run(0, args("purge", "--retain", "1", s.ConfigFile()))
		}},
		{"/restored", "restored", func() { e.restoreAll(cluster.Zooid.Times(1), e.backup(s)) }},
	}
	for i, change := range changes {
		f.catchUp()
		f.Kill()
		change.happen()
		write(change.path)
		f.restart()
		f.catchUp()
		harness.WantMatch(t, f.Log(), `a new history begins[^\n]*`+change.reason+`[^\n]*\n[^\n]*history=00000`+strconv.Itoa(i+2))
	}
	for i, path := range []string{"/first", "/wiped", "/purged", "/restored"} {
		if out := e.run(0, args("restore", filepath.Join(dest, fmt.Sprintf("%06d", i+1)), "--export", "/"), path); i > 0 && strings.Contains(out, "/first") {
			t.Errorf("history %d has a node of another ensemble", i+1)
		}
	}
	e.run(0, args("restore", dest, "--export", "/"), "/restored", "has 4 histories")
	e.run(0, args("inspect", "verify", dest))
}

func TestKeepBoundsTheArchiveAndStillReachesBack(t *testing.T) {
	t.Parallel()
	e, _ := start(t, cluster.Zooid.Times(1), nil)
	dest := t.TempDir()
	f := e.follow(dest, "--keep", "1s")
	files := func(kind string) []string {
		return harness.Must(filepath.Glob(filepath.Join(dest, "*", "version-2", kind+".*")))
	}
	c := login(t, e.Leader())
	c.OK(create("/a", ""))
	f.catchUp()
	oldest := append(files("snapshot"), files("log")...)
	f.restart() // That begins a new log.
	e.Eventually("the first files are gone", func() bool {
		c.OK(setData("/a", "x"))
		now := append(files("snapshot"), files("log")...)
		return !slices.Contains(now, oldest[0]) && !slices.Contains(now, oldest[len(oldest)-1])
	})
	f.Kill()
	var manifest struct{ Histories []struct{ Until time.Time } }
	harness.Check(t, json.Unmarshal([]byte(harness.ReadFile(t, filepath.Join(dest, "zooid-archive.json"))), &manifest))
	e.run(0, args("inspect", "verify", dest))
	e.restore(dest, "--to-time", manifest.Histories[0].Until.Add(-500*time.Millisecond).Format(time.RFC3339Nano))
}

func TestFollowRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	e.run(7, args("backup", "--follow", t.TempDir(), "--admin", s.SpareAddr(0)), "--digest-file")
	e.run(1, append(args("backup", "--follow", filepath.Dir(s.ConfigFile())), e.asOperator()...), "is not empty")
	e.run(2, append(args("backup", "--follow", "gs://bucket"), e.asOperator()...), "s3://")
	e.run(2, append(args("backup", "x", "--keep", "7d"), e.asOperator()...), "with --follow")
}

func TestABackupGoesToStandardOutput(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	login(t, s).OK(create("/a", "value"))
	snapshot, err := harness.Command(t, e.Binary(), append(args("backup", "-"), e.asOperator()...)...).Output()
	harness.Check(t, err)
	e.run(0, args("restore", harness.TempFile(t, "backup", string(snapshot)), "--export", "/a"), `"value"`)
}

func TestKeepDoesNotDropTheLastGoodHistoryForBeingOld(t *testing.T) {
	t.Parallel()
	e, _ := start(t, cluster.Zooid.Times(1), nil)
	dest := t.TempDir()
	harness.Check(t, os.CopyFS(dest, os.DirFS("testdata/archive-1")))
	manifest := filepath.Join(dest, "zooid-archive.json")
	harness.WriteFile(t, manifest, strings.ReplaceAll(harness.ReadFile(t, manifest), "2026-", "2016-"))
	e.follow(dest, "--keep", "1h")
	e.Eventually("the history that was superseded long ago is gone", func() bool {
		_, err := os.Stat(filepath.Join(dest, "000001"))
		return err != nil
	})
	e.run(0, args("restore", filepath.Join(dest, "000002"), "--before-zxid", "0x500000005", "--export", "/app"), "four")
}

func TestALogThatIsMissingAtTheEndOfAnEpochIsNoticed(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	dest, c := t.TempDir(), login(t, leader)
	f := e.follow(dest)
	f.restart()
	lost := c.OK(create("/lost", "")).Zxid
	f.catchUp()
	f.Kill()
	leader.Kill()
	c = login(t, e.Leader())
	f.restart()
	e.Eventually("the manifest has the epoch's end", func() bool {
		return strings.Contains(harness.ReadFile(t, filepath.Join(dest, "zooid-archive.json")), "epochEnds")
	})
	f.Kill()
	harness.Check(t, os.Remove(filepath.Join(dest, "000001", "version-2", fmt.Sprintf("log.%x", lost))))
	e.run(3, args("restore", dest, t.TempDir(), "--before-zxid", control.FormatID(c.OK(rawclient.Sync()).Zxid>>32<<32+1)), "lacks txns")
}

func TestADamagedLogOnTheServerEndsTheFeedWhereItIs(t *testing.T) {
	t.Parallel()
	e, s := start(t, cluster.Zooid.Times(1), nil)
	c := login(t, s)
	from := control.FormatID(c.OK(rawclient.Sync()).Zxid)
	c.OK(create("/before", ""), create("/bad", "flipped"), create("/after", ""))
	log := harness.Must(os.OpenFile(s.Files("log.*")[0], os.O_RDWR, 0))
	defer log.Close()
	harness.Must(log.WriteAt([]byte("F"), int64(strings.Index(harness.ReadFile(t, log.Name()), "flipped"))))
	e.run(12, append(args("changes", "/", "--from", from), e.asOperator()...), "create /before", "cannot be read")
}
