// Package remote is the client of the servers' admin ports. It finds the members of an ensemble, merges
// what they report, and makes an operator's changes. The commands and the console share it.
//
// It sends credentials only to a server that the user has named, or to the host in a member's
// server.N line once the port there has answered as that member.
package remote

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/client"
)

const (
	defaultPort     = "8080"
	defaultCommands = "/commands"

	connectLimit = 10 * time.Second
	// writeLimit is how long a server may take to write its snapshot.
	writeLimit = 30 * time.Minute
	maxAnswer  = 64 << 10
)

// An Admin says how to reach one server's AdminServer, and how to authenticate
// to it.
type Admin struct {
	// URL is the base URL of the commands, such as http://host:8080/commands.
	URL *url.URL
	TLS *tls.Config
	// Digest is the user and password to authenticate with. If it is nil, the
	// client certificate is used, or else the client's IP address.
	Digest *client.Credentials
	// ClientPort is set if URL is only a guess. Credentials are then sent only after
	// the server at URL has reported this port as its client port.
	ClientPort string
	// NoFlags keeps advice about flags out of errors, for a caller that is not one of zooid's commands.
	NoFlags bool
}

// ErrCredentialsInAddress is the error of At for a URL that has a user or a password.
var ErrCredentialsInAddress = errors.New("the AdminServer's address cannot hold credentials")

// withFlagAdvice adds to err which flags may help, if the caller has flags.
func (a Admin) withFlagAdvice(err error, advice string) error {
	if a.NoFlags {
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// At returns the AdminServer at host, host:port or a URL.
func At(address string, secure *tls.Config) (Admin, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		if _, _, err := net.SplitHostPort(address); err != nil && !strings.Contains(address, "/") {
			address = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
		}
		if secure != nil {
			address = "https://" + address
		} else {
			address = "http://" + address
		}
	}
	// The errors do not repeat the address, which may hold a password.
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "":
		return Admin{}, errors.New("the AdminServer's address must be host:port, or a URL such as http://host:8080/commands")
	case u.User != nil:
		return Admin{}, ErrCredentialsInAddress
	case u.Scheme == "http" && secure != nil:
		return Admin{}, errors.New("TLS is asked for, and the AdminServer's address starts with http://; write https://")
	}
	u.Path = strings.TrimSuffix(u.Path, "/")
	if u.Path == "" {
		u.Path = defaultCommands
	}
	return Admin{URL: u, TLS: secure}, nil
}

// Beside guesses the AdminServer of the server at a client address: the same
// host, on the default port.
func Beside(address string, secure *tls.Config) (Admin, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return Admin{}, fmt.Errorf("--server: %w", err)
	}
	a, err := At(net.JoinHostPort(host, defaultPort), secure)
	a.ClientPort = port
	return a, err
}

// A request is one HTTP request for a command.
type request struct {
	method, command, authorization string
	query                          url.Values
	body                           io.Reader
}

// do runs an AdminServer command. It follows no redirect and uses no proxy, so
// that credentials reach only that server.
func (a Admin) do(ctx context.Context, r request) (*http.Response, error) {
	at := a.URL.JoinPath(r.command)
	at.RawQuery = r.query.Encode()
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), r.method, at.String(), r.body)
	if err != nil {
		return nil, err
	}
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectLimit}).DialContext, DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: a.TLS, TLSHandshakeTimeout: connectLimit, ResponseHeaderTimeout: writeLimit,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil && r.method == http.MethodPost && sent.Load() {
		err = failure{client.ErrOutcomeUnknown, fmt.Errorf("%s did not answer, so the change may or may not take effect: %w", a.URL, err)}
	} else if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("cannot reach the AdminServer at %s: %w", a.URL, err)
		err = failure{client.ErrConnectionLost, a.withFlagAdvice(err, "name it with --admin")}
	}
	return resp, err
}

// A failure is an error that has its own message, but also matches one of the
// client package's errors under errors.Is. The field `kind` holds that client
// error.
type failure struct {
	kind error
	error
}

func (f failure) Is(target error) bool { return target == f.kind }

// An answer holds the fields of interest from a command's JSON reply. It stays
// empty if the reply is not JSON.
type answer struct {
	Error      string `json:"error"`
	Command    string `json:"command"`
	ClientPort int    `json:"client_port"`
}

func answerOf(resp *http.Response) (a answer) {
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&a)
	return a
}

// Confirm checks that a guessed URL is the AdminServer of the intended server.
// Otherwise credentials could go to an unrelated program on port 8080, or the
// backup could come from another server on the same machine.
func (a Admin) Confirm(ctx context.Context) error {
	if a.ClientPort == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*connectLimit)
	defer cancel()
	resp, err := a.do(ctx, request{method: http.MethodGet, command: "configuration"})
	if err != nil {
		return fmt.Errorf("asking %s which server it is: %w", a.URL, err)
	}
	defer resp.Body.Close()
	switch conf := answerOf(resp); {
	case conf.Command != "configuration":
		return fmt.Errorf("%s is not an AdminServer; name the server's with --admin", a.URL)
	case conf.Error != "":
		return failure{client.ErrConnectionLost, fmt.Errorf("%s: %s", a.URL, conf.Error)}
	case strconv.Itoa(conf.ClientPort) != a.ClientPort:
		return fmt.Errorf("%s is the AdminServer for client port %d, not %s; name the one that you mean with --admin", a.URL, conf.ClientPort, a.ClientPort)
	}
	return nil
}

func (a Admin) authorization() string {
	switch {
	case a.Digest != nil:
		return "digest " + a.Digest.User + ":" + a.Digest.Password
	case a.TLS != nil && len(a.TLS.Certificates) > 0:
		return "x509"
	}
	return "ip"
}

func (a Admin) denied(err error) error {
	return failure{client.ErrNoAuth, a.withFlagAdvice(err, "log in with --digest-file, ZOOID_DIGEST or --tls-cert")}
}

// Snapshot returns a response whose body is a snapshot file.
func (a Admin) Snapshot(ctx context.Context) (*http.Response, error) {
	resp, err := a.do(ctx, request{method: http.MethodGet, command: "snapshot", authorization: a.authorization()})
	if err != nil || resp.StatusCode == http.StatusOK && resp.Header.Get("last_zxid") != "" {
		return resp, err
	}
	defer resp.Body.Close()
	reason := answerOf(resp).Error
	if reason == "" {
		reason = "status " + resp.Status
	}
	err = fmt.Errorf("%s gave no snapshot: %s", a.URL, reason)
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		err = a.denied(err)
	case http.StatusOK, http.StatusNotFound:
		err = fmt.Errorf("%w; it must be the AdminServer of zooid, or of Apache 3.9 or later. With an older one, use zooid restore on its data directory", err)
	}
	return nil, err
}
