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

// nameParts returns a name in the form in which Java compares it: without regard to
// case, spacing or the type of a string. Go compares bytes.
func nameParts(name pkix.RDNSequence) (parts []string) {
	for _, part := range name {
		key, value, _ := strings.Cut(strings.ToLower(pkix.RDNSequence{part}.String()), "=")
		parts = append(parts, key+"="+strings.Join(strings.Fields(strings.ReplaceAll(value, `\ `, " ")), " "))
	}
	return parts
}

// parseName gives a name that it cannot parse one part, which matches only the same bytes.
func parseName(der []byte) []string {
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return []string{string(der)}
	}
	return nameParts(name)
}

// spellings has each authority's name as its own certificate encodes it.
type spellings map[string][]byte

func spellingKey(der []byte) string { return strings.Join(parseName(der), ",") }

func spellingsOf(certs []*x509.Certificate) spellings {
	s := spellings{}
	for _, cert := range certs {
		s[spellingKey(cert.RawSubject)] = cert.RawSubject
	}
	return s
}

// respelled returns copies of certs that spell their issuers as the issuers do. The signed bytes stay as they are.
func respelled(certs []*x509.Certificate, trusted spellings) (copies []*x509.Certificate) {
	sent := spellingsOf(certs[1:])
	for _, cert := range certs {
		c := *cert
		for _, known := range []spellings{sent, trusted} {
			if spelling, found := known[spellingKey(cert.RawIssuer)]; found {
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

// These are the tags of the kinds of name.
const tagEmail, tagDNS, tagDirectory, tagURI, tagIP = 1, 2, 4, 6, 7

func constraintsOf(cert *x509.Certificate) (c nameConstraints) {
	for _, extension := range cert.Extensions {
		if extension.Id.String() == oidNameConstraints {
			_, _ = asn1.Unmarshal(extension.Value, &c) // It was parsed with the certificate.
		}
	}
	return c
}

// asIntermediate keeps Go from refusing constraints on subjects, which checkConstraints applies.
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

// checkConstraints applies an intermediate's limits to the subject and the common name of
// a certificate below it. Go checks only alternative names, but these two give an
// identity for ACLs and may stand for the host.
func checkConstraints(cert, intermediate *x509.Certificate) error {
	constraints, subject, name := constraintsOf(intermediate), parseName(cert.RawSubject), cert.Subject.CommonName
	inDirectory := func(base []string) bool { return len(base) <= len(subject) && slices.Equal(base, subject[:len(base)]) }
	allowed := len(subject) == 0 || within(directories(constraints.Permitted), directories(constraints.Excluded), inDirectory)
	if ip := net.ParseIP(name); ip != nil {
		inRange := func(r *net.IPNet) bool { return r.Contains(ip) }
		allowed = allowed && (len(cert.IPAddresses) > 0 || within(intermediate.PermittedIPRanges, intermediate.ExcludedIPRanges, inRange))
	} else if len(cert.DNSNames) == 0 && !within(intermediate.PermittedDNSDomains, intermediate.ExcludedDNSDomains, inDomain(name)) {
		// A person's name, such as one with a space in it, is no host's.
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
