package secure

import "crypto/x509"

// ServerCertificates returns the certificates that this server may present to a caller, with the
// rest of their chains. Like a handshake, it picks up a renewed key store.
func (e *Endpoint) ServerCertificates() []*x509.Certificate { return e.presented(asServer) }

// CallerCertificates is like ServerCertificates, for the connections that this server dials.
func (e *Endpoint) CallerCertificates() []*x509.Certificate { return e.presented(asClient) }

func (e *Endpoint) presented(holder role) (certs []*x509.Certificate) {
	for _, key := range keysFor(e.keys.get(), holder) {
		certs = append(certs, key.Leaf)
		for _, der := range key.Certificate[1:] {
			// An issuer that Go cannot parse has no date to report.
			if issuer, err := x509.ParseCertificate(der); err == nil {
				certs = append(certs, issuer)
			}
		}
	}
	return certs
}
