package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
)

// catchUpLimit is how long a server gets to apply what the leader had.
const catchUpTimeout = time.Second

// An Ensemble is a verdict on some servers. Its JSON form is that of zooid status.
type Ensemble struct {
	Members []Member `json:"members"`
	// Voters is how many the ensemble has, and VotersUp how many of those asked
	// serve, have caught up and are ready.
	Voters     int      `json:"voters"`
	VotersUp   int      `json:"votersUp"`
	Quorum     bool     `json:"quorum"`
	SafeToStop bool     `json:"safeToStop"`
	Warnings   []string `json:"warnings"`
}

// Survey asks the servers, with the credentials and TLS of opts.
func Survey(ctx context.Context, addrs []string, opts client.Options) Ensemble {
	e := Ensemble{Members: make([]Member, len(addrs)), Warnings: []string{}}
	e.each(func(i int, m *Member) { *m = ask(ctx, addrs[i], opts.TLS) })
	// The session that reads the membership takes a zxid. So even an idle follower
	// that has been cut off, and does not know it yet, shows a lag.
	membership := e.readMembership(ctx, opts)
	if leader := e.leader(); leader != nil {
		*leader = ask(ctx, leader.Address, opts.TLS)
		e.measureLag(ctx, *leader, opts.TLS)
	}
	e.each(func(_ int, m *Member) { m.askReady(ctx, opts.TLS) })
	e.assess(membership)
	return e
}

func (e *Ensemble) each(f func(int, *Member)) {
	var asking sync.WaitGroup
	for i := range e.Members {
		asking.Go(func() { f(i, &e.Members[i]) })
	}
	asking.Wait()
}

// leader returns the member that leads the highest epoch, or nil.
func (e *Ensemble) leader() (leader *Member) {
	for i, m := range e.Members {
		if m.Role == "leader" && (leader == nil || m.zxid > leader.zxid) {
			leader = &e.Members[i]
		}
	}
	return leader
}

func (e *Ensemble) readMembership(ctx context.Context, opts client.Options) string {
	for _, m := range e.Members {
		if m.Role != "leader" && m.Role != "follower" {
			continue
		}
		text, err := membershipOf(ctx, m.Address, opts)
		if text != "" {
			return text
		}
		if errors.Is(err, client.ErrAuthFailed) || errors.Is(err, client.ErrAuthRequired) {
			e.warn("%v", err)
		}
	}
	return ""
}

// membershipOf first makes an empty multi, which needs a quorum even where sessions are local.
func membershipOf(ctx context.Context, addr string, opts client.Options) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	opts.SessionTimeout = answerTimeout
	c, err := client.Connect(ctx, addr, opts)
	if err != nil {
		return "", err
	}
	defer c.Close()
	if _, err := c.Multi(ctx); err != nil {
		return "", err
	}
	text, _, err := c.Membership(ctx)
	return text, err
}

func (e *Ensemble) measureLag(ctx context.Context, leader Member, secure *tls.Config) {
	deadline := time.Now().Add(catchUpTimeout)
	e.each(func(_ int, m *Member) {
		for m.Zxid != "" {
			m.Lag = m.behind(leader.zxid)
			if m.Lag == 0 || time.Now().After(deadline) {
				return
			}
			time.Sleep(catchUpTimeout / 50)
			*m = ask(ctx, m.Address, secure)
		}
	})
}

func (e *Ensemble) assess(membership string) {
	leader := e.leader()
	var seen []string
	listed, serving, observing := 0, 0, 0
	for _, m := range e.Members {
		if m.tooOld() {
			e.warn("%s runs Apache ZooKeeper %s; upgrade it to 3.6 or later before any server runs zooid", m.Address, m.Version)
		}
		if slices.Contains(seen, m.remote) {
			continue
		}
		seen = append(seen, m.remote)
		if m.Role == "observer" {
			observing++
			continue
		}
		listed++
		if m.Role == "follower" || m.Role == "standalone" || leader != nil && m.remote == leader.remote {
			serving++
			if m.Lag == 0 && m.NotReady == "" {
				e.VotersUp++
			}
		}
	}
	e.Voters = strings.Count(membership, ":participant")
	switch {
	case e.Voters > listed:
		e.warn("the ensemble has %d voters, and only %d are listed; the others count as down", e.Voters, listed)
	case e.Voters == 0 && leader != nil:
		e.warn("the membership cannot be read, so the listed servers are taken for all of it")
	}
	if e.Voters == 0 {
		e.Voters = listed
	}
	if nonMembers := listed - e.Voters - max(0, strings.Count(membership, ":observer")-observing); nonMembers > 0 {
		e.warn("%d of the listed servers are not members, and may follow without a vote; list only members", nonMembers)
		e.VotersUp = max(0, e.VotersUp-nonMembers)
	}
	e.VotersUp = min(e.VotersUp, e.Voters)
	// Only a quorum can have made the session that read the membership.
	e.Quorum = membership != "" || 2*serving > e.Voters && (leader != nil || e.Voters == 1)
	// A leader that is not ready may commit nothing, however many follow it.
	led := leader != nil && leader.NotReady == ""
	e.SafeToStop = led && 2*(e.VotersUp-1) > e.Voters
	if m, err := config.ParseMembership(membership); err == nil && strings.Contains(membership, "group.") {
		// srvr does not give a server's id, so any one may be the one to stop.
		e.SafeToStop = led && e.VotersUp == e.Voters && !slices.ContainsFunc(m.Members, func(gone quorum.Member) bool {
			return !m.Quorum(func(id int64) bool { return id != gone.ID })
		})
	}
}

func (e *Ensemble) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}
