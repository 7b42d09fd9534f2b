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

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/probe"
	"github.com/zooid/zooid/internal/tools/remote"
)

// maxRows limits how many rows, such as sessions or locks, one reply lists.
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
	// Listed is what the admin ports say of the session, or nil.
	Listed *control.Session `json:"listed"`
	User   string           `json:"user"`

	// matches and exact say that one of the paths contains the filter, or equals it.
	matches, exact bool
}

// The type paths is a possibly truncated list of paths. Count is the length of the full
// list, and First holds up to pageSize of the paths. Those that match the filter come
// first, and Matching is their number.
type paths struct {
	Count    int      `json:"count"`
	First    []string `json:"first"`
	Matching int      `json:"matching"`
}

type lockSummary struct {
	Path    string `json:"path"`
	Tickets int    `json:"tickets"`
}

// A sessionReport lists the ensemble's sessions and locks. It is built from the admin ports'
// list, and from the answers to the four-letter words cons, wchc and dump.
type sessionReport struct {
	Sessions []*sessionInfo `json:"sessions"`
	Matches  int            `json:"matches"`
	Locks    []lockSummary  `json:"locks"`
	AllLocks int            `json:"allLocks"`
	// Denied maps each four-letter word to the servers that do not allow it.
	Denied   map[string][]string `json:"denied"`
	Problems []string            `json:"problems"`
	// Answered holds the words that at least one server has answered. A list that depends on
	// another word is unknown, and not empty.
	Answered map[string]bool `json:"answered"`
	// Unlisted says why the admin ports gave no list. Missing names the members that their list lacks.
	Unlisted string           `json:"unlisted"`
	Missing  []remote.Missing `json:"missing"`

	chroot, filter string
	byID           map[string]*sessionInfo
	tickets        map[string]int // the number of holders and waiters, by the lock's path
}

func (c *console) sessions(ctx context.Context, r *http.Request) (any, error) {
	listed, unlisted := askAdmin(ctx, c, new(shared[remote.Sessions]), 0, (*remote.Ensemble).Sessions)
	// Only the words give paths. The word cons adds nothing to a whole list from the admin ports.
	words := []string{"wchc", "dump"}
	if unlisted != nil || len(listed.Missing) > 0 {
		words = slices.Insert(words, 0, "cons")
	}
	s, err := c.report(ctx, r.URL.Query().Get("filter"), words...)
	switch {
	case unlisted == nil:
		s.addListed(listed)
	case err != nil:
		return nil, err
	default:
		s.Unlisted = explain(unlisted)
	}
	s.listSessions(hex(c.session.id()))
	return s, nil
}

// report sends the words to the servers, and gathers the answers. It fails if no server
// answers or refuses any of them, and then returns an empty report too.
func (c *console) report(ctx context.Context, filter string, words ...string) (*sessionReport, error) {
	s := &sessionReport{
		Sessions: []*sessionInfo{}, Locks: []lockSummary{}, Denied: map[string][]string{}, Problems: []string{}, Answered: map[string]bool{},
		chroot: c.Chroot, filter: strings.ToLower(filter), byID: map[string]*sessionInfo{}, tickets: map[string]int{},
	}
	members := slices.Clone(c.recentEnsemble(ctx).Members)
	// One dump is enough, because every server knows all the ephemeral nodes. It should come
	// from a server that does not lag.
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.Lag, b.Lag) })
	for _, m := range members {
		if m.Zxid == "" {
			s.Problems = append(s.Problems, m.Address+" is "+m.Role)
			continue
		}
		for _, word := range words {
			if word != "dump" || !s.Answered[word] {
				answer, err := c.word(ctx, m.Address, word, callTimeout)
				s.record(m.Address, word, answer, err)
			}
		}
	}
	if len(s.Answered)+len(s.Denied) == 0 {
		return s, httpError{http.StatusServiceUnavailable, strings.Join(s.Problems, "; ") + "."}
	}
	return s, nil
}

func (s *sessionReport) record(server, word, answer string, err error) {
	if errors.Is(err, probe.ErrNotAllowed) {
		s.Denied[word] = append(s.Denied[word], server)
		return
	}
	if err != nil {
		s.Problems = append(s.Problems, fmt.Sprintf("%s, %s: %v", server, word, err))
		return
	}
	s.Answered[word] = true
	switch word {
	case "cons":
		s.addConnections(server, answer)
	case "wchc":
		s.eachPath(answer, func(h *sessionInfo, node string) { s.add(h, &h.Watches, node) })
	case "dump":
		delete(s.Denied, word)
		s.addEphemerals(answer)
	}
}

func (s *sessionReport) session(id string) *sessionInfo {
	if s.byID[id] == nil {
		s.byID[id] = &sessionInfo{ID: id}
	}
	return s.byID[id]
}

func (s *sessionReport) addListed(found remote.Sessions) {
	s.Missing = found.Missing
	for _, listed := range found.Sessions {
		h := s.session(listed.ID)
		h.Listed, h.User, h.TimeoutMs = &listed, listed.User, int(listed.TimeoutMs)
		if listed.Server != nil {
			h.Address, h.Server = listed.Client, fmt.Sprint("server ", *listed.Server)
		}
	}
}

// holds returns how many ephemeral nodes and watches the session is known to have.
func (h *sessionInfo) holds() int {
	count := h.Ephemerals.Count + h.Watches.Count
	if h.Listed != nil {
		return max(count, h.Listed.Ephemerals+h.Listed.Watches)
	}
	return count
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
		if end := strings.LastIndex(peer, "["); end > 0 && fields["sid"] != "" && fields["sid"] != "0x0" {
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
	list.Count++
	at := len(list.First)
	if s.filter != "" && containsFold(node, s.filter) {
		at, h.matches = min(at, list.Matching), true
		list.Matching++
		if strings.EqualFold(node, s.filter) {
			at, h.exact = 0, true
		}
	}
	if at < pageSize {
		list.First = slices.Insert(list.First[:min(len(list.First), pageSize-1)], at, node)
	}
}

// listSessions lists up to maxRows of the sessions that pass the filter. Those that have the
// very path come first, and then those with the most ephemeral nodes and watches. The
// parameter `own` is the id of the console's session.
func (s *sessionReport) listSessions(own string) {
	for _, h := range s.byID {
		h.Own = h.ID == own
		if h.matches || containsFold(h.ID+" "+h.Address+" "+h.User, s.filter) {
			s.Sessions = append(s.Sessions, h)
		}
	}
	slices.SortFunc(s.Sessions, func(a, b *sessionInfo) int {
		if a.exact && !b.exact {
			return -1
		} else if b.exact && !a.exact {
			return 1
		}
		return cmp.Or(b.holds()-a.holds(), cmp.Compare(a.ID, b.ID))
	})
	s.Matches, s.Sessions = len(s.Sessions), s.Sessions[:min(len(s.Sessions), maxRows)]
}

// listLocks lists up to maxRows locks, those with the most holders and waiters first.
func (s *sessionReport) listLocks() {
	s.Locks = s.Locks[:0]
	for _, lock := range slices.Sorted(maps.Keys(s.tickets)) {
		s.Locks = append(s.Locks, lockSummary{lock, s.tickets[lock]})
	}
	slices.SortStableFunc(s.Locks, func(a, b lockSummary) int { return b.Tickets - a.Tickets })
	s.AllLocks, s.Locks = len(s.Locks), s.Locks[:min(len(s.Locks), maxRows)]
}
