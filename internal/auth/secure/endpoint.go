// Package secure adds TLS to connections. It checks certificates by the same rules as Apache
// ZooKeeper on Java, and picks up renewed key stores, trust stores and revocation lists while
// the server runs.
//
// The caller must limit how long a handshake may take.
package secure

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/auth/keystore"
	"github.com/zooid/zooid/internal/config"
)

// An Endpoint is this server's side of the TLS connections that use one config.TLSProfile.
type Endpoint struct {
	profile *config.TLSProfile
	log     *slog.Logger
	keys    *renewable[[]tls.Certificate]
	trusted *renewable[*anchors]
	// revocations is nil if no revocation file is configured.
	revocations *renewable[*revocations]
}

// Load reads the key store and the trust store that the given TLS settings name. It logs a warning
// for problems that do not prevent their use, such as an expired certificate.
func Load(profile *config.TLSProfile, log *slog.Logger) (*Endpoint, error) {
	e := &Endpoint{profile: profile, log: log}
	var err error
	if e.trusted, err = newRenewable(profile.TrustStore, func() (*anchors, error) { return loadAnchors(profile.TrustStore) }, nil, log); err != nil {
		return nil, fmt.Errorf("%strustStore: %w", profile.Prefix, err)
	}
	// Whether the key store and the revocation file are usable depends on the trust store, so
	// both are tried again when it changes.
	if e.keys, err = newRenewable(profile.KeyStore, e.loadKeys, e.trusted, log); err != nil {
		return nil, fmt.Errorf("%skeyStore: %w", profile.Prefix, err)
	}
	if file := (keystore.File{Path: profile.CRLFile}); file.Path != "" {
		load := func() (*revocations, error) { return loadRevocations(file, e.trusted.get()) }
		if e.revocations, err = newRenewable(file, load, e.trusted, log); err != nil {
			return nil, fmt.Errorf("%s: %w", profile.CRLFileSetting(), err)
		}
	}
	for _, concern := range e.storeWarnings() {
		log.Warn("a TLS store needs attention", "because", concern)
	}
	return e, nil
}

// config returns the tls.Config for the server side of a handshake. With this config, crypto/tls
// asks for the client's certificate but does not verify it. verifyChain does that instead,
// because Go's rules differ from Java's.
func (e *Endpoint) config(clientAuth tls.ClientAuthType) *tls.Config {
	p := e.profile
	switch clientAuth {
	case tls.RequireAndVerifyClientCert:
		clientAuth = tls.RequireAnyClientCert
	case tls.VerifyClientCertIfGiven:
		clientAuth = tls.RequestClientCert
	}
	return &tls.Config{
		// The names of these CAs are sent to the client, to help it choose its key.
		ClientCAs:        e.trusted.get().pool,
		Certificates:     keysFor(e.keys.get(), asServer),
		ClientAuth:       clientAuth,
		MinVersion:       slices.Min(p.Versions),
		MaxVersion:       slices.Max(p.Versions),
		CipherSuites:     p.CipherSuites,
		CurvePreferences: p.Groups,
		// Do not resume sessions, so that every connection is checked against the current trust
		// store. Connections are long-lived, so resuming would save little.
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				// If a certificate is required, Go has already refused a client without one.
				return nil
			}
			return e.verifyChain(state, asClient)
		},
	}
}

// ClientSubject returns the subject of the certificate that a client presented in a completed
// handshake with an Endpoint. The result `certified` is false if the client presented none.
func ClientSubject(state *tls.ConnectionState) (subject string, certified bool) {
	if state == nil || !state.HandshakeComplete || len(state.PeerCertificates) == 0 {
		return "", false
	}
	return Subject(state.PeerCertificates[0]), true
}

// Accept runs the server side of a handshake. The parameter `first` holds any bytes that the
// caller has already read from the connection.
func (e *Endpoint) Accept(raw net.Conn, first []byte) (*tls.Conn, error) {
	cfg := e.config(e.profile.ClientAuth)
	verifyChain := cfg.VerifyConnection
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyChain(state); err != nil || !e.profile.VerifyClientHost || len(state.PeerCertificates) == 0 {
			return err
		}
		return e.verifyHost(state.PeerCertificates[0], raw.RemoteAddr(), "", "clientHostnameVerification")
	}
	return handshake(tls.Server(replay(raw, first), cfg))
}

// Dial runs the client's side of a handshake with the server whose name or IP address is `host`.
func (e *Endpoint) Dial(raw net.Conn, host string) (*tls.Conn, error) {
	cfg := e.config(tls.NoClientCert)
	cfg.ServerName, cfg.GetClientCertificate = host, e.callerKey
	// VerifyConnection, below, replaces Go's checks with the ones that Apache makes.
	cfg.InsecureSkipVerify = true
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		if err := e.verifyChain(state, asServer); err != nil || !e.profile.VerifyServerHost {
			return err
		}
		return e.verifyHost(state.PeerCertificates[0], raw.RemoteAddr(), host, "hostnameVerification")
	}
	return handshake(tls.Client(raw, cfg))
}

func handshake(conn *tls.Conn) (*tls.Conn, error) {
	if err := conn.Handshake(); err != nil {
		// Go has no error value for a missing certificate, so match its text. The client does
		// not say why it sent none, so add the likely reasons.
		if strings.Contains(err.Error(), "didn't provide a certificate") {
			err = fmt.Errorf("%w; it has none from a trusted authority, or has an RSA-PSS, DSA or Ed448 key, which zooid cannot use", err)
		}
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	return conn, nil
}
