package probe

import (
	"context"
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

// catchUpTimeout is how long a server gets to reach the leader's zxid before it is reported
// as lagging.
const catchUpTimeout = time.Second

// An Ensemble describes the health of an ensemble, and says whether one more server may be
// stopped. zooid status --json prints it.
type Ensemble struct {
	Members []Member `json:"members"`
	// Voters is the number of voting members in the ensemble.
	Voters int `json:"voters"`
	// VotersUp is the number of probed voters that are serving, caught up and ready.
	VotersUp   int      `json:"votersUp"`
	Quorum     bool     `json:"quorum"`
	SafeToStop bool     `json:"safeToStop"`
	Warnings   []string `json:"warnings"`

	// guessed means that Voters is only the number of listed servers, because the membership
	// could not be read.
	guessed bool
	// unseen is the number of voters for which no address was probed.
	unseen int
}

// A Health sums up an Ensemble in a few words.
type Health string

// These are the values of Health.
const (
	Healthy  Health = "Healthy"
	Degraded Health = "Degraded"
	NoQuorum Health = "No quorum"
	NoAnswer Health = "No server answers"
	// Unknown means that the probed servers are well, and that others may not be.
	Unknown Health = "Partly unknown"
)

// Health sums up e.
func (e *Ensemble) Health() Health {
	switch {
	case !slices.ContainsFunc(e.Members, answers):
		return NoAnswer
	case !e.Quorum:
		return NoQuorum
	case e.VotersUp+e.unseen < e.Voters, slices.ContainsFunc(e.Members, func(m Member) bool { return !m.uncounted && !m.well() }):
		return Degraded
	case e.guessed, e.unseen > 0:
		return Unknown
	}
	return Healthy
}

// Survey probes the servers at addrs, and any other members that their membership names, and
// assesses the ensemble's health. It uses the credentials and the TLS settings in opts.
func Survey(ctx context.Context, addrs []string, opts client.Options) Ensemble {
	p := prober{opts.TLS, answerTimeout}
	e := Ensemble{Members: p.askAll(ctx, addrs), Warnings: []string{}}
	// Reading the membership opens a session and makes a write, which advances the leader's
	// zxid. So even in an idle ensemble, a follower that has been cut off and does not know
	// it yet shows a lag.
	membership := e.readMembership(ctx, opts)
	e.complete(ctx, p, p.findOthers(ctx, e.Members, membership))
	e.assess(membership, membership != "")
	return e
}

// complete adds the members that were not listed, and asks for each member's lag and readiness.
func (e *Ensemble) complete(ctx context.Context, p prober, found []Member) {
	e.include(found)
	if leader := e.leader(); leader != nil {
		p.askAgain(ctx, leader)
		e.measureLag(ctx, p, *leader)
	}
	e.each(func(_ int, m *Member) { p.askReady(ctx, m) })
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
		if m.Role == "leader" && !m.uncounted && (leader == nil || m.zxid > leader.zxid) {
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

// membershipOf reads the membership from one server. It first commits an empty multi, which
// proves that there is a quorum. Opening the session is not enough proof, because a server
// can open a local session without a quorum.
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

func (e *Ensemble) measureLag(ctx context.Context, p prober, leader Member) {
	deadline := time.Now().Add(catchUpTimeout)
	e.each(func(_ int, m *Member) {
		for pause := catchUpTimeout / 50; m.Zxid != ""; pause *= 2 {
			m.Lag = m.behind(leader.zxid)
			if m.Lag == 0 || time.Now().After(deadline) {
				return
			}
			time.Sleep(min(pause, time.Until(deadline)))
			p.askAgain(ctx, m)
		}
	})
}

// assess draws the verdict. The parameter `proven` says that a request has just been through
// the leader, which shows a quorum even if some of its members cannot be probed.
func (e *Ensemble) assess(membership string, proven bool) {
	leader := e.leader()
	var seen []string
	listed, serving, observing := 0, 0, 0
	for _, m := range e.Members {
		if m.tooOld() {
			e.warn("%s runs Apache ZooKeeper %s; upgrade it to 3.6 or later before any server runs zooid", m.Address, m.Version)
		}
		if m.uncounted || slices.Contains(seen, m.remote) {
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
	e.unseen = max(0, e.Voters-listed)
	e.guessed = e.Voters == 0 && !slices.ContainsFunc(e.Members, func(m Member) bool { return m.Role == "standalone" })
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
	e.Quorum = proven || 2*serving > e.Voters && (leader != nil || e.Voters == 1)
	// A leader that reports itself as not ready may be unable to commit anything, however
	// many followers it has.
	led := leader != nil && leader.NotReady == ""
	e.SafeToStop = led && 2*(e.VotersUp-1) > e.Voters
	if m, err := config.ParseMembership(membership); err == nil && strings.Contains(membership, "group.") {
		// With quorum groups it matters which server stops, but srvr does not report a
		// server's id. So require that all voters are up, and that a quorum survives the
		// loss of any one.
		e.SafeToStop = led && e.VotersUp == e.Voters && !slices.ContainsFunc(m.Members, func(gone quorum.Member) bool {
			return !m.Quorum(func(id int64) bool { return id != gone.ID })
		})
	}
}

func (e *Ensemble) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}
