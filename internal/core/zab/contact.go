package zab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	helloOneAddress    int64 = -65536
	helloManyAddresses int64 = -65535
	maxNotification          = 512 << 10
	// maxContacts limits the servers on the election port, listed or not.
	maxContacts = 512
	// maxAddresses limits those that are dialled on the word of a hello.
	maxAddresses = 8
	// crossing is for how long after a dial the peer's own may not have known of it.
	dialCrossing = 50 * time.Millisecond
)

type peerState int32

const (
	looking peerState = iota
	following
	leading
	observing
)

// A vote names a candidate and how recent its history is.
type vote struct {
	leader int64
	zxid   txn.Zxid
	epoch  int64
}

// abstention is the zxid in the vote of a server that backs no candidate.
const abstention txn.Zxid = -1

func (v vote) beats(other vote) bool {
	switch {
	case v.epoch != other.epoch:
		return v.epoch > other.epoch
	case v.zxid != other.zxid:
		return v.zxid > other.zxid
	}
	return v.leader > other.leader
}

// A notification is the one message of the election port.
type notification struct {
	state peerState
	vote
	round int64
}

type implementation uint8

const (
	unknown implementation = iota
	apache
	zooid
)

func implementationOf(f features) implementation {
	if f&extended != 0 {
		return zooid
	}
	return apache
}

// A contact is another server, as the election port knows it.
type contact struct {
	id    int64
	addrs []string
	link  *Link
	// runs is what it ran when last heard from. It picks timeouts, never formats.
	software implementation
	// said is its latest notification on link, or nil.
	latest *notification
	// profile came with its latest notification. It is nil for Apache and for older releases of zooid.
	profile *profile.Profile
	// refuses means that it would not vote for this server. toldRefused is the
	// converse, as it was last told at notified.
	refuses, toldRefused bool
	notifiedAt           time.Duration
	// prompted, unless 0, is when a server without profiles was first sent a vote
	// that it has to answer. Its silence means nothing until then.
	promptedAt time.Duration
	// hasHistory means that it had data, or knew of a server with data, when last heard from.
	hasHistory bool
	// claimedEpoch is the epoch in its last vote for itself.
	claimedEpoch int64
	// misses and passedOverUntil belong to Node.missed.
	failedJoins int
	skipUntil   time.Duration
	// failure is how the last connection to it ended, and origins are those of its last hellos.
	failure error
	origins [2]origin
	// suspect marks a leader that was lost, until it speaks again.
	lostAsLeader bool
	// doubted, unless 0, is where an Apache server's log ended when it had
	// diverged and could not be given a snapshot with a label above that.
	divergedAt txn.Zxid
	dialledAt  time.Duration
	// asked means that it wants a connection, and that link may not have reached it.
	wantsCallBack bool
	// knows, unless nil, is a membership of its that was newer than this server's.
	newerMembership *quorum.Membership
	// told is the version of the membership that it was last sent on link.
	toldVersion int64
}

func (n *Node) contact(id int64) *contact {
	if i := slices.IndexFunc(n.contacts, func(c *contact) bool { return c.id == id }); i >= 0 {
		return n.contacts[i]
	}
	return nil
}

func (c *contact) address() string { return strings.Join(c.addrs, "|") }

// hears reports whether c's latest notification can be taken for its present stance.
func (n *Node) hears(c *contact) bool {
	return c.latest != nil && (c.profile == nil || c.link.silence() <= n.opts.SilenceLimit)
}

// keepInTouch notifies c often enough for it to tell silence from slowness.
func (n *Node) keepInTouch(c *contact) {
	if c != nil && c.profile != nil && n.clock.Awake-c.notifiedAt >= n.opts.SilenceLimit/4 {
		n.notify(c)
	}
}

// cutOff reports whether c is silent on both ports. On the quorum port alone, a
// sync may be silent for as long as a disk takes.
func (n *Node) cutOff(c *contact, quorumLink *Link) bool {
	return c != nil && c.profile != nil && c.link != nil && min(c.link.silence(), quorumLink.silence()) > n.opts.SilenceLimit
}

// connect dials c. Only a connection from the higher id is kept, so a lower id's
// call merely asks for one.
func (n *Node) connect(c *contact) {
	format := helloOneAddress
	if len(n.self.ElectionAddrs()) > 1 {
		format = helloManyAddresses
	}
	hello := wire.AppendLong(wire.AppendLong(nil, format), n.opts.ID)
	l := n.dial(ElectionPort, c.addrs, wire.AppendString(hello, n.self.ElectionAddr))
	c.dialledAt = n.clock.Awake
	if n.opts.ID > c.id {
		n.attach(c, l)
		return
	}
	// A server for which SASL is optional waits for eight more bytes to see whether it follows.
	l.out = make([]byte, 8)
	l.read = func([]byte) (int, error) { return 0, errors.New("a hello was answered") }
	l.lost = func(reason error) { c.failure = reason }
	l.deadline = n.clock.Awake + n.opts.DialLimit
}

func (n *Node) readHello(l *Link, p []byte) (int, error) {
	r := wire.NewReader(p)
	id, addr := r.Long(), ""
	if id == helloOneAddress || id == helloManyAddresses {
		id = r.Long()
		addr = string(r.Buf())
	}
	if r.Err() != nil {
		return 0, r.Err()
	}
	from := origin{host: l.socket.Remote(), address: addr}
	if id == n.opts.ID {
		n.warnOfDuplicateID(id, n.self.ElectionAddr+" here", from.String())
	}
	if id < 0 || id == n.opts.ID {
		return 0, fmt.Errorf("a hello from server %d", id)
	}
	c := n.contact(id)
	if c == nil {
		// Like Apache, answer an observer that only its own zoo.cfg lists.
		if len(n.contacts) >= maxContacts {
			return 0, errors.New("too many servers")
		}
		c = &contact{id: id}
		n.contacts = append(n.contacts, c)
	}
	if _, listed := n.find(id); !listed {
		c.addrs = strings.SplitN(addr, "|", maxAddresses)
	}
	n.noteHello(c, from)
	if id > n.opts.ID {
		n.attach(c, l)
	} else {
		l.close()
		n.callBack(c)
	}
	return len(p) - len(r.Rest()), nil
}

// callBack answers a lower id's request for a connection. A dial that has only just
// gone out may be the answer already, and a second could overtake it, so that each
// side would keep a different one.
func (n *Node) callBack(c *contact) {
	c.wantsCallBack = c.link != nil && n.clock.Awake-c.dialledAt < dialCrossing
	if !c.wantsCallBack {
		n.connect(c)
	}
}

func (n *Node) attach(c *contact, l *Link) {
	if c.link != nil {
		c.link.close()
	}
	c.link, c.latest, c.toldVersion, l.deadline, l.limit = l, nil, 0, 0, maxNotification+4
	l.read = func(p []byte) (int, error) { return n.readNotification(c, p) }
	l.lost = func(reason error) {
		c.link, c.latest, c.failure = nil, nil, reason
		if c.wantsCallBack && n.stopping == nil {
			c.wantsCallBack = false
			n.connect(c)
		} else if _, listed := n.find(c.id); !listed {
			n.contacts = slices.DeleteFunc(slices.Clone(n.contacts), func(other *contact) bool { return other == c })
		}
		n.role.heard(c)
	}
	if _, electing := n.role.(*election); electing && n.isVoter(c.id) {
		n.notify(c)
	}
}

func (n *Node) readNotification(c *contact, p []byte) (int, error) {
	outer := wire.NewReader(p)
	r := wire.NewReader(outer.Buf())
	if outer.Err() != nil {
		return 0, outer.Err()
	}
	said := notification{state: peerState(r.Int())}
	said.leader, said.zxid, said.round, said.epoch = r.Long(), txn.Zxid(r.Long()), r.Long(), r.Long()
	if r.Err() != nil || said.state < looking || said.state > observing {
		return 0, wire.ErrMalformed
	}
	r.Int()
	if m := n.parseIfNewer(r.Buf()); m != nil {
		c.newerMembership = m
	}
	sender := readFeatures(&r)
	nextText := r.Buf()
	c.profile = nil
	if sender&profiled != 0 {
		theirs, refuses := profile.Read(&r), r.Bool()
		if r.Err() != nil {
			return 0, wire.ErrMalformed
		}
		c.profile, c.refuses = theirs, refuses
	}
	c.promptedAt = 0
	c.software, c.latest, c.lostAsLeader, c.wantsCallBack, c.failure = implementationOf(sender), &said, false, false, nil
	c.hasHistory = said.hasHistory()
	if c.profile != nil {
		c.hasHistory = !c.profile.HasNothing()
	}
	if said.state == looking && said.leader == c.id {
		c.claimedEpoch = said.epoch
	}
	if _, electing := n.role.(*election); electing && n.self.Observer && c.software == zooid {
		if next := n.parseIfNewer(nextText); next != nil && next.IsVoter(n.opts.ID) {
			n.pendingVoter = true
			n.updateContacts()
			n.rest(0)
		}
	}
	// One that is not a voter here may be waiting to hear that it is none.
	_, electing := n.role.(*election)
	uninformed := electing && n.opts.Memberships != nil && c.toldVersion < n.members.Version
	if said.state == looking && (n.ownVote.state != looking || uninformed) {
		n.notify(c)
	}
	n.role.heard(c)
	return len(p) - len(outer.Rest()), nil
}

// notify tells c where this server stands, if there is a link.
func (n *Node) notify(c *contact) {
	if c.link == nil {
		return
	}
	const format int32 = 2
	s := &n.ownVote
	e, electing := n.role.(*election)
	c.toldVersion, c.notifiedAt, c.toldRefused = n.members.Version, n.clock.Awake, electing && e.refuses(c)
	if electing && c.promptedAt == 0 && e.mustAnswer(c) {
		c.promptedAt = n.clock.Awake
	}
	b, mark := wire.BeginFrame(c.link.out)
	b = wire.AppendLong(wire.AppendLong(wire.AppendInt(b, s.state), s.leader), s.zxid)
	b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, s.round), s.epoch), format)
	var next []byte
	if n.next != nil {
		next = []byte(n.next.Text())
	}
	own := n.integrity.Profile()
	b = wire.AppendBuf(appendFeatures(wire.AppendBuf(b, n.text), extended|profiled), next)
	b = wire.AppendBool(own.Append(b), c.toldRefused)
	c.link.out = wire.EndFrame(b, mark)
}

// announce raises the stance to the epoch that has begun, as Apache does, and
// tells those who are still looking.
func (n *Node) announce(epoch int64) {
	n.ownVote.epoch = epoch
	for _, c := range n.contacts {
		if c.latest != nil && c.latest.state == looking {
			n.notify(c)
		}
	}
}

// outdates reports whether c knows of a later membership than m.
func (c *contact) hasNewerThan(m *quorum.Membership) bool {
	return c.newerMembership != nil && c.newerMembership.Version > m.Version
}

// anyMember reports whether another member satisfies is.
func (n *Node) anyMember(is func(*contact) bool) bool {
	return slices.ContainsFunc(n.contacts, func(c *contact) bool {
		_, listed := n.find(c.id)
		return listed && is(c)
	})
}
