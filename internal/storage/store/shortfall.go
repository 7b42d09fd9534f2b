package store

import "github.com/zooid/zooid/internal/protocol/txn"

// checkProgress holds the replayed history against the record of how far the
// server had got, and leaves in r.Progress what the two together show.
//
// Apache and older releases of zooid leave the record as it is while they change
// the other files. So it is believed only as far as their work cannot explain the difference.
func (r *replay) checkProgress(recorded *Progress) error {
	// An epoch file that cannot be read counts as changed. Its reader reports the damage.
	accepted, current, unreadable := r.dir.epochs()
	p := &r.Progress
	defer func() {
		p.Committed = max(p.Committed, p.Lineage.Inherited())
		// A server that has always stood alone has answered for its whole log.
		if unreadable == nil && accepted < 0 && current < 0 && (recorded == nil || recorded.Accepted < 0) && r.Last.Counter() != 0 {
			p.Committed = r.Last
		}
	}()
	if recorded == nil {
		return nil
	}
	// A leader of a later epoch may have cut off what had not committed.
	needed := recorded.Lineage
	if unreadable == nil && (accepted > recorded.Accepted || current > recorded.Current) {
		needed = needed.UpTo(recorded.Committed)
	}
	epoch, contradicts := needed.Contradicts(p.Lineage)
	if (contradicts || r.Last < needed.Last()) && p.NewestTime > recorded.NewestTime {
		// Another history has been written here since, so the record is about nothing.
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
	var joined bool
	if p.Lineage, joined = recorded.Lineage.Then(p.Lineage); joined || r.Snapshot <= recorded.Committed {
		p.Committed = recorded.Committed
	}
	p.Rescued, p.Conflict = recorded.Rescued && r.Last == recorded.Lineage.Last(), recorded.Conflict && current <= recorded.Current
	p.WroteStandalone, p.SyncUnfinished = p.Conflict && recorded.WroteStandalone, recorded.SyncUnfinished && current == recorded.Current
	return nil
}

// firstMissing returns the first end of an epoch that needed has and found lacks.
func firstMissing(needed, found txn.Lineage) (txn.Zxid, bool) {
	for _, span := range needed.Spans {
		if found.Lacks(span.Last) {
			return span.Last, true
		}
	}
	return needed.Last(), found.Last() < needed.Last()
}

// checkDigest fails if the tree differs from the one that the last txn with a
// digest describes. An earlier mismatch that has passed does not show in the tree.
func (r *replay) checkDigest() error {
	if !r.opts.Digests || r.differsAt == 0 || !r.sink.DigestIsPortable() {
		return nil
	}
	return damagef(r.snapshot, 0, "this snapshot and the logs after it give a tree that does not match the digest of txn %v, "+
		"so txns are missing or wrong (zookeeper.digest.enabled=false skips this check)", r.differsAt)
}
