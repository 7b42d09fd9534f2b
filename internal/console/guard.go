package console

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// policy is the Content-Security-Policy. It lets the page load only the console's own files,
// and makes any assignment to innerHTML throw, so that node data cannot become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard wraps every HTTP handler. It sets the security headers, and refuses requests for an
// unknown host name.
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

// knownHost reports whether the console answers to the host in a request's Host header. The
// check prevents DNS rebinding, in which another site points its own name at this machine.
func (c *console) knownHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || c.Token != "") {
		return true
	}
	is := func(name string) bool { return strings.EqualFold(name, host) }
	return is("localhost") || slices.ContainsFunc(c.Hosts, is)
}

// authorize returns an error if an API request must be refused: it comes from another site,
// lacks the access token, or is a write that is not allowed.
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
	// An HTML form cannot send this content type, so a form on another site cannot write.
	case r.Header.Get("Content-Type") != "application/json":
		return httpError{http.StatusUnsupportedMediaType, "the request is not JSON"}
	}
	return nil
}
