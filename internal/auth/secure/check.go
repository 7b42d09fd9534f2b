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

// rehearsalLimit bounds one handshake in memory, with its lookups.
const rehearsalLimit = 30 * time.Second

// Check loads the stores as the start does, and has the server shake hands with itself
// in memory, in both roles. It adds what it finds to the report, with the origin at,
// and fails if the server could not start, serve TLS or join. It opens no port.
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
	c.warnings = append(c.warnings, e.concerns()...)
	if err := e.rehearseAnyCaller(); err != nil {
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
		switch err := c.rehearsePeers(*e, host); {
		case err == nil:
		case t.Quorum:
			c.failures = append(c.failures, fmt.Errorf("a peer with the same settings would refuse the key store %v: %w", profile.KeyStore, err))
		default:
			c.warnings = append(c.warnings, fmt.Errorf("a peer with sslQuorum=true would refuse the key store %v: %w", profile.KeyStore, err))
		}
	}
}

// rehearseAnyCaller shows whether the key fits the settings. What real callers trust is not known here.
func (e *Endpoint) rehearseAnyCaller() error {
	caller := e.config(tls.NoClientCert)
	caller.InsecureSkipVerify, caller.VerifyConnection = true, nil
	return rehearse(nil,
		func(raw net.Conn) (*tls.Conn, error) { return handshake(tls.Client(raw, caller)) },
		func(raw net.Conn) (*tls.Conn, error) { return handshake(tls.Server(raw, e.config(tls.NoClientCert))) })
}

// rehearsePeers has the server call itself under the host of its own line. It passes if one of the host's addresses does.
func (c *checker) rehearsePeers(e Endpoint, host string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", host) // The warning below reports a failure.
	if len(ips) == 0 || ips[0].IsUnspecified() {
		if e.profile.VerifyServerHost {
			c.warnings = append(c.warnings, fmt.Errorf("the host %q of this server's line does not tell its address, "+
				"so the names in the key store %v are not fully checked", host, e.profile.KeyStore))
		}
		// Peers still call a name that does not resolve here, but they know a wildcard under another.
		lax := *e.profile
		lax.VerifyServerHost, lax.VerifyClientHost = lax.VerifyServerHost && len(ips) == 0, false
		e.profile, ips = &lax, []net.IP{net.IPv4zero}
	}
	for _, ip := range ips {
		err = rehearse(ip,
			func(raw net.Conn) (*tls.Conn, error) { return e.Dial(raw, host) },
			func(raw net.Conn) (*tls.Conn, error) { return e.Accept(raw, nil) })
		if err == nil {
			break
		}
	}
	return err
}

type side func(raw net.Conn) (*tls.Conn, error)

// rehearse runs both sides of a handshake, each of which sees the other at ip. It
// returns the error of the side that gave up, since the other knows only that.
func rehearse(ip net.IP, dial, accept side) error {
	callerEnd, callerRelay := net.Pipe()
	serverEnd, serverRelay := net.Pipe()
	// A pipe has no buffer, so without relays an alert could meet a write and wait for ever.
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // The sides report what went wrong.
		to.Close()
	}
	go relay(serverRelay, callerRelay)
	go relay(callerRelay, serverRelay)
	run := func(s side, end net.Conn) error {
		defer end.Close()
		_ = end.SetDeadline(time.Now().Add(rehearsalLimit)) // It fails only on a closed pipe, and so does the handshake.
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
