package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/protocol/control"
)

// answerLimit is how long a server may take to say who it is.
const answerLimit = 3 * time.Second

// An Ensemble is the servers of one ensemble, as they were when Discover asked them.
type Ensemble struct {
	// Members is sorted by id. A standalone server is the only member of its ensemble.
	Members []Member
	// First is the id of the first of the given servers that answered.
	First int64
}

// A Member is one server. If Err is nil, it has answered, and confirmed that it has this id.
type Member struct {
	control.Server
	Admin Admin
	Err   error
}

func (m *Member) leads() bool { return m.Err == nil && (m.Role == "leader" || m.Role == "standalone") }

// Discover asks the given servers who they are, and then the other members that they know of. It sends
// no credentials. It fails only if none of the given servers answers.
func Discover(ctx context.Context, given []Admin) (*Ensemble, error) {
	asked := make([]Member, len(given))
	concurrently(len(given), func(i int) { asked[i] = identify(ctx, given[i]) })
	var e Ensemble
	var problems []error
	for _, m := range asked {
		switch {
		case m.Err != nil:
			problems = append(problems, m.Err)
		case len(e.Members) == 0:
			e.Members, e.First = append(e.Members, m), m.ID
		case areStrangers(&e.Members[0], &m):
			return nil, failure{client.ErrBadArguments, fmt.Errorf("%s and %s are not of one ensemble", e.Members[0].Admin.URL, m.Admin.URL)}
		case e.Member(m.ID) == nil:
			e.Members = append(e.Members, m)
		}
	}
	if len(e.Members) == 0 {
		return nil, errors.Join(problems...)
	}
	// A follower may never have heard from an observer, but the leader has.
	e.askUnasked(ctx, false)
	e.askUnasked(ctx, true)
	slices.SortFunc(e.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return &e, nil
}

// areStrangers reports whether two servers are known to be of different ensembles. Each knows the
// other's instance unless one has restarted out of its reach, and that one then knows none.
func areStrangers(a, b *Member) bool {
	// doubts reports whether x does not list y, or knows another process by y's id.
	doubts := func(x, y *Member) bool {
		return !slices.ContainsFunc(x.Members, func(listed control.Member) bool {
			return listed.ID == y.ID && (listed.Instance == "" || listed.Instance == y.Instance)
		})
	}
	return a.Instance != b.Instance && doubts(a, b) && doubts(b, a)
}

func identify(ctx context.Context, a Admin) Member {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	m := Member{Admin: a}
	if m.Err = a.Confirm(ctx); m.Err == nil {
		m.Err = a.call(ctx, route{name: "members", public: true}, &m.Server)
	}
	if errors.Is(m.Err, context.DeadlineExceeded) {
		m.Err = failure{client.ErrConnectionLost, fmt.Errorf("%s did not answer within %v", a.URL, answerLimit)}
	}
	m.Admin.ClientPort = ""
	return m
}

// askUnasked adds the members whose admin addresses the present ones know. In the last round it also
// adds those whose address nobody knows.
func (e *Ensemble) askUnasked(ctx context.Context, last bool) {
	unasked := map[int64]control.Member{}
	for _, m := range e.Members {
		for _, listed := range m.Members {
			if e.Member(listed.ID) == nil && unasked[listed.ID].Admin == "" && (listed.Admin != "" || last) {
				unasked[listed.ID] = listed
			}
		}
	}
	first := e.Members[0]
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, listed := range unasked {
		asking.Go(func() {
			m := reach(ctx, listed, &first)
			mu.Lock()
			defer mu.Unlock()
			e.Members = append(e.Members, m)
		})
	}
	asking.Wait()
}

// reach asks a member at the address that it has announced, with the scheme and credentials of `first`.
func reach(ctx context.Context, listed control.Member, first *Member) (m Member) {
	like := first.Admin
	at, err := url.Parse(like.URL.Scheme + "://" + listed.Admin)
	switch {
	case listed.Admin == "" || err != nil:
		m.Err = failure{ErrUnsupported, errors.New("it has announced no admin port: it is down, has none, or is Apache ZooKeeper or an older zooid")}
	case config.IsLoopback(at.Hostname()) && (!config.IsLoopback(listed.Host) || !config.IsLoopback(like.URL.Hostname())):
		m.Err = failure{client.ErrConnectionLost, errors.New("its admin port listens only on its own loopback address")}
	default:
		like.URL = at
		if m = identify(ctx, like); m.Err == nil && (m.ID != listed.ID || areStrangers(first, &m)) {
			m = Member{Err: failure{client.ErrConnectionLost, fmt.Errorf("%s is another server", at)}}
		}
	}
	m.ID = listed.ID
	return m
}

// Member returns the member with the given id, or nil.
func (e *Ensemble) Member(id int64) *Member {
	if i := slices.IndexFunc(e.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return &e.Members[i]
	}
	return nil
}

// Leader returns the member that leads.
func (e *Ensemble) Leader() (*Member, error) {
	if i := slices.IndexFunc(e.Members, func(m Member) bool { return m.leads() }); i >= 0 {
		return &e.Members[i], nil
	}
	problems := []error{failure{client.ErrConnectionLost, errors.New("no member that answers is the leader; see zooid status")}}
	for _, m := range e.Members {
		if m.Err != nil {
			problems = append(problems, fmt.Errorf("server %d: %w", m.ID, m.Err))
		}
	}
	return nil, errors.Join(problems...)
}

// Rediscover asks the same servers afresh.
func (e *Ensemble) Rediscover(ctx context.Context) (*Ensemble, error) {
	var known []Admin
	for _, m := range e.Members {
		if m.Admin.URL != nil {
			known = append(known, m.Admin)
		}
	}
	return Discover(ctx, known)
}

// Missing names a member whose part of an answer is missing.
type Missing struct {
	Server int64  `json:"server"`
	Error  string `json:"error"`
}

func (m Missing) String() string {
	return fmt.Sprintf("could not ask server %d: %s", m.Server, m.Error)
}

// askAll gets an answer from each member. It fails only if none gives one. The parameter `takes` is
// how long the route itself needs.
func askAll[T any](ctx context.Context, e *Ensemble, takes time.Duration, routeFor func(*Member) route) (answers []T, missing []Missing, err error) {
	ctx, cancel := context.WithTimeout(ctx, takes+connectLimit)
	defer cancel()
	all, problems := make([]T, len(e.Members)), make([]error, len(e.Members))
	concurrently(len(e.Members), func(i int) {
		m := &e.Members[i]
		if problems[i] = m.Err; m.Err == nil {
			problems[i] = m.Admin.call(ctx, routeFor(m), &all[i])
		}
	})
	missing = []Missing{}
	for i, m := range e.Members {
		if problems[i] == nil {
			answers = append(answers, all[i])
			continue
		}
		missing = append(missing, Missing{m.ID, problems[i].Error()})
		if m.ID == e.First {
			err = problems[i]
		}
	}
	if len(answers) > 0 {
		err = nil
	}
	return answers, missing, err
}

func concurrently(n int, f func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { f(i) })
	}
	running.Wait()
}
