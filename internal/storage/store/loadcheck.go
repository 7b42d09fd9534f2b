package store

import "github.com/zooid/zooid/internal/protocol/txn"

// checkProgress compares the replayed history with the progress file, which
// records how far the history had got. It returns a DamageError if txns are
// missing or different. It merges what the file knows into r.Progress.
//
// Apache and older releases of zooid change the other files without updating
// the progress file. So a difference is tolerated if such a server could have
// caused it by running on this directory. Any other difference is damage.
func (r *replay) checkProgress(recorded *Progress) error {
	// If an epoch file is unreadable, assume that its epoch has not advanced. Do
	// not return the error here, because the caller of Store.Epochs reports it.
	accepted, current, unreadable := r.dir.epochs()
	p := &r.Progress
	defer func() {
		p.Committed = max(p.Committed, p.Lineage.Inherited())
		// A server that has no epoch files, and never had any, has always been
		// standalone. Everything in its log counts as committed.
		if unreadable == nil && accepted < 0 && current < 0 && (recorded == nil || recorded.Accepted < 0) && r.Last.Counter() != 0 {
			p.Committed = r.Last
		}
	}()
	if recorded == nil {
		return nil
	}
	// The logs must normally hold every txn that the progress file recorded. But
	// if an epoch file has advanced since that file was written, a later leader
	// may have truncated uncommitted txns. Then require only the committed ones.
	needed := recorded.Lineage
	if unreadable == nil && (accepted > recorded.Accepted || current > recorded.Current) {
		needed = needed.UpTo(recorded.Committed)
	}
	epoch, contradicts := needed.Contradicts(p.Lineage)
	if (contradicts || r.Last < needed.Last()) && p.NewestTime > recorded.NewestTime {
		// The logs have txns with later timestamps than any that the progress file
		// records. So another history was written here after the progress file, and
		// that file is obsolete.
		return nil
	}
	if contradicts {
		return damagef(r.dir.progressFile(), 0, "the logs in %s are not those that this server wrote in epoch %d", r.dir.logDir, epoch)
	}
	if missing, found := firstMissing(needed, p.Lineage); found {
		return damagef(r.dir.progressFile(), 0, "this server had stored txn %v, which the snapshots and logs lack: they end at %v; "+
			"check that %s is mounted and whole", missing, r.Last, r.dir.logDir)
	}
	r.Recorded = recorded
	p.NewestTime = max(p.NewestTime, recorded.NewestTime)
	lineage, joined := recorded.Lineage.Then(p.Lineage)
	p.Lineage = lineage
	if joined || r.Snapshot <= recorded.Committed {
		p.Committed = recorded.Committed
	}
	p.Rescued = recorded.Rescued && r.Last == recorded.Lineage.Last()
	p.Conflict = recorded.Conflict && current <= recorded.Current
	p.WroteStandalone = p.Conflict && recorded.WroteStandalone
	p.SyncUnfinished = recorded.SyncUnfinished && current == recorded.Current
	return nil
}

// firstMissing compares the summaries of two histories, and reports whether
// `found` lacks a txn that `needed` has. If so, it takes the first epoch in
// which txns are missing, and returns the last zxid that `needed` has in that
// epoch.
func firstMissing(needed, found txn.Lineage) (txn.Zxid, bool) {
	for _, span := range needed.Spans {
		if found.Lacks(span.Last) {
			return span.Last, true
		}
	}
	return needed.Last(), found.Last() < needed.Last()
}

// checkDigest fails if the tree did not match the last digest that was
// compared. An earlier mismatch is tolerated, because a later match shows that
// the tree is right again.
func (r *replay) checkDigest() error {
	if !r.opts.Digests || r.differsAt == 0 || !r.sink.DigestIsPortable() {
		return nil
	}
	return damagef(r.snapshot, 0, "this snapshot and the logs after it give a tree that does not match the digest of txn %v, "+
		"so txns are missing or wrong (zookeeper.digest.enabled=false skips this check)", r.differsAt)
}
