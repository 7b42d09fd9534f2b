package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
)

const (
	maxConnections = 128 // on each port
	maxHeader      = 16 << 10
	headerLimit    = 10 * time.Second
	// stallLimit is the time allowed for a request. A snapshot download or upload may take
	// longer, and ends only after making no progress for this long.
	stallLimit = time.Minute
)

// AdminServer returns the HTTP server for the admin port. The caller runs it on a listener.
func (m *Monitor) AdminServer() *http.Server {
	base := m.Config.Monitoring.CommandURL
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", m.serveLive)
	mux.HandleFunc("GET /readyz", m.serveReady)
	mux.HandleFunc("GET /metrics", m.serveMetrics)
	if m.Config.Keeper {
		mux.HandleFunc("GET /ready", m.serveKeeperReady)
		mux.HandleFunc("/api/v1/commands", m.serveKeeperCommand)
	}
	// Match the commands before the fixed paths, because admin.commandURL may be set to any path.
	return m.httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, below := strings.CutPrefix(r.URL.Path, base+"/")
		switch {
		case !below && r.URL.Path != base:
			mux.ServeHTTP(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodPost && r.Method != http.MethodHead:
			http.Error(w, "use GET or POST", http.StatusMethodNotAllowed)
		case !below || name == "":
			serveLinks(w, base)
		case strings.HasPrefix(name, control.Prefix):
			m.serveRoute(w, r, name[len(control.Prefix):])
		default:
			m.serveCommand(w, r, name)
		}
	}))
}

// MetricsServer returns the HTTP server for metricsProvider.httpPort, which serves only /metrics.
func (m *Monitor) MetricsServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", m.serveMetrics)
	return m.httpServer(mux)
}

func (m *Monitor) httpServer(handler http.Handler) *http.Server {
	var open atomic.Int32
	return &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: headerLimit, ReadTimeout: stallLimit, WriteTimeout: stallLimit, IdleTimeout: stallLimit,
		ErrorLog: slog.NewLogLogger(m.Log.Handler(), slog.LevelDebug),
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateNew && open.Add(1) > maxConnections {
				c.Close()
			} else if state == http.StateClosed {
				open.Add(-1)
			}
		},
	}
}

func respond(w http.ResponseWriter, code int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_, _ = w.Write(body)
}

// serveLive answers /livez. It first waits for the event loop to run an empty function, so that the
// probe times out if the server hangs.
func (m *Monitor) serveLive(w http.ResponseWriter, _ *http.Request) {
	m.Turn(func() {})
	_, _ = io.WriteString(w, "ok\n")
}

// serveLinks writes an HTML page with a link to each command. The URL path in `base` needs no
// escaping, because package config allows only plain characters in admin.commandURL.
func serveLinks(w http.ResponseWriter, base string) {
	var b []byte
	for _, c := range commands() {
		b = fmt.Appendf(b, "<a href=\"%s/%s\">%[2]s</a>\n<br/>\n", base, c.name())
	}
	respond(w, http.StatusOK, "text/html; charset=utf-8", b)
}

func (m *Monitor) serveCommand(w http.ResponseWriter, r *http.Request, name string) {
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return slices.Contains(strings.Fields(c.names), name) })
	if i < 0 {
		respondJSON(w, http.StatusOK, name, failure("Unknown command: %s", name))
		return
	}
	c := all[i]
	if slices.ContainsFunc(strings.Fields(c.names), isListing) {
		m.listing.Lock()
		defer m.listing.Unlock()
	}
	if c.transfer != nil {
		m.serveTransfer(w, r, c)
		return
	}
	var err error
	text := m.inTurn(slices.ContainsFunc(strings.Fields(c.names), isLong), func() (text []byte) {
		if s := m.status(); s.mode() == "" && !c.anyTime {
			text, err = encodeAnswer(name, failure(notServing))
		} else {
			text, err = encodeAnswer(c.name(), c.run(m, &s, r))
		}
		return text
	})
	respondEncoded(w, http.StatusOK, text, err)
}

func respondJSON(w http.ResponseWriter, code int, name string, o object) {
	text, err := encodeAnswer(name, o)
	respondEncoded(w, code, text, err)
}

func encodeAnswer(name string, o object) ([]byte, error) {
	if _, failed := o["error"]; !failed {
		o["error"] = nil
	}
	o["command"] = name
	text, err := json.MarshalIndent(o, "", "  ")
	return spaceColons(text), err
}

func respondEncoded(w http.ResponseWriter, code int, text []byte, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	respond(w, code, "application/json", text)
}

// spaceColons puts a space before each colon between a JSON key and its value. Apache writes
// `"key" : value`, and health checks grep for that exact text.
func spaceColons(indented []byte) []byte {
	out := make([]byte, 0, len(indented)+bytes.Count(indented, []byte("\n"))+1)
	inString, escaped := false, false
	for _, c := range indented {
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			inString = !inString
		case c == ':' && !inString:
			out = append(out, ' ')
		}
		out = append(out, c)
	}
	return append(out, '\n')
}
