// Package profile holds the summary of its history that a zooid server sends to its
// peers, and the rules by which two such summaries are compared.
//
// Zab assumes that a server never forgets what it has stored. A wiped, damaged or foreign
// data directory breaks that assumption. Profiles let servers notice, so that none of
// them gives up a committed txn, or follows the leader of another ensemble.
package profile

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Trust says how far a server's history can be relied on. At any level but Trusted, the
// server may have lost txns that it once acknowledged.
type Trust int32

// These values are sent between servers, so their order is fixed.
const (
	// Trusted means that nothing is known to be wrong with the history.
	Trusted Trust = iota
	// Empty means that the server has no data. It is new, or its disk was wiped.
	Empty
	// Blank means that the server has no data and, unlike an Empty one, may not help to start a
	// new ensemble. Either db.autocreate is off, or its first synchronization with a leader is
	// under way.
	Blank
	// Damaged means that the files do not load, or that the tree was found to be wrong.
	Damaged
	// Conflicting means that a working quorum was found to have a different history, or
	// that this member has accepted writes while it ran as a standalone server.
	Conflicting
)

// A Profile is what one server tells another about its history.
type Profile struct {
	Trust Trust
	// Epoch is the server's current epoch.
	Epoch int64
	// Lineage summarizes the txns of the history. After damage, it describes the history
	// that the server had before.
	Lineage txn.Lineage
	// Committed is the latest txn that the server knows to have committed, or 0.
	Committed txn.Zxid
	// Rescued means that an operator has run zooid rescue on this history, and that no
	// quorum has adopted it yet.
	Rescued bool
	// WroteStandalone means that the member has accepted writes as a standalone server. Those
	// writes took zxids that the ensemble gives to other txns, so a comparison of the two
	// histories by zxid (Lineage) proves nothing.
	WroteStandalone bool
}

// MayLead reports whether the state of the server's data allows the server to be a candidate.
func (p *Profile) MayLead() bool { return p.Trust == Trusted || p.Trust == Empty }

// HasNothing reports whether the server has no history and, as far as it knows, never had one.
func (p *Profile) HasNothing() bool {
	return p.Trust == Empty || p.Trust == Blank || p.Epoch <= 0 && p.Lineage.Whole && p.Lineage.Last() == 0
}

// Objection returns why the server that p describes must not replace its history with the
// leader's, or nil if it may. The parameter `established` is true if a quorum has adopted the
// leader's history.
//
// An objection alone does not prove that either server has wrong data. A candidate
// that lags also lacks committed txns, and so does a deposed leader. An objection
// is proof only if it is known that the leader still has a quorum.
func (p *Profile) Objection(leader *Profile, established bool) error {
	if (leader.Rescued || established) && leader.Lineage.Rescue > p.Epoch {
		return nil // A history chosen with zooid rescue overrules all those of earlier epochs.
	}
	if p.WroteStandalone {
		return errors.New("the member has taken writes as a standalone server")
	}
	if epoch, found := p.Lineage.Contradicts(leader.Lineage); found {
		return fmt.Errorf("the two histories have different txns in epoch %d, so they are of different ensembles", epoch)
	}
	if leader.Lineage.Lacks(p.Committed) {
		return fmt.Errorf("the leader's history lacks txn %v, which had committed", p.Committed)
	}
	// If the leader's history was restored from a backup, it could overwrite a member's own
	// data. So only a server that was itself restored, or has never been in an ensemble, may
	// follow.
	last := p.Lineage.Last()
	if member := last.Counter() != 0 || last == 0 && p.Epoch > 0; member && leader.Lineage.Whole && last < leader.Lineage.Base {
		return fmt.Errorf("the leader's history was restored, and begins at %v, after this one's end", leader.Lineage.Base)
	}
	if p.Lineage.Whole && leader.Lineage.Base < p.Lineage.Base {
		return fmt.Errorf("this data was restored or rescued as epoch %d, and the leader's history is an older one", p.Lineage.Base.Epoch())
	}
	if established && p.Epoch > leader.Epoch {
		return fmt.Errorf("the data is of epoch %d, which the ensemble has not reached: its leader is in epoch %d", p.Epoch, leader.Epoch)
	}
	// The checks above can stop finding a conflict as the leader's epoch and zxid grow,
	// though the histories still differ. So a known conflict ends only on proof that the
	// leader has this server's txns.
	if own := p.mustKeep(); p.Trust == Conflicting && !leader.Lineage.Holds(p.Lineage, own) {
		return fmt.Errorf("the leader's history is not known to hold %v", own)
	}
	return nil
}

// CannotCompare reports whether the two lineages (summaries of which txns a history holds)
// have no epoch in common, because the other lineage begins after this one ends. Nothing then
// shows whether both histories come from one ensemble.
func (p *Profile) CannotCompare(other *Profile) bool {
	last := p.Lineage.Last()
	return last.Counter() != 0 && other.Lineage.Base.Epoch() > max(last.Epoch(), p.Epoch)
}

// mustKeep returns the latest txn that a leader must have for this server to follow it.
func (p *Profile) mustKeep() txn.Zxid {
	if p.Committed != 0 {
		return p.Committed
	}
	return p.Lineage.Last()
}

// Append appends the encoded profile to b.
func (p *Profile) Append(b []byte) []byte {
	b = p.Lineage.Append(wire.AppendLong(wire.AppendInt(b, p.Trust), p.Epoch))
	return wire.AppendBool(wire.AppendBool(wire.AppendLong(b, p.Committed), p.Rescued), p.WroteStandalone)
}

// Read decodes a profile that Append has encoded. The caller must check r.Err afterwards.
func Read(r *wire.Reader) *Profile {
	return &Profile{
		Trust: Trust(r.Int()), Epoch: r.Long(), Lineage: txn.ReadLineage(r),
		Committed: txn.Zxid(r.Long()), Rescued: r.Bool(), WroteStandalone: r.Bool(),
	}
}
