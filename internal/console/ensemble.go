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
	probe.Reading
	Process ProcessState `json:"process,omitempty"`
}

type ensemble struct {
	Time    int64    `json:"time"` // in Unix ms
	Members []member `json:"members"`
	// Bytes is the approximate size of the tree according to mntr, or nil if mntr did not
	// report it.
	Bytes      *int64 `json:"bytes"`
	MntrDenied bool   `json:"mntrDenied"`
	Chroot     string `json:"chroot"`
	Write      bool   `json:"write"`
}

type ensembleCache struct {
	mu    sync.Mutex
	taken time.Time
	last  ensemble
}

func (c *console) ensemble(ctx context.Context, _ *http.Request) (any, error) {
	c.cached.mu.Lock()
	defer c.cached.mu.Unlock()
	if time.Since(c.cached.taken) > ensembleCacheTime {
		// Ignore the cancellation of this request. The result is shared, so a browser that
		// disconnects would otherwise make the servers look down on every other page.
		c.cached.last = c.readEnsemble(context.WithoutCancel(ctx))
		c.cached.taken = time.Now()
	}
	return c.cached.last, nil
}

func (c *console) readEnsemble(ctx context.Context) ensemble {
	e := ensemble{Time: time.Now().UnixMilli(), Chroot: c.Chroot, Write: c.Write}
	for i, reading := range probe.Poll(ctx, c.Addrs, c.Client.TLS, probeTimeout) {
		e.Members = append(e.Members, member{Reading: reading})
		if c.Processes != nil {
			e.Members[i].Process = c.Processes.State(i)
		}
	}
	serving := slices.IndexFunc(e.Members, func(m member) bool { return m.Zxid != "" })
	if serving < 0 {
		return e
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	mntr, err := probe.Word(ctx, c.Addrs[serving], "mntr", c.Client.TLS)
	e.MntrDenied = errors.Is(err, probe.ErrNotAllowed)
	_, size, _ := strings.Cut(mntr, "zk_approximate_data_size\t")
	size, _, _ = strings.Cut(size, "\n")
	if bytes, err := strconv.ParseInt(size, 10, 64); err == nil {
		e.Bytes = &bytes
	}
	return e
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
