package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/tools/probe"
)

const (
	// probeTimeout is how long each server gets to answer a four-letter word. It is short,
	// so that a paused server does not stall the charts.
	probeTimeout = time.Second
	// ensembleCacheTime is how long one reading of the servers is reused for all open pages.
	ensembleCacheTime = 500 * time.Millisecond
	// maxCounted is the most connections that a server is asked to list for each reading.
	maxCounted = 1000
)

// Processes controls the operating-system processes of the servers. A server is identified
// by its index in Options.Addrs.
type Processes interface {
	State(server int) ProcessState
	Do(server int, action Action) error
}

// A ProcessState says whether a server's process is running, paused or stopped.
type ProcessState string

// These are the states of a server's process.
const (
	Running ProcessState = "running"
	Paused  ProcessState = "paused"
	Stopped ProcessState = "stopped"
)

// An Action is what a button does to a process.
type Action string

// These are the actions that the page's buttons can request.
const (
	Kill    Action = "kill"
	Pause   Action = "pause"
	Resume  Action = "resume"
	Restart Action = "restart"
)

type member struct {
	probe.Member
	Received  int64        `json:"received"`
	LatencyMs float64      `json:"latencyMs"`
	Process   ProcessState `json:"process,omitempty"`
	// Counted means that Sessions leaves out the console and the connections of probes.
	// Otherwise it is the number of connections.
	Counted bool `json:"counted"`
}

type ensemble struct {
	probe.Ensemble
	Time    int64        `json:"time"` // in Unix ms
	Health  probe.Health `json:"health"`
	Members []member     `json:"members"`
	// Bytes is the approximate size of the tree according to mntr, or nil if mntr did not
	// report it.
	Bytes      *int64 `json:"bytes"`
	MntrDenied bool   `json:"mntrDenied"`
	ConsDenied bool   `json:"consDenied"`
	Chroot     string `json:"chroot"`
	Write      bool   `json:"write"`
}

type ensembleCache struct {
	mu     sync.Mutex
	taken  time.Time
	last   ensemble
	poller probe.Poller
}

func (c *console) ensemble(ctx context.Context, _ *http.Request) (any, error) {
	return c.recentEnsemble(ctx), nil
}

func (c *console) recentEnsemble(ctx context.Context) ensemble {
	c.cached.mu.Lock()
	defer c.cached.mu.Unlock()
	if time.Since(c.cached.taken) > ensembleCacheTime {
		// Ignore the cancellation of this request. The result is shared, so a browser that
		// disconnects would otherwise make the servers look down on every other page.
		c.cached.last = c.readEnsemble(context.WithoutCancel(ctx))
		c.cached.taken = time.Now()
	}
	return c.cached.last
}

func (c *console) readEnsemble(ctx context.Context) ensemble {
	e := ensemble{Time: time.Now().UnixMilli(), Chroot: c.Chroot, Write: c.Write}
	e.Ensemble = c.cached.poller.Poll(ctx)
	e.Health = e.Ensemble.Health()
	e.Members = make([]member, len(e.Ensemble.Members))
	failures := make([]error, len(e.Members))
	var counting sync.WaitGroup
	for i, m := range e.Ensemble.Members {
		e.Members[i] = member{Member: m, Received: m.Received, LatencyMs: m.LatencyMs}
		if c.Processes != nil && i < len(c.Addrs) {
			e.Members[i].Process = c.Processes.State(i)
		}
		if m.Zxid != "" && m.Sessions <= maxCounted {
			counting.Go(func() { failures[i] = c.countSessions(ctx, &e.Members[i]) })
		}
	}
	counting.Wait()
	e.ConsDenied = errors.Is(errors.Join(failures...), probe.ErrNotAllowed)
	serving := slices.IndexFunc(e.Members, func(m member) bool { return m.Zxid != "" })
	if serving < 0 {
		return e
	}
	mntr, err := c.word(ctx, e.Members[serving].Address, "mntr", probeTimeout)
	e.MntrDenied = errors.Is(err, probe.ErrNotAllowed)
	_, size, _ := strings.Cut(mntr, "zk_approximate_data_size\t")
	size, _, _ = strings.Cut(size, "\n")
	if bytes, err := strconv.ParseInt(size, 10, 64); err == nil {
		e.Bytes = &bytes
	}
	return e
}

// countSessions replaces m's number of connections with its number of clients' sessions.
func (c *console) countSessions(ctx context.Context, m *member) error {
	cons, err := c.word(ctx, m.Address, "cons", probeTimeout)
	if err != nil {
		return err
	}
	report := sessionReport{byID: map[string]*sessionInfo{}}
	report.addConnections(m.Address, cons)
	delete(report.byID, hex(c.session.id()))
	m.Sessions, m.Counted = len(report.byID), true
	return nil
}

// word sends a four-letter word. A server that hangs up or has stopped serving gives an error,
// so that its answer is not taken for an empty list.
func (c *console) word(ctx context.Context, addr, word string, limit time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := probe.Word(ctx, addr, word, c.Client.TLS)
	if err == nil && (answer == "" || strings.HasPrefix(answer, "This ZooKeeper instance is not currently serving")) {
		return "", errors.New("it is not serving")
	}
	return answer, err
}

func (c *console) control(_ context.Context, r *http.Request) (any, error) {
	if c.Processes == nil {
		return nil, httpError{http.StatusForbidden, "only the console of zooid dev controls servers"}
	}
	var body struct{ Address string }
	if err := decode(r, &body); err != nil {
		return nil, err
	}
	server := slices.Index(c.Addrs, body.Address)
	if server < 0 {
		return nil, httpError{http.StatusNotFound, "no server has that address"}
	}
	return nil, c.Processes.Do(server, Action(r.PathValue("action")))
}
