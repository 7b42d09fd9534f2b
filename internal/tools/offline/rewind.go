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

// maxAttempts bounds how many snapshots a load tries, because each older
// snapshot needs a longer replay of the logs.
const maxAttempts = 5

// loadDirectory builds the tree from a data directory, as it was at the point in
// history given by `to`. Replaying the logs onto a snapshot can give a tree that
// never existed. So it tries the snapshots at or before that point, newest first,
// until one gives a tree that can be shown to have existed.
func (st *State) loadDirectory(to Target) error {
	// Read this first, because a running server may commit more after its files have been listed.
	committed, unreadable := store.LastCommit(st.source.options())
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
	target, err := resolve(files, to, st.source.Archived)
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
		failures    []error
		inexactFrom store.File // the newest snapshot whose tree may never have existed
		inexactErr  error
		r           rewind
	)
	for _, snapshot := range slices.Backward(usable[max(0, len(usable)-maxAttempts):]) {
		r = rewind{files: files, builder: &st.builder, snapshot: snapshot, archived: st.source.Archived != nil,
			overBackup: st.source.overBackup, untilNext: to.Zxid == nil && !to.IsEnd()}
		err := r.exactly(target)
		if err == nil {
			for _, failure := range failures {
				st.Warnings = append(st.Warnings, "used an older snapshot: "+failure.Error())
			}
			st.Zxid = r.last
			if to.IsEnd() {
				st.warnIfShort(committed, unreadable)
			}
			return nil
		}
		if errors.As(err, new(inexactError)) && inexactErr == nil {
			inexactFrom, inexactErr = snapshot, err
		}
		failures = append(failures, err)
		if r.final {
			break
		}
	}
	if inexactErr == nil || !to.AllowInexact {
		return cmp.Or(inexactErr, errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...))
	}
	r = rewind{files: files, builder: &st.builder, snapshot: inexactFrom}
	err = r.reach(target)
	st.Zxid, st.Warnings = r.last, append(st.Warnings, inexactErr.Error())
	return err
}

// warnIfShort warns if the logs end before the last txn that their server knew to have committed. It is
// no error, because a restore is how the rest of a damaged directory is saved.
func (st *State) warnIfShort(committed txn.Zxid, unreadable error) {
	if unreadable != nil {
		st.Warnings = append(st.Warnings, "could not check that the logs are complete: "+unreadable.Error())
	} else if st.Zxid < committed {
		st.Warnings = append(st.Warnings, fmt.Sprintf("the logs end at %v, though this server had committed txn %v, so acknowledged writes are missing; "+
			"check --log-dir, or try another server's directory", st.Zxid, committed))
	}
}

// A rewind replays the logs onto one snapshot up to a target, and collects the
// evidence that the resulting tree really existed. With Apache's files, the
// result may be a tree that never existed, for two reasons. First, a snapshot
// holds parts of the txns that were applied while it was written. Second, a
// server that received its leader's snapshot keeps its older logs, which may end
// early, or end in txns that never committed.
type rewind struct {
	files    *store.Files
	builder  *history.Builder
	snapshot store.File
	// archived means that the snapshot is exact, and that every txn has committed.
	archived bool
	// overBackup means that the snapshot is not from the same place as the logs.
	overBackup bool
	// untilNext means that the target was taken to be the last txn before some other txn or a time.
	untilNext bool

	last txn.Zxid
	// exactFrom is the zxid of the newest txn whose changes are known to be in the
	// snapshot, in full or in part. Until the replay has reached that zxid, the tree
	// is a mixture of states.
	exactFrom txn.Zxid
	// checked is the zxid at which a digest was last compared with the tree, or 0
	// if none was. The field `matches` holds the result of that comparison.
	checked txn.Zxid
	matches bool
	// jumped means that the epoch has changed since a digest was last compared.
	jumped bool
	// The field `more` is true if the logs continue past the last txn that was
	// replayed.
	more bool
	// provable means that the next txn begins an epoch, and has a digest. Only that digest can show that no
	// txn is missing before it.
	provable bool
	// final means that building the tree failed, and would fail from an older snapshot
	// too.
	final bool
}

// The method `exactly` builds the tree as of the zxid `target`, and checks that
// the ensemble really had this tree. If the check fails with an inexactError,
// r.reach can still build a tree, but that tree may be wrong.
func (r *rewind) exactly(target txn.Zxid) error {
	fresh := *r
	if err := r.reach(target); err != nil {
		return err
	}
	if err := r.checkTree(); err != nil {
		return err
	}
	var next string
	switch snapshot, ok := r.snapshotAfter(r.last); {
	case ok && snapshot.Zxid.Epoch() != r.last.Epoch() && !r.archived:
		next = snapshot.Path
	case r.untilNext && r.provable:
		next = "the next epoch"
	default:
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
	// The mzxid of /zookeeper/config does not come from a txn, so reset it before
	// asking for the newest zxid.
	r.builder.Tree.ForgetMembers()
	r.last, r.exactFrom = r.snapshot.Zxid, max(stamp.Zxid, r.builder.Tree.NewestZxid())
	if stamp.Zxid != 0 && (stamp.Zxid == r.last || stamp.Zxid < r.last && stamp.Digest == r.builder.Digest()) {
		r.compare(stamp.Digest)
	}
	for t, err := range r.files.After(r.last) {
		if err != nil && (r.last != target || !isDamage(err)) {
			return fmt.Errorf("the history can be read only up to txn %v: %w", r.last, err)
		}
		r.more = err != nil || t.Zxid > target
		if r.more {
			r.provable = err == nil && t.Zxid != r.last+1 && t.HasDigest
			break
		}
		r.apply(t)
		if t.Zxid == stamp.Zxid && !t.HasDigest {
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
	// A change of epoch may hide missing txns, unless it is the step from zxid 0
	// into epoch 1: an ensemble has no txns before its first epoch.
	r.jumped = r.jumped || t.Zxid != r.last+1 && (r.last != 0 || t.Zxid.Epoch() > 1)
	r.last = t.Zxid
	r.builder.Apply(t)
	if t.HasDigest && t.Zxid >= r.exactFrom {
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

// checkTree returns an inexactError unless the evidence shows that the tree is
// exactly the state after the txn r.last.
func (r *rewind) checkTree() error {
	// A server finishes one snapshot before it begins the next. So once the replay
	// has reached the next snapshot's zxid, the tree includes every txn that the
	// starting snapshot can hold a part of.
	next, ok := r.snapshotAfter(r.snapshot.Zxid)
	passedNext := ok && next.Zxid <= r.last
	switch {
	case r.last < r.exactFrom:
		return inexactf("%s was written during writes, and holds parts of txns up to %v, after %v", r.snapshot.Path, r.exactFrom, r.last)
	case r.checked != 0 && !r.matches:
		return inexactf("the tree from %s and the logs does not match the digest of txn %v; try another server's directory", r.snapshot.Path, r.checked)
	case r.archived:
	case r.overBackup && r.files.Logs[0].Zxid > r.snapshot.Zxid+1 && (r.jumped && r.checked <= r.snapshot.Zxid || r.untilNext && r.last == r.snapshot.Zxid && !r.provable):
		return inexactf("the logs begin with %v, and no digest shows that this is the next txn after %v", r.files.Logs[0].Zxid, r.snapshot.Zxid)
	case r.checked == 0 && r.more && r.snapshot.Zxid != 0 && !passedNext:
		return inexactf("no digest shows that %s holds nothing from after %v", r.snapshot.Path, r.last)
	case r.jumped && passedNext:
		return inexactf("no digest shows that the logs after %s lead to %v across a change of leader", r.snapshot.Path, r.last)
	}
	return nil
}

// checkCommitted checks that the txns replayed so far were committed. It continues
// the replay into a later epoch, and compares the tree's digest with one that was
// logged there. They match only if that epoch's leader had exactly the txns in
// these logs. The parameter `next` names what the logs should lead to, such as the
// following snapshot, which may have come from that leader.
func (r *rewind) checkCommitted(next string) error {
	target := r.last
	for t, err := range r.files.After(target) {
		if isDamage(err) {
			break
		} else if err != nil {
			return err
		}
		r.apply(t)
		if r.checked.Epoch() > target.Epoch() {
			break
		}
	}
	if r.checked.Epoch() > target.Epoch() && r.matches {
		return nil
	}
	return inexactf("nothing shows that the logs lead from %v to %s, so they may lack txns or hold some that were never committed; "+
		"try another server's directory", target, next)
}
