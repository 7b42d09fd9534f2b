package console

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// The policy lets the page run only its own files, and makes innerHTML throw.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard stands before every route.
func (c *console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if !c.knownHost(r.Host) {
			http.Error(w, "The console does not answer to this host name. Use its address, or start it with --allow-host NAME.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// knownHost keeps out a site that has pointed its own name at this machine.
func (c *console) knownHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || c.Token != "") {
		return true
	}
	is := func(name string) bool { return strings.EqualFold(name, host) }
	return is("localhost") || slices.ContainsFunc(c.Hosts, is)
}

// admit says why a request for data is refused, if it is.
func (c *console) authorize(r *http.Request) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host, site == "cross-site", site == "same-site":
		return httpError{http.StatusForbidden, "the request comes from another site"}
	case c.Token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.Token)) != 1:
		return httpError{http.StatusUnauthorized, "the console needs its token"}
	case r.Method != http.MethodPost:
		return nil
	case !c.Write:
		return httpError{http.StatusForbidden, "the console is read-only; start it with --write"}
	case r.Header.Get("Content-Type") != "application/json": // which no form can send
		return httpError{http.StatusUnsupportedMediaType, "the request is not JSON"}
	}
	return nil
}
