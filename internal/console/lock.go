package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zooid/zooid/client"
)

// A ticket is a child node by which a client holds, or waits for, a lock or an election.
type ticket struct {
	name     string
	sequence uint64
	kind     string
	shared   bool
}

// These are the kinds of ticket of zooid's semaphore and of Curator's.
const (
	kindPermit = "permit-"
	kindLease  = "lease-"
)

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
	for _, kind := range []string{"lock-", "latch-", kindPermit, kindLease, "__READ__", "__WRIT__", "__lock__", "__rlock__"} {
		before, ok := strings.CutSuffix(prefix, kind)
		// A kind that begins with a letter must not be the end of a longer word, as in "block-".
		if last, _ := utf8.DecodeLastRuneInString(before); ok && err == nil && (kind[0] == '_' || !unicode.IsLetter(last)) {
			return ticket{name, sequence, kind, kind == "__READ__" || kind == "__rlock__"}, true
		}
	}
	return ticket{}, false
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
	Address string `json:"address"`
	Holds   bool   `json:"holds"`
	Shared  bool   `json:"shared"`
	// Unsure means that the nodes do not show whether this client holds or waits.
	Unsure bool `json:"unsure"`
}

// A line is the front of one lock's queue.
type line struct {
	Path  string      `json:"path"`
	Queue []contender `json:"queue"`
	Total int         `json:"total"`
	// Others is the number of children that are not tickets.
	Others    int  `json:"others"`
	Semaphore bool `json:"semaphore"`
	// Error, unless empty, says why the queue could not be read.
	Error string `json:"error"`
}

// locks returns the list of locks together with the queue of the one at the query's path, or
// else of the busiest. One reply holds both, so that they cannot contradict each other.
func (c *console) locks(ctx context.Context, r *http.Request) (any, error) {
	s, err := c.report(ctx, "", "dump", "cons")
	if err != nil {
		return nil, err
	}
	s.listLocks()
	chosen := line{Path: r.URL.Query().Get("path"), Queue: []contender{}}
	if chosen.Path == "" && len(s.Locks) > 0 {
		chosen.Path = s.Locks[0].Path
	}
	if chosen.Path != "" {
		if err := c.readLine(ctx, &chosen, s.byID); err != nil {
			chosen.Error = explain(err)
		} else if delete(s.tickets, chosen.Path); chosen.Total > 0 {
			s.tickets[chosen.Path] = chosen.Total
		}
		s.listLocks()
	}
	return map[string]any{"report": s, "chosen": chosen}, nil
}

func (c *console) readLine(ctx context.Context, l *line, sessions map[string]*sessionInfo) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	zk, err := c.connect(ctx)
	if err != nil {
		return err
	}
	names, err := c.listings.names(ctx, zk, l.Path)
	if errors.Is(err, client.ErrNoNode) {
		return nil // a lock's node goes away with its last ticket
	} else if err != nil {
		return err
	}
	queue, _ := queueOf(names)
	var front []string
	for _, t := range queue[:min(len(queue), pageSize)] {
		front = append(front, t.name)
	}
	children, err := statChildren(ctx, zk, l.Path, front)
	l.Total, l.Others = len(queue)-len(front)+len(children), len(names)-len(queue)
	// A ticket may have gone since the listing, so the holders are chosen among those that remain.
	front = slices.DeleteFunc(front, func(name string) bool {
		return !slices.ContainsFunc(children, func(ch child) bool { return ch.Name == name })
	})
	queue, holders := queueOf(front)
	for i, t := range queue {
		entry := contender{child: children[i], Shared: t.shared}
		l.Semaphore = l.Semaphore || t.kind == kindPermit || t.kind == kindLease
		// A client of zooid's semaphore writes to its ticket when it gets a permit. Curator
		// lets one client at a time wait with a lease node, which is then the newest.
		if t.kind == kindPermit && entry.Stat.Version > 0 || t.kind == kindLease {
			holders = i + 1
		}
		entry.Unsure = t.kind == kindLease && i > 0 && i == l.Total-1
		if h := sessions[entry.Stat.Owner]; h != nil {
			entry.Address = h.Address
		}
		l.Queue = append(l.Queue, entry)
	}
	for i := range holders {
		l.Queue[i].Holds = true
	}
	return err
}
