package store

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A replay feeds a snapshot and the logs to a Sink, which rebuilds the tree. It
// changes no file.
type replay struct {
	Loaded
	opts Options
	dir  directory
	sink Sink

	snapshot string            // the path of the snapshot that was loaded
	skipped  []skippedSnapshot // newer snapshots that did not load, newest first
	history  *historyReader

	// exactFrom is the first zxid whose digest can be checked. Apache's snapshots
	// are fuzzy, so before that zxid the tree may already contain later changes.
	exactFrom  txn.Zxid
	mismatches int
	// differsAt is 0 unless the most recent comparison of the tree with a stored
	// digest failed. Then it is the zxid at which that comparison was made.
	differsAt txn.Zxid
	// covered means that the replay has reached the zxid of the newest snapshot
	// that was skipped as damaged, or that no snapshot was skipped.
	covered bool
	// unproven means that the logs changed epoch on the way to the newest skipped
	// snapshot, and no digest has matched since. The logs may then lack txns, or
	// hold txns that a leader later discarded.
	unproven bool
}

// A skippedSnapshot is a snapshot that was too damaged to load.
type skippedSnapshot struct {
	entry
	damage *DamageError
}

// run replays the whole history, and checks it against the digests and against
// the progress file, which records how far the history had got.
func (r *replay) run() error {
	recorded, err := r.readProgressFile()
	if err == nil {
		err = r.feed()
	}
	if err == nil {
		err = r.checkProgress(recorded)
	}
	if err == nil {
		err = r.checkDigest()
	}
	return err
}

// readProgressFile returns the server's record of how far its history had got,
// or nil if an Install is replacing that history. Call it before reading the
// logs: a running server keeps appending, so a progress file read later could
// be ahead of the logs that were read.
func (r *replay) readProgressFile() (*Progress, error) {
	if pending, err := r.dir.pendingInstall(); err != nil || pending != nil {
		return nil, err
	}
	return r.dir.readProgress()
}

func (r *replay) feed() error {
	if err := r.loadSnapshot(); err != nil {
		return err
	}
	if r.NoSnapshot && len(r.skipped) > 0 {
		return r.withOnlyBadSnapshots()
	}
	if err := r.applyLogs(); err != nil {
		return err
	}
	if r.NoSnapshot && !r.Empty && !r.opts.TrustEmpty {
		return r.missingSnapshot()
	}
	return r.checkFallback()
}

func (r *replay) missingSnapshot() *DamageError {
	return damagef(r.history.logs[0].path, 0, "there are logs but no snapshot in %s; "+
		"if ZooKeeper 3.4 wrote them, set zookeeper.snapshot.trust.empty=true for one start", r.dir.snapDir)
}

// withOnlyBadSnapshots handles a directory in which no snapshot loads. That is
// damage, with one exception: a partial snapshot.0 with no logged txns counts
// as an empty history, because Apache leaves such a file if it dies during its
// first snapshot.
func (r *replay) withOnlyBadSnapshots() error {
	newest := r.skipped[0]
	if newest.zxid != 0 {
		return newest.damage
	}
	whole, err := r.dir.looksWhole(newest.path)
	if err == nil {
		err = r.applyLogs()
	}
	if err == nil && (whole || !r.Empty) {
		return newest.damage
	}
	return err
}

// loadSnapshot starts the sink from the newest snapshot that loads. If none
// does, it starts the sink with a fresh tree.
func (r *replay) loadSnapshot() error {
	pending, err := r.dir.pendingInstall()
	if err != nil {
		return err
	}
	var snaps []entry
	if pending != nil {
		snaps = []entry{pending.entry}
	} else if snaps, err = r.dir.snapshots(); err != nil {
		return err
	}
	for _, e := range slices.Backward(snaps) {
		err := r.trySnapshot(e)
		damage := asDamage(err)
		if damage == nil {
			return err
		}
		r.skipped = append(r.skipped, skippedSnapshot{e, damage})
	}
	r.NoSnapshot = true
	return r.sink.Begin(0, nil)
}

func (r *replay) trySnapshot(e entry) error {
	stamp, err := r.dir.readSnapshot(e, r.sink)
	if err != nil {
		return err
	}
	r.snapshot, r.Snapshot, r.Last, r.exactFrom = e.path, e.zxid, e.zxid, stamp.Zxid
	if stamp.Zxid == e.zxid && e.zxid != 0 {
		r.compare(stamp.Digest)
	}
	return nil
}

func (d directory) readSnapshot(e entry, sink Sink) (Stamp, error) {
	body, err := d.openSnapshot(e.path)
	if err != nil {
		return Stamp{}, err
	}
	defer body.Close()
	err = sink.Begin(e.zxid, body)
	if err == nil {
		// Read once more, so that the checksums are verified even if the sink
		// stopped at the body's last byte.
		if n, _ := body.Read(make([]byte, 1)); n > 0 {
			err = errors.New("bytes follow the end of the tree")
		}
	}
	if body.err != nil && !errors.Is(body.err, io.EOF) {
		return Stamp{}, body.err
	}
	if err != nil {
		return Stamp{}, damagef(e.path, body.offset, "%v", err)
	}
	return Stamp{body.digestZxid, body.digest}, nil
}

// applyLogs applies the txns that follow the snapshot. It lists the logs
// itself, because a running server may have added a log while the snapshot was
// loading.
func (r *replay) applyLogs() error {
	logs, err := r.dir.logs()
	if err != nil {
		return err
	}
	if pending, err := r.dir.pendingInstall(); err != nil {
		return err
	} else if pending != nil {
		logs = nil
	}
	r.history = r.dir.historyAfter(logs, r.Snapshot)
	defer r.history.close()
	r.Progress.Lineage = txn.LineageAt(r.Snapshot)
	r.covered = len(r.skipped) == 0 || r.skipped[0].zxid == r.Snapshot
	var t txn.Txn
	for {
		payload, err := r.history.next()
		if errors.Is(err, io.EOF) {
			r.Empty = r.NoSnapshot && r.LogTxns == 0
			return nil
		}
		if err != nil {
			return err
		}
		if err := r.history.decode(&t, payload); err != nil {
			return err
		}
		r.Progress.Lineage.Extend(payload)
		r.Progress.NewestTime = max(r.Progress.NewestTime, t.Time)
		r.apply(&t)
		r.LogBytes += recordOverhead + int64(len(payload))
	}
}

func (r *replay) apply(t *txn.Txn) {
	if !r.covered {
		label := r.skipped[0].zxid
		r.covered = t.Zxid == label || t.Zxid > label && label.Counter() == 0
		// A change of epoch may hide missing txns, unless it is the step from zxid
		// 0 into epoch 1: an ensemble has no txns before its first epoch.
		r.unproven = r.unproven || t.Zxid != r.Last+1 && (r.Last != 0 || t.Zxid.Epoch() > 1)
	}
	r.Last = t.Zxid
	r.LogTxns++
	digest, check := t.Digest, t.HasDigest && t.Zxid >= r.exactFrom
	r.sink.Apply(t)
	if check {
		r.compare(digest)
	}
}

func (r *replay) compare(digest uint64) {
	if !r.opts.Digests && len(r.skipped) == 0 {
		return
	}
	if r.sink.Digest() == digest {
		r.unproven, r.differsAt = false, 0
		return
	}
	r.differsAt = r.Last
	r.mismatches++
	if r.opts.Digests {
		r.DigestMismatches++
	}
}

// checkFallback applies when the replay skipped a damaged snapshot and used an
// older one. It fails unless the older snapshot and the logs safely make up for
// the damaged one. Apache's logs from before a snapshot may hold txns that a
// leader later discarded. Only a digest can reveal that such txns were
// replayed.
func (r *replay) checkFallback() error {
	var why string
	switch {
	case len(r.skipped) == 0:
		return nil
	case !r.covered:
		why = "do not reach it"
	case r.mismatches > 0:
		why = "do not match their digests"
	case r.unproven:
		why = "have no digest to prove that they lead to it"
	default:
		return nil
	}
	damage := *r.skipped[0].damage
	damage.Reason += fmt.Sprintf(", and the logs after %s %s", r.snapshot, why)
	return &damage
}
