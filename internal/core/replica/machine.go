package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// machine is a Replica as Zab sees it.
type machine Replica

// Serve decides the fate of the connections that were kept through the election.
func (m *machine) Serve(term zab.Term) {
	r := (*Replica)(m)
	r.setReadOnly(false)
	before := r.term
	r.term, r.serving = term, true
	if len(r.cfg.Members) > 0 {
		members, _ := r.node.Membership()
		r.treeLock.Lock()
		r.history.Tree().SetConfig([]byte(members.Text()), members.Version, r.clock.UnixMs)
		r.treeLock.Unlock()
	}
	if term.Leading {
		r.office = newOffice(r)
	}

	// An Apache leader logs no resumes. If one may have led since, a session may
	// have moved unseen, and its old writes must not come back.
	apacheBetween := term.ApacheVoters && term.Epoch > before.Epoch+1
	if !term.Extended || apacheBetween || !r.takesClients() {
		r.hub.CloseAll()
		return
	}
	for _, c := range r.hub.Conns() {
		// In a later epoch, a write that has not been answered by now can never
		// commit. In the same one, it may still be on its way.
		if term.Epoch == before.Epoch && c.InFlight() {
			c.Close()
			continue
		}
		c.Rewind()
		r.Forward(c)
	}
}

func (m *machine) Halt() {
	m.serving, m.office, m.halted = false, nil, m.clock.Now
	m.hub.EndLease(m.clock.Now)
	for _, c := range m.hub.Conns() {
		if !m.term.Extended || c.Resuming() {
			c.Close()
		}
	}
}

func (m *machine) Lease(until time.Duration) {
	(*Replica)(m).setReadOnly(false)
	m.hub.Lease(until, m.clock.Now)
}

func (m *machine) Touched(visit func(session int64, timeoutMs int32)) { m.hub.Touched(visit) }

func (m *machine) Reconfigured(self quorum.Member) { m.env.Reconfigured(self) }

func (m *machine) Prepare(server int64, req *wire.Request) { m.office.prepare(server, req) }

func (m *machine) Resume(server, session int64, timeoutMs int32) bool {
	return m.office.resume(server, session, timeoutMs)
}

func (m *machine) Touch(server, session int64, timeoutMs int32) {
	m.office.sessions.Touch(session, millis(timeoutMs), server, m.clock.Awake)
}

func (m *machine) Lost(server int64, until time.Duration) { m.office.sessions.Excuse(server, until) }

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
