package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/tools/probe"
)

// maxRows limits how many sessions, and how many locks, one reply lists.
const maxRows = 200

// A sessionInfo describes one session: its connection, its ephemeral nodes and its watches.
type sessionInfo struct {
	ID         string `json:"id"`
	Address    string `json:"address"`
	Server     string `json:"server"`
	TimeoutMs  int    `json:"timeoutMs"`
	Own        bool   `json:"own"`
	Ephemerals paths  `json:"ephemerals"`
	Watches    paths  `json:"watches"`

	matches bool
}

// The type paths is a possibly truncated list of paths. Count is the length of the full
// list, and First holds up to pageSize of the paths.
type paths struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

type lockSummary struct {
	Path    string `json:"path"`
	Tickets int    `json:"tickets"`
}

// A sessionReport lists the ensemble's sessions and locks. It is built from the servers'
// answers to the four-letter words cons, wchc and dump.
type sessionReport struct {
	Sessions []*sessionInfo `json:"sessions"`
	Matches  int            `json:"matches"`
	Locks    []lockSummary  `json:"locks"`
	AllLocks int            `json:"allLocks"`
	// Denied maps each four-letter word to the servers that do not allow it.
	Denied   map[string][]string `json:"denied"`
	Problems []string            `json:"problems"`

	chroot, filter string
	byID           map[string]*sessionInfo
	tickets        map[string]int // the number of holders and waiters, by the lock's path
}

func (c *console) sessions(ctx context.Context, r *http.Request) (any, error) {
	s := &sessionReport{
		Sessions: []*sessionInfo{}, Locks: []lockSummary{}, Denied: map[string][]string{}, Problems: []string{},
		chroot: c.Chroot, filter: strings.ToLower(r.URL.Query().Get("filter")), byID: map[string]*sessionInfo{}, tickets: map[string]int{},
	}
	ask := func(addr, word string) (string, bool) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		answer, err := probe.Word(ctx, addr, word, c.Client.TLS)
		if errors.Is(err, probe.ErrNotAllowed) {
			s.Denied[word] = append(s.Denied[word], addr)
		} else if err != nil {
			s.Problems = append(s.Problems, fmt.Sprintf("%s, %s: %v", addr, word, err))
		}
		return answer, err == nil
	}
	dumped := false
	for _, m := range probe.Poll(ctx, c.Addrs, c.Client.TLS, callTimeout/2) {
		if m.Zxid == "" {
			s.Problems = append(s.Problems, m.Address+" is "+m.Role)
			continue
		}
		if cons, ok := ask(m.Address, "cons"); ok {
			s.addConnections(m.Address, cons)
		}
		if wchc, ok := ask(m.Address, "wchc"); ok {
			s.eachPath(wchc, func(h *sessionInfo, node string) { s.add(h, &h.Watches, node) })
		}
		// One dump is enough, because every server knows all the ephemeral nodes.
		if dumped {
			continue
		}
		if dump, ok := ask(m.Address, "dump"); ok {
			dumped = true
			delete(s.Denied, "dump")
			s.addEphemerals(dump)
		}
	}
	s.finish(hex(c.session.id()))
	return s, nil
}

func (s *sessionReport) session(id string) *sessionInfo {
	if s.byID[id] == nil {
		s.byID[id] = &sessionInfo{ID: id}
	}
	return s.byID[id]
}

// addConnections records each session's client address and timeout from a server's answer to
// cons. Its lines look like " /10.0.0.1:58246[1](queued=0,sid=0x1,to=30000)".
func (s *sessionReport) addConnections(server, cons string) {
	for line := range strings.Lines(cons) {
		peer, details, _ := strings.Cut(strings.Trim(line, " /)\n"), "(")
		fields := map[string]string{}
		for field := range strings.SplitSeq(details, ",") {
			key, value, _ := strings.Cut(field, "=")
			fields[key] = value
		}
		if end := strings.LastIndex(peer, "["); end > 0 && fields["sid"] != "" {
			h := s.session(fields["sid"])
			h.Address, h.Server = peer[:end], server
			h.TimeoutMs, _ = strconv.Atoi(fields["to"])
		}
	}
}

func (s *sessionReport) addEphemerals(dump string) {
	_, dump, _ = strings.Cut(dump, "\nSessions with Ephemerals")
	dump, _, _ = strings.Cut(dump, "\nConnections dump:")
	s.eachPath(dump, func(h *sessionInfo, node string) {
		s.add(h, &h.Ephemerals, node)
		if _, ok := parseTicket(path.Base(node)); ok {
			s.tickets[path.Dir(node)]++
		}
	})
}

// eachPath parses output of wchc or dump, in which each session id is followed by indented
// paths. It calls visit for each path inside the chroot.
func (s *sessionReport) eachPath(text string, visit func(h *sessionInfo, node string)) {
	var h *sessionInfo
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "0x") {
			h = s.session(strings.TrimSuffix(line, ":"))
		} else if node, ok := strings.CutPrefix(line, "\t"+s.chroot); ok && h != nil && (node == "" || node[0] == '/') {
			visit(h, cmp.Or(node, "/"))
		}
	}
}

func (s *sessionReport) add(h *sessionInfo, list *paths, node string) {
	h.matches = h.matches || containsFold(node, s.filter)
	list.Count++
	if len(list.First) < pageSize {
		list.First = append(list.First, node)
	}
}

// finish builds the lists to send. It filters the sessions, and sorts them by their number
// of ephemeral nodes and watches. It sorts the locks by their number of holders and waiters.
// Each list has the highest numbers first, and is cut at maxRows. The parameter `own` is the
// id of the console's session.
func (s *sessionReport) finish(own string) {
	for _, h := range s.byID {
		h.Own = h.ID == own
		if h.matches || containsFold(h.ID+" "+h.Address, s.filter) {
			s.Sessions = append(s.Sessions, h)
		}
	}
	slices.SortFunc(s.Sessions, func(a, b *sessionInfo) int {
		return cmp.Or(b.Ephemerals.Count+b.Watches.Count-a.Ephemerals.Count-a.Watches.Count, cmp.Compare(a.ID, b.ID))
	})
	s.Matches, s.Sessions = len(s.Sessions), s.Sessions[:min(len(s.Sessions), maxRows)]
	for _, lock := range slices.Sorted(maps.Keys(s.tickets)) {
		s.Locks = append(s.Locks, lockSummary{lock, s.tickets[lock]})
	}
	slices.SortStableFunc(s.Locks, func(a, b lockSummary) int { return b.Tickets - a.Tickets })
	s.AllLocks, s.Locks = len(s.Locks), s.Locks[:min(len(s.Locks), maxRows)]
}
