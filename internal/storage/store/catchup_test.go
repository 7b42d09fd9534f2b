package store

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// wantCatchup calls Since, and applies the result as a follower would. It
// checks that the follower ends up with the history up to the zxid `to`.
func (r *rig) wantCatchup(from, to txn.Zxid, wantSnapshot bool) *Catchup {
	r.t.Helper()
	c, err := r.Since(from, to, wantSnapshot)
	r.must(err)
	got, err := follow(c, &r.want)
	if want := *r.want.upTo(to); err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("Since(%v, %v) started at %v and gave %v, %v; want %v", from, to, c.Start, got, err, want)
	}
	if c.Snapshot == nil && (wantSnapshot || c.Start > from) {
		r.t.Fatalf("Since(%v, %v, %t) started at %v with no snapshot", from, to, wantSnapshot, c.Start)
	}
	return c
}

func TestSinceStartsAtTheLastCommonPoint(t *testing.T) {
	r := busyRig(t)
	for _, to := range append(slices.Clone(r.want), 0, zx(3, 0), zx(4, 0)) {
		for _, from := range append(slices.Clone(r.want), 0, zx(1, 0), zx(1, 9), zx(2, 0), zx(3, 9), zx(5, 0)) {
			c := r.wantCatchup(from, to, false)
			if c.Snapshot != nil || !slices.Equal(*r.want.upTo(c.Start), *r.want.upTo(min(from, to))) {
				t.Fatalf("Since(%v, %v) started at %v, snapshot %t", from, to, c.Start, c.Snapshot != nil)
			}
			if from < to && c.Start != 0 && !slices.Contains(r.want, c.Start) && c.Start != to {
				t.Fatalf("Since(%v, %v) started at %v, which is not in the history", from, to, c.Start)
			}
		}
		r.wantCatchup(to, to, true)
	}
	if _, err := r.Since(0, zx(3, 4), false); err == nil {
		t.Error("a txn that is not in the log was promised")
	}
}

func TestSincePrefersASnapshotToAMuchLargerLog(t *testing.T) {
	r := newRig(t)
	r.append(span(1, 1, 600)...)
	r.snapshot(zx(1, 300))
	for from, start := range map[txn.Zxid]txn.Zxid{-1: zx(1, 300), zx(1, 1): zx(1, 300), zx(1, 290): zx(1, 290), zx(1, 301): zx(1, 301)} {
		if c := r.wantCatchup(from, zx(1, 600), false); c.Start != start {
			t.Errorf("from %v: started at %v, want %v", from, c.Start, start)
		}
	}
}

func TestSinceNeverUsesADeadBranch(t *testing.T) {
	r := newRig(t)
	// Apache logged (1,3), then received a leader's snapshot that lacks that txn,
	// and kept its old log.
	dead := new(ledger).extend(1, span(1, 1, 3)...)
	r.want = span(1, 1, 2)
	r.snapshot(zx(2, 0))
	r.write(logPath(zx(1, 1)), encodeLog(append(dead, r.want.extend(1, span(2, 1, 3)...)...)))
	r.load()
	for _, from := range []txn.Zxid{0, zx(1, 1), zx(1, 2), zx(1, 3)} {
		for _, to := range []txn.Zxid{zx(2, 0), zx(2, 3)} {
			if r.wantCatchup(from, to, false).Snapshot == nil {
				t.Errorf("from %v to %v: no snapshot", from, to)
			}
		}
	}
	if r.wantCatchup(zx(2, 0), zx(2, 3), false).Snapshot != nil {
		t.Error("the logs that continue the snapshot were not used")
	}
}

func TestSinceNeverCrossesAHole(t *testing.T) {
	r := busyRig(t)
	// Without this log, the logs step from (1,4) to (2,1), which looks like an
	// ordinary change of epoch.
	r.must(r.fs.Remove(logPath(zx(1, 5))))
	for _, from := range []txn.Zxid{zx(1, 2), zx(1, 4), zx(1, 5)} {
		if r.wantCatchup(from, zx(3, 3), false).Snapshot == nil {
			t.Errorf("from %v: no snapshot", from)
		}
	}
	c, err := r.Since(0, zx(2, 1), true)
	r.must(err)
	if got, err := follow(c, &r.want); asDamage(err) == nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDamagedSnapshotFailsBeforeItsLastBytes(t *testing.T) {
	r := busyRig(t)
	r.fs.Corrupt(snapPath(zx(2, 2)), 20)
	c, err := r.Since(0, zx(3, 3), true)
	r.must(err)
	defer c.Close()
	if b, err := io.ReadAll(c.Snapshot); asDamage(err) == nil || len(b) >= 8*len(*r.want.upTo(zx(2, 2)))+len(endMarker) {
		t.Errorf("read %d bytes, %v", len(b), err)
	}
	if c := r.wantCatchup(0, zx(3, 3), true); c.Start != zx(1, 3) {
		t.Errorf("the next try started at %v", c.Start)
	}
}

func TestRewritingHistoryEndsACatchup(t *testing.T) {
	for _, plan := range []func(*rig) func() error{truncating(zx(1, 5)), installing(false)} {
		r := busyRig(t)
		c, err := r.Since(zx(1, 1), zx(3, 3), false)
		r.must(err)
		r.must(plan(r)())
		if _, err := follow(c, &r.want); !errors.Is(err, errRewritten) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRandomOperationsKeepOneHistory(t *testing.T) {
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t)
		epoch, next := int64(1), zx(1, 1)
		somePoint := func() txn.Zxid { return append(r.want, 0)[rng.IntN(len(r.want)+1)] }
		newEpoch := func() { epoch++; next = zx(epoch, 1) }
		for range 60 {
			switch rng.IntN(12) {
			case 0:
				newEpoch()
			case 1:
				r.must(r.Roll())
			case 2:
				r.snapshot(max(r.state.last-txn.Zxid(min(r.state.last.Counter(), rng.Uint32N(3))), r.state.base))
			case 3:
				r.must(r.Purge(1 + rng.IntN(3)))
			case 4:
				z := somePoint()
				if err := r.Truncate(z); !errors.Is(err, ErrCannotTruncate) {
					r.must(err)
					r.want = *r.want.upTo(z)
					newEpoch()
				}
			case 5:
				r = r.on(r.fs.Crash(rng))
				r.load()
			case 6:
				if rng.IntN(3) == 0 {
					newEpoch()
					r.want = *r.want.upTo(somePoint())
					r.must(r.Install(zx(epoch, 0), r.want.Digest(), r.want.body))
				}
			default:
				r.append(next, next+1)
				next += 2
			}
			r.wantCatchup(somePoint()+txn.Zxid(rng.IntN(2)), r.state.last, false)
		}
		r.restart().load()
	}
}

func TestAppendSnapshotPurgeAndSinceAtOnce(t *testing.T) {
	r := newRig(t)
	var zxids []txn.Zxid
	for epoch := range int64(30) {
		zxids = append(zxids, span(epoch+1, 1, 10)...)
	}
	payloads := r.want.extend(dataSize, zxids...)
	toSnapshot, toSend := make(chan txn.Zxid, 1), make(chan txn.Zxid, 1)
	var served atomic.Int64
	var wg sync.WaitGroup
	wg.Go(func() {
		for z := range toSnapshot {
			at := r.want.upTo(z)
			if err := errors.Join(r.WriteSnapshot(z, at.Digest(), at.body), r.Purge(2)); err != nil {
				t.Error(err)
			}
		}
	})
	wg.Go(func() {
		for to := range toSend {
			c, err := r.Since(zx(to.Epoch()-1, 5), to, to%3 == 0)
			if err != nil {
				continue // A purge may get in the way.
			}
			if got, err := follow(c, &r.want); err == nil {
				served.Add(1)
				if !slices.Equal(got, *r.want.upTo(to)) {
					t.Errorf("up to %v: got %v", to, got)
				}
			}
		}
	})
	for i, z := range zxids {
		r.must(r.Append(payloads[i : i+1]))
		toSend <- z
		if i%7 == 0 {
			r.must(r.Roll())
			toSnapshot <- z
		}
	}
	close(toSnapshot)
	close(toSend)
	wg.Wait()
	if served.Load() == 0 {
		t.Error("no catchup succeeded")
	}
	r.restart().load()
}
