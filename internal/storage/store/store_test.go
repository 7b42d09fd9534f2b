package store

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

func TestSecondServerIsRefused(t *testing.T) {
	for _, disk := range []vfs.FS{memfs.New(), vfs.OS()} {
		o := Options{FS: disk, DataDir: t.TempDir(), AutoCreate: true}
		first, err := Open(o)
		if err != nil {
			t.Fatal(err)
		}
		sameLogs := Options{FS: disk, DataDir: t.TempDir(), LogDir: o.DataDir, AutoCreate: true}
		for _, second := range []Options{o, sameLogs} {
			if _, err := Open(second); !errors.Is(err, vfs.ErrLocked) {
				t.Fatalf("second Open: %v", err)
			}
		}
		first.Close()
		second, err := Open(sameLogs)
		if err != nil {
			t.Fatalf("Open after Close: %v", err)
		}
		second.Close()
	}
}

func TestOpenRefusesBadSettings(t *testing.T) {
	r := busyRig(t)
	if _, err := Open(Options{FS: r.fs, DataDir: "/elsewhere"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing directory: %v", err)
	}
	if _, err := Open(Options{FS: r.fs.Kill(), DataDir: "/data", Compression: "zip"}); err == nil {
		t.Error("unknown compression was accepted")
	}
	_, err := Open(Options{FS: r.fs.Kill(), DataDir: "/log", LogDir: "/data"})
	if err == nil || !strings.Contains(err.Error(), "wrong directory") {
		t.Errorf("swapped directories: %v", err)
	}
}

func TestOpenAndInspectChangeNothing(t *testing.T) {
	r := busyRig(t)
	r.write(logDir+logTempName, []byte("left over"))
	r.write("/log/initialize", nil)
	r.zero(logPath(zx(3, 1)), recordAt(3)-9, recordAt(3))
	before := r.contents()
	var got ledger
	loaded, err := Inspect(r.opts, &got)
	if err != nil || loaded.Last != zx(3, 2) || !loaded.Initialize || !slices.Equal(got, *r.want.upTo(zx(3, 2))) {
		t.Fatalf("Inspect gave %+v, %v, %v", loaded, got, err)
	}
	r.wantContents(before)
	r.restart().wantContents(before)
}

func TestInspectBesideAGrowingLog(t *testing.T) {
	r := newRig(t, func(o *Options) { o.PreAlloc = 2 * readSize })
	r.append(zx(1, 1))
	next := zx(1, 2)
	r.fs.SetFault(func(op, name string) error {
		if op == "read" && name == logPath(zx(1, 1)) && next < zx(1, 20) {
			r.append(next)
			next++
		}
		return nil
	})
	var got ledger
	if _, err := Inspect(r.opts, &got); err != nil || len(got) < 2 || !slices.Equal(got, r.want[:len(got)]) {
		t.Fatalf("Inspect gave %v, %v", got, err)
	}
}

func TestLoadDescribesTheHistory(t *testing.T) {
	files := func(l Loaded) Loaded { l.Progress = Progress{}; return l }
	if got := files(emptyRig(t).load()); !reflect.DeepEqual(got, Loaded{Empty: true, NoSnapshot: true}) {
		t.Errorf("empty directory: %+v", got)
	}
	want := Loaded{Snapshot: zx(2, 2), Last: zx(3, 3), LogTxns: 5, LogBytes: int64(recordAt(5) - recordAt(0))}
	if got := files(busyRig(t).restart().load()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestInitializeLastsUntilTheFirstSnapshot(t *testing.T) {
	r := emptyRig(t)
	r.write("/log/initialize", nil)
	r.load()
	r = r.restart()
	if !r.load().Initialize {
		t.Fatal("a crash before the first snapshot lost the file")
	}
	r.snapshot(0)
	r.wantFiles(snapPath(0))
	r.write("/log/initialize", nil)
	r.load()
	r.wantFiles(snapPath(0))
}

func TestEpochFiles(t *testing.T) {
	r := emptyRig(t)
	r.must(r.SetAcceptedEpoch(17))
	if accepted, current, err := r.Epochs(); accepted != 17 || current != -1 || err != nil {
		t.Errorf("got %d, %d, %v", accepted, current, err)
	}
	r.wantContents(map[string]string{snapDir + "acceptedEpoch": "17"})
	r.write(snapDir+"currentEpoch", []byte("16\n"))
	if _, current, err := r.Epochs(); current != 16 || err != nil {
		t.Errorf("got %d, %v", current, err)
	}
	r.write(snapDir+"currentEpoch", nil)
	if _, _, err := r.Epochs(); err == nil {
		t.Error("an empty epoch file was accepted")
	}
}

func TestFullDiskPausesWritesAndLosesNothing(t *testing.T) {
	r := newRig(t)
	r.append(zx(1, 1))
	r.fs.SetFull(true)
	r.append(zx(1, 2)) // This succeeds because the log's space was preallocated.
	before := r.contents()
	payloads := r.want.extend(dataSize, span(1, 3, 9)...)
	for name, err := range map[string]error{
		"Append":           r.Append(payloads),
		"SetAcceptedEpoch": r.SetAcceptedEpoch(2),
		"WriteSnapshot":    r.WriteSnapshot(zx(1, 1), 0, r.want.body),
		"Install":          r.Install(zx(5, 0), 0, r.want.body),
	} {
		if !errors.Is(err, ErrNoSpace) {
			t.Errorf("%s: %v", name, err)
		}
	}
	r.wantContents(before)
	if free, err := r.FreeSpace(); free != 0 || err != nil {
		t.Errorf("FreeSpace: %d, %v", free, err)
	}
	if loaded, err := r.restart().Load(new(ledger)); err != nil || loaded.Last != zx(1, 2) {
		t.Errorf("start on a full disk: %+v, %v", loaded, err)
	}
	r.fs.SetFull(false)
	r.must(r.Append(append(payloads, r.want.extend(dataSize, zx(1, 10))...)))
	r.restart().load()
}

func TestFailedLogWriteOrSyncIsFinal(t *testing.T) {
	for failing, errno := range map[string]error{"write": syscall.EIO, "sync": syscall.ENOSPC} {
		r := busyRig(t)
		r.fs.SetFault(func(op, _ string) error {
			if op == failing {
				return errno
			}
			return nil
		})
		payloads := r.want.extend(dataSize, zx(3, 4))
		first := r.Append(payloads)
		r.fs.SetFault(nil)
		if second := r.Append(payloads); first == nil || second == nil || errors.Is(errors.Join(first, second), ErrNoSpace) {
			t.Errorf("failed %s: got %v, then %v", failing, first, second)
		}
	}
}

func TestStartRewritesTheTailThatAFailedSyncDropped(t *testing.T) {
	r := busyRig(t)
	r.fs.SetFault(func(op, _ string) error {
		if op == "sync" {
			return syscall.EIO
		}
		return nil
	})
	if r.Append(r.want.extend(dataSize, span(3, 4, 20)...)) == nil {
		t.Fatal("the sync did not fail")
	}
	r = r.restart()
	r.load()
	for seed := range uint64(20) {
		r.on(r.fs.Crash(rand.New(rand.NewPCG(seed, 0)))).load()
	}
}

func TestAppendRefusesWhatLoadWouldNot(t *testing.T) {
	for name, payloads := range map[string][][]byte{
		"gap":    new(ledger).extend(1, zx(3, 5)),
		"repeat": new(ledger).extend(1, zx(3, 4), zx(3, 4)),
		"short":  {make([]byte, 5)},
	} {
		r := busyRig(t)
		if r.Append(payloads) == nil {
			t.Errorf("%s was accepted", name)
		}
		r.restart().load()
	}
}

func TestLogHasApachesLayout(t *testing.T) {
	r := newRig(t)
	payloads := r.want.extend(dataSize, zx(1, 1), zx(1, 2), zx(2, 1))
	r.must(errors.Join(r.Append(payloads[:1]), r.Append(nil), r.Append(payloads[1:]), r.Close()))
	if got, want := r.read(logDir+"log.100000001"), encodeLog(payloads); !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestNoSyncSkipsTheSyncOfABatch(t *testing.T) {
	r := newRig(t, func(o *Options) { o.NoSync = true })
	r.append(zx(1, 1))
	r.fs.SetFault(func(op, _ string) error {
		if op == "sync" {
			t.Error("Append synced")
		}
		return nil
	})
	r.append(span(1, 2, 5)...)
	r.restart().load()
}

// An unsyncedMeter is a file system that records the largest number of unsynced
// bytes that any created file has had.
type unsyncedMeter struct {
	vfs.FS
	most int
}

type meteredFile struct {
	vfs.File
	meter   *unsyncedMeter
	waiting int
}

func (m *unsyncedMeter) Create(name string) (vfs.File, error) {
	f, err := m.FS.Create(name)
	return &meteredFile{File: f, meter: m}, err
}

func (f *meteredFile) WriteAt(p []byte, off int64) (int, error) {
	f.waiting += len(p)
	f.meter.most = max(f.meter.most, f.waiting)
	return f.File.WriteAt(p, off)
}

func (f *meteredFile) Sync() error {
	f.waiting = 0
	return f.File.Sync()
}

func TestAtMostFourMiBAreEverUnsynced(t *testing.T) {
	r := newRig(t)
	meter := &unsyncedMeter{FS: r.fs}
	r.dir.FS, r.log.dir.FS = meter, meter
	overhead := recordAt(1) - recordAt(0) - dataSize
	var payloads [][]byte
	for i, size := range []int{2*maxUnsynced + 5, 1 << 20, 3 << 20, maxUnsynced - overhead, maxUnsynced - overhead + 1, 1} {
		payloads = append(payloads, r.want.extend(size, zx(1, uint32(i+1)))...)
	}
	r.must(r.Append(payloads))
	r.restart().load()
	r.must(r.WriteSnapshot(zx(1, 1), 0, func(w io.Writer) error {
		_, err := w.Write(payloads[0])
		return err
	}))
	if meter.most != maxUnsynced {
		t.Errorf("%d bytes were unsynced at once", meter.most)
	}
}

func TestErrorFromTheBodyCancelsTheSnapshot(t *testing.T) {
	r := busyRig(t)
	before, stop := r.contents(), errors.New("stop")
	body := func(w io.Writer) error { return errors.Join(r.want.body(w), stop) }
	for _, err := range []error{r.WriteSnapshot(zx(3, 3), 0, body), r.Install(zx(4, 0), 0, body)} {
		if !errors.Is(err, stop) {
			t.Errorf("got %v", err)
		}
	}
	r.wantContents(before)
	r.append(zx(3, 4))
	r.restart().load()
}

func TestOnlyPurgeTruncateAndInstallDeleteHistory(t *testing.T) {
	r := busyRig(t)
	r.snapshot(zx(3, 3))
	r = r.restart()
	r.load()
	r.logOf(zx(3, 4))
	r.must(r.Purge(10))
	logs := []string{logPath(zx(1, 1)), logPath(zx(1, 5)), logPath(zx(2, 1)), logPath(zx(3, 1)), logPath(zx(3, 4))}
	r.wantFiles(append(logs, snapPath(0), snapPath(zx(1, 3)), snapPath(zx(2, 2)), snapPath(zx(3, 3)))...)

	r.write(snapPath(zx(3, 4)), []byte(snapshotHeader+"partial"))
	r.must(r.Purge(2))
	r.wantFiles(logs[2], logs[3], logs[4], snapPath(zx(2, 2)), snapPath(zx(3, 3)), snapPath(zx(3, 4)))

	r.must(r.Truncate(zx(3, 1)))
	kept := []string{cutPath(snapPath(zx(3, 3)), 1), cutPath(snapPath(zx(3, 4)), 1), cutPath(logs[3], 1), cutPath(logs[4], 1)}
	r.wantFiles(append(kept, logs[2], logs[3], snapPath(zx(2, 2)))...)

	r.must(r.Install(zx(4, 0), r.want.Digest(), r.want.body))
	r.wantFiles(append(kept, snapPath(zx(4, 0)))...)
	r.append(zx(4, 1))
	r.restart().load()
}

func TestPurgeDoesNotCountADamagedSnapshot(t *testing.T) {
	r := busyRig(t)
	r.fs.Corrupt(snapPath(zx(2, 2)), 20)
	r.load()
	r.must(r.Purge(1))
	if got := r.restart().load().Snapshot; got != zx(1, 3) {
		t.Errorf("loaded snapshot %v", got)
	}
}

func TestTruncateToEveryPoint(t *testing.T) {
	for _, z := range append(busyRig(t).want, 0, zx(1, 9), zx(2, 0), zx(3, 0), zx(7, 0)) {
		for _, restart := range []bool{false, true} {
			r := busyRig(t)
			if restart {
				r.load()
			}
			err := r.Truncate(z)
			// After a load, the logs below the loaded snapshot are trusted only if
			// they hold a txn with the zxid z. No txn has either of these two zxids,
			// so Truncate must refuse them.
			if restart && (z == zx(1, 9) || z == zx(2, 0)) {
				if !errors.Is(err, ErrCannotTruncate) {
					t.Fatalf("Truncate(%v): %v", z, err)
				}
				continue
			}
			r.must(err)
			r.want = *r.want.upTo(z)
			r.append(zx(8, 1))
			r.wantCatchup(0, zx(8, 1), true)
			r.restart().load()
		}
	}
}

func TestImpossibleTruncateChangesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"purged":           func(r *rig) { r.must(r.Purge(1)) },
		"damaged snapshot": func(r *rig) { r.fs.Corrupt(snapPath(zx(1, 3)), 20) },
		"missing log":      func(r *rig) { r.must(r.fs.Remove(logPath(zx(1, 1)))) },
	} {
		r := busyRig(t)
		spoil(r)
		before := r.contents()
		if err := r.Truncate(zx(1, 5)); !errors.Is(err, ErrCannotTruncate) || asDamage(err) != nil {
			t.Errorf("%s: %v", name, err)
		}
		r.wantContents(before)
		r.append(zx(3, 4))
		r.restart().load()
	}
}
