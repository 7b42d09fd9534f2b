package backup

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
)

const (
	defaultPort       = "8080"
	defaultClientPort = "2181"
	defaultCommands   = "/commands"

	connectLimit = 10 * time.Second
	// writeLimit is how long a server may take to write its snapshot.
	writeLimit = 30 * time.Minute
	stallLimit = time.Minute
	maxAnswer  = 64 << 10
)

// An Admin is one server's AdminServer, and who calls it.
type Admin struct {
	// URL is that of the commands.
	URL *url.URL
	TLS *tls.Config
	// Digest, unless nil, is the caller. Otherwise its certificate or its address is.
	Digest *client.Credentials
	// ClientPort, unless empty, says that URL is a guess at the server with this client port.
	ClientPort string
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
		return Admin{}, errors.New("the AdminServer's address cannot hold credentials; use --digest-file or ZOOID_DIGEST")
	case u.Scheme == "http" && secure != nil:
		return Admin{}, errors.New("TLS is asked for, and the AdminServer's address starts with http://; write https://")
	}
	if u.Path = strings.TrimSuffix(u.Path, "/"); u.Path == "" {
		u.Path = defaultCommands
	}
	return Admin{URL: u, TLS: secure}, nil
}

// Beside guesses the AdminServer of the first server in a connect string.
func Beside(connect string, secure *tls.Config) (Admin, error) {
	servers, _, _ := strings.Cut(connect, "/")
	first, _, _ := strings.Cut(servers, ",")
	first = strings.TrimSpace(first)
	host, port, err := net.SplitHostPort(first)
	if err != nil {
		host, port = strings.Trim(first, "[]"), defaultClientPort
	}
	a, err := At(net.JoinHostPort(host, defaultPort), secure)
	a.ClientPort = port
	return a, err
}

// get follows no redirect and uses no proxy, so credentials reach only the server.
func (a Admin) get(ctx context.Context, command, authorization string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL.JoinPath(command).String(), nil)
	if err != nil {
		return nil, err
	}
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectLimit}).DialContext, DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: a.TLS, TLSHandshakeTimeout: connectLimit, ResponseHeaderTimeout: writeLimit,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil && ctx.Err() == nil {
		err = failure{client.ErrConnectionLost, fmt.Errorf("cannot reach the AdminServer at %s: %w; name it with --admin", a.URL, err)}
	}
	return resp, err
}

// A failure is an error of one of the client's kinds, in other words.
type failure struct {
	kind error
	error
}

func (f failure) Is(target error) bool { return target == f.kind }

// An answer is the JSON of a command. Any other body leaves it empty.
type answer struct {
	Error      string `json:"error"`
	Command    string `json:"command"`
	ClientPort int    `json:"client_port"`
}

func answerOf(resp *http.Response) (a answer) {
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&a)
	return a
}

// confirm keeps a guess from sending credentials to a stranger on a popular
// port, and from backing up another server of the same machine.
func (a Admin) confirm(ctx context.Context) error {
	if a.ClientPort == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*connectLimit)
	defer cancel()
	resp, err := a.get(ctx, "configuration", "")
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

// snapshot returns a response whose body is a snapshot file.
func (a Admin) snapshot(ctx context.Context) (*http.Response, error) {
	authorization := "ip"
	if a.Digest != nil {
		authorization = "digest " + a.Digest.User + ":" + a.Digest.Password
	} else if a.TLS != nil && len(a.TLS.Certificates) > 0 {
		authorization = "x509"
	}
	resp, err := a.get(ctx, "snapshot", authorization)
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
		err = failure{client.ErrNoAuth, fmt.Errorf("%w; log in with --digest-file, ZOOID_DIGEST or --tls-cert", err)}
	case http.StatusOK, http.StatusNotFound:
		err = fmt.Errorf("%w; it must be the AdminServer of zooid, or of Apache 3.9 or later. With an older one, use zooid restore on its data directory", err)
	}
	return nil, err
}
