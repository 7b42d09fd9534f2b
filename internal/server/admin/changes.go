package admin

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// progressEvery is how often a feed of changes says how far it has come.
const progressEvery = 400 * time.Millisecond

// changeLines is the streamFormat of the route "changes": one line of JSON for each change in a subtree.
type changeLines struct {
	root []byte
	// fullList is the size from which a closeSession txn may not list all the nodes that it deletes.
	fullList int
	decoded  txn.Txn
	reported time.Time
}

func (m *Monitor) serveChanges(c *call) (any, error) {
	root := []byte(c.r.URL.Query().Get("path"))
	if !wire.ValidPath(root) {
		return nil, refuse(http.StatusBadRequest, "path must be a node's full path, such as /app/config, with no slash at the end")
	}
	// A leader stops listing at the first path that does not fit in the largest txn. No path is longer
	// than jute.maxbuffer, so the txn then has about the size of the extra that a txn may take.
	const slack = 1 << 10
	return m.serveStream(c, &changeLines{root: root, fullList: m.Config.MaxBufferExtra - slack})
}

func (*changeLines) contentType() string { return "application/x-ndjson" }

func (f *changeLines) begin(s *stream, _ []byte)   { f.alive(s) }
func (f *changeLines) mark(s *stream, _ time.Time) { f.alive(s) }

func (f *changeLines) alive(s *stream) {
	if time.Since(f.reported) >= progressEvery {
		f.reported = time.Now()
		_ = json.NewEncoder(s.out).Encode(control.Change{Zxid: s.last.String(), Op: control.OpProgress})
	}
}

func (f *changeLines) txn(s *stream, payload []byte) error {
	x := &f.decoded
	if err := x.Decode(payload); err != nil || x.Failed() {
		return err
	}
	var changes []control.Change
	for i := range x.Changes {
		if c := &x.Changes[i]; c.Type == wire.OpCloseSession {
			changes = f.appendClose(changes, c, len(payload))
		} else if change, ok := f.describe(c); ok {
			changes = append(changes, change)
		}
	}
	for i, c := range changes {
		c.Zxid, c.Time, c.Session, c.More = x.Zxid.String(), time.UnixMilli(x.Time).UTC(), control.FormatID(x.Session), i < len(changes)-1
		if err := json.NewEncoder(s.out).Encode(c); err != nil {
			return err
		}
	}
	return nil
}

func (f *changeLines) covers(path []byte) bool {
	rest, ok := bytes.CutPrefix(path, f.root)
	return ok && (len(rest) == 0 || rest[0] == '/' || len(f.root) == 1)
}

func (f *changeLines) appendClose(changes []control.Change, c *txn.Change, size int) []control.Change {
	for _, path := range c.Paths {
		if f.covers(path) {
			changes = append(changes, control.Change{Op: control.OpDelete, Path: string(path)})
		}
	}
	// Apache lists no paths if closeSessionTxn.enabled is false.
	if c.Paths == nil || size >= f.fullList {
		changes = append(changes, control.Change{Op: control.OpEndSession})
	}
	return changes
}

func (f *changeLines) describe(c *txn.Change) (change control.Change, ok bool) {
	if !f.covers(c.Path) {
		return change, false
	}
	change.Path = string(c.Path)
	switch c.Type {
	case wire.OpDelete, wire.OpDeleteContainer:
		change.Op = control.OpDelete
	case wire.OpSetData, wire.OpReconfig:
		change.Op, change.Version = control.OpSet, new(c.Version)
		change.SetValue(c.Data)
	case wire.OpSetACL:
		change.Op, change.Version, change.ACL = control.OpSetACL, new(c.Version), acl.Texts(c.ACL)
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		change.Op, change.Mode, change.ACL = control.OpCreate, c.Mode(), acl.Texts(c.ACL)
		change.SetValue(c.Data)
	}
	return change, change.Op != ""
}
