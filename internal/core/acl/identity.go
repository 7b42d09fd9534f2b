package acl

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
	"net/netip"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// DigestHash returns the hash function with the given Java algorithm name, such
// as SHA1 or SHA-256.
func DigestHash(name string) (func([]byte) []byte, error) {
	newHash := map[string]func() hash.Hash{
		"SHA": sha1.New, "SHA1": sha1.New, "SHA224": sha256.New224, "SHA256": sha256.New,
		"SHA384": sha512.New384, "SHA512": sha512.New,
		"SHA3224": func() hash.Hash { return sha3.New224() },
		"SHA3256": func() hash.Hash { return sha3.New256() },
		"SHA3384": func() hash.Hash { return sha3.New384() },
		"SHA3512": func() hash.Hash { return sha3.New512() },
	}[strings.ToUpper(strings.ReplaceAll(name, "-", ""))]
	if newHash == nil {
		return nil, fmt.Errorf("%q is not a known digest algorithm; use SHA1, SHA-256, SHA-512 or SHA3-256", name)
	}
	return func(b []byte) []byte {
		h := newHash()
		h.Write(b)
		return h.Sum(nil)
	}, nil
}

// Authenticate returns the identities that an auth request proves.
func (p *Policy) Authenticate(scheme, secret []byte) (ids []wire.Identity, ok bool) {
	if string(scheme) == schemeIP || string(scheme) == schemeEnsemble && p.Optional.Ensemble {
		return nil, true
	}
	if string(scheme) != schemeDigest || p.Hash == nil {
		return nil, false
	}
	user, _, _ := bytes.Cut(secret, []byte(":"))
	id := string(user) + ":" + base64.StdEncoding.EncodeToString(p.Hash(secret))
	if sameSecret(id, p.SuperDigest) {
		ids = append(ids, Super())
	}
	return append(ids, wire.Identity{Scheme: schemeDigest, ID: id}), true
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// AddressIdentity returns the "ip" identity that every connection has from the
// start. An IPv6 address is formatted as Java formats it, with all eight
// groups.
func AddressIdentity(addr netip.Addr) wire.Identity {
	addr = addr.Unmap()
	if !addr.Is6() {
		return wire.Identity{Scheme: schemeIP, ID: addr.String()}
	}
	b := addr.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(b[2*i])<<8|uint64(b[2*i+1]), 16)
	}
	return wire.Identity{Scheme: schemeIP, ID: strings.Join(groups, ":")}
}

func inNetwork(address, network string) bool {
	addr, addrOK := parseAddress(address)
	prefix, ok := parseNetwork(network)
	return ok && addrOK && prefix.Contains(addr)
}

func parseNetwork(s string) (netip.Prefix, bool) {
	address, length, hasLength := strings.Cut(s, "/")
	addr, ok := parseAddress(address)
	if !ok {
		return netip.Prefix{}, false
	}
	bits := addr.BitLen()
	if hasLength {
		var err error
		if bits, err = strconv.Atoi(length); err != nil {
			return netip.Prefix{}, false
		}
	}
	prefix, err := addr.Prefix(bits)
	return prefix, err == nil
}

// parseAddress parses an IP address. Like Apache, it accepts leading zeros in
// IPv4 and reads "010" as ten. netip rejects those, but stored ACLs may contain
// them.
func parseAddress(s string) (netip.Addr, bool) {
	if strings.Contains(s, ":") {
		addr, err := netip.ParseAddr(s)
		return addr.WithZone(""), err == nil
	}
	var b [4]byte
	parts := strings.Split(s, ".")
	if len(parts) != len(b) {
		return netip.Addr{}, false
	}
	for i, part := range parts {
		n, err := strconv.Atoi(part)
		if err != nil || n < 0 || n > 255 {
			return netip.Addr{}, false
		}
		b[i] = byte(n)
	}
	return netip.AddrFrom4(b), true
}

// Super returns the identity that passes every ACL.
func Super() wire.Identity { return wire.Identity{Scheme: schemeSuper} }

// UserNames returns the names under which a client with these identities has logged in.
func UserNames(ids []wire.Identity) (names []string) {
	for _, id := range ids {
		if name := UserName(id); name != "" && id.Scheme != schemeIP {
			names = append(names, name)
		}
	}
	return names
}

// Users returns UserNames as one text of at most 256 bytes, to show to an operator.
func Users(ids []wire.Identity) string {
	const longest = 256
	text := strings.Join(UserNames(ids), ",")
	return strings.Clone(text[:min(len(text), longest)])
}

// Address returns the client's IP address from among its identities, or "".
func Address(ids []wire.Identity) string {
	for _, id := range ids {
		if id.Scheme == schemeIP {
			return id.ID
		}
	}
	return ""
}
