package replica

import (
	"strconv"
	"time"

	"github.com/zooid/zooid/internal/core/slow"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// explain says what became of the time since a request was sent to the leader. The txn x is its
// outcome, or nil for a sync request.
func (r *Replica) explain(x *txn.Txn, took time.Duration) (p slow.Phases) {
	if d := r.node.Delay(); x != nil && x.Zxid > d.After && x.Zxid <= d.Through {
		between := func(from, to int64) time.Duration { return max(0, time.Duration(to-from)*time.Millisecond) }
		p.Disk = min(took, between(x.Time, d.DurableAt))
		p.Quorum = min(took-p.Disk, between(max(x.Time, d.DurableAt), d.CommittedAt))
		p.Follower, p.Followed = d.Follower, p.Quorum > 0
	}
	switch rest := took - p.Disk - p.Quorum; {
	case !r.term.Leading:
		p.Leader = rest
	case x == nil && len(r.cfg.Members) > 0:
		p.Quorum = rest // A sync request waits for a heartbeat.
	default:
		p.Queue = rest
	}
	return p
}

// logSlow logs the slowest request since the last such line.
func (r *Replica) logSlow() {
	const logEvery = 5 * time.Second
	if r.clock.Now < r.nextSlowLog {
		return
	}
	worst, count := r.hub.Slow().TakeWorst()
	if count == 0 {
		return
	}
	r.nextSlowLog = r.clock.Now + logEvery
	attrs := []any{
		"took", worst.Took.Round(time.Millisecond), "op", worst.Op.Name(), "path", worst.Path,
		"session", "0x" + strconv.FormatUint(uint64(worst.Session), 16), "client", worst.Addr.String(), "user", worst.User,
	}
	for _, phase := range []struct {
		name string
		took time.Duration
	}{{"queue", worst.Queue}, {"noQuorum", worst.NoQuorum}, {"leader", worst.Leader}, {"disk", worst.Disk}, {"quorum", worst.Quorum}, {"unread", worst.Client}} {
		if phase.took >= time.Millisecond {
			attrs = append(attrs, phase.name, phase.took.Round(time.Millisecond))
		}
	}
	if worst.Followed {
		attrs = append(attrs, "follower", worst.Follower)
	}
	r.env.Log.Info("a request was slow", append(attrs, "othersNotLogged", count-1)...)
}
