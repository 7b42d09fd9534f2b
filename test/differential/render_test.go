//go:build interop

package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A renderer turns frames into lines of text that are equal for any two correct servers.
// Zxids, session ids, timestamps and the order of unordered lists differ between
// servers, so the renderer normalizes them.
type renderer struct {
	base      int64   // the last zxid before the first generated request
	uncounted []int64 // the zxids that are left out of the numbering, in ascending order
	sessions  map[int64]int
	times     map[int64]int64 // the timestamp of each txn, by zxid
	began     int64
	seen      coverage
}

func newRenderer() renderer {
	return renderer{
		sessions: map[int64]int{0: 0},
		times:    map[int64]int64{},
		began:    time.Now().UnixMilli(),
		seen:     coverage{map[wire.Op]int{}, map[wire.Code]int{}, map[wire.EventType]int{}},
	}
}

func (rd *renderer) leaveOut(after, through int64) {
	for zxid := after + 1; zxid <= through; zxid++ {
		rd.uncounted = append(rd.uncounted, zxid)
	}
}

func (rd *renderer) zxid(zxid int64) string {
	if zxid <= 0 {
		return fmt.Sprint(zxid)
	}
	skipped, _ := slices.BinarySearch(rd.uncounted, zxid+1)
	return fmt.Sprintf("z%d", zxid-rd.base-int64(skipped))
}

// session returns a small number in place of a session id. Sessions are numbered in the
// order of their first appearance.
func (rd *renderer) session(id int64) int {
	if _, known := rd.sessions[id]; !known {
		rd.sessions[id] = len(rd.sessions)
	}
	return rd.sessions[id]
}

// time returns a fixed text in place of a txn's timestamp, provided that the timestamp
// is in milliseconds, lies within this run, and is the same each time that the zxid
// appears. Otherwise it returns the number, which will show up as a difference.
func (rd *renderer) time(zxid, ms int64) string {
	if _, known := rd.times[zxid]; !known {
		rd.times[zxid] = ms
	}
	if ms == rd.times[zxid] && ms >= rd.began && ms <= time.Now().UnixMilli() {
		return "its time"
	}
	return fmt.Sprint(ms)
}

func (rd *renderer) hello(h wire.Hello) string {
	return fmt.Sprintf("session %d, timeout %d, password of %d, readOnly %t/%t",
		rd.session(h.Session), h.Timeout, len(h.Password), h.HasReadOnly, h.ReadOnly)
}

// frames renders the frames that one client received. If anyEventOrder is true, it sorts
// consecutive watch events, because the ephemeral znodes of a closing session are deleted in
// no defined order.
func (rd *renderer) frames(client int, requests []request, frames []rawclient.Frame, anyEventOrder bool) []string {
	var lines, events []string
	replies := 0
	for _, f := range frames {
		r := wire.NewReader(f.Body)
		if f.IsEvent() {
			rd.seen.events[f.Event().Type]++
			events = append(events, fmt.Sprintf("client %d: event %d, state %d, at %+q, zxid %s, code %d%s",
				client, r.Int(), r.Int(), r.Buf(), rd.zxid(eventZxid(f.Zxid)), f.Code, leftover(&r)))
			continue
		}
		if anyEventOrder {
			slices.Sort(events)
		}
		req, body := requests[replies], ""
		rd.seen.codes[f.Code]++
		if f.Code == wire.OK {
			rd.seen.succeeded[req.Op]++
			body = rd.body(&r, req)
		}
		lines = append(append(lines, events...), fmt.Sprintf("client %d: #%d op %d, zxid %s, code %d: %s%s",
			client, replies, req.Op, rd.zxid(f.Zxid), f.Code, body, leftover(&r)))
		events, replies = nil, replies+1
	}
	return lines
}

func leftover(r *wire.Reader) string {
	if r.Err() == nil && len(r.Rest()) == 0 {
		return ""
	}
	return fmt.Sprintf(" and then %x (%v)", r.Rest(), r.Err())
}

func (rd *renderer) body(r *wire.Reader, req request) string {
	switch req.Op {
	case wire.OpCreate, wire.OpSync, wire.OpSASL:
		return buffer(r)
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpGetData:
		return buffer(r) + rd.stat(r)
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		return rd.stat(r)
	case wire.OpGetACL:
		return fmt.Sprintf("%+q", anyIdentityOrder(r.ACL())) + rd.stat(r)
	case wire.OpGetChildren, wire.OpGetEphemerals:
		return set(r, 1)
	case wire.OpGetChildren2:
		return set(r, 1) + rd.stat(r)
	case wire.OpWhoAmI:
		return set(r, 2)
	case wire.OpGetAllChildrenNumber, wire.OpAddWatch, wire.OpError:
		return fmt.Sprint(r.Int())
	case wire.OpMulti, wire.OpMultiRead:
		return rd.multi(r, req.entries)
	default:
		return ""
	}
}

func (rd *renderer) multi(r *wire.Reader, entries []wire.Op) string {
	var b strings.Builder
	for i := 0; ; i++ {
		op, done, code := wire.Op(r.Int()), r.Bool(), r.Int()
		if done || r.Err() != nil || i == len(entries) {
			return fmt.Sprintf("%s[end %d %t %d]", &b, op, done, code)
		}
		if create2InMulti(entries[i], op) {
			fmt.Fprintf(&b, "[created %d %s] ", code, buffer(r))
			if op == wire.OpCreate2 {
				r.Stat()
			}
			continue
		}
		fmt.Fprintf(&b, "[%d %d %s] ", op, code, rd.body(r, plain(rawclient.Request{Op: op})))
	}
}

func (rd *renderer) stat(r *wire.Reader) string {
	s := r.Stat()
	return fmt.Sprintf("{c %s at %s, m %s at %s, p %s, version %d, cversion %d, aversion %d, owner %d, length %d, children %d}",
		rd.zxid(s.Czxid), rd.time(s.Czxid, s.Ctime), rd.zxid(s.Mzxid), rd.time(s.Mzxid, s.Mtime), rd.zxid(s.Pzxid),
		s.Version, s.Cversion, s.Aversion, rd.session(s.EphemeralOwner), s.DataLength, s.NumChildren)
}

func buffer(r *wire.Reader) string {
	if b := r.Buf(); b != nil {
		return fmt.Sprintf("%+q", b)
	}
	return "null"
}

// set renders an unordered list by sorting it. Each item of the list consists of as many
// strings as the argument `strs` says.
func set(r *wire.Reader, strs int) string {
	count := r.Count(4 * strs)
	items := make([]string, max(0, count))
	for i := range items {
		for range strs {
			items[i] += buffer(r)
		}
	}
	slices.Sort(items)
	return fmt.Sprint(count, items)
}
