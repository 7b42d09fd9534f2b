package sim

import (
	"bytes"
	"slices"
	"sort"

	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A record is a txn that some server has appended to its history.
type record struct {
	txn.Txn
	payload   []byte
	prev      txn.Zxid
	committed bool
	digest    uint64 // of the trees at this txn; 0 until one is seen
}

// A version is a node's state from one txn on.
type version struct {
	zxid    txn.Zxid
	exists  bool
	data    []byte
	version int32
	owner   int64
}

// The ledger is the one true history. A txn enters it when any server shows it to
// clients, and from then on every server and reply must agree with it. It keeps
// its own model of the nodes, which shares no code with the tree.
type ledger struct {
	world    *World
	records  map[txn.Zxid]*record
	tip      txn.Zxid
	nodes    map[string][]version
	sessions map[int64]bool // true while alive
	owners   map[int64]*Client
	// membership is the text of the last change to it, and changes their number.
	membership string
	changes    int
}

func newLedger(w *World) ledger {
	return ledger{
		world: w, records: map[txn.Zxid]*record{0: {committed: true}},
		nodes: map[string][]version{}, sessions: map[int64]bool{}, owners: map[int64]*Client{},
	}
}

// Tip returns the last zxid that any server has served.
func (l *ledger) Tip() txn.Zxid { return l.tip }

// Alive reports whether a session has been created and has not ended.
func (l *ledger) Alive(session int64) bool { return l.sessions[session] }

func (l *ledger) appended(prev txn.Zxid, payload []byte) {
	if l.world.unchecked {
		return
	}
	z := txn.ZxidOf(payload)
	old := l.records[z]
	// A server that stands alone reuses the zxids of txns that it lost before it served them.
	if old != nil && (old.committed || len(l.world.members) > 0) {
		if old.prev != prev || !bytes.Equal(old.payload, payload) {
			l.world.violate("there are two txns %v, after %v and after %v", z, old.prev, prev)
		}
		return
	}
	r := &record{payload: payload, prev: prev}
	if err := r.Decode(payload); err != nil {
		l.world.violate("%w", err)
	}
	l.records[z] = r
}

// served checks a tree that clients can see.
func (l *ledger) served(s *Server, t *tree.Tree) {
	r := l.records[t.Zxid()]
	if r == nil {
		l.world.violate("s%d serves %v, which no leader proposed", s.ID, t.Zxid())
	}
	if !r.committed {
		var news []*record
		at := r
		for ; !at.committed; at = l.records[at.prev] {
			news = append(news, at)
		}
		if at.Zxid != l.tip {
			l.world.violate("s%d serves %v, which leaves out the committed txns after %v", s.ID, r.Zxid, at.Zxid)
		}
		for _, r := range slices.Backward(news) {
			l.commit(r)
		}
		l.compare(s, t)
	}
	if s.diverged {
		return
	}
	if r.digest == 0 {
		r.digest = t.Digest()
	}
	if r.digest != t.Digest() || r.HasDigest && r.Digest != r.digest {
		l.world.violate("s%d has another tree at %v than others", s.ID, r.Zxid)
	}
}

// compare holds a tree at the tip against the model.
func (l *ledger) compare(s *Server, t *tree.Tree) {
	for path, versions := range l.nodes {
		want, n := versions[len(versions)-1], t.Lookup([]byte(path))
		if !s.diverged && ((n != 0) != want.exists || n != 0 && !bytes.Equal(t.Data(n), want.data)) {
			l.world.violate("s%d has the wrong %s at %v", s.ID, path, l.tip)
		}
	}
	for session, alive := range l.sessions {
		if _, has := t.Session(session); has != alive {
			l.world.violate("s%d has the session %#x at %v: %v", s.ID, session, l.tip, has)
		}
	}
}

// at returns a node's state at z, and the zxid of its next change or 0.
func (l *ledger) at(path string, z txn.Zxid) (v version, next txn.Zxid) {
	versions := l.nodes[path]
	i := sort.Search(len(versions), func(i int) bool { return versions[i].zxid > z })
	if i > 0 {
		v = versions[i-1]
	}
	if i < len(versions) {
		next = versions[i].zxid
	}
	return v, next
}

// nextChange returns the txn after z that fires a watch on path, or 0, and its event.
func (l *ledger) nextChange(path string, z txn.Zxid) (first txn.Zxid, kind wire.EventType) {
	if path == root {
		for child := range l.nodes {
			next, kind := l.nextChange(child, z)
			for kind == wire.NodeDataChanged {
				next, kind = l.nextChange(child, next)
			}
			if next != 0 && (first == 0 || next < first) {
				first = next
			}
		}
		return first, wire.NodeChildrenChanged
	}
	before, next := l.at(path, z)
	switch after, _ := l.at(path, next); {
	case next == 0:
		return 0, 0
	case !before.exists:
		return next, wire.NodeCreated
	case !after.exists:
		return next, wire.NodeDeleted
	}
	return next, wire.NodeDataChanged
}

func (l *ledger) commit(r *record) {
	r.committed, l.tip = true, r.Zxid
	client := l.owners[r.Session]
	if call := client.write(r.Session, r.Cxid); call != nil && !prepare.IsResume(&r.Txn) {
		l.match(call, r)
	} else if r.Type == wire.OpCloseSession && client != nil {
		client.expiring(r.Session)
	}
	if r.Failed() {
		return
	}
	for _, c := range r.Changes {
		l.change(r, &c)
	}
}

// match checks a txn against the request that it answers.
func (l *ledger) match(call *Call, r *record) {
	switch {
	case call.committed != 0:
		l.world.violate("%v committed twice: as %v and %v", call, call.committed, r.Zxid)
	case r.Type == wire.OpError && r.Changes[0].Code == wire.SessionMoved, r.Type == wire.OpCloseSession:
	case call.before != nil && call.before.committed == 0:
		l.world.violate("%v committed as %v, without %v before it", call, r.Zxid, call.before)
	case call.connection.superseded && l.sessions[r.Session]:
		l.world.violate("%v committed as %v, after its session had resumed elsewhere", call, r.Zxid)
	case l.outcome(call, r.Session) != outcomeOf(r):
		l.world.violate("%v committed as %v with code %d, not %d", call, r.Zxid, outcomeOf(r), l.outcome(call, r.Session))
	}
	call.committed = r.Zxid
}

func outcomeOf(r *record) wire.Code {
	for _, c := range r.Changes {
		if c.Type == wire.OpError {
			return c.Code
		}
	}
	return wire.OK
}

// outcome is what a call deserves now. Its writes are to different nodes below the root.
func (l *ledger) outcome(call *Call, session int64) wire.Code {
	for _, w := range call.writes {
		now, _ := l.at(string(w.Path), l.tip)
		switch {
		case !l.sessions[session]:
			return wire.SessionExpired
		case w.Op.IsCreate() && now.exists:
			return wire.NodeExists
		case w.Op.IsCreate():
		case !now.exists:
			return wire.NoNode
		case w.Version != -1 && w.Version != now.version:
			return wire.BadVersion
		}
	}
	return wire.OK
}

func (l *ledger) change(r *record, c *txn.Change) {
	path := string(c.Path)
	v, _ := l.at(path, r.Zxid)
	switch {
	case c.Type == wire.OpCreateSession:
		l.sessions[r.Session] = true
		return
	case c.Type == wire.OpCloseSession:
		l.sessions[r.Session] = false
		for path, versions := range l.nodes {
			if versions[len(versions)-1].owner == r.Session {
				l.nodes[path] = append(versions, version{zxid: r.Zxid})
			}
		}
		return
	case c.Type == wire.OpReconfig:
		l.membership = string(c.Data)
		l.changes++
		return
	case c.Type.IsCreate():
		if v = (version{exists: true, data: c.Data}); c.Ephemeral {
			v.owner = r.Session
		}
	case c.Type == wire.OpSetData:
		v.data, v.version = c.Data, v.version+1
	case c.Type == wire.OpDelete:
		v = version{}
	default:
		return
	}
	if v.owner != 0 && !l.sessions[v.owner] {
		l.world.violate("%v leaves %s to the session %#x, which has ended", r.Zxid, path, v.owner)
	}
	v.zxid = r.Zxid
	l.nodes[path] = append(l.nodes[path], v)
}

// rewind makes the history end at z again, for a story in which an accident that
// nobody can detect makes a quorum lose what followed. Every client is gone.
func (l *ledger) rewind(z txn.Zxid) {
	for _, c := range l.world.Clients {
		c.Vanish()
	}
	var kept []*record
	for r := l.records[z]; r.Zxid != 0; r = l.records[r.prev] {
		kept = append(kept, r)
	}
	*l = newLedger(l.world)
	for _, r := range slices.Backward(kept) {
		l.records[r.Zxid] = r
		l.commit(r)
	}
}
