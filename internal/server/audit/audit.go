// Package audit writes the audit log: a separate file with one line, in Apache ZooKeeper's
// format, for each write that a client of this server requested.
//
// Adding a line never waits for the disk. Lines are not fsynced, so a crash can lose the last ones.
package audit

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An event is one line of the audit log. Empty fields are left out of the line.
type event struct{ session, user, ip, operation, znode, znodeType, acl, result string }

func (e event) appendLine(b []byte, at time.Time) []byte {
	b = append(at.AppendFormat(b, "2006-01-02 15:04:05,000"), " INFO audit.Slf4jAuditLogger: "...)
	for _, field := range [...][2]string{
		{"session", e.session}, {"user", e.user}, {"ip", e.ip}, {"operation", e.operation},
		{"znode", quote(e.znode, "")}, {"znode_type", e.znodeType}, {"acl", e.acl},
	} {
		if field[1] != "" {
			b = append(append(append(append(b, field[0]...), '='), field[1]...), '\t')
		}
	}
	return append(append(append(b, "result="...), e.result...), '\n')
}

// quote puts the text in quotes if it contains any character of the string `separators`, or a
// character that needs escaping. Otherwise a client could choose a name or a path that forges
// extra values or lines in the log.
func quote(text, separators string) string {
	if strings.ContainsAny(text, separators) || strconv.Quote(text) != `"`+text+`"` {
		return strconv.Quote(text)
	}
	return text
}

// Write logs a client's write request. x is the resulting txn, which may record a failure.
func (l *Log) Write(client netip.Addr, req *wire.Request, x *txn.Txn) {
	e := event{session: sessionText(req.Session), user: users(req.Identities), ip: acl.AddressIdentity(client).ID, result: "success"}
	if x.Failed() {
		e.result = "failure"
	}
	r := wire.NewReader(req.Body)
	switch {
	case req.Op == wire.OpReconfig:
		e.operation, e.znode = "reconfig", "/zookeeper/config"
		l.add(e)
	case req.Op != wire.OpMulti:
		l.change(e, r.Write(req.Op), x.Changes)
	case x.Failed():
		e.operation = "multiOperation"
		l.add(e)
	default:
		for w, changes := range x.Outcomes(r) {
			l.change(e, w, changes)
		}
	}
}

// change logs one write, given the changes that it became. One of Keeper's writes is logged as the creates
// and deletes that it made or tried, and not at all if it found nothing to do.
func (l *Log) change(e event, w wire.Write, changes []txn.Change) {
	outcome := &changes[len(changes)-1]
	for _, descendant := range changes[:len(changes)-1] {
		e.operation, e.znode = "delete", string(descendant.Path)
		l.add(e)
	}
	e.znode = string(w.Path)
	switch {
	case outcome.Type == wire.OpCheck:
		return
	case w.Op.IsCreate(), w.Op == wire.OpCreateIfNotExists:
		e.operation = "create"
		if w.Mode.Valid() {
			e.znodeType = [...]string{"persistent", "ephemeral", "persistent_sequential", "ephemeral_sequential",
				"container", "persistent_with_ttl", "persistent_sequential_with_ttl"}[w.Mode]
		}
		if outcome.Type.IsCreate() {
			e.znode = string(outcome.Path)
		}
	case w.Op == wire.OpDelete, w.Op == wire.OpTryRemove, w.Op == wire.OpRemoveRecursive:
		e.operation = "delete"
	case w.Op == wire.OpSetData:
		e.operation = "setData"
	case w.Op == wire.OpSetACL:
		e.operation, e.acl = "setAcl", quote(strings.Join(acl.Texts(w.ACL), ""), "")
	default:
		return
	}
	l.add(e)
}

// Ended logs the deletion of an ephemeral znode because its session was closed or expired.
func (l *Log) Ended(session int64, path []byte) {
	l.add(event{session: sessionText(session), user: l.user, operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire",
		znode: string(path), result: "success"})
}

// Admin logs a call of an AdminServer command that needs authorization, such as a snapshot or a new
// limit. The text `command` may include what the command was about.
func (l *Log) Admin(client netip.Addr, ids []wire.Identity, command string, succeeded bool) {
	e := event{user: users(ids), ip: acl.AddressIdentity(client).ID, operation: quote(command, ""), result: "failure"}
	if succeeded {
		e.result = "success"
	}
	l.add(e)
}

func sessionText(id int64) string { return fmt.Sprintf("%#x", uint64(id)) }

func users(ids []wire.Identity) string {
	var names []string
	for _, id := range ids {
		if name := acl.UserName(id); name != "" {
			names = append(names, quote(name, ","))
		}
	}
	return strings.Join(names, ",")
}
