package secure

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"slices"
	"strings"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one component of a distinguished name. The suffix SET in the type's name makes
// encoding/asn1 decode it as an ASN.1 SET.
type attributeSET []attribute

// Subject formats a certificate's subject as Java's X500Principal.getName does. ACL entries of
// the x509 scheme contain that text, and must match it exactly. Go's own format differs in
// order, keywords and escapes.
func Subject(cert *x509.Certificate) string {
	var name []attributeSET
	if _, err := asn1.Unmarshal(cert.RawSubject, &name); err != nil {
		// No ACL can contain this form, so it matches nothing.
		return "#" + hex.EncodeToString(cert.RawSubject)
	}
	var parts []string
	for _, set := range slices.Backward(name) {
		var texts []string
		for _, a := range set {
			texts = append(texts, a.String())
		}
		parts = append(parts, strings.Join(texts, "+"))
	}
	return strings.Join(parts, ",")
}

func (a attribute) String() string {
	keywords := map[string]string{
		"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
		"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	}
	textTags := []int{asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagT61String, asn1.TagIA5String, asn1.TagGeneralString, asn1.TagBMPString}
	keyword, known := keywords[a.Type.String()]
	if !known {
		keyword = a.Type.String()
	} else if slices.Contains(textTags, a.Value.Tag) {
		// Java 17 decodes every ASN.1 string type as UTF-8, even a type that has another encoding.
		return keyword + "=" + escape(string(a.Value.Bytes))
	}
	return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func escape(value string) string {
	const blanks = " \r"
	start, end := len(value)-len(strings.TrimLeft(value, blanks)), len(strings.TrimRight(value, blanks))
	var b strings.Builder
	for i, r := range value {
		switch {
		case r == 0:
			b.WriteString(`\00`)
		case i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
