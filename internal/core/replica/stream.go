package replica

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A Frontier says how far a server's committed history has come, for a stream of its txns.
type Frontier struct {
	// Applied is the last txn that is known to have committed, and Logged is the last of those that can
	// be read from the logs.
	Applied, Logged txn.Zxid
	// Reached is Applied, or the start of the present epoch if that has no txn yet.
	Reached txn.Zxid
	// Lineage describes the history up to Logged.
	Lineage txn.Lineage
	// If Confirmed is true, Applied includes every txn that had committed the time Age ago. It is false
	// under an Apache leader, which does not tell its followers how current they are.
	Confirmed bool
	Age       time.Duration
}

// Frontier returns how far the history has come. It returns false while the server has no serving
// lease, because the ensemble may then have gone on without it.
func (r *Replica) Frontier() (Frontier, bool) {
	if !r.serving || !r.hub.Leased(r.clock.Now) {
		return Frontier{}, false
	}
	f := Frontier{Applied: r.applier.Applied(), Reached: r.zxid(), Confirmed: r.term.Extended}
	// A lease runs from a heartbeat that a quorum has answered, which came after the commits before it.
	f.Age = max(0, r.leaseLength()-(r.hub.LeaseEnd()-r.clock.Now))
	f.Logged = min(f.Applied, r.history.Log.Durable())
	f.Lineage = r.history.Integrity.Profile().Lineage.UpTo(f.Logged)
	return f, true
}
