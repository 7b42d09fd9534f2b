package history

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Standing says how far a server's word about the past can be relied on.
type Trust int32

// A server of any standing but Trusted may have forgotten what it once acknowledged.
const (
	// Trusted means that nothing is known against the history.
	Trusted Trust = iota
	// Empty means that no leader has ever synced the server, or that it was wiped.
	Empty
	// Blank means that the server has no data of its own and may not help to found an
	// ensemble, because db.autocreate is off or its first sync is under way.
	Blank
	// Damaged means that the files do not load, or that the tree proved wrong.
	Damaged
	// Conflicting means that a serving quorum was found to have another history, or
	// that the member has taken writes as a standalone server.
	Conflicting
)

// A Profile is what one server tells another about its history, so that neither
// adopts or destroys the wrong one.
type Profile struct {
	Trust Trust
	// Epoch is the server's current epoch.
	Epoch int64
	// Lineage is that of the history. After damage it is that of the history that was lost.
	Lineage txn.Lineage
	// Committed is a txn that the server knows to have committed, or 0.
	Committed txn.Zxid
	// Truth means that an operator has rescued this history, and no quorum has taken it yet.
	Rescued bool
	// Strayed means that it has taken writes as a standalone server. They have zxids
	// that the ensemble gives to others, so the lineage proves nothing.
	WroteStandalone bool
}

// Standing returns this server's.
func (h *History) Trust() Trust {
	switch {
	case h.conflict && h.opts.Member:
		return Conflicting
	case h.lost && h.damage == nil:
		return Blank
	case h.lost:
		return Damaged
	case h.Last() == 0 && h.current <= 0 && h.opts.Member:
		return Empty
	}
	return Trusted
}

// Profile returns this server's. It is valid until the History changes.
func (h *History) Profile() Profile {
	return Profile{Trust: h.Trust(), Epoch: h.CurrentEpoch(), Lineage: h.lineage, Committed: h.committed, Rescued: h.truth, WroteStandalone: h.strayed}
}

// MayLead reports whether the standing allows the server to be a candidate.
func (p *Profile) MayLead() bool { return p.Trust == Trusted || p.Trust == Empty }

// HasNothing reports whether the server has no history at all, and has lost none.
func (p *Profile) HasNothing() bool {
	return p.Trust == Empty || p.Trust == Blank || p.Epoch <= 0 && p.Lineage.Whole && p.Lineage.Last() == 0
}

// Objection returns why the server must not take leader's history in place of
// its own, or nil. established says that a quorum has taken that history.
//
// A candidate that lags, or a leader that has been deposed, also lacks committed
// txns. So an objection proves an accident only if the leader still has a quorum.
func (p *Profile) Objection(leader *Profile, established bool) error {
	if (leader.Rescued || established) && leader.Lineage.Rescue > p.Epoch {
		return nil // An operator has overruled every earlier history.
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
	// Only a server that was itself restored, or has never been in an ensemble, goes along with a restore.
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
	// The signs above fade as the leader's history moves on, so only proof ends a conflict.
	if own := p.anchor(); p.Trust == Conflicting && !leader.Lineage.Holds(p.Lineage, own) {
		return fmt.Errorf("the leader's history is not known to hold %v", own)
	}
	return nil
}

// CannotCheck reports whether other's lineage begins after this history's last
// epoch, so that nothing shows whether the two are of one ensemble.
func (p *Profile) CannotCheck(other *Profile) bool {
	last := p.Lineage.Last()
	return last.Counter() != 0 && other.Lineage.Base.Epoch() > max(last.Epoch(), p.Epoch)
}

// anchor is the point of the history that a leader must have.
func (p *Profile) anchor() txn.Zxid {
	if p.Committed != 0 {
		return p.Committed
	}
	return p.Lineage.Last()
}

// Append encodes the profile.
func (p *Profile) Append(b []byte) []byte {
	b = p.Lineage.Append(wire.AppendLong(wire.AppendInt(b, p.Trust), p.Epoch))
	return wire.AppendBool(wire.AppendBool(wire.AppendLong(b, p.Committed), p.Rescued), p.WroteStandalone)
}

// ReadProfile decodes what Append wrote. A failure shows in r.
func ReadProfile(r *wire.Reader) *Profile {
	return &Profile{
		Trust: Trust(r.Int()), Epoch: r.Long(), Lineage: txn.ReadLineage(r),
		Committed: txn.Zxid(r.Long()), Rescued: r.Bool(), WroteStandalone: r.Bool(),
	}
}
