package offline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// maxAttempts bounds the snapshots that are tried, since each replays more log.
const maxAttempts = 5

// loadDirectory tries the snapshots at or below the target, newest first.
func (st *State) loadDirectory(to Target) error {
	files, err := st.source.files()
	if err != nil {
		return err
	}
	if len(files.Snapshots) == 0 {
		return fmt.Errorf("%s holds logs but no snapshot; give the server's dataDir, and this as --log-dir", st.source.Path)
	}
	if err := st.source.missingLogs(files); err != nil {
		return err
	}
	target, err := resolve(files, to)
	if err != nil {
		return err
	}
	if st.seenEpoch, err = highestEpoch(files); err != nil {
		return err
	}
	usable := slices.DeleteFunc(slices.Clone(files.Snapshots), func(s store.File) bool { return s.Zxid > target })
	if len(usable) == 0 {
		return fmt.Errorf("the oldest snapshot is at %v, after %v; use an older backup", files.Snapshots[0].Zxid, target)
	}

	var (
		failures []error
		doubtful store.File // the newest that gave a tree
		itsDoubt error
		r        rewind
	)
	for _, snapshot := range slices.Backward(usable[max(0, len(usable)-maxAttempts):]) {
		r = rewind{files: files, builder: &st.builder, snapshot: snapshot}
		err := r.exactly(target)
		if err == nil {
			for _, failure := range failures {
				st.Warnings = append(st.Warnings, "used an older snapshot: "+failure.Error())
			}
			st.Zxid = r.last
			return nil
		}
		if errors.As(err, new(doubt)) && itsDoubt == nil {
			doubtful, itsDoubt = snapshot, err
		}
		if failures = append(failures, err); r.final {
			break
		}
	}
	if itsDoubt == nil || !to.AllowInexact {
		return cmp.Or(itsDoubt, errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...))
	}
	r = rewind{files: files, builder: &st.builder, snapshot: doubtful}
	err = r.reach(target)
	st.Zxid, st.Warnings = r.last, append(st.Warnings, itsDoubt.Error())
	return err
}

// A rewind replays the logs over one snapshot, and keeps the evidence that the
// result is a tree that existed. Apache's files hide two traps. A snapshot holds
// parts of the txns that came while it was written. And a server that took its
// leader's snapshot keeps its older logs, which may end early or in txns that
// were never committed.
type rewind struct {
	files    *store.Files
	builder  *history.Builder
	snapshot store.File

	last txn.Zxid
	// exactFrom is the last txn that the snapshot is known to hold a part of.
	exactFrom txn.Zxid
	// checked is where a digest was last compared, and matches is the outcome.
	checked txn.Zxid
	matches bool
	// jumped says that the epoch has changed since.
	jumped bool
	// more says that the logs go on after last.
	more bool
	// final says that no older snapshot would do better.
	final bool
}

// exactly leaves the tree at target in the builder. With a doubt, reach would succeed.
func (r *rewind) exactly(target txn.Zxid) error {
	fresh := *r
	if err := r.reach(target); err != nil {
		return err
	}
	if err := r.checkTree(); err != nil {
		return err
	}
	next, ok := r.snapshotAfter(r.last)
	if !ok || next.Zxid.Epoch() == r.last.Epoch() {
		return nil
	}
	if err := r.checkCommitted(next); err != nil {
		r.final = true
		return err
	}
	*r = fresh
	return r.reach(target)
}

func (r *rewind) reach(target txn.Zxid) error {
	stamp, err := r.files.Load(r.snapshot, r.builder)
	if err != nil {
		return err
	}
	r.builder.Tree.ForgetMembers() // whose mzxid is no txn's
	r.last, r.exactFrom = r.snapshot.Zxid, max(stamp.Zxid, r.builder.Tree.NewestZxid())
	if stamp.Zxid != 0 && (stamp.Zxid == r.last || stamp.Zxid < r.last && stamp.Digest == r.builder.Digest()) {
		r.compare(stamp.Digest)
	}
	for t, err := range r.files.After(r.last) {
		if err != nil && (r.last != target || !isDamage(err)) {
			return fmt.Errorf("the history can be read only up to txn %v: %w", r.last, err)
		}
		if r.more = err != nil || t.Zxid > target; r.more {
			break
		}
		if r.apply(t); t.Zxid == stamp.Zxid && !t.HasDigest {
			r.compare(stamp.Digest)
		}
	}
	next, isNewer := r.snapshotAfter(r.last)
	switch {
	case r.last == target, target == theEnd && !isNewer:
		return nil
	case isNewer && next.Zxid <= target:
		return fmt.Errorf("the logs end at %v, before %s", r.last, next.Path)
	case r.more:
		r.final = true
		return fmt.Errorf("the logs hold no txn %v; the last before it is %v", target, r.last)
	}
	r.final = true
	return fmt.Errorf("the logs end at %v, and do not reach %v", r.last, target)
}

func (r *rewind) apply(t *txn.Txn) {
	// The first epoch of an ensemble has nothing before it to miss.
	r.jumped = r.jumped || t.Zxid != r.last+1 && (r.last != 0 || t.Zxid.Epoch() > 1)
	r.last = t.Zxid
	if r.builder.Apply(t); t.HasDigest && t.Zxid >= r.exactFrom {
		r.compare(t.Digest)
	}
}

func (r *rewind) compare(digest uint64) {
	r.checked, r.matches, r.jumped = r.last, r.builder.Digest() == digest, false
}

func (r *rewind) snapshotAfter(z txn.Zxid) (store.File, bool) {
	i := slices.IndexFunc(r.files.Snapshots, func(s store.File) bool { return s.Zxid > z })
	if i < 0 {
		return store.File{}, false
	}
	return r.files.Snapshots[i], true
}

// checkTree asks whether the tree is the one that the txn at last left.
func (r *rewind) checkTree() error {
	// The writing of one snapshot ends before the next begins.
	next, ok := r.snapshotAfter(r.snapshot.Zxid)
	passedNext := ok && next.Zxid <= r.last
	switch {
	case r.last < r.exactFrom:
		return doubtf("%s was written during writes, and holds parts of txns up to %v, after %v", r.snapshot.Path, r.exactFrom, r.last)
	case r.checked != 0 && !r.matches:
		return doubtf("the tree from %s and the logs does not match the digest of txn %v; try another server's directory", r.snapshot.Path, r.checked)
	case r.checked == 0 && r.more && r.snapshot.Zxid != 0 && !passedNext:
		return doubtf("no digest shows that %s holds nothing from after %v", r.snapshot.Path, r.last)
	case r.jumped && passedNext:
		return doubtf("no digest shows that the logs after %s lead to %v across a change of leader", r.snapshot.Path, r.last)
	}
	return nil
}

// checkCommitted replays on into the next epoch, whose digests fit only if its
// leader had exactly the txns that the logs have. next may be that leader's snapshot.
func (r *rewind) checkCommitted(next store.File) error {
	target := r.last
	for t, err := range r.files.After(target) {
		if isDamage(err) {
			break
		} else if err != nil {
			return err
		}
		if r.apply(t); r.checked.Epoch() > target.Epoch() {
			break
		}
	}
	if r.checked.Epoch() > target.Epoch() && r.matches {
		return nil
	}
	return doubtf("nothing shows that the logs lead from %v to %s, so they may lack txns or hold some that were never committed; "+
		"try another server's directory", target, next.Path)
}
