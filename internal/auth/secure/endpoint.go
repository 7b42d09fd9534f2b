// Package secure puts TLS on connections, with Apache ZooKeeper's checks and
// with stores that may be renewed while the server runs.
//
// Its callers bound the time that a handshake may take.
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

// An Endpoint is this server's side of the connections that one profile governs.
type Endpoint struct {
	profile *config.TLSProfile
	log     *slog.Logger
	keys    *renewable[[]tls.Certificate]
	trusted *renewable[*anchors]
	// revocations is nil unless they are checked.
	revocations *renewable[*revocations]
}

// Load reads the profile's stores, and logs what is doubtful in them.
func Load(profile *config.TLSProfile, log *slog.Logger) (*Endpoint, error) {
	e := &Endpoint{profile: profile, log: log}
	var err error
	if e.trusted, err = newRenewable(profile.TrustStore, func() (*anchors, error) { return loadAnchors(profile.TrustStore) }, nil, log); err != nil {
		return nil, fmt.Errorf("%strustStore: %w", profile.Prefix, err)
	}
	// Whether the other files are fit for use depends on the trust store too.
	if e.keys, err = newRenewable(profile.KeyStore, e.loadKeys, e.trusted, log); err != nil {
		return nil, fmt.Errorf("%skeyStore: %w", profile.Prefix, err)
	}
	if file := (keystore.File{Path: profile.CRLFile}); file.Path != "" {
		load := func() (*revocations, error) { return loadRevocations(file, e.trusted.get()) }
		if e.revocations, err = newRenewable(file, load, e.trusted, log); err != nil {
			return nil, fmt.Errorf("%s: %w", profile.CRLFileSetting(), err)
		}
	}
	for _, concern := range e.concerns() {
		log.Warn("a TLS store needs attention", "because", concern)
	}
	return e, nil
}

// config returns a server's side. It has Go ask for a certificate, and leaves the verdict to verifyChain.
func (e *Endpoint) config(clientAuth tls.ClientAuthType) *tls.Config {
	p := e.profile
	switch clientAuth {
	case tls.RequireAndVerifyClientCert:
		clientAuth = tls.RequireAnyClientCert
	case tls.VerifyClientCertIfGiven:
		clientAuth = tls.RequestClientCert
	}
	return &tls.Config{
		ClientCAs:        e.trusted.get().pool, // Their names help a caller to choose its key.
		Certificates:     keysFor(e.keys.get(), asServer),
		ClientAuth:       clientAuth,
		MinVersion:       slices.Min(p.Versions),
		MaxVersion:       slices.Max(p.Versions),
		CipherSuites:     p.CipherSuites,
		CurvePreferences: p.Groups,
		// Connections are long-lived, and each must pass the present trust store.
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil // Go has already refused that where one is required.
			}
			return e.verifyChain(state, asClient)
		},
	}
}

// Caller returns the subject of the certificate with which a caller passed an Endpoint's handshake, if it had one.
func Caller(state *tls.ConnectionState) (subject string, certified bool) {
	if state == nil || !state.HandshakeComplete || len(state.PeerCertificates) == 0 {
		return "", false
	}
	return Subject(state.PeerCertificates[0]), true
}

// Accept runs the server's side of a handshake, of which first has been read from raw.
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

// Dial runs the client's side of a handshake with host.
func (e *Endpoint) Dial(raw net.Conn, host string) (*tls.Conn, error) {
	cfg := e.config(tls.NoClientCert)
	cfg.ServerName, cfg.GetClientCertificate = host, e.callerKey
	cfg.InsecureSkipVerify = true // Go's own checks are not Apache's, and the function below replaces them.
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
		// Go has no error value for this, and such a caller cannot tell its reason.
		if strings.Contains(err.Error(), "didn't provide a certificate") {
			err = fmt.Errorf("%w; it has none from a trusted authority, or has an RSA-PSS, DSA or Ed448 key, which zooid cannot use", err)
		}
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	return conn, nil
}
