package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/session"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An office is the work of one leader's term: it turns requests into txns,
// expires sessions and reaps containers and TTL nodes.
type office struct {
	*Replica
	preparer *prepare.Preparer
	sessions *session.Tracker
	nextReap time.Duration
}

func newOffice(r *Replica) *office {
	t := r.history.Tree()
	o := &office{
		Replica: r,
		preparer: prepare.New(t, prepare.Options{
			Policy: &r.policy, ExtendedTypes: r.cfg.ExtendedTypes, Digests: r.cfg.TreeDigest, MaxTxn: r.maxTxn(),
			EnforceQuota: r.cfg.EnforceQuota, Warn: r.warn, OverQuota: r.noteOverQuota,
		}),
		sessions: session.NewTracker(r.cfg.TickTime),
		nextReap: r.clock.Awake + r.cfg.ContainerCheckInterval,
	}
	// An Apache server that is cut off goes on answering its clients for this long.
	from := r.clock.Awake
	if r.term.ApacheMembers {
		from += r.syncLimit()
	}
	for id, timeoutMs := range t.Sessions() {
		o.sessions.Add(id, millis(timeoutMs), session.NoOwner, from)
	}
	return o
}

// warn logs each message at most once in warnEvery.
func (r *Replica) warn(message string, attrs ...any) {
	const warnEvery = 10 * time.Second
	if now := r.clock.Now; now >= r.nextWarning[message] {
		r.nextWarning[message] = now + warnEvery
		r.env.Log.Warn(message, attrs...)
	}
}

// propose proposes the txn that build makes, unless the leader is handing over.
func (o *office) propose(build func(prepare.Stamp) []byte) {
	if z, ok := o.node.NextZxid(); ok {
		o.node.Propose(build(prepare.Stamp{Zxid: z, Time: o.clock.UnixMs}))
	}
}

func (o *office) prepare(server int64, req *wire.Request) {
	o.propose(func(at prepare.Stamp) []byte {
		state := wire.OK
		switch req.Op {
		case wire.OpCreateSession:
			if r := wire.NewReader(req.Body); len(req.Body) >= 4 {
				o.sessions.Add(req.Session, millis(r.Int()), server, o.clock.Awake)
			}
		case wire.OpCloseSession:
			o.sessions.Remove(req.Session)
		default:
			state = o.sessions.Check(req.Session, server)
			// A session's id begins with that of the server that made it.
			local := o.cfg.Sessions.Local && req.Local && byte(req.Session>>56) == byte(server)
			if state == wire.SessionExpired && local && !wire.CreatesEphemeral(req.Op, req.Body) {
				state = wire.OK
			}
		}
		if req.Op == wire.OpReconfig && o.cfg.Reconfig.Enabled && wire.WellFormed(req.Op, req.Body) {
			return o.reconfig(at, req, state)
		}
		return o.preparer.Request(at, req, state)
	})
}

// resume logs the move. Every server then closes the session's older connection,
// which could otherwise send its writes again after an election.
func (o *office) resume(server, id int64, timeoutMs int32) bool {
	alive := o.sessions.Resume(id, millis(timeoutMs), server, o.clock.Awake)
	if alive && len(o.cfg.Members) > 0 {
		o.propose(func(at prepare.Stamp) []byte { return o.preparer.Resume(at, id) })
	}
	return alive
}

func (o *office) tick() {
	now := o.clock.Awake
	o.hub.Touched(func(id int64, timeoutMs int32) { o.sessions.Touch(id, millis(timeoutMs), o.cfg.ID, now) })
	// A leader that cannot hear a quorum knows nothing about the others' clients.
	if !o.hub.Leased(o.clock.Now) {
		return
	}
	for _, id := range o.sessions.Expired(now, o.node.Reported) {
		o.stats.ExpiredSessions++
		o.prepare(o.cfg.ID, &wire.Request{Session: id, Op: wire.OpCloseSession})
	}
	if now < o.nextReap {
		return
	}
	interval := o.cfg.ContainerCheckInterval
	o.nextReap = now + interval
	limit := max(1, int(float64(o.cfg.ContainerMaxPerMinute)*interval.Minutes()))
	for _, path := range o.preparer.Abandoned(o.clock.UnixMs, o.cfg.ContainerMaxNeverUsed, limit) {
		o.propose(func(at prepare.Stamp) []byte { return o.preparer.Reap(at, path) })
	}
}
