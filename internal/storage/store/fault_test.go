package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// An operation is a store call that the tests interrupt with faults. Its
// function `plan` sets rig.want to the history that the store should hold
// afterwards. That function returns another one, which makes the call and can
// be repeated.
type operation struct {
	name string
	// gradual means that a crash may leave the operation partly done. Any history
	// between the old one and the new one is then correct.
	gradual bool
	plan    func(*rig) func() error
}

func appending(rollFirst bool, zxids ...txn.Zxid) func(*rig) func() error {
	return func(r *rig) func() error {
		payloads := r.want.extend(dataSize, zxids...)
		return func() error {
			if rollFirst {
				if err := r.Roll(); err != nil {
					return err
				}
			}
			return r.Append(payloads)
		}
	}
}

func truncating(z txn.Zxid) func(*rig) func() error {
	return func(r *rig) func() error {
		r.want = *r.want.upTo(z)
		return func() error { return r.Truncate(z) }
	}
}

// installing returns the plan for an Install. The new history ends at a lower
// zxid than most of the old files.
func installing(keep bool) func(*rig) func() error {
	return func(r *rig) func() error {
		r.want, r.keepOld = ledger{zx(1, 1), zx(2, 1)}, keep
		return func() error { return r.Install(zx(2, 1), r.want.Digest(), r.want.body) }
	}
}

func operations() []operation {
	return []operation{
		{"append", true, appending(false, span(3, 4, 12)...)},
		{"roll", true, appending(true, span(4, 1, 6)...)},
		{"snapshot", false, func(r *rig) func() error {
			return func() error { return r.WriteSnapshot(zx(3, 3), r.want.Digest(), r.want.body) }
		}},
		{"truncate the newest log", true, truncating(zx(3, 1))},
		{"truncate below snapshots", true, truncating(zx(1, 2))},
		{"truncate everything", true, truncating(0)},
		{"install", false, installing(false)},
		{"install and keep", false, installing(true)},
		{"purge", false, func(r *rig) func() error { return func() error { return r.Purge(1) } }},
		{"load", false, func(r *rig) func() error {
			return func() error { _, err := r.Load(new(ledger)); return err }
		}},
	}
}

// busyRig returns a rig with three snapshots and four logs. The last log is
// still open for appends.
func busyRig(t testing.TB) *rig {
	r := newRig(t)
	r.logOf(span(1, 1, 4)...)
	r.snapshot(zx(1, 3))
	r.logOf(span(1, 5, 6)...)
	r.logOf(span(2, 1, 4)...)
	r.snapshot(zx(2, 2))
	r.append(span(3, 1, 3)...)
	return r
}

// recovered loads the file system that a failure left. It checks that the
// loaded history is an allowed outcome of the operation. It also checks that
// the history is durable and can be appended to.
func (op operation) recovered(r *rig, fs *memfs.FS, old ledger, rng *rand.Rand, when string) {
	r.t.Helper()
	after := r.on(fs)
	var inspected, got ledger
	_, inspectErr := Inspect(after.opts, &inspected)
	_, err := after.Load(&got)
	if err = errors.Join(inspectErr, err); err != nil || !slices.Equal(got, inspected) {
		r.t.Fatalf("%s: loaded %v, inspected %v: %v", when, got, inspected, err)
	}
	short, long := old, r.want
	if len(short) > len(long) {
		short, long = long, short
	}
	between := len(got) >= len(short) && len(got) <= len(long) && slices.Equal(got, long[:len(got)])
	if !slices.Equal(got, old) && !slices.Equal(got, r.want) && (!op.gradual || !between) {
		r.t.Fatalf("%s: loaded %v, want %v or %v", when, got, old, r.want)
	}
	after.want = got
	after.on(after.fs.Crash(rng)).load()
	after.append(zx(9, 1))
	after.on(after.fs.Crash(rng)).load()
}

func TestCrashAtEveryFileOperation(t *testing.T) {
	for _, op := range operations() {
		t.Run(op.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			r := busyRig(t)
			old := slices.Clone(r.want)
			call := op.plan(r)
			r.fs.SetFault(func(kind, name string) error {
				when := fmt.Sprintf("before %s %s", kind, name)
				op.recovered(r, r.fs.Kill(), old, rng, "killed "+when)
				for range 12 {
					op.recovered(r, r.fs.Crash(rng), old, rng, "power cut "+when)
				}
				return nil
			})
			r.must(call())
			r.fs.SetFault(nil)
			for range 12 {
				r.on(r.fs.Crash(rng)).load()
			}
			r.append(zx(9, 1))
			r.on(r.fs.Crash(rng)).load()
		})
	}
}

// failAt makes file operation number n, counted from 0, fail with err. The
// returned string is set to a description of that operation when it fails.
func failAt(fs *memfs.FS, n int, err error) (failed *string) {
	failed = new(string)
	fs.SetFault(func(kind, name string) error {
		n--
		if n != -1 {
			return nil
		}
		*failed = kind + " " + name
		return err
	})
	return failed
}

func TestErrorAtEveryFileOperation(t *testing.T) {
	for _, op := range operations() {
		for _, errno := range []error{syscall.EIO, syscall.ENOSPC} {
			t.Run(fmt.Sprint(op.name, ": ", errno), func(t *testing.T) {
				for n := 0; op.survivesError(t, n, errno); n++ {
				}
			})
		}
	}
}

// survivesError fails file operation number n of op with errno, and checks that
// the store recovers. It reports false if op has no file operation with that
// number.
func (op operation) survivesError(t *testing.T, n int, errno error) bool {
	rng := rand.New(rand.NewPCG(3, uint64(n)))
	r := busyRig(t)
	old := slices.Clone(r.want)
	call := op.plan(r)
	failed := failAt(r.fs, n, errno)
	err := call()
	r.fs.SetFault(nil)
	if err != nil && (!errors.Is(err, errno) || asDamage(err) != nil) {
		t.Fatalf("failing %s gave %v", *failed, err)
	}
	op.recovered(r, r.fs.Kill(), old, rng, "killed after failing "+*failed)
	op.recovered(r, r.fs.Crash(rng), old, rng, "power cut after failing "+*failed)
	if errors.Is(err, ErrNoSpace) {
		unchanged := r.restart()
		unchanged.want = old
		unchanged.load()
		err = call()
		r.must(err)
	}
	if err == nil {
		r.on(r.fs.Crash(rng)).load()
	}
	return *failed != ""
}

func TestCrashDuringRecoveryFromACrash(t *testing.T) {
	for _, op := range operations() {
		t.Run(op.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(5, 6))
			r := busyRig(t)
			old := slices.Clone(r.want)
			call := op.plan(r)
			r.fs.SetFault(func(string, string) error {
				again := r.on(r.fs.Crash(rng))
				again.fs.SetFault(func(kind, name string) error {
					if kind == "sync" || kind == "syncdir" {
						op.recovered(r, again.fs.Crash(rng), old, rng, "second power cut before syncing "+name)
					}
					return nil
				})
				_, err := again.Load(new(ledger))
				r.must(err)
				return nil
			})
			r.must(call())
		})
	}
}

func TestEpochIsOldOrNewAfterAnyFailure(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for n, more := 0, true; more; n++ {
		r := newRig(t)
		r.must(errors.Join(r.SetAcceptedEpoch(12), r.SetCurrentEpoch(9)))
		failed := failAt(r.fs, n, syscall.EIO)
		setErr := r.SetCurrentEpoch(12)
		for range 10 {
			accepted, current, err := r.on(r.fs.Crash(rng)).Epochs()
			if err != nil || accepted != 12 || current != 12 && (current != 9 || setErr == nil) {
				t.Fatalf("after failing %q: epochs %d and %d, %v", *failed, accepted, current, err)
			}
		}
		more = *failed != ""
	}
}
