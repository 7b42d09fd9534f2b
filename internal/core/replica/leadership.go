package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/session"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A leadership is the work that only the leader does, and lasts for as long as this server
// serves as that leader. It turns requests into txns, expires sessions, and deletes empty
// containers and expired TTL nodes.
type leadership struct {
	*Replica
	preparer *prepare.Preparer
	sessions *session.Tracker
	// expired lists the sessions that have timed out, and are to be closed from the time nextExpiry.
	expired    []int64
	nextExpiry time.Duration
	// nextReap is when the next search for containers and TTL nodes to delete begins. The present
	// search has toSearch nodes left to look at, and may still delete toReap of them.
	nextReap         time.Duration
	toSearch, toReap int
	// proposedLimits are the operator's limits as they will be once all proposals have committed.
	proposedLimits []limit.Rule
}

func newLeadership(r *Replica) *leadership {
	t := r.history.Tree()
	l := &leadership{
		Replica: r,
		preparer: prepare.New(t, prepare.Options{
			Policy: &r.policy, ExtendedTypes: r.cfg.ExtendedTypes, Digests: r.cfg.TreeDigest, MaxTxn: r.maxTxn(),
			EnforceQuota: r.cfg.EnforceQuota, Warn: r.warn, OverQuota: r.noteOverQuota,
			MemoryLimit: r.cfg.MemoryLimit, OverMemory: func() { r.stats.OverMemory++ }, Keeper: r.cfg.Keeper,
		}),
		sessions:       session.NewTracker(r.cfg.TickTime),
		nextReap:       r.clock.Awake + r.cfg.ContainerCheckInterval,
		proposedLimits: r.limits,
	}
	// Every session gets a full timeout from now. An Apache server needs no lease from its
	// leader, and goes on answering its clients for syncLimit after it is cut off. So if one may
	// be in the ensemble, the timeouts start that much later.
	from := r.clock.Awake
	if r.term.ApacheMembers {
		from += r.syncLimit()
	}
	for id, timeoutMs := range t.Sessions() {
		l.sessions.Add(id, millis(timeoutMs), session.NoOwner, from)
	}
	return l
}

// propose proposes the txn that the callback `build` returns. It does nothing if the leader is
// stepping down.
func (l *leadership) propose(build func(prepare.Stamp) []byte) {
	if z, ok := l.node.NextZxid(); ok {
		l.node.Propose(build(prepare.Stamp{Zxid: z, Time: l.clock.UnixMs}))
	}
}

// prepare turns a request from a client of the given server into exactly one txn, and proposes
// it. A request that is refused becomes an error txn, so that its answer keeps its place in
// the order.
func (l *leadership) prepare(server int64, req *wire.Request) {
	l.propose(func(at prepare.Stamp) []byte {
		l.noteAuthor(req, at.Zxid)
		state := wire.OK
		switch req.Op {
		case wire.OpCreateSession:
			if r := wire.NewReader(req.Body); len(req.Body) >= 4 {
				l.sessions.Add(req.Session, millis(r.Int()), server, l.clock.Awake)
			}
		case wire.OpCloseSession:
			l.sessions.Remove(req.Session)
		default:
			state = l.sessions.Check(req.Session, server)
			// The leader does not track local sessions, so they look expired. Their writes are let
			// through if they come from the server that made the session, whose id is the top byte
			// of the session's id.
			local := l.cfg.Sessions.Local && req.Local && byte(req.Session>>56) == byte(server)
			if state == wire.SessionExpired && local && !wire.CreatesEphemeral(req.Op, req.Body) {
				state = wire.OK
			}
		}
		if req.Op == wire.OpReconfig && l.cfg.Reconfig.Enabled && wire.DialectOf(req.Op, req.Body) == wire.Apache {
			return l.reconfig(at, req, state)
		}
		return l.preparer.Request(at, req, state)
	})
}

// resume moves a session to the given server, and logs the move as a txn. When a server
// applies that txn, it closes the session's older connection, which could otherwise send
// its unanswered writes again after an election.
func (l *leadership) resume(server, id int64, timeoutMs int32) bool {
	alive := l.sessions.Resume(id, millis(timeoutMs), server, l.clock.Awake)
	if alive && len(l.cfg.Members) > 0 {
		l.propose(func(at prepare.Stamp) []byte { return l.preparer.Resume(at, id) })
	}
	return alive
}

// tick expires sessions and, now and then, deletes the containers and TTL nodes that are due.
func (l *leadership) tick() {
	now := l.clock.Awake
	l.hub.Touched(func(id int64, timeoutMs int32) { l.sessions.Touch(id, millis(timeoutMs), l.cfg.ID, now) })
	// If the lease has run out, no quorum has answered for a while, and this leader may be cut
	// off. It would then not hear of the live clients on other servers, so it must expire no
	// session.
	if !l.hub.Leased(l.clock.Now) {
		return
	}
	l.expire(now)
	l.reap(now)
}

// expire closes the sessions that have timed out. If that is much work, it closes only some of them
// now, and then pauses, so that the clients' writes get at least half of the time.
func (l *leadership) expire(now time.Duration) {
	if now < l.nextExpiry {
		return
	}
	if len(l.expired) == 0 {
		l.expired = l.sessions.Expired(now, l.node.Reported)
	}
	for work := time.Duration(0); len(l.expired) > 0 && now >= l.nextExpiry; l.expired = l.expired[1:] {
		id := l.expired[0]
		if !l.sessions.StillExpired(id, now, l.node.Reported) {
			continue
		}
		if work += conn.CloseWork(l.history.Tree(), id); work > 10*l.env.Limits.Clients.Slice {
			l.nextExpiry = now + 2*work
		}
		l.stats.ExpiredSessions++
		l.prepare(l.cfg.ID, &wire.Request{Session: id, Op: wire.OpCloseSession})
	}
}

// reap takes one step in the search for containers and TTL nodes that are due, and deletes them.
func (l *leadership) reap(now time.Duration) {
	const searchedAtOnce, reapedAtOnce = 4096, 256
	if interval := l.cfg.ContainerCheckInterval; now >= l.nextReap {
		l.nextReap, l.toSearch = now+interval, l.history.Tree().ReapableCount()
		l.toReap = max(1, int(float64(l.cfg.ContainerMaxPerMinute)*interval.Minutes()))
	}
	paths, seen := l.preparer.DueForDeletion(l.clock.UnixMs, l.cfg.ContainerMaxNeverUsed, min(l.toSearch, searchedAtOnce), min(l.toReap, reapedAtOnce))
	l.toSearch, l.toReap = l.toSearch-seen, l.toReap-len(paths)
	for _, path := range paths {
		l.propose(func(at prepare.Stamp) []byte { return l.preparer.Reap(at, path) })
	}
}
