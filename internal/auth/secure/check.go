package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/config"
)

// trialLimit is the time allowed for one in-memory trial handshake, including its DNS lookups.
const trialLimit = 30 * time.Second

// Check tests the TLS settings without opening a port. It loads the key and trust stores as a
// starting server does, and runs handshakes in memory with this server as both client and server.
// It adds its warnings and errors to `report`, each with `at` as its Origin. It returns an error if
// the server could not start, serve TLS, or join its ensemble.
func Check(report *config.Report, at config.Origin) error {
	c := checker{cfg: report.Config}
	for _, profile := range []*config.TLSProfile{c.cfg.TLS.Clients, c.cfg.TLS.Peers} {
		if profile != nil {
			c.checkProfile(profile)
		}
	}
	problems := func(all []error) (list []config.Problem) {
		for _, err := range all {
			if p := (config.Problem{Origin: at, Text: err.Error()}); !slices.Contains(list, p) {
				list = append(list, p)
			}
		}
		return list
	}
	report.Warnings = append(report.Warnings, problems(c.warnings)...)
	report.Errors = append(report.Errors, problems(c.failures)...)
	return errors.Join(c.failures...)
}

type checker struct {
	cfg                *config.Config
	warnings, failures []error
}

func (c *checker) checkProfile(profile *config.TLSProfile) {
	e, err := Load(profile, slog.New(slog.DiscardHandler))
	if err != nil {
		c.failures = append(c.failures, err)
		return
	}
	c.warnings = append(c.warnings, e.storeWarnings()...)
	if err := e.tryAnyCaller(); err != nil {
		c.failures = append(c.failures, fmt.Errorf("no caller could use the key store %v (%w); "+
			"allow a protocol, suite and group that fit its key, or make an RSA key of 2048 bits or more", profile.KeyStore, err))
		return
	}
	t := c.cfg.TLS
	if profile != t.Peers || !t.Quorum && !t.QuorumUnified {
		return
	}
	for _, addr := range c.cfg.Self().QuorumAddrs() {
		host, _, _ := net.SplitHostPort(addr)
		switch err := c.tryPeers(*e, host); {
		case err == nil:
		case t.Quorum:
			c.failures = append(c.failures, fmt.Errorf("a peer with the same settings would refuse the key store %v: %w", profile.KeyStore, err))
		default:
			c.warnings = append(c.warnings, fmt.Errorf("a peer with sslQuorum=true would refuse the key store %v: %w", profile.KeyStore, err))
		}
	}
}

// tryAnyCaller runs a trial handshake to check that the server's key works with the allowed
// versions, suites and groups. It does not verify the certificate, because what real clients
// trust is not known here.
func (e *Endpoint) tryAnyCaller() error {
	caller := e.config(tls.NoClientCert)
	caller.InsecureSkipVerify, caller.VerifyConnection = true, nil
	return tryHandshake(nil,
		func(raw net.Conn) (*tls.Conn, error) { return handshake(tls.Client(raw, caller)) },
		func(raw net.Conn) (*tls.Conn, error) { return handshake(tls.Server(raw, e.config(tls.NoClientCert))) })
}

// tryPeers runs a trial handshake in which this server dials itself. The parameter `host` is the
// host in the server's own server.N line. The trial succeeds if the handshake works for any of
// that host's IP addresses.
func (c *checker) tryPeers(e Endpoint, host string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	// A failed lookup is reported by the warning below.
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	if len(ips) == 0 || ips[0].IsUnspecified() {
		if e.profile.VerifyServerHost {
			c.warnings = append(c.warnings, fmt.Errorf("the host %q of this server's line does not tell its address, "+
				"so the names in the key store %v are not fully checked", host, e.profile.KeyStore))
		}
		// Without an IP address, the trial cannot verify the dialling side's host. If the name
		// merely does not resolve here, still check it against the server's certificate, because
		// peers dial that name. Skip that check for a wildcard address, because peers know this
		// server by another name.
		lax := *e.profile
		lax.VerifyServerHost, lax.VerifyClientHost = lax.VerifyServerHost && len(ips) == 0, false
		e.profile, ips = &lax, []net.IP{net.IPv4zero}
	}
	for _, ip := range ips {
		err = tryHandshake(ip,
			func(raw net.Conn) (*tls.Conn, error) { return e.Dial(raw, host) },
			func(raw net.Conn) (*tls.Conn, error) { return e.Accept(raw, nil) })
		if err == nil {
			break
		}
	}
	return err
}

type side func(raw net.Conn) (*tls.Conn, error)

// tryHandshake runs both sides of a handshake in memory. Each side sees `ip` as its remote
// address. If one side aborts the handshake, tryHandshake returns that side's error, because the
// other side does not learn the cause.
func tryHandshake(ip net.IP, dial, accept side) error {
	callerEnd, callerRelay := net.Pipe()
	serverEnd, serverRelay := net.Pipe()
	// net.Pipe has no buffer. Without the relays, one side sending an alert while the other is
	// writing would block both for ever.
	relay := func(to, from net.Conn) {
		// The two sides of the handshake report any error.
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go relay(serverRelay, callerRelay)
	go relay(callerRelay, serverRelay)
	run := func(s side, end net.Conn) error {
		defer end.Close()
		// Setting the deadline fails only on a closed pipe, and the handshake reports that.
		_ = end.SetDeadline(time.Now().Add(trialLimit))
		_, err := s(addressed{end, &net.TCPAddr{IP: ip}})
		return err
	}
	accepted := make(chan error)
	go func() { accepted <- run(accept, serverEnd) }()
	dialErr, acceptErr := run(dial, callerEnd), <-accepted
	alert, isNetError := errors.AsType[*net.OpError](dialErr)
	told := isNetError && alert.Op == "remote error" || errors.Is(dialErr, io.EOF) || errors.Is(dialErr, io.ErrClosedPipe)
	if dialErr == nil || told && acceptErr != nil {
		return acceptErr
	}
	return dialErr
}

type addressed struct {
	net.Conn
	remote net.Addr
}

func (a addressed) RemoteAddr() net.Addr { return a.remote }
