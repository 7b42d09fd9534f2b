// Package console serves a web page that shows an ensemble. The console is an ordinary
// ZooKeeper client, with no more rights than its credentials give it. The caller opens the
// listener and decides whether an access token is needed.
//
// The page polls for its data, so the servers get no queries while no page is open. The HTTP
// routes exist only for the page, and are not a stable API.
package console

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/probe"
	"github.com/zooid/zooid/internal/tools/remote"
)

// DefaultAddr is where the console listens unless the user chooses another address.
const DefaultAddr = "127.0.0.1:8181"

const (
	maxConnections = 128
	maxRequests    = 32
	maxScans       = 2
	maxHeader      = 64 << 10
	maxBody        = 2 << 20

	callTimeout = 5 * time.Second
	scanTimeout = 20 * time.Second
)

//go:embed page
var page embed.FS

// Options say what a console shows, and to whom.
type Options struct {
	// Addrs are the client addresses of the servers.
	Addrs []string
	// Admins are admin ports, through which the console finds those of all members.
	Admins []remote.Admin
	// Chroot is the path that the page shows as the root, or "".
	Chroot string
	Client client.Options
	// Write lets the page make changes.
	Write bool
	// Token, unless empty, is a secret that must come with every request for data.
	Token string
	// Hosts are the names by which the page may be reached, besides localhost.
	Hosts []string
	// Processes, unless nil, gives the page buttons that kill, pause and restart the
	// servers.
	Processes Processes
}

type console struct {
	Options
	session   session
	listings  listings
	cached    ensembleCache
	discovery discovery
	activity  *activity
	// requests and scans are semaphores that limit how many API requests, and how many
	// expensive API requests, run at once.
	requests, scans chan struct{}
}

func newConsole(opts Options) *console {
	c := &console{Options: opts, activity: newActivity(), requests: make(chan struct{}, maxRequests), scans: make(chan struct{}, maxScans)}
	c.cached.poller = probe.Poller{Addrs: opts.Addrs, TLS: opts.Client.TLS, Limit: probeTimeout, Session: c.connect}
	return c
}

// Serve serves the console on l until ctx ends.
func Serve(ctx context.Context, l net.Listener, opts Options) error {
	c := newConsole(opts)
	defer c.session.close()
	server := &http.Server{
		Handler:        c.guard(c.routes()),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxHeader,
		// ReadTimeout must outlast the slowest request, because its expiry cancels the
		// request's context.
		ReadTimeout:  scanTimeout + callTimeout,
		WriteTimeout: scanTimeout + 2*callTimeout,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(netutil.LimitListener(l, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	file := func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/"+cmp.Or(r.PathValue("file"), "index.html"))
	}
	mux.HandleFunc("GET /{$}", file)
	mux.HandleFunc("GET /{file}", file)
	mux.Handle("GET /api/ensemble", c.api(callTimeout, c.ensemble))
	mux.Handle("GET /api/children", c.api(callTimeout, c.withClient(c.children)))
	mux.Handle("GET /api/node", c.api(callTimeout, c.withClient(readNode)))
	mux.Handle("GET /api/count", c.api(callTimeout, c.withClient(countNodes)))
	mux.Handle("GET /api/locks", c.api(scanTimeout, c.scan(c.locks)))
	mux.Handle("GET /api/search", c.api(scanTimeout, c.scan(c.withClient(search))))
	mux.Handle("GET /api/sizes", c.api(scanTimeout, c.scan(c.withClient(sizes))))
	mux.Handle("GET /api/sessions", c.api(scanTimeout, c.scan(c.sessions)))
	mux.Handle("GET /api/history", c.api(scanTimeout, c.history))
	mux.Handle("GET /api/top", c.api(scanTimeout, c.top))
	mux.Handle("GET /api/slow", c.api(scanTimeout, c.slow))
	mux.Handle("GET /api/limits", c.api(scanTimeout, c.limits))
	mux.Handle("POST /api/session/kill", c.api(scanTimeout, c.killSession))
	mux.Handle("POST /api/limit/set", c.api(scanTimeout, c.changeLimit((*remote.Ensemble).SetLimit)))
	mux.Handle("POST /api/limit/lift", c.api(scanTimeout, c.changeLimit((*remote.Ensemble).LiftLimit)))
	mux.Handle("POST /api/node/{action}", c.api(callTimeout, writing(c.withClient(changeNode))))
	mux.Handle("POST /api/subtree/delete", c.api(scanTimeout, writing(c.scan(c.withClient(c.deleteSubtree)))))
	mux.Handle("POST /api/acl/review", c.api(callTimeout, writing(c.withClient(c.reviewACL))))
	mux.Handle("POST /api/process/{action}", c.api(callTimeout, c.control))
	return mux
}
