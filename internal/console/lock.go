package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/client"
)

// A ticket is a child node by which a client holds, or waits for, a lock or an election.
type ticket struct {
	name     string
	sequence uint64
	shared   bool
}

// parseTicket reports whether name looks like a ticket: a sequential node by which a client
// holds, or waits for, a lock or an election. It recognizes the names that zooid's recipes,
// Curator, kazoo and go-zookeeper use.
func parseTicket(name string) (ticket, bool) {
	const digits = 10
	if len(name) <= digits {
		return ticket{}, false
	}
	prefix := name[:len(name)-digits]
	sequence, err := strconv.ParseUint(name[len(prefix):], 10, 64)
	is := func(kind string) bool { return strings.HasSuffix(prefix, kind) }
	shared := is("__READ__") || is("__rlock__")
	return ticket{name, sequence, shared}, err == nil && (shared || is("lock-") || is("latch-") || is("__WRIT__") || is("__lock__"))
}

// queueOf takes the names of a lock's children. It returns those that stand for a holder or
// a waiter, oldest first, and how many at the front hold the lock. The lock has either one
// exclusive holder or a run of readers.
func queueOf(names []string) (queue []ticket, holders int) {
	for _, name := range names {
		if t, ok := parseTicket(name); ok {
			queue = append(queue, t)
		}
	}
	slices.SortStableFunc(queue, func(a, b ticket) int { return cmp.Compare(a.sequence, b.sequence) })
	for holders < len(queue) && queue[holders].shared {
		holders++
	}
	return queue, min(len(queue), max(1, holders))
}

type contender struct {
	child
	Holds  bool `json:"holds"`
	Shared bool `json:"shared"`
}

func (c *console) lock(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	path := r.URL.Query().Get("path")
	names, err := c.listings.names(ctx, zk, path)
	if err != nil {
		return nil, err
	}
	queue, holders := queueOf(names)
	var front []string
	for _, t := range queue[:min(len(queue), pageSize)] {
		front = append(front, t.name)
	}
	children, err := statChildren(ctx, zk, path, front)
	contenders := []contender{}
	for _, ch := range children {
		place := slices.Index(front, ch.Name)
		contenders = append(contenders, contender{ch, place < holders, queue[place].shared})
	}
	return map[string]any{"queue": contenders, "total": len(queue)}, err
}
