package admin

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
)

const (
	// maxListing limits the size in bytes of a list of watches or ephemeral znodes. Each entry
	// counts as the length of its path plus entryCost.
	maxListing = 64 << 20
	entryCost  = 32
	cutShort   = "The list is cut short at 64 MiB."
	// turnEntries is roughly how many ephemeral znodes are listed before the event loop is released
	// for other work, so that a long list does not hold up writes.
	turnEntries = 4096
)

func (m *Monitor) digests() (list []history.Digest) {
	m.Turn(func() { list = m.Replica.Digests() })
	return list
}

func (m *Monitor) countWatches() (conns, paths, total int) {
	seen := map[*conn.Conn]bool{}
	m.Replica.Hub().EachWatch(func(_ string, watchers []*conn.Conn) bool {
		paths, total = paths+1, total+len(watchers)
		for _, c := range watchers {
			seen[c] = true
		}
		return true
	})
	return len(seen), paths, total
}

// watches returns the sorted paths that each session watches. The result `complete` is false if
// the list was truncated at maxListing.
func (m *Monitor) watches() (bySession map[int64][]string, complete bool) {
	byConn, room := map[*conn.Conn][]string{}, maxListing
	m.Replica.Hub().EachWatch(func(path string, watchers []*conn.Conn) bool {
		room -= len(watchers) * (len(path) + entryCost)
		if room < 0 {
			return false
		}
		for _, c := range watchers {
			byConn[c] = append(byConn[c], path)
		}
		return true
	})
	bySession = map[int64][]string{}
	for c, paths := range byConn {
		id := c.Session()
		bySession[id] = append(bySession[id], paths...)
		slices.Sort(bySession[id])
	}
	return bySession, room >= 0
}

func byPath(bySession map[int64][]string) map[string][]int64 {
	sessions := map[string][]int64{}
	for _, id := range slices.Sorted(maps.Keys(bySession)) {
		for _, path := range bySession[id] {
			sessions[path] = append(sessions[path], id)
		}
	}
	return sessions
}

func (m *Monitor) listWatches(pathsFirst bool) (b []byte) {
	bySession, complete := m.watches()
	if pathsFirst {
		sessions := byPath(bySession)
		for _, path := range slices.Sorted(maps.Keys(sessions)) {
			b = appendIDs(fmt.Appendln(b, oneLine(path)), sessions[path])
		}
	} else {
		b = appendPaths(b, bySession, "")
	}
	return append(appendCut(b, complete), '\n')
}

func appendIDs(b []byte, ids []int64) []byte {
	for _, id := range ids {
		b = fmt.Appendf(b, "\t0x%x\n", uint64(id))
	}
	return b
}

func appendPaths(b []byte, bySession map[int64][]string, afterID string) []byte {
	for _, id := range slices.Sorted(maps.Keys(bySession)) {
		b = fmt.Appendf(b, "0x%x%s\n", uint64(id), afterID)
		for _, path := range bySession[id] {
			b = fmt.Appendf(b, "\t%s\n", oneLine(path))
		}
	}
	return b
}

// appendCut appends a notice if a list was truncated.
func appendCut(b []byte, complete bool) []byte {
	if complete {
		return b
	}
	return fmt.Appendln(b, cutShort)
}

// sessions holds the data for the dump command.
type sessions struct {
	// timeouts maps each session id to its timeout in milliseconds.
	timeouts map[int64]int32
	// expiries maps a Unix time in milliseconds to the sessions that expire then.
	expiries map[int64][]int64
	// tracked says whether this server tracks expiry times. Only a leader does.
	tracked bool
	// ephemerals maps a session id to the paths of its ephemeral znodes.
	ephemerals map[int64][]string
	// complete is false if the map `ephemerals` was truncated at maxListing.
	complete bool
}

func (m *Monitor) sessions() sessions {
	list := sessions{expiries: map[int64][]int64{}, ephemerals: map[int64][]string{}}
	m.Turn(func() {
		t, _ := m.Replica.Tree()
		list.timeouts = maps.Collect(t.Sessions())
		if expiries := m.Replica.Expiries(); expiries != nil {
			list.tracked = true
			for id, at := range expiries {
				ms := m.unixMs(at)
				list.expiries[ms] = append(list.expiries[ms], id)
			}
		}
	})
	lister := ephemeralLister{into: list.ephemerals, ids: slices.Collect(maps.Keys(list.timeouts)), room: maxListing}
	defer lister.moment.Release()
	for ran := true; ran && !lister.done(); {
		ran = false
		m.Turn(func() {
			t, _ := m.Replica.Tree()
			lister.step(t)
			ran = true
		})
	}
	list.complete = lister.room >= 0
	return list
}

// An ephemeralLister collects the paths of the ephemeral znodes of sessions, in steps. Each
// session's list is from one instant.
type ephemeralLister struct {
	into map[int64][]string
	// ids are the sessions that have not been begun.
	ids []int64
	// room is the bytes that the lists may still take.
	room int

	// These describe the session that is being listed.
	id     int64
	tree   *tree.Tree
	moment tree.Moment
	next   tree.Node
	left   int
}

func (l *ephemeralLister) done() bool { return l.room < 0 || len(l.ids) == 0 && l.left == 0 }

// step lists about turnEntries paths. It must be called in the event loop.
func (l *ephemeralLister) step(t *tree.Tree) {
	if l.left > 0 && t != l.tree {
		// A leader has replaced the tree, so begin the session again.
		delete(l.into, l.id)
		l.ids, l.left = append(l.ids, l.id), 0
	}
	var path []byte
	for steps := 0; steps < turnEntries && !l.done(); steps++ {
		if l.left == 0 {
			l.moment.Release()
			l.id, l.ids, l.tree, l.moment = l.ids[0], l.ids[1:], t, t.Now()
			l.next, l.left = l.moment.Ephemerals(l.id)
			continue
		}
		path = l.moment.AppendPath(path[:0], l.next)
		l.next, l.left = l.moment.NextEphemeral(l.next), l.left-1
		if l.room -= len(path) + entryCost; l.room >= 0 {
			l.into[l.id] = append(l.into[l.id], string(path))
		}
	}
	if l.left > 0 {
		l.moment.Hold(false)
	}
}

func (m *Monitor) dump() []byte {
	list := m.sessions()
	b := []byte("SessionTracker dump:\n")
	if list.tracked {
		b = appendExpiries(append(b, "Session "...), list.expiries, appendIDs)
	} else {
		b = fmt.Appendf(b, "Global Sessions(%d):\n", len(list.timeouts))
		for _, id := range slices.Sorted(maps.Keys(list.timeouts)) {
			b = fmt.Appendf(b, "0x%x\t%dms\n", uint64(id), list.timeouts[id])
		}
	}
	b = fmt.Appendf(b, "ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(list.ephemerals))
	b = appendCut(appendPaths(b, list.ephemerals, ":"), list.complete)

	deadlines := map[int64][]*conn.Client{}
	for _, c := range m.clients() {
		at := m.unixMs(c.Deadline.Truncate(time.Second) + time.Second)
		deadlines[at] = append(deadlines[at], c)
	}
	return appendExpiries(append(b, "Connections dump:\nConnections "...), deadlines, func(b []byte, clients []*conn.Client) []byte {
		for _, c := range clients {
			b = fmt.Appendf(b, "\tip: /%s sessionId: 0x%x\n", clientAddr(c), uint64(c.Session))
		}
		return b
	})
}

func appendExpiries[T any](b []byte, sets map[int64][]T, appendSet func([]byte, []T) []byte) []byte {
	total := 0
	for _, set := range sets {
		total += len(set)
	}
	b = fmt.Appendf(b, "Sets (%d)/(%d):\n", len(sets), total)
	for _, at := range slices.Sorted(maps.Keys(sets)) {
		b = appendSet(fmt.Appendf(b, "%d expire at %s:\n", len(sets[at]), time.UnixMilli(at).Format("Mon Jan 02 15:04:05 MST 2006")), sets[at])
	}
	return b
}
