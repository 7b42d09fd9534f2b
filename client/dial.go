package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// maxHandshakeFrame is the size of the largest frame accepted while connecting and
// authenticating.
const maxHandshakeFrame = 128 << 10

func parseServers(text string) (servers []string, chroot string, err error) {
	list, root, _ := strings.Cut(strings.TrimSpace(text), "/")
	chroot = strings.TrimSuffix("/"+root, "/")
	if chroot == "/" || chroot != "" && !wire.ValidPath([]byte(chroot)) {
		return nil, "", fmt.Errorf("%w: %q is no connect string; write host:port,host:port/chroot", ErrBadArguments, text)
	}
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		if server == "" {
			continue
		}
		if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
			server += ":2181"
		}
		host, port, err := net.SplitHostPort(server)
		if n, _ := strconv.Atoi(port); err != nil || host == "" || n < 1 || n > 65535 {
			return nil, "", fmt.Errorf("%w: %q is no server; write host:port, with an IPv6 host in brackets", ErrBadArguments, server)
		}
		servers = append(servers, server)
	}
	if len(servers) == 0 {
		return nil, "", fmt.Errorf("%w: the connect string names no server", ErrBadArguments)
	}
	return servers, chroot, nil
}

// connect tries all the servers again and again until one accepts the session or ctx ends.
// The address given in the parameter `avoid` is tried last.
//
// The parameter `first` is true for the Client's first connection. In that case, connect
// also gives up if a server refuses the credentials or has an untrusted certificate. On a
// reconnection, connect keeps trying after such errors, because only one server may be at
// fault.
func (c *Client) connect(ctx context.Context, avoid string, first bool) (*connection, error) {
	for wait := 10 * time.Millisecond; ; {
		c.mu.Lock()
		timeout := c.timeout()
		c.mu.Unlock()
		targets := c.targets(ctx, timeout/3, avoid)
		for i := 0; i < len(targets) && ctx.Err() == nil; i++ {
			conn := targets[i]
			err := c.open(ctx, conn, max(timeout/time.Duration(len(targets)), min(timeout/2, time.Second)))
			if err == nil {
				return conn, nil
			}
			if ctx.Err() == nil {
				c.noteConnectFailure(conn.server, err)
			}
			if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); first && (untrusted || errors.Is(err, ErrAuthFailed) || errors.Is(err, ErrAuthRequired)) {
				return nil, fmt.Errorf("%s: %w", conn.server, err)
			}
			if errors.Is(err, ErrSessionExpired) {
				c.expire()
			}
		}
		if !pace.Sleep(ctx, wait/2+rand.N(wait)) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return nil, fmt.Errorf("%w: %w (%s)", ctx.Err(), ErrConnectionLost, cmp.Or(c.lastErr, errors.New("no server answered")).Error())
		}
		wait = max(min(2*wait, timeout/20, time.Second), time.Millisecond)
	}
}

func (c *Client) noteConnectFailure(server string, err error) {
	c.opts.Log.Info("cannot connect", "server", server, "because", err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastErr = fmt.Errorf("%s: %w", server, err)
}

// targets resolves the servers' names afresh, and returns an undialled connection for each
// address. The order is random, except that the address given in the parameter `avoid` comes
// last.
func (c *Client) targets(ctx context.Context, limit time.Duration, avoid string) []*connection {
	resolving, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found := make(chan []*connection)
	for _, server := range c.servers {
		go func() {
			var conns []*connection
			host, port, _ := net.SplitHostPort(server)
			hosts, err := []string{host}, error(nil)
			if c.opts.Dial == nil {
				hosts, err = net.DefaultResolver.LookupHost(resolving, host)
			}
			if err != nil && ctx.Err() == nil {
				c.noteConnectFailure(server, err)
			}
			for _, host := range hosts {
				conns = append(conns, &connection{server: server, address: net.JoinHostPort(host, port)})
			}
			found <- conns
		}()
	}
	var all []*connection
	for range c.servers {
		all = append(all, <-found...)
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if i := slices.IndexFunc(all, func(conn *connection) bool { return conn.address == avoid }); i >= 0 {
		all[i], all[len(all)-1] = all[len(all)-1], all[i]
	}
	return all
}

// dialAndRun dials conn and then runs the callback `talk`. The parameter `limit` is the
// timeout for both steps together. If `talk` fails or runs out of time, dialAndRun closes
// the socket.
func (c *Client) dialAndRun(ctx context.Context, conn *connection, limit time.Duration, talk func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dial := c.opts.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	raw, err := dial(ctx, "tcp", conn.address)
	if err != nil {
		return err
	}
	conn.Conn, conn.in = raw, bufio.NewReaderSize(conn, 64<<10)
	if c.opts.TLS != nil {
		config := c.opts.TLS.Clone()
		host, _, _ := net.SplitHostPort(conn.server)
		config.ServerName = cmp.Or(config.ServerName, host)
		conn.Conn = tls.Client(raw, config)
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	err = talk()
	if !keep() {
		err = errors.New("it did not answer in time")
	}
	if err != nil {
		raw.Close()
	}
	return err
}

// open dials conn, opens or resumes the session on it, authenticates, and prepares the
// requests that restore the watches.
func (c *Client) open(ctx context.Context, conn *connection, limit time.Duration) error {
	err := c.dialAndRun(ctx, conn, limit, func() error {
		if err := c.handshake(conn); err != nil {
			return err
		}
		// A mechanism that waits for a third party gives up early, so that the server is not blamed.
		ctx, cancel := context.WithTimeout(ctx, limit/2)
		defer cancel()
		return c.authenticate(ctx, conn)
	})
	if err != nil {
		return err
	}
	conn.readTimeout = conn.timeout * 2 / 3
	c.mu.Lock()
	defer c.mu.Unlock()
	conn.watchRequests = c.restoreWatches()
	status := Status{State: Connected, Session: c.session.Session, Server: conn.server, Timeout: conn.timeout}
	if conn.readOnly {
		status.State = ConnectedReadOnly
	}
	c.setStatus(status)
	return nil
}

func (c *Client) handshake(conn *connection) error {
	c.mu.Lock()
	hello := c.session
	c.mu.Unlock()
	hello.Timeout, hello.HasReadOnly, hello.ReadOnly = int32(c.opts.SessionTimeout.Milliseconds()), true, c.opts.ReadOnly
	if hello.Session == 0 {
		hello.Password = make([]byte, 16)
	}
	if _, err := conn.Write(hello.AppendClient(nil)); err != nil {
		return err
	}
	r, err := conn.readFrame(maxHandshakeFrame)
	if errors.Is(err, io.EOF) {
		return errors.New("it hung up; it may have no quorum, be behind this client, have too many connections, or need TLS")
	}
	granted := r.ServerHello()
	if err = cmp.Or(err, r.Err()); err != nil {
		return err
	}
	// A server that cannot resume sessions may grant a new one instead. The old one is then lost,
	// and its calls and leases must not carry over.
	if granted.Timeout <= 0 || hello.Session != 0 && granted.Session != hello.Session {
		return ErrSessionExpired
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	granted.LastZxid = c.session.LastZxid
	c.session = granted
	conn.timeout, conn.readOnly = c.timeout(), granted.ReadOnly
	return nil
}

func (c *Client) authenticate(ctx context.Context, conn *connection) error {
	if err := c.loginBySASL(ctx, conn); err != nil {
		return err
	}
	c.mu.Lock()
	auths := c.auths
	c.mu.Unlock()
	for _, body := range auths {
		const xidAuth = -4
		if _, err := conn.ask(xidAuth, wire.OpAuth, body); err != nil {
			return err
		}
	}
	// The server may require an identity that this client lacks, and says so only in reply
	// to an ordinary request. Send a ping, to find out before any call is sent.
	_, err := conn.ask(wire.XidPing, wire.OpPing, nil)
	return err
}

// ask sends one request and waits for its reply. It may be used only before Client.serve
// starts on the connection.
func (c *connection) ask(xid int32, op wire.Op, body []byte) (wire.Reader, error) {
	b, mark := wire.BeginRequest(nil, xid, op)
	if _, err := c.Write(wire.EndFrame(append(b, body...), mark)); err != nil {
		return wire.Reader{}, err
	}
	r, err := c.readFrame(maxHandshakeFrame)
	_, _, code := r.Int(), r.Long(), wire.Code(r.Int())
	if code == wire.SessionExpired {
		// Only a handshake settles whether the session has expired, so reconnect.
		return r, ErrConnectionLost
	}
	return r, cmp.Or(err, r.Err(), codeError(code))
}

func authBody(scheme string, secret []byte) []byte {
	return wire.AppendBuf(wire.AppendString(wire.AppendInt(nil, int32(0)), scheme), secret)
}

// awaitWritable runs while the Client is on a read-only server. It polls the servers with
// the four-letter word isro. When one of them takes writes, it returns an error, which ends
// the read-only connection. It returns nil when ctx ends.
func (c *Client) awaitWritable(ctx context.Context) error {
	for pace.Sleep(ctx, 2*time.Second) {
		for _, conn := range c.targets(ctx, time.Second, "") {
			var answer []byte
			err := c.dialAndRun(ctx, conn, time.Second, func() (err error) {
				if _, err = conn.Write([]byte("isro")); err == nil {
					answer, err = conn.in.Peek(2)
				}
				return cmp.Or(err, conn.Close())
			})
			if err == nil && string(answer) == "rw" {
				return fmt.Errorf("%s takes writes", conn.server)
			}
		}
	}
	return nil
}
