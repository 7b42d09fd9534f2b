package offline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/authors"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// An Event is one thing that a txn did. It omits the znode's data and ACL,
// because they may be secret.
type Event struct {
	txn.Header
	Op   string
	Path string
	// Via is "multi", "closeSession", "expireSession" or "reaper" if Op happened
	// as part of one of those. Otherwise it is empty.
	Via string
	// Mode is "container", "ttl" or "ephemeral" for a create of such a znode.
	// Otherwise it is empty.
	Mode string
	// Bytes is the length of the value that was written, if one was.
	Bytes *int
	// Code is why a write was refused.
	Code wire.Code
	// Author is who was behind the session, if the server has a record of that.
	authors.Author
}

// A Filter selects events. A field with its zero value matches every event.
type Filter struct {
	// Path selects the events of that znode and its descendants, and the deletes
	// of its ancestors.
	Path         string
	Session      *int64
	Since, Until time.Time
}

func (f *Filter) takes(e *Event) bool {
	switch {
	case f.Session != nil && e.Session != *f.Session,
		!f.Since.IsZero() && e.Time < f.Since.UnixMilli(),
		!f.Until.IsZero() && e.Time > f.Until.UnixMilli():
		return false
	}
	return f.Path == "" || e.Path != "" && (within(e.Path, f.Path) || e.Op == "delete" && within(f.Path, e.Path))
}

func within(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

// Log visits the events that match the filter, in the order of the log files. If
// the zxids have a gap, Log tells the callback `warn` and continues. If a log is
// damaged, Log continues with the next log, and returns the damage as its error
// at the end.
func (s Source) Log(filter Filter, visit func(Event) error, warn func(string)) error {
	files, err := s.files()
	if err != nil {
		return err
	}
	if err := s.missingLogs(files); err != nil {
		return err
	}
	n := narrator{owner: map[string]int64{}, owned: map[int64]map[string]bool{}}
	if err := n.seed(files); err != nil {
		return err
	}
	record, err := authors.Read(vfs.OS(), files.Dirs())
	if err != nil {
		warn(fmt.Sprintf("users and addresses may be missing: %v", err))
	}
	var (
		damage      error
		first, last txn.Header
		found       bool
	)
	err = scanLogs(files, files.Logs, func(t *txn.Txn, _ int) error {
		if t.LacksOwnZxid(last.Zxid) {
			return nil
		}
		if last.Zxid == 0 {
			first = t.Header
		} else if t.Zxid != last.Zxid+1 && !adjacent(files, last.Zxid, t.Zxid) {
			warn(fmt.Sprintf("the logs go from txn %v to %v; another server may have what came between", last.Zxid, t.Zxid))
		}
		last = t.Header
		for _, e := range n.events(t) {
			if filter.takes(&e) {
				found, e.Author = true, record.Of(e.Session, e.Zxid)
				if err := visit(e); err != nil {
					return err
				}
			}
		}
		return nil
	}, func(err error) { damage = errors.Join(damage, err) })
	if err == nil && !found && last.Zxid != 0 {
		warn(fmt.Sprintf("nothing matches in these logs, which run from %s to %s", FormatTime(first.Time), FormatTime(last.Time)))
	}
	return errors.Join(err, damage)
}

// A narrator turns txns into events. It tracks which session owns each
// ephemeral znode, because a closeSession txn does not always list the znodes
// that it deletes.
type narrator struct {
	owner map[string]int64
	owned map[int64]map[string]bool
	list  []Event
}

// seed reads the oldest snapshot that loads, to learn of ephemeral znodes that
// were created before the logs begin.
func (n *narrator) seed(files *store.Files) error {
	var b history.Builder
	defer b.Close()
	for _, snapshot := range files.Snapshots {
		if _, err := files.Load(snapshot, &b); isDamage(err) {
			continue
		} else if err != nil {
			return err
		}
		for session := range b.Tree.Sessions() {
			for _, path := range b.Tree.EphemeralPaths(session) {
				n.own(string(path), session)
			}
		}
		break
	}
	return nil
}

func (n *narrator) own(path string, session int64) {
	n.disown(path)
	if n.owned[session] == nil {
		n.owned[session] = map[string]bool{}
	}
	n.owner[path], n.owned[session][path] = session, true
}

func (n *narrator) disown(path string) {
	delete(n.owned[n.owner[path]], path)
	delete(n.owner, path)
}

// events returns the events of one txn. The slice is valid until the next call.
func (n *narrator) events(t *txn.Txn) []Event {
	n.list = n.list[:0]
	failed := t.Failed()
	for i := range t.Changes {
		c := &t.Changes[i]
		e := Event{Header: t.Header, Path: string(c.Path)}
		if t.Type == wire.OpMulti {
			e.Via = "multi"
		}
		switch {
		case c.Type == wire.OpError && c.Code == wire.OK && t.Type == wire.OpError:
			e.Op = "resumeSession"
		case c.Type == wire.OpError && c.Code != wire.OK:
			e.Op, e.Code = "refused", c.Code
			return append(n.list, e)
		case failed, c.Type == wire.OpCheck:
			continue
		case c.Type == wire.OpCloseSession:
			return n.closing(e, c.Paths)
		default:
			n.describe(&e, c)
		}
		n.list = append(n.list, e)
	}
	return n.list
}

func (n *narrator) describe(e *Event, c *txn.Change) {
	switch c.Type {
	case wire.OpCreateSession:
		e.Op = "createSession"
	case wire.OpSetData:
		e.Op, e.Bytes = "setData", new(len(c.Data))
	case wire.OpReconfig:
		e.Op = "reconfig"
	case wire.OpSetACL:
		e.Op = "setACL"
	case wire.OpDelete, wire.OpDeleteContainer:
		e.Op = "delete"
		if c.Type == wire.OpDeleteContainer {
			e.Via = "reaper"
		}
		n.disown(e.Path)
	default:
		e.Op, e.Bytes = "create", new(len(c.Data))
		if e.Mode = c.Mode(); c.Ephemeral {
			n.own(e.Path, e.Session)
		}
	}
}

func (n *narrator) closing(e Event, listed [][]byte) []Event {
	e.Op = "closeSession"
	// Clients number their requests from 1. A cxid of 0 means that the leader
	// closed the session itself, because the session had expired.
	if e.Cxid == 0 {
		e.Op = "expireSession"
	}
	n.list = append(n.list, e)
	for _, path := range listed {
		n.own(string(path), e.Session)
	}
	for _, path := range slices.Sorted(maps.Keys(n.owned[e.Session])) {
		n.disown(path)
		n.list = append(n.list, Event{Header: e.Header, Op: "delete", Path: path, Via: e.Op})
	}
	delete(n.owned, e.Session)
	return n.list
}
