package server

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"

	"github.com/zooid/zooid/internal/auth/secure"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/server/admin"
	"github.com/zooid/zooid/internal/server/peer"
)

// encryption holds the server's keys and the certificates that it trusts.
type encryption struct {
	settings config.TLS
	// clients holds the key and trust stores of the ssl.* settings, and quorum holds those of
	// the ssl.quorum.* settings. Each is nil if no port uses it.
	clients, quorum *secure.Endpoint
	// peers is nil if servers talk to each other over plain TCP.
	peers peer.Encryption
}

func loadEncryption(cfg *config.Config, log *slog.Logger) (e *encryption, err error) {
	t := cfg.TLS
	e = &encryption{settings: t}
	if t.Clients != nil {
		if e.clients, err = secure.Load(t.Clients, log); err != nil {
			return nil, err
		}
	}
	if t.Peers != nil {
		if e.quorum, err = secure.Load(t.Peers, log); err != nil {
			return nil, err
		}
	}
	if t.Quorum || t.QuorumUnified {
		e.peers = &secure.Peers{Endpoint: e.quorum, DialTLS: t.Quorum, AcceptPlain: t.QuorumUnified}
	}
	return e, nil
}

// certificates returns the certificates that the next handshake on each port could present.
func (e *encryption) certificates() (all []admin.Certificate) {
	add := func(port string, certs []*x509.Certificate) {
		for _, cert := range certs {
			all = append(all, admin.Certificate{Port: port, Subject: secure.Subject(cert), Serial: cert.SerialNumber.Text(16), Expiry: cert.NotAfter})
		}
	}
	if e.clients != nil {
		add("client", e.clients.ServerCertificates())
	}
	if e.peers != nil {
		add("quorum", e.quorum.ServerCertificates())
	}
	if e.settings.Quorum {
		add("quorum", e.quorum.CallerCertificates())
	}
	if e.settings.AdminHTTPS || e.settings.AdminUnified {
		add("admin", e.quorum.ServerCertificates())
	}
	return all
}

// adminListener wraps the admin port's listener so that it accepts only TLS, or both TLS and
// plain HTTP, if the settings ask for that.
func (e *encryption) adminListener(plain net.Listener) net.Listener {
	t := e.settings
	if !t.AdminHTTPS && !t.AdminUnified {
		return plain
	}
	clientAuth := tls.NoClientCert
	if t.AdminNeedsCert {
		clientAuth = tls.RequireAndVerifyClientCert
	}
	return e.quorum.Listen(plain, clientAuth, !t.AdminHTTPS)
}

// open runs the TLS handshake if the client starts one, sets c.stream, and reads the first bytes
// of that stream into the buffer `first`. It reports whether it succeeded. It needs no deadline
// of its own, because c.conn's time limit for the ZooKeeper handshake is already running.
func (c *client) open(first []byte) bool {
	s := c.server
	c.stream = c.socket
	if _, err := io.ReadFull(c.socket, first); err != nil {
		return false
	}
	switch encrypted := secure.BeginsTLS(first); {
	case !encrypted && !c.secure:
		return true
	case !encrypted:
		s.refused(c.addr, refusal.TLS, "it does not speak TLS, and this is secureClientPort")
		return false
	case !c.secure && !s.encryption.settings.ClientUnified:
		s.refused(c.addr, refusal.TLS, "it speaks TLS to clientPort; use secureClientPort, or set client.portUnification=true")
		return false
	}
	stream, err := s.encryption.clients.Accept(c.socket, first)
	if err != nil {
		s.refused(c.addr, refusal.TLS, err.Error())
		return false
	}
	c.stream = stream
	c.conn.MarkSecure()
	if subject, certified := secure.ClientSubject(new(stream.ConnectionState())); certified {
		c.conn.Certified(subject)
	}
	_, err = io.ReadFull(stream, first)
	return err == nil
}
