package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// AnyPrincipal lets a Login accept tickets for every principal of its keytab.
const AnyPrincipal = "*"

// aes returns the supported encryption types. Older types would need a different token format.
func aes() []int32 {
	return []int32{
		etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
		etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
	}
}

// A Login is a principal and its keytab or ticket cache. Its methods are safe to call from any goroutine.
type Login struct {
	site        *Site
	path, cache string // of the keytab, or else of the ticket cache
	name, realm string

	mu      sync.Mutex
	keytab  *keytab.Keytab
	read    time.Time              // when the last reload of the keytab file was tried
	tickets map[string]*ticketSlot // by service
}

// Login reads a keytab, and checks that it has an AES key for principal. It does not contact a KDC.
func (s *Site) Login(keytabPath, principal string) (*Login, error) {
	name, realm, _ := strings.Cut(principal, "@")
	l := &Login{site: s, path: keytabPath, name: name, realm: cmp.Or(realm, s.DefaultRealm()), tickets: map[string]*ticketSlot{}}
	if l.realm == "" && name != AnyPrincipal {
		return nil, fmt.Errorf("the principal %q has no realm; add @REALM, or default_realm to krb5.conf", principal)
	}
	var err error
	if l.keytab, err = l.readKeytab(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Login) readKeytab() (_ *keytab.Keytab, err error) {
	defer recoverMalformed(&err, "the keytab "+l.path)
	data, err := os.ReadFile(l.path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the keytab: %w", err)
	}
	keys := keytab.New()
	// Discard the library's error, because its text would quote the file, which holds keys.
	if keys.Unmarshal(data) != nil {
		return nil, errors.New(l.path + " is not a keytab, or is cut short; export it again with ktadd")
	}
	if len(l.keyTypes(keys)) == 0 {
		return nil, fmt.Errorf("the keytab %s has no AES key for %s@%s; see what it has with klist -ke", l.path, l.name, l.realm)
	}
	return keys, nil
}

func (l *Login) owns(components []string, realm string) bool {
	return l.name == AnyPrincipal || l.name == strings.Join(components, "/") && l.realm == realm
}

func (l *Login) keyTypes(keys *keytab.Keytab) []int32 {
	return slices.DeleteFunc(aes(), func(kind int32) bool {
		for _, e := range keys.Entries {
			if e.Key.KeyType == kind && l.owns(e.Principal.Components, e.Principal.Realm) {
				return false
			}
		}
		return true
	})
}

// keys returns the keytab. If `fresh` is true, it first reads the file again, but at most once a
// second. If the file has become unusable, the old keys are kept.
func (l *Login) keys(fresh bool) *keytab.Keytab {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fresh && time.Since(l.read) > time.Second {
		l.read = time.Now()
		if keys, err := l.readKeytab(); err == nil {
			l.keytab = keys
		}
	}
	return l.keytab
}
