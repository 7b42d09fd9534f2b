package acl

import (
	"testing"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func only(scheme, id string) wire.ACL {
	return wire.NewACL(wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte(scheme), ID: []byte(id)})
}

func TestIDsOfOptionalSchemes(t *testing.T) {
	on, off := Policy{Optional: config.Auth{SASL: true, X509: true}}, Policy{}
	for scheme, ids := range map[string]map[string]bool{
		SchemeSASL: {"bob": true, "a/b/c": true, "a/h@R": true, "a@R@S": false, "a/b/c@R": false, "a@R/x": false},
		SchemeX509: {
			`1.2.840.113549.1.9.1=#16056140622e63,CN=localhost,O=Acme\, Inc,C=US`: true, `cn = a; O="x, <y>"+OID.2.5.4.3=b`: true,
			"": true, "bob": false, "CN=a,": false, "X=a": false, `CN="a`: false, `CN=a\`: false, "CN=<a>": false, "1..2=a": false,
		},
	} {
		for id, want := range ids {
			if _, got := on.Resolve(only(scheme, id), nil); got != want {
				t.Errorf("%s:%s is valid: %v", scheme, id, got)
			}
			if _, got := off.Resolve(only(scheme, id), nil); got {
				t.Errorf("%s:%s is valid without its provider", scheme, id)
			}
		}
	}
}

func TestWhoMatchesOptionalSchemes(t *testing.T) {
	p := Policy{Optional: config.Auth{SASL: true, X509: true, SuperSubject: "CN=root", SuperUsers: []string{"root"}, AnySASLUser: "all"}}
	for i, tc := range []struct {
		ids  []wire.Identity
		list wire.ACL
		want bool
	}{
		{p.Certified("CN=a"), only("x509", "CN=a"), true},
		{p.Certified("CN=a"), only("x509", "cn=a"), false},
		{p.Certified("CN=a"), only("sasl", "all"), false},
		{p.Certified("CN=root"), only("sasl", "bob"), true},
		{p.LoggedIn("CN=root"), only("x509", "CN=root"), false},
		{p.LoggedIn("root"), only("x509", "CN=a"), true},
		{p.LoggedIn("bob"), only("sasl", "all"), true},
		{p.LoggedIn("bob"), only("sasl", "eve"), false},
	} {
		if p.Allows(tc.list, wire.PermRead, tc.ids) != tc.want {
			t.Errorf("case %d: want %v", i, tc.want)
		}
	}
	var off Policy
	if off.Allows(only("sasl", "bob"), wire.PermRead, off.LoggedIn("bob")) || len(off.Certified("")) != 1 {
		t.Error("a server with no providers granted something")
	}
}
