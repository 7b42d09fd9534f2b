package history

import (
	"errors"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// Integrity keeps track of whether the history can be trusted, and keeps that knowledge
// through a restart in two files. The progress file records how far the log has got, and the
// distrust marker says that the data must not be used. It implements zab.Integrity.
type Integrity struct {
	h *History
	// lost means that the data must not be used until a leader has replaced it.
	lost bool
	// damage is why the data is lost. It is nil if there never was any data.
	damage error
	// notLoaded means that the files did not load or are missing, so the tree in memory does not
	// reflect them. Those files are left as they are until a leader sends this server its
	// history.
	notLoaded bool
	// borrowed means that this is a standalone server running on a member's data directory.
	borrowed bool
	known    knowledge
}

// Trust returns how far the history can be relied on.
func (i *Integrity) Trust() profile.Trust {
	h := i.h
	switch {
	case i.known.conflict && h.opts.Member:
		return profile.Conflicting
	case i.lost && i.damage == nil:
		return profile.Blank
	case i.lost:
		return profile.Damaged
	case h.Log.Last() == 0 && h.Epochs.current <= 0 && h.opts.Member:
		return profile.Empty
	}
	return profile.Trusted
}

// Profile returns the summary of the history that this server sends to its peers. It
// shares memory with the History, so it is valid only until the next Append.
func (i *Integrity) Profile() profile.Profile {
	k := &i.known
	return profile.Profile{
		Trust: i.Trust(), Epoch: i.h.Epochs.Current(), Lineage: k.lineage, Committed: k.committed,
		Rescued: k.rescued, WroteStandalone: k.wroteStandalone,
	}
}

// Lost reports whether the data is unusable, so that the server needs a leader's snapshot.
func (i *Integrity) Lost() bool { return i.lost }

// Damage returns why the data is unusable. It is nil if the data is fine, or if there
// never was any.
func (i *Integrity) Damage() error { return i.damage }

// Committed returns the latest txn that is known to have committed, or 0.
func (i *Integrity) Committed() txn.Zxid { return i.known.committed }

// noteCommitted records that the txns up to z have committed. A zxid with counter 0 is
// ignored: it names the start of an epoch and not a txn, so no leader can be required to have it.
func (i *Integrity) noteCommitted(z txn.Zxid) {
	z = min(z, i.h.tree.Zxid())
	if z > i.known.committed && z.Counter() != 0 {
		i.known.committed = z
	}
}

func (i *Integrity) noteAppended(payload []byte) {
	k := &i.known
	if i.borrowed && !k.wroteStandalone {
		// The ensemble gives these same zxids to other txns. So from now on this history must not
		// win an election while another voter has data. Nor may it be taken for a prefix of the
		// ensemble's history.
		k.wroteStandalone = true
		i.MarkConflict()
	}
	k.lineage.Extend(payload)
	k.newestTime = max(k.newestTime, txn.TimeOf(payload))
}

// Distrust declares the data wrong. It counts as lost until a leader has replaced it.
//
// Unlike a damaged file, a wrong tree loads without an error. So a file (the distrust marker)
// is left on the disk to say that the data is wrong. Otherwise a restarted server could be
// elected, and pass the wrong tree on.
func (i *Integrity) Distrust(cause error) {
	i.distrustInMemory(cause)
	i.queueMarker()
}

func (i *Integrity) distrustInMemory(cause error) {
	i.lost, i.damage, i.h.provisional = true, cause, true
	i.h.opts.Logger.Error("the data is damaged; this server votes again once a leader has synced it", "error", cause, "event", "damage")
}

// tolerate reports whether the server can go on after err. It can if err reports
// damage that a leader can repair. In that case, the data counts as lost from now on.
func (i *Integrity) tolerate(err error) bool {
	if damage := new(store.DamageError); !i.h.opts.Member || !errors.As(err, &damage) {
		return false
	}
	i.distrustInMemory(err)
	i.notLoaded = true
	return true
}

// MarkConflict durably records that this history conflicts with the ensemble's. It also
// cancels a zooid rescue that no quorum has adopted yet. This history would otherwise overrule
// the working quorum's at the next election.
func (i *Integrity) MarkConflict() {
	i.known.conflict, i.known.rescued = true, false
	i.h.writer.enqueue(&job{progress: writeAndSync, done: func() {}})
}

// Confirm records that the ensemble shares this history, which ends a conflict, or completes a
// zooid rescue. A leader calls it once a quorum has adopted its history, and a follower once
// it has synchronized with a leader.
func (i *Integrity) Confirm() {
	if k := &i.known; k.conflict || k.rescued {
		k.conflict, k.rescued, k.wroteStandalone = false, false, false
		i.h.writer.enqueue(&job{progress: writeAndSync, done: func() {}})
	}
}
