package store

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"testing"
)

func TestPurgeBeforeALoadVerifiesWhatItRetains(t *testing.T) {
	r := busyRig(t)
	r.fs.Corrupt(snapPath(zx(2, 2)), 20)
	r = r.restart()
	r.must(r.Purge(1))
	if _, err := r.fs.Size(snapPath(0)); err == nil {
		t.Error("the oldest snapshot was not purged")
	}
	if got := r.load().Snapshot; got != zx(1, 3) {
		t.Errorf("loaded snapshot %v", got)
	}
}

func TestPurgeWithNoSoundSnapshotRemovesNothing(t *testing.T) {
	r := busyRig(t)
	for _, path := range []string{snapPath(0), snapPath(zx(1, 3)), snapPath(zx(2, 2))} {
		r.fs.Corrupt(path, 20)
	}
	before := r.contents()
	_, err := PurgeFiles(r.opts, 1, false)
	r.must(err)
	r.wantContents(before)
}

func TestPurgeLeavesAPendingInstallAlone(t *testing.T) {
	r := busyRig(t)
	r.write(snapDir+"zooid-install-1.snapshot.0", r.read(snapPath(0)))
	before := r.contents()
	if _, err := PurgeFiles(r.opts, 1, false); !errors.Is(err, ErrInstallPending) {
		t.Errorf("got %v", err)
	}
	r.wantContents(before)
}

func TestPurgeStopsWhenAServerTruncatesBesideIt(t *testing.T) {
	r := busyRig(t)
	r.fs.SetFault(func(op, _ string) error {
		if op == "syncdir" {
			r.fs.SetFault(nil)
			r.must(r.Truncate(zx(1, 2)))
		}
		return nil
	})
	if _, err := PurgeFiles(r.opts, 1, false); err == nil {
		t.Error("the purge went on")
	}
	r.want = *r.want.upTo(zx(1, 2))
	r.restart().load()
}

func TestReserveAloneLeavesADirectoryUnused(t *testing.T) {
	r := emptyRig(t)
	r.must(r.KeepReserve(1000))
	r.must(r.CheckUnused())
	if loaded, err := Inspect(r.opts, new(ledger)); err != nil || !loaded.Empty {
		t.Errorf("got %+v, %v", loaded, err)
	}
}

func TestLogCannotTakeTheReserveThatAnEpochFreed(t *testing.T) {
	r := newRig(t)
	r.append(zx(1, 1))
	r.must(r.KeepReserve(16 << 10))
	r.fs.SetCapacity(r.fs.Used())
	for epoch := range int64(50) {
		r.must(errors.Join(r.SetAcceptedEpoch(epoch), r.SetCurrentEpoch(epoch)))
		if err := r.Append(new(ledger).extend(4<<10, zx(1, 2))); !errors.Is(err, ErrNoSpace) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestAppendThatRunsOutOfRoomHalfWayIsUndone(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	r := busyRig(t)
	old := r.restart()
	payloads := r.want.extend(maxUnsynced/2, span(3, 4, 6)...)
	writes := 0
	r.fs.SetFault(func(op, _ string) error {
		if op != "write" {
			return nil
		}
		writes++
		if writes == 2 {
			return syscall.ENOSPC
		}
		return nil
	})
	if err := r.Append(payloads); !errors.Is(err, ErrNoSpace) {
		t.Fatalf("got %v", err)
	}
	old.on(r.fs.Crash(rng)).load()
	r.must(r.Append(payloads))
	r.on(r.fs.Crash(rng)).load()
}

func TestWriteThatCannotBeUndoneIsFinal(t *testing.T) {
	for _, undo := range []string{"truncate", "sync"} {
		r := busyRig(t)
		r.fs.SetFault(func(op, _ string) error {
			if op == "write" || op == undo {
				return syscall.ENOSPC
			}
			return nil
		})
		if err := r.Append(r.want.extend(dataSize, zx(3, 4))); err == nil || errors.Is(err, ErrNoSpace) {
			t.Errorf("failed %s: got %v", undo, err)
		}
	}
}
