package admin

import (
	"encoding/json"
	"net/http"
)

// This file has the two routes of Keeper's HTTP control port that ClickHouse's operator uses.

// serveKeeperCommand runs ydld. The operator sends it as a GET without credentials, so the whitelist decides.
func (m *Monitor) serveKeeperCommand(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("command") != "ydld" || r.Method != http.MethodGet {
		http.Error(w, "only GET with command=ydld is served here; send other words to the client port", http.StatusBadRequest)
		return
	}
	// The operator calls from inside the pod. The check of the Host header keeps web pages out.
	c := newCall(w, r)
	if !c.addr.IsLoopback() || fromWebPage(r, r.Host != "") {
		http.Error(w, "call this route directly, through 127.0.0.1", http.StatusForbidden)
		return
	}
	answer, done := m.keeperAction("ydld", c.addr)
	respond(w, map[bool]int{true: http.StatusOK, false: http.StatusConflict}[done], "text/plain; charset=utf-8", answer)
}

// serveKeeperReady is /readyz in Keeper's form. The operator searches its text for "role":"leader".
func (m *Monitor) serveKeeperReady(w http.ResponseWriter, _ *http.Request) {
	s := m.status()
	code, verdict := http.StatusOK, "ok"
	if !s.ready {
		code, verdict = http.StatusServiceUnavailable, "fail"
	}
	text, err := json.Marshal(object{"status": verdict, "details": object{"role": s.mode(), "hasLeader": s.Zab.Mode != ""}})
	respondEncoded(w, code, text, err)
}
