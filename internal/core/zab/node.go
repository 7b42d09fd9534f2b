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
	// Self is this server's own line of the membership.
	Self quorum.Member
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
	// SilenceLimit is the much shorter limit on silence between two zooid servers.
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

// A role is what a Node is doing.
type role interface {
	// heard says that a contact has spoken, or that its link has ended.
	heard(*contact)
	tick()
	flush()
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
	// stance is what this server tells others: its vote, or the one that ended
	// its election.
	ownVote  notification
	links    []*Link
	contacts []*contact
	// early holds learners that chose this server before it knew itself chosen.
	earlyLearners []*Link

	serving bool
	// failures counts the roles in a row that ended before they served.
	failures int
	// slowStarts counts the times since it last served that it was too slow to begin as leader.
	slowStarts int
	conflict   conflict
	// wantSnap is set when no DIFF or TRUNC can bring this history to the leader's.
	wantSnap bool
	// epochFloor is the highest epoch that a member is known to have accepted.
	epochFloor int64
	// appointed, unless nil, takes the place of the next election.
	appointed            *vote
	stopping             func()
	stats                Stats
	startedAt, electedAt time.Duration
	// nextWarning is, by topic, when a warning may be repeated.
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

// Start begins to look for a leader, or to serve alone.
func (n *Node) Start() {
	n.startedAt = n.clock.Awake
	if len(n.members.Members) == 0 {
		n.serveStandalone()
	} else {
		n.rest(0)
	}
}

// resting is the role between two others.
//
// Invariant: a server votes, and reports its zxid, only when its last role's
// writes are durable. Otherwise the report, the log and the tree could disagree.
type resting struct {
	*Node
	settled bool
	until   time.Duration
}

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

// leave ends the present role.
func (n *Node) leave(reason error) {
	// The first retry is free. Later ones slow down, lest a server that cannot
	// join spin, and keep its leader busy with syncs.
	var pause time.Duration
	if n.failures > 1 {
		pause = min(10*time.Millisecond<<min(n.failures, 8), maxResend, n.opts.SilenceLimit)
	}
	if n.stopping == nil && n.failures&(n.failures-1) == 0 {
		n.opts.Logger.Warn("looking for a leader", "because", reason)
	}
	n.failures++
	if n.stopping != nil {
		// Election links go first, so that the others wait for no vote from here.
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
	term.ApacheMembers = n.anyMember(func(c *contact) bool { return c.software != zooid })
	term.ApacheVoters = n.anyMember(func(c *contact) bool { return c.software != zooid && n.isVoter(c.id) })
	n.service.Serve(term)
}

// Stop leaves the ensemble for good, and calls done when the log is durable. A
// leader first commits what it has proposed. The Machine is not halted, so that
// it can still send the replies that it has made.
func (n *Node) Stop(done func()) {
	n.stopping = done
	if l, ok := n.role.(*leader); ok && n.serving {
		l.handOver(errors.New("this server is stopping"))
	} else {
		n.leave(nil)
	}
}

// Restart lets a standalone server replace its whole history. It stops serving, and calls
// replace. When replace calls its argument, the server serves again, and then calls done.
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

// Tick lets time pass.
func (n *Node) Tick() {
	for _, l := range n.links {
		if l.deadline != 0 && n.clock.Awake > l.deadline {
			l.close()
		}
	}
	n.role.tick()
}

// Flush acts on all the input since the last call, and hands over the output.
func (n *Node) Flush() {
	n.log.Flush()
	n.role.flush()
	n.log.Flush()
	n.checkInvariants()
	for _, l := range n.links {
		l.flush()
	}
}

// Forward sends a write to the leader. It, Sync and Revalidate are answered in
// the order of the calls, or not at all if the term ends.
func (n *Node) Forward(req *wire.Request) {
	switch r := n.role.(type) {
	case *leader:
		r.prepare(n.opts.ID, req)
	case *follower:
		r.link.out = appendRequest(r.link.out, req, r.extended)
	}
}

// Sync calls done when this server has applied all that the leader had proposed
// on receiving req. A zooid leader first makes sure that it still leads.
func (n *Node) Sync(req *wire.Request, done func()) {
	switch r := n.role.(type) {
	case *leader:
		r.afterCommits(true, done)
	case *follower:
		r.sync(req, done)
	}
}

// Revalidate claims a session for this server. By the time done says that it is
// alive, every write of its earlier connections has applied here or never will.
func (n *Node) Revalidate(session int64, timeoutMs int32, done func(alive bool)) {
	switch r := n.role.(type) {
	case *leader:
		r.revalidate(n.opts.ID, session, timeoutMs, done)
	case *follower:
		r.revalidate(session, timeoutMs, done)
	}
}

// NextZxid returns the zxid for the leader's next txn, unless it may propose no more.
func (n *Node) NextZxid() (txn.Zxid, bool) {
	if l, ok := n.role.(*leader); ok {
		return l.nextZxid()
	}
	return 0, false
}

// Propose broadcasts the txn for NextZxid, and keeps payload.
func (n *Node) Propose(payload []byte) { n.role.(*leader).propose(payload) }

// Reported returns the leader's Awake time up to which a server has told of the
// sessions that it heard from. One that is gone has told all it ever will.
func (n *Node) Reported(server int64) time.Duration {
	if l, ok := n.role.(*leader); ok {
		if p := l.learner(server); p != nil && p.phase == broadcasting {
			return p.reportedUpTo
		}
	}
	return n.clock.Awake
}

// Close ends all links and frees a snapshot that is still arriving. No other call may follow.
func (n *Node) Close() {
	n.serving = false
	n.role.end()
	for _, l := range n.links {
		l.close()
	}
}
