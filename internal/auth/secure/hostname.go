package secure

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// lookupLimit is the time allowed for the DNS lookups about one host.
const lookupLimit = 3 * time.Second

// verifyHost checks that cert is issued for the other side's IP address, or for the host name that
// was dialled. If no name was dialled and the TLS settings allow it, verifyHost finds names by
// reverse DNS. On a mismatch, the error suggests turning off the configuration key given in
// `setting`.
func (e *Endpoint) verifyHost(cert *x509.Certificate, remote net.Addr, dialled, setting string) error {
	ip := remote.(*net.TCPAddr).IP
	if namesHost(cert, ip.String()) {
		return nil
	}
	var names []string
	if dialled != "" && net.ParseIP(dialled) == nil {
		names = []string{dialled}
	} else if e.profile.ReverseDNS {
		names = confirmedNames(ip)
	}
	if slices.ContainsFunc(names, func(name string) bool { return namesHost(cert, name) }) {
		return nil
	}
	return fmt.Errorf("the certificate of %q names none of %q; add one to its alternative names, or set %s%s=false",
		Subject(cert), append(names, ip.String()), e.profile.Prefix, setting)
}

// confirmedNames returns the reverse DNS names of ip that also resolve back to ip. The second
// lookup is needed because the owner of an address can give it any reverse name.
func confirmedNames(ip net.IP) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	// A failed lookup yields no names, which verifyHost reports as a mismatch.
	names, _ := net.DefaultResolver.LookupAddr(ctx, ip.String())
	return slices.DeleteFunc(names, func(name string) bool {
		ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", name)
		return !slices.ContainsFunc(ips, ip.Equal)
	})
}

// namesHost reports whether cert is issued for host. Unlike Go's check, it falls back to the
// common name if the certificate has no subject alternative names, because Apache's own guide
// creates such certificates.
func namesHost(cert *x509.Certificate, host string) bool {
	if len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
		return matchesName(cert.Subject.CommonName, host)
	}
	if ip := net.ParseIP(host); ip != nil {
		return slices.ContainsFunc(cert.IPAddresses, ip.Equal)
	}
	return slices.ContainsFunc(cert.DNSNames, func(pattern string) bool { return matchesName(pattern, host) })
}

// matchesName reports whether host matches pattern, in which one * stands for a DNS label or part of one.
func matchesName(pattern, host string) bool {
	plain := func(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
	before, after, wild := strings.Cut(plain(pattern), "*")
	rest, begins := strings.CutPrefix(plain(host), before)
	rest, ends := strings.CutSuffix(rest, after)
	return begins && ends && (rest == "" || wild && !strings.Contains(rest, "."))
}
