package zab

import (
	"errors"
	"log/slog"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Options configure a Node.
type Options struct {
	ID int64
	// Membership is the last membership known to have committed. It has no members for a
	// standalone server.
	Membership *quorum.Membership
	// Next is the proposed membership that was last saved, or nil.
	Next *quorum.Membership
	// Self is this server's own server.N line in the membership.
	Self quorum.Member
	// Admin says where this server's admin port is. It is only passed on to the other servers.
	Admin string
	// Keeper means that this server serves ClickHouse Keeper's dialect.
	Keeper bool
	// Memberships is nil if reconfig is off. The membership then never changes.
	Memberships MembershipStore

	Network   Network
	Log       Log
	Epochs    Epochs
	Integrity Integrity
	Transfer  Transfer
	State     StateMachine
	Service   Service
	Clock     *clock.Clock
	Logger    *slog.Logger

	// InitLimit is how long a peer may be silent during discovery and synchronization.
	InitLimit time.Duration
	// SyncLimit is how long a peer may be silent, or fall behind, during the broadcast.
	SyncLimit time.Duration
	// SilenceLimit is how long a peer that runs zooid may be silent. It is much shorter than
	// SyncLimit.
	SilenceLimit time.Duration
	// DialLimit is how long a connection to a peer may take to be made.
	DialLimit time.Duration
	// Lease is how long servers may answer clients after a heartbeat that a quorum has answered.
	Lease time.Duration
	// PingInterval is the time between two heartbeats of an idle leader.
	PingInterval time.Duration
	// MaxRequest is the longest packet that a leader accepts from a learner, in bytes.
	MaxRequest int
	// MaxBacklog is how many bytes may be queued for a learner before the leader drops it.
	MaxBacklog int
	// LastCounter is the zxid counter at which a leader steps down, so that a new epoch
	// begins before the 32-bit counter overflows.
	LastCounter uint32
}

// A role is the state that a Node is in: resting, election, follower or leader.
type role interface {
	// heard is called when another server has sent an election notification, or the election
	// connection to it has ended.
	heard(*contact)
	tick()
	flush()
	// end releases the role's connections when the Node leaves it.
	end()
}

// A Node is one server's part in the protocol.
type Node struct {
	opts      Options
	clock     *clock.Clock
	log       Log
	epochs    Epochs
	integrity Integrity
	state     StateMachine
	service   Service
	memberships

	role role
	// ownVote is what this server tells others on the election port. During an election it
	// is its present vote, and afterwards the vote that won.
	ownVote notification
	// links are all open connections to other servers, on both ports.
	links    []*Link
	contacts []*contact
	// earlyLearners are connections from servers that finished the election first, and
	// chose this server. They are held until this server knows whether it leads.
	earlyLearners []*Link

	// serving is true between Service.Serve and Service.Halt.
	serving bool
	// keeperEverywhere is what the method KeeperEverywhere returns.
	keeperEverywhere bool
	// failures counts how often this server has given up its role, such as leader or follower,
	// since it last began to serve.
	failures int
	// slowStarts counts how often, since it last served, this server was elected and then
	// took too long to begin its epoch.
	slowStarts int
	conflict   conflict
	// wantSnap means that a DIFF or a TRUNC has failed, so the next synchronization with a
	// leader must be a SNAP.
	wantSnap bool
	// epochFloor is the highest epoch that a member is known to have accepted. The next
	// epoch that this server begins must be above it.
	epochFloor int64
	// appointed, if it is not nil, names the next leader, so that no election is held.
	appointed *vote
	// stopping is nil until Stop is called, and then the callback that Stop was given.
	stopping func()
	stats    Stats
	delay    Delay
	// joins counts how often a learner has begun to serve under this server.
	joins                int64
	startedAt, electedAt time.Duration
	// nextWarning holds, for each topic, the time from which its warning may be logged again.
	nextWarning map[string]time.Duration
}

// New returns a Node that does nothing until Start.
func New(opts Options) *Node {
	n := &Node{
		opts: opts, clock: opts.Clock, log: opts.Log, epochs: opts.Epochs, integrity: opts.Integrity,
		state: opts.State, service: opts.Service, nextWarning: map[string]time.Duration{},
	}
	n.memberships = memberships{members: opts.Membership, self: opts.Self, text: []byte(opts.Membership.Text())}
	if opts.Next != nil && opts.Next.Version > n.members.Version {
		n.next = opts.Next
	}
	n.updateContacts()
	n.role = &resting{Node: n}
	return n
}

// Start makes a member look for its leader, and a standalone server begin to serve.
func (n *Node) Start() {
	n.startedAt = n.clock.Awake
	if len(n.members.Members) == 0 {
		n.serveStandalone()
	} else {
		n.rest(0)
	}
}

// resting is the role that a server has before each election. It waits there until the
// previous role's writes are durable.
//
// Invariant: a server votes, and reports its last zxid, only when its log is durable.
// Otherwise it could win an election with txns that a power cut then takes away.
type resting struct {
	*Node
	settled bool
	until   time.Duration
}

// rest enters the resting role, and stays in it for at least the given pause.
func (n *Node) rest(pause time.Duration) {
	r := &resting{Node: n, until: n.clock.Awake + pause}
	n.role, n.ownVote.state = r, looking
	n.epochs.Settle(func() {
		if n.role == r {
			r.settled = true
			r.tick()
		}
	})
}

func (r *resting) tick() {
	switch {
	case !r.settled:
	case r.stopping != nil:
		r.settled = false
		r.stopping()
	case r.clock.Awake < r.until:
	case r.appointed != nil:
		r.takeAppointment()
	default:
		r.recoverPendingChange()
		if r.saving > 0 {
			r.rest(0)
		} else {
			r.elect()
		}
	}
}

func (*resting) heard(*contact) {}
func (*resting) flush()         {}
func (*resting) end()           {}

// leave ends the present role, and goes on to look for a leader. The given reason is only used
// for the log.
func (n *Node) leave(reason error) {
	// The first retries are immediate, for a fast failover. Later ones back off, so that a
	// server that cannot join does not keep its leader busy with one synchronization after
	// another.
	var pause time.Duration
	if n.failures > 1 {
		pause = min(10*time.Millisecond<<min(n.failures, 8), maxResend, n.opts.SilenceLimit)
	}
	// In a long run of failures, log only those whose number is a power of two.
	if n.stopping == nil && n.failures&(n.failures-1) == 0 {
		n.opts.Logger.Warn("looking for a leader", "because", reason, "event", "election")
	}
	n.failures++
	if n.stopping != nil {
		// Close the election links before the quorum links. When the other servers then lose
		// their leader, they already know not to wait for a vote from this server.
		for _, c := range n.contacts {
			if c.link != nil {
				c.link.close()
			}
		}
	}
	n.role.end()
	if n.serving && n.stopping == nil {
		n.service.Halt()
	}
	n.serving = false
	n.rest(pause)
}

func (n *Node) serve(term Term) {
	n.serving, n.failures, n.slowStarts, n.conflict = true, 0, 0, conflict{}
	n.noteServing(term)
	n.keeperEverywhere = n.keeperEverywhere && term.Keeper
	term.ApacheMembers = n.anyMember(func(c *contact) bool { return c.software != zooid })
	term.ApacheVoters = n.anyMember(func(c *contact) bool { return c.software != zooid && n.isVoter(c.id) })
	n.service.Serve(term)
}

// Stop leaves the ensemble for good, and calls done when the log is durable. A leader first
// commits what it has proposed. The Service is not halted, so that it can still send the
// replies that it has already made.
func (n *Node) Stop(done func()) {
	n.stopping = done
	if l, ok := n.role.(*leader); ok && n.serving {
		l.handOver(errors.New("this server is stopping"))
	} else {
		n.leave(nil)
	}
}

// Restart lets a standalone server replace its whole history. It stops serving, and calls
// the callback `replace`. Once that callback has called `replaced`, the server serves
// again, and then calls `done`.
func (n *Node) Restart(replace func(replaced func()), done func()) {
	if l, ok := n.role.(*leader); !ok || !l.standalone {
		panic("zab: restore of a server that does not serve alone")
	}
	n.role.end()
	n.service.Halt()
	n.role, n.serving = &resting{Node: n}, false
	replace(func() {
		if n.stopping == nil {
			n.serveStandalone()
		}
		done()
	})
}

// Tick checks the timeouts, and sends the messages that are due.
func (n *Node) Tick() {
	for _, l := range n.links {
		if l.deadline != 0 && n.clock.Awake > l.deadline {
			l.close()
		}
	}
	n.role.tick()
}

// Flush ends a turn of the event loop. It commits and acknowledges all that the turn's input
// allows, and hands the output to the disk and the sockets. Doing that once for each turn is
// what batches the work.
func (n *Node) Flush() {
	n.log.Flush()
	n.role.flush()
	n.log.Flush()
	n.checkInvariants()
	for _, l := range n.links {
		l.flush()
	}
}

// Forward sends a write to the leader, which may be this server. Calls of Forward, Sync and
// Revalidate are answered in the order in which they were made. If this server stops serving
// under that leader first, they are not answered at all.
func (n *Node) Forward(req *wire.Request) {
	switch r := n.role.(type) {
	case *leader:
		r.prepare(n.opts.ID, req)
	case *follower:
		r.link.out = appendRequest(r.link.out, req, r.extended)
	}
}

// Sync carries out a client's sync request. It calls done once this server has applied every
// txn that the leader had proposed when it received req. A zooid leader first checks with a
// quorum that it still leads, so the answer is never stale.
func (n *Node) Sync(req *wire.Request, done func()) {
	switch r := n.role.(type) {
	case *leader:
		r.afterCommits(true, done)
	case *follower:
		r.sync(req, done)
	}
}

// Revalidate asks the leader to move a session to this server. If the callback `done` is told
// that the session is alive, then each write from its earlier connections has either been
// applied here or will never commit.
func (n *Node) Revalidate(session int64, timeoutMs int32, done func(alive bool)) {
	switch r := n.role.(type) {
	case *leader:
		r.revalidate(n.opts.ID, session, timeoutMs, done)
	case *follower:
		r.revalidate(session, timeoutMs, done)
	}
}

// NextZxid returns the zxid for the leader's next txn. It returns false if this server does
// not lead, or is stepping down.
func (n *Node) NextZxid() (txn.Zxid, bool) {
	if l, ok := n.role.(*leader); ok {
		return l.nextZxid()
	}
	return 0, false
}

// Propose broadcasts an encoded txn, whose zxid must be the one that NextZxid has just
// returned. The Node keeps payload.
func (n *Node) Propose(payload []byte) { n.role.(*leader).propose(payload) }

// Annotate sends a note about the txn z to the learners that take notes, if this server leads. A
// learner that is not connected misses it.
func (n *Node) Annotate(z txn.Zxid, note []byte) {
	if l, ok := n.role.(*leader); ok {
		for _, p := range l.learners {
			if p.phase >= syncing && p.features&operable != 0 {
				p.send(annotation, z, note)
			}
		}
	}
}

// Joins returns a number that changes whenever a learner has joined this leader.
func (n *Node) Joins() int64 { return n.joins }

// Reported returns the time up to which a server has reported which of its clients are alive.
// The time is on the leader's Clock.Awake, which leaves out pauses of the process. A session
// whose deadline is later than that time must not expire yet. For a server that is not
// following, it returns the present time, since no more reports will come.
func (n *Node) Reported(server int64) time.Duration {
	if l, ok := n.role.(*leader); ok {
		if p := l.learner(server); p != nil && p.phase == broadcasting {
			return p.reportedUpTo
		}
	}
	return n.clock.Awake
}

// Close closes all connections, and frees a snapshot that is still arriving. The Node must not
// be used afterwards.
func (n *Node) Close() {
	n.serving = false
	n.role.end()
	for _, l := range n.links {
		l.close()
	}
}
