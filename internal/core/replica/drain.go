package replica

import (
	"errors"
	"time"
)

// A drain is the gradual closing of all client connections, before maintenance.
type drain struct {
	began, length time.Duration
	// sessions is how many were connected when it began.
	sessions int
}

// Drain makes the server refuse new clients, and close the connections that it has, evenly over the
// given time. That lasts until EndDrain or a restart.
func (r *Replica) Drain(over time.Duration) error {
	if members, _ := r.node.Membership(); len(members.Members) < 2 {
		return errors.New("a lone server's clients have nowhere else to go")
	}
	r.drain = &drain{began: r.clock.Awake, length: over, sessions: r.hub.Status().Sessions}
	return nil
}

// EndDrain makes the server accept clients again.
func (r *Replica) EndDrain() { r.drain = nil }

// Draining reports whether Drain is in effect.
func (r *Replica) Draining() bool { return r.drain != nil }

func (r *Replica) tickDrain() {
	// Without a lease the other servers may not be serving either, and no reply could be sent.
	d := r.drain
	if d == nil || !r.hub.Leased(r.clock.Now) {
		return
	}
	keep := 0
	if left := d.began + d.length - r.clock.Awake; left > 0 {
		keep = int(float64(d.sessions) * float64(left) / float64(d.length))
	}
	r.hub.Shed(keep)
}

// TransferLeadership begins to make another server the leader.
func (r *Replica) TransferLeadership(to int64) error { return r.node.TransferLeadership(to) }
