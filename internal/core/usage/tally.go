// Package usage adds up what clients ask of a server, by session, user or path, for zooid top.
//
// Nothing is counted unless an operator is looking. A Tally takes fixed memory, and a Sampler keeps
// the cost of counting low for a busy connection.
package usage

import (
	"bytes"
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// By says what a Tally's rows stand for.
type By string

// The ways to group usage.
const (
	BySession By = "session"
	ByUser    By = "user"
	ByPath    By = "path"
)

// The names of rows that stand for no single session, user or path.
const (
	others = "(others)"
	noPath = "(no path)"
	// below ends the name of a row for descendants of a path that have no row of their own.
	below = "/*"
)

const (
	maxRows = 1024
	maxName = 256
)

// Usage is what some requests have taken.
type Usage struct {
	Requests, Writes, BytesIn, BytesOut int64
	// Work is the estimated processor time.
	Work time.Duration
	// Watches is a number of watches that are held, and not a count of requests.
	Watches int64
}

func (u *Usage) add(other Usage, times int64) {
	u.Requests += other.Requests * times
	u.Writes += other.Writes * times
	u.BytesIn += other.BytesIn * times
	u.BytesOut += other.BytesOut * times
	u.Work += other.Work * time.Duration(times)
	u.Watches += other.Watches * times
}

// weight ranks the rows. A watch counts about as much as the request that set it.
func (u *Usage) weight() time.Duration { return u.Work + time.Duration(u.Watches)*time.Microsecond }

// A Client says whose usage it is.
type Client struct {
	Session int64
	Addr    netip.AddrPort
	// User is empty if the client has not logged in.
	User string
}

// A Row is the usage of one session, user or path.
type Row struct {
	Name string
	// Client is set only for a session.
	Client Client
	Usage
}

// A Tally adds up usage. When it runs out of rows, it merges the lightest ones: a path into a row
// for what is below its parent, and a session or user into a row for all others. So the totals stay
// right, and a load that is spread over a million nodes shows as their subtree.
//
// It is safe for concurrent use.
type Tally struct {
	By By
	// Depth, unless it is 0, cuts each path after so many levels.
	Depth int

	mu   sync.Mutex
	rows map[string]*Row
	name []byte // scratch space
}

// Add counts the given usage, `times` over.
func (t *Tally) Add(c Client, path []byte, u Usage, times int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.name = t.appendName(t.name[:0], c, path)
	row := t.rows[string(t.name)]
	if row == nil {
		if len(t.rows) >= maxRows {
			t.shrink()
		}
		row = t.row(string(t.name))
	}
	if t.By == BySession {
		row.Client = c
	}
	row.add(u, times)
}

func (t *Tally) appendName(b []byte, c Client, path []byte) []byte {
	switch {
	case t.By == BySession:
		return strconv.AppendUint(append(b, "0x"...), uint64(c.Session), 16)
	case t.By == ByUser && c.User != "":
		return append(b, c.User...)
	case t.By == ByUser:
		return c.Addr.Addr().AppendTo(append(b, "ip:"...))
	case len(path) == 0 || path[0] != '/':
		return append(b, noPath...)
	}
	for at, level := 1, 0; t.Depth > 0 && at < len(path); at++ {
		if path[at] == '/' {
			if level++; level == t.Depth {
				path = path[:at]
			}
		}
	}
	if len(path) > maxName {
		return append(append(b, path[:bytes.LastIndexByte(path[:maxName], '/')]...), below...)
	}
	return append(b, path...)
}

func (t *Tally) row(name string) *Row {
	row := t.rows[name]
	if row == nil {
		if t.rows == nil {
			t.rows = map[string]*Row{}
		}
		row = &Row{Name: name}
		t.rows[name] = row
	}
	return row
}

// shrink merges light rows until at most half of the room is in use.
func (t *Tally) shrink() {
	for len(t.rows) > maxRows/2 {
		light := t.sorted()[maxRows/4:]
		for _, row := range light {
			delete(t.rows, row.Name)
		}
		for _, row := range light {
			t.row(t.wider(row.Name)).add(row.Usage, 1)
		}
	}
}

// wider returns the name of the row that takes in the named one.
func (t *Tally) wider(name string) string {
	if t.By != ByPath || name == noPath {
		return others
	}
	name = strings.TrimSuffix(name, below)
	return name[:max(0, strings.LastIndexByte(name, '/'))] + below
}

func (t *Tally) sorted() []*Row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *Row) int {
		if order := cmp.Compare(b.weight(), a.weight()); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
}

// Rows returns the rows, heaviest first.
func (t *Tally) Rows() (rows []Row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range t.sorted() {
		rows = append(rows, *row)
	}
	return rows
}
