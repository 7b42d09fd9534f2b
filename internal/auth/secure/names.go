package secure

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/auth/keystore"
)

const oidNameConstraints = "2.5.29.30"

// nameParts normalizes a distinguished name so that it compares as in Java, which ignores case,
// spacing and ASN.1 string types. Go compares the encoded bytes.
func nameParts(name pkix.RDNSequence) (parts []string) {
	for _, part := range name {
		key, value, _ := strings.Cut(strings.ToLower(pkix.RDNSequence{part}.String()), "=")
		parts = append(parts, key+"="+strings.Join(strings.Fields(strings.ReplaceAll(value, `\ `, " ")), " "))
	}
	return parts
}

// parseName decodes and normalizes a distinguished name. A name that cannot be decoded is
// returned as a single part of raw bytes, so it matches only an identical name.
func parseName(der []byte) []string {
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return []string{string(der)}
	}
	return nameParts(name)
}

// nameEncodings maps the normalized name of each CA to the bytes that encode the name in the
// CA's own certificate.
type nameEncodings map[string][]byte

func normalizedName(der []byte) string { return strings.Join(parseName(der), ",") }

func nameEncodingsOf(certs []*x509.Certificate) nameEncodings {
	s := nameEncodings{}
	for _, cert := range certs {
		s[normalizedName(cert.RawSubject)] = cert.RawSubject
	}
	return s
}

// withIssuerEncodings returns copies of certs in which each issuer name has the same bytes as in
// the issuer's own certificate. Go builds a chain only if those bytes match, while Java allows
// different encodings. The signed bytes are not changed, so the signatures still verify.
func withIssuerEncodings(certs []*x509.Certificate, trusted nameEncodings) (copies []*x509.Certificate) {
	sent := nameEncodingsOf(certs[1:])
	for _, cert := range certs {
		c := *cert
		for _, known := range []nameEncodings{sent, trusted} {
			if spelling, found := known[normalizedName(cert.RawIssuer)]; found {
				c.RawIssuer = spelling
			}
		}
		copies = append(copies, &c)
	}
	return copies
}

type subtree struct{ Base asn1.RawValue }

type nameConstraints struct {
	Permitted []subtree `asn1:"optional,tag:0"`
	Excluded  []subtree `asn1:"optional,tag:1"`
}

// These are the ASN.1 tags of the kinds of GeneralName (RFC 5280, section 4.2.1.6).
const tagEmail, tagDNS, tagDirectory, tagURI, tagIP = 1, 2, 4, 6, 7

func constraintsOf(cert *x509.Certificate) (c nameConstraints) {
	for _, extension := range cert.Extensions {
		if extension.Id.String() == oidNameConstraints {
			// This cannot fail, because the extension was parsed along with the certificate.
			_, _ = asn1.Unmarshal(extension.Value, &c)
		}
	}
	return c
}

// asIntermediate returns a copy of cert that Go accepts as an intermediate CA even if it has
// name constraints on subjects. Go would reject such constraints as an unhandled critical
// extension. checkConstraints enforces them instead.
func asIntermediate(cert *x509.Certificate) *x509.Certificate {
	constraints, c := constraintsOf(cert), *keystore.AsIssuer(cert)
	trees := slices.Concat(constraints.Permitted, constraints.Excluded)
	unknown := func(s subtree) bool {
		return !slices.Contains([]int{tagEmail, tagDNS, tagDirectory, tagURI, tagIP}, s.Base.Tag)
	}
	if len(trees) > 0 && !slices.ContainsFunc(trees, unknown) {
		c.UnhandledCriticalExtensions = slices.DeleteFunc(slices.Clone(c.UnhandledCriticalExtensions), func(oid asn1.ObjectIdentifier) bool {
			return oid.String() == oidNameConstraints
		})
	}
	return &c
}

// checkConstraints checks the subject and the common name of cert against the name constraints
// of an intermediate CA above it. Go checks only the subject alternative names. But the subject
// is the client's identity in ACLs, and the common name may be used as its host name.
func checkConstraints(cert, intermediate *x509.Certificate) error {
	constraints, subject, name := constraintsOf(intermediate), parseName(cert.RawSubject), cert.Subject.CommonName
	inDirectory := func(base []string) bool { return len(base) <= len(subject) && slices.Equal(base, subject[:len(base)]) }
	allowed := len(subject) == 0 || within(directories(constraints.Permitted), directories(constraints.Excluded), inDirectory)
	if ip := net.ParseIP(name); ip != nil {
		inRange := func(r *net.IPNet) bool { return r.Contains(ip) }
		allowed = allowed && (len(cert.IPAddresses) > 0 || within(intermediate.PermittedIPRanges, intermediate.ExcludedIPRanges, inRange))
	} else if len(cert.DNSNames) == 0 && !within(intermediate.PermittedDNSDomains, intermediate.ExcludedDNSDomains, inDomain(name)) {
		// DNS constraints apply only if the common name looks like a host name. A person's name
		// with a space in it, for example, does not.
		allowed = allowed && !regexp.MustCompile(`^[\w*.-]+$`).MatchString(name)
	}
	if !allowed {
		return fmt.Errorf("the name constraints of %q forbid the subject %q; issue it again within them", Subject(intermediate), Subject(cert))
	}
	return nil
}

func directories(trees []subtree) (bases [][]string) {
	for _, tree := range trees {
		if tree.Base.Tag == tagDirectory {
			bases = append(bases, parseName(tree.Base.Bytes))
		}
	}
	return bases
}

func inDomain(host string) func(domain string) bool {
	host = "." + strings.ToLower(strings.TrimSuffix(host, "."))
	return func(domain string) bool {
		return domain == "" || strings.HasSuffix(host, "."+strings.ToLower(strings.TrimPrefix(domain, ".")))
	}
}

func within[T any](permitted, excluded []T, holds func(T) bool) bool {
	return (len(permitted) == 0 || slices.ContainsFunc(permitted, holds)) && !slices.ContainsFunc(excluded, holds)
}
