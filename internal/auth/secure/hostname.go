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

// lookupLimit bounds the search for an address's names.
const lookupLimit = 3 * time.Second

// verifyHost accepts a certificate for the other side's address, or for the name
// that was dialled. Without such a name, it may ask DNS for one.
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

// confirmedNames returns the names of ip that lead back to it. Whoever owns an
// address can give it any name.
func confirmedNames(ip net.IP) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	// A failed lookup gives no name, and the caller reports that.
	names, _ := net.DefaultResolver.LookupAddr(ctx, ip.String())
	return slices.DeleteFunc(names, func(name string) bool {
		ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", name)
		return !slices.ContainsFunc(ips, ip.Equal)
	})
}

// namesHost, unlike Go's check, takes the common name of a certificate that has no
// alternative names. Apache's own guide makes such certificates.
func namesHost(cert *x509.Certificate, host string) bool {
	if len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
		return matchesName(cert.Subject.CommonName, host)
	}
	if ip := net.ParseIP(host); ip != nil {
		return slices.ContainsFunc(cert.IPAddresses, ip.Equal)
	}
	return slices.ContainsFunc(cert.DNSNames, func(pattern string) bool { return matchesName(pattern, host) })
}

// matchesName lets one * stand for a label or a part of one.
func matchesName(pattern, host string) bool {
	plain := func(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
	before, after, wild := strings.Cut(plain(pattern), "*")
	rest, begins := strings.CutPrefix(plain(host), before)
	rest, ends := strings.CutSuffix(rest, after)
	return begins && ends && (rest == "" || wild && !strings.Contains(rest, "."))
}
