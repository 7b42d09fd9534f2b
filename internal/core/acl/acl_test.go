package acl

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// digestOfUP is the digest identity that Apache computes for the user u with the password p.
const digestOfUP = "u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ="

func newPolicy(t *testing.T) *Policy {
	t.Helper()
	hash, err := DigestHash("SHA1")
	if err != nil {
		t.Fatal(err)
	}
	return &Policy{Hash: hash}
}

// list makes an ACL that grants READ to each scheme:id.
func list(ids ...string) wire.ACL {
	var entries []wire.ACLEntry
	for _, id := range ids {
		scheme, id, _ := strings.Cut(id, ":")
		entries = append(entries, wire.ACLEntry{Perms: wire.PermRead, Scheme: []byte(scheme), ID: []byte(id)})
	}
	return wire.NewACL(entries...)
}

func from(addr string) wire.Identity { return AddressIdentity(netip.MustParseAddr(addr)) }
func digest(id string) wire.Identity { return wire.Identity{Scheme: "digest", ID: id} }

func TestAuthenticate(t *testing.T) {
	plain, super := newPolicy(t), newPolicy(t)
	super.SuperDigest = digestOfUP
	for _, tc := range []struct {
		policy *Policy
		scheme string
		want   []wire.Identity
		ok     bool
	}{
		{plain, "digest", []wire.Identity{digest(digestOfUP)}, true},
		{super, "digest", []wire.Identity{{Scheme: "super"}, digest(digestOfUP)}, true},
		{plain, "ip", nil, true},
		{plain, "sasl", nil, false},
		{super, "super", nil, false},
		{&Policy{}, "digest", nil, false},
	} {
		if ids, ok := tc.policy.Authenticate([]byte(tc.scheme), []byte("u:p")); ok != tc.ok || !slices.Equal(ids, tc.want) {
			t.Errorf("%s gives %v, %v; want %v, %v", tc.scheme, ids, ok, tc.want, tc.ok)
		}
	}
	if ids, _ := super.Authenticate([]byte("digest"), []byte("u:wrong")); len(ids) != 1 {
		t.Errorf("a wrong password gives %v", ids)
	}
}

func TestDigestHash(t *testing.T) {
	for name, size := range map[string]int{"SHA": 20, "sha-256": 32, "SHA3-384": 48, "SHA-512": 64} {
		if hash, err := DigestHash(name); err != nil || len(hash(nil)) != size {
			t.Errorf("%s is no hash of %d bytes: %v", name, size, err)
		}
	}
	if _, err := DigestHash("ROT13"); err == nil {
		t.Error("an unknown hash passes")
	}
}

func TestAllows(t *testing.T) {
	p := newPolicy(t)
	for _, tc := range []struct {
		entry string
		id    wire.Identity
		want  bool
	}{
		{"world:anyone", from("10.1.2.3"), true},
		{"digest:" + digestOfUP, digest(digestOfUP), true},
		{"digest:" + digestOfUP, digest("u:other"), false},
		{"digest:" + digestOfUP, wire.Identity{Scheme: "super"}, true},
		{"digest:10.1.2.3", from("10.1.2.3"), false},
		{"ip:10.1.2.3", from("::ffff:10.1.2.3"), true},
		{"ip:010.1.2.3", from("10.1.2.3"), true},
		{"ip:10.1.255.255/17", from("10.1.128.0"), true},
		{"ip:10.1.255.255/17", from("10.1.127.255"), false},
		{"ip:0.0.0.0/0", from("::1"), false},
		{"ip:::/0", from("10.1.2.3"), false},
		{"ip:fe80::/10", from("fe80::1%eth0"), true},
	} {
		if got := p.Allows(list(tc.entry), wire.PermRead, []wire.Identity{tc.id}); got != tc.want {
			t.Errorf("%s allows %v: %v", tc.entry, tc.id, got)
		}
	}
	readOnly := list("world:anyone")
	if p.Allows(readOnly, wire.PermWrite, nil) || !p.Allows(readOnly, wire.PermRead|wire.PermAdmin, nil) {
		t.Error("one of the wanted permissions must be necessary, and enough")
	}
	if !p.Allows(list(), wire.PermWrite, nil) || !(&Policy{Skip: true}).Allows(readOnly, wire.PermWrite, nil) {
		t.Error("an empty list and skipACL must grant everything")
	}
}

func TestResolveDropsDuplicatesAndExpandsAuth(t *testing.T) {
	ids := []wire.Identity{from("::1"), digest("a:1"), {Scheme: "super"}, digest("b:2")}
	got, ok := newPolicy(t).Resolve(list("ip:::1", "auth:", "ip:::1", "digest:c:3::", "auth:"), ids)
	if want := list("ip:::1", "digest:a:1", "digest:b:2", "digest:c:3::"); !ok || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, ok, want)
	}
}

func TestResolveRefusesInvalidLists(t *testing.T) {
	p := newPolicy(t)
	p.Skip = true
	invalid := []wire.ACL{list(), wire.AppendInt(nil, int32(-1))}
	for _, entry := range strings.Fields(`auth: world:nobody super: sasl:bob digest:u digest:u: digest:u:p:q
		ip:10.1.2 ip:10.1.2.256 ip:10.1.2.3/33 ip:10.1.2.3/-1 ip:::1/129 ip:localhost`) {
		invalid = append(invalid, list(entry), list("world:anyone", entry))
	}
	for _, l := range invalid {
		if _, ok := p.Resolve(l, []wire.Identity{from("10.1.2.3")}); ok {
			t.Errorf("%q passes", l)
		}
	}
}

func TestResolveBoundsWhatAuthExpandsTo(t *testing.T) {
	var entries []wire.ACLEntry
	for perms := range wire.Perm(1000) {
		entries = append(entries, wire.ACLEntry{Perms: perms, Scheme: []byte("auth")})
	}
	long := digest(strings.Repeat("u", 60<<10) + ":hash")
	if got, ok := newPolicy(t).Resolve(wire.NewACL(entries...), []wire.Identity{long}); ok {
		t.Errorf("a list of 16 KB became one of %d bytes", len(got))
	}
}

func TestDigestsAreHidden(t *testing.T) {
	if got, want := Masked(list("digest:"+digestOfUP, "ip:::1")), list("digest:u:x", "ip:::1"); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if user, addr := UserName(digest(digestOfUP)), UserName(from("::1")); user != "u" || addr != "0:0:0:0:0:0:0:1" {
		t.Errorf("whoAmI shows %q and %q", user, addr)
	}
}
