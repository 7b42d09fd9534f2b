package offline

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A story builds a server's data directory step by step, as Apache might have
// left it.
type story struct {
	*testing.T
	dir       string
	digests   bool
	committed []*txn.Txn // what the ensemble committed
}

func newStory(t *testing.T, digests bool) *story {
	s := &story{T: t, dir: t.TempDir(), digests: digests}
	s.snapshot(0)
	return s
}

func (s *story) tree() *tree.Tree {
	t := tree.New(tree.Options{})
	s.Cleanup(t.Close)
	for _, x := range s.committed {
		t.Apply(x, nil)
	}
	return t
}

// commit commits one create for each letter, with zxids from z on. A txn's time
// in ms is 1000*epoch + 10*counter.
func (s *story) commit(z txn.Zxid, letters string) (txns []*txn.Txn) {
	for i, letter := range letters {
		z := z + txn.Zxid(i)
		x := &txn.Txn{
			Header:  txn.Header{Zxid: z, Time: z.Epoch()*1000 + int64(z.Counter())*10, Type: wire.OpCreate},
			Changes: []txn.Change{{Type: wire.OpCreate, Path: []byte("/" + string(letter)), ACL: wire.WorldACL(wire.PermAll), Version: int32(len(s.committed) + 1)}},
		}
		s.committed, txns = append(s.committed, x), append(txns, x)
		x.Digest, x.HasDigest = s.tree().Digest(), s.digests
	}
	return txns
}

func (s *story) log(txns []*txn.Txn) {
	b := []byte("ZKLG\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00")
	for _, x := range txns {
		payload := x.Append(nil)
		b = append(wire.AppendBuf(wire.AppendLong(b, int64(adler32.Checksum(payload))), payload), 'B')
	}
	check(s.T, os.WriteFile(s.path("log", txns[0].Zxid), b, 0o600))
}

func (s *story) path(kind string, z txn.Zxid) string {
	return filepath.Join(s.dir, versionDir, fmt.Sprintf("%s.%x", kind, int64(z)))
}

// snapshot writes a snapshot of all committed txns, and puts the zxid `label` in
// its file name. A label below the last txn's zxid imitates a fuzzy snapshot.
func (s *story) snapshot(label txn.Zxid) {
	scratch := story{dir: s.TempDir()}
	files, err := store.Open(store.Options{DataDir: scratch.dir, AutoCreate: true, Digests: s.digests})
	check(s.T, err)
	defer files.Close()
	t := s.tree()
	check(s.T, writeTree(t, files.Install, func(int) {}))
	check(s.T, os.MkdirAll(filepath.Join(s.dir, versionDir), 0o700))
	check(s.T, os.Rename(scratch.path("snapshot", t.Zxid()), s.path("snapshot", label)))
}

func (s *story) rot(path string) {
	b, err := os.ReadFile(path)
	check(s.T, err)
	b[len(b)-20] ^= 0x55
	check(s.T, os.WriteFile(path, b, 0o600))
}

func upTo(z txn.Zxid) Target { return Target{Zxid: &z} }

func until(ms int64) Target { return Target{Time: time.UnixMilli(ms)} }

func (s *story) want(to Target, letters string) {
	s.Helper()
	st, err := Source{Path: s.dir}.Load(to)
	check(s.T, err)
	defer st.Close()
	t := st.builder.Tree
	var names []string
	for name := range t.Children(t.Lookup([]byte("/"))) {
		names = append(names, string(name))
	}
	slices.Sort(names)
	if strings.Join(names, "") != letters+"zookeeper" {
		s.Errorf("at %v there are %q, want %s", st.Zxid, names, letters)
	}
}

func (s *story) refuses(to Target, why string) {
	s.Helper()
	st, err := Source{Path: s.dir}.Load(to)
	if err == nil {
		st.Close()
	}
	if err == nil || !strings.Contains(err.Error(), why) {
		s.Errorf("got %v, want %q", err, why)
	}
}

const e1, e2 txn.Zxid = 1 << 32, 2 << 32

func TestFuzzySnapshotGivesNothingFromAfterTheTarget(t *testing.T) {
	for _, digests := range []bool{true, false} {
		s := newStory(t, digests)
		s.log(s.commit(1, "abcd"))
		s.snapshot(2)
		s.log(s.commit(5, "ef"))
		for z := range txn.Zxid(7) {
			s.want(upTo(z), "abcdef"[:z])
		}
		s.want(until(39), "abc")
		s.want(until(60), "abcdef")
		s.refuses(until(9), "logs begin after")
		s.refuses(until(61), "logs end before")
		s.refuses(upTo(7), "do not reach")

		check(t, os.Remove(s.path("snapshot", 0)))
		s.refuses(upTo(1), "oldest snapshot")
		s.refuses(upTo(3), "holds parts of txns up to 0x4")
		s.want(Target{Zxid: new(txn.Zxid(3)), AllowInexact: true}, "abcd")
		s.want(Target{}, "abcdef")
		if digests {
			s.want(upTo(4), "abcd")
		} else {
			s.refuses(upTo(4), "no digest")
		}
	}
}

func TestChangeOfLeaderIsCrossed(t *testing.T) {
	s := newStory(t, true)
	s.log(append(s.commit(e1+1, "ab"), s.commit(e2+1, "cd")...))
	s.snapshot(e2 + 2)
	s.want(upTo(e1+1), "a")
	s.want(until(1999), "ab")
	s.want(upTo(e2+1), "abc")
	s.refuses(upTo(e1+3), "no txn 0x100000003")
}

func TestDeadBranchIsNotRestored(t *testing.T) {
	for _, digests := range []bool{true, false} {
		s := newStory(t, digests)
		s.log(s.commit(e1+1, "abx"))
		s.committed = s.committed[:2]
		s.snapshot(e2)
		s.log(s.commit(e2+1, "cd"))
		s.want(Target{}, "abcd")
		s.refuses(upTo(e1+3), "never committed")
		s.refuses(until(1500), "never committed")
		s.want(Target{Zxid: new(e1 + 2), AllowInexact: true}, "ab")
		s.rot(s.path("snapshot", e2))
		s.refuses(Target{}, "digest")
	}
}

func TestGapIsNotCrossed(t *testing.T) {
	s := newStory(t, true)
	s.log(s.commit(e1+1, "ab"))
	s.commit(e1+3, "cd")
	s.snapshot(e1 + 4)
	s.log(s.commit(e2+1, "e"))
	s.want(upTo(e1+2), "ab")
	s.want(upTo(e1+4), "abcd")
	s.refuses(upTo(e1+3), "no txn")
	s.refuses(until(1035), "gap")
}

func TestDamageStopsOnlyWhatLiesBeyondIt(t *testing.T) {
	s := newStory(t, true)
	s.log(s.commit(1, "ab"))
	s.snapshot(2)
	s.log(s.commit(3, "cd"))
	s.rot(s.path("snapshot", 2))
	s.want(Target{}, "abcd")
	s.rot(s.path("log", 3))
	s.refuses(Target{}, "only up to txn 0x3")
	s.refuses(until(35), "cannot be read")
	s.want(upTo(3), "abc")

	var failed []string
	check(t, Source{Path: s.dir}.Verify(func(f Finding) {
		if !f.OK {
			failed = append(failed, f.Path)
		}
	}))
	if !slices.Equal(failed, []string{s.path("snapshot", 2), s.path("log", 3), s.dir}) {
		t.Errorf("the checks of %q failed", failed)
	}
	count := 0
	err := Source{Path: s.dir}.Log(Filter{}, func(Event) error { count++; return nil }, func(string) {})
	if !isDamage(err) || count != 3 {
		t.Errorf("the log has %d events, and %v", count, err)
	}
}

func TestRestoreBeatsLaterEpochsAndSurvivesACrash(t *testing.T) {
	s := newStory(t, true)
	s.log(append(s.commit(e1+1, "a"), s.commit(e2+1, "b")...))
	st, err := Source{Path: s.dir}.Load(upTo(e1 + 1))
	check(t, err)
	defer st.Close()
	fresh := &story{T: t, dir: t.TempDir()}
	if _, err := st.Restore(fresh.dir, 2, time.Now()); err == nil || !isMissing(fresh.dir) {
		t.Fatalf("epoch 2 gives %v", err)
	}
	check(t, os.Mkdir(filepath.Join(fresh.dir, versionDir), 0o700))
	check(t, os.WriteFile(filepath.Join(fresh.dir, versionDir, "zooid-snapshot.tmp"), bytes.Repeat([]byte("ZKSN"), 999), 0o600))
	_, err = st.Restore(fresh.dir, 0, time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))
	check(t, err)
	var b history.Builder
	defer b.Close()
	loaded, err := store.Inspect(Source{Path: fresh.dir}.options(), &b)
	check(t, err)
	if loaded.Last != txn.MakeZxid(24*12, 0) || loaded.DigestMismatches != 0 || b.Tree.Stats().Nodes != 5 {
		t.Errorf("the directory holds %+v, %+v", loaded, b.Tree.Stats())
	}
	if _, err := st.Restore(fresh.dir, 0, time.Now()); err == nil {
		t.Error("a second restore wrote over the first")
	}
}

func TestRescueForgetsTheOldMembers(t *testing.T) {
	s := newStory(t, true)
	t0 := s.tree()
	t0.SetConfig([]byte("server.1=old:2888:3888\nversion=100000000"), int64(e1), 1)
	files, err := store.Open(store.Options{DataDir: s.dir})
	check(t, err)
	defer files.Close()
	check(t, rebase(files, t0, 2, true))
	if b, err := os.ReadFile(s.path("snapshot", e2)); err != nil || bytes.Contains(b, []byte("old:2888")) {
		t.Errorf("the snapshot is %q, %v", b, err)
	}
}

func TestTheDefaultEpochKeepsTokensExactInADoubleWhereItCan(t *testing.T) {
	for _, year := range []int{1970, 2026, 2044} {
		now := time.Date(year, 12, 31, 0, 0, 0, 0, time.UTC)
		if epoch, err := newEpoch(0, 7, now); err != nil || epoch <= 7 || txn.MakeZxid(epoch+1, 0) > 1<<53 {
			t.Errorf("in %d the epoch is %d, %v", year, epoch, err)
		}
	}
	// A history that an older release has restored must go on above what that release would choose.
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	if epoch, _ := newEpoch(0, now.Unix()/60-1000, now); epoch < now.Unix()/60 {
		t.Errorf("the epoch is %d", epoch)
	}
}

func before(z txn.Zxid) Target { return Target{Before: &z} }

// backup moves a snapshot of all committed txns out of the directory, and gives it the name.
func (s *story) backup(name string) string {
	const label = 1 << 60
	s.snapshot(label)
	path := filepath.Join(s.TempDir(), name)
	check(s.T, os.Rename(s.path("snapshot", label), path))
	return path
}

func TestThePointBeforeAnEpochNeedsAllOfTheLastOne(t *testing.T) {
	s := newStory(t, true)
	s.log(s.commit(e1+1, "ab"))
	s.log(s.commit(e1+3, "cd"))
	s.log(s.commit(e2+1, "e"))
	s.want(before(e2+1), "abcd")
	s.want(until(1999), "abcd")

	s.rot(s.path("log", e1+3))
	s.refuses(before(e2+1), "cannot be read")

	check(t, os.Remove(s.path("log", e1+3)))
	s.refuses(before(e2+1), "lack txns")
	s.refuses(until(1999), "lack txns")
	s.want(Target{Before: new(e2 + 1), AllowInexact: true}, "ab")
	s.want(upTo(e1+2), "ab")
}

func TestLogsMustGoOnFromTheBackup(t *testing.T) {
	for _, digests := range []bool{true, false} {
		s := newStory(t, digests)
		first := s.commit(e1+1, "ab")
		source := Source{Path: s.backup("monday"), LogDir: s.dir}
		s.log(append(first, s.commit(e1+3, "cd")...))
		s.log(s.commit(e2+1, "e"))
		for _, purged := range []bool{false, true} {
			if purged {
				check(t, os.Remove(s.path("log", e1+1)))
			}
			for _, to := range []Target{{}, before(e2 + 1), upTo(e2 + 1)} {
				st, err := source.Load(to)
				if err == nil {
					st.Close()
				}
				// Without digests, no snapshot is known to be exact within its own epoch.
				if refused := purged || !digests && to.Before != nil; (err != nil) != refused {
					t.Errorf("with digests %v and purged %v, %+v gives %v", digests, purged, to, err)
				}
			}
		}
	}
}

func TestADateInTheNameOfABackupIsNoZxid(t *testing.T) {
	for _, name := range []string{"snapshot.202603021200", "snapshot.20260302", "snapshot.db", "snapshot.100000002"} {
		s := newStory(t, true)
		s.commit(e1+1, "ab")
		path := s.backup(name)
		s.log(s.commit(e1+3, "cd"))
		st, err := Source{Path: path, LogDir: s.dir}.Load(Target{})
		if err != nil {
			t.Errorf("%s gives %v", name, err)
			continue
		}
		if st.Zxid != e1+4 {
			t.Errorf("%s and the logs end at %v", name, st.Zxid)
		}
		st.Close()
	}
}

func TestLostLastLogIsReported(t *testing.T) {
	s := newStory(t, true)
	s.log(s.commit(1, "ab"))
	s.log(s.commit(3, "cd"))
	files, err := store.Open(store.Options{DataDir: s.dir, Digests: true})
	check(t, err)
	var b history.Builder
	defer b.Close()
	loaded, err := files.Load(&b)
	check(t, err)
	check(t, files.SaveProgress(loaded.Progress))
	check(t, files.Close())
	warnings := func() string {
		st, err := Source{Path: s.dir}.Load(Target{})
		check(t, err)
		defer st.Close()
		return strings.Join(st.Warnings, "\n")
	}
	if got := warnings(); got != "" {
		t.Errorf("a whole directory gives %q", got)
	}
	check(t, os.Remove(s.path("log", 3)))
	if got := warnings(); !strings.Contains(got, "0x4") {
		t.Errorf("the warnings are %q", got)
	}
}
