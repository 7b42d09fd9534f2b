package kerberos

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

const maxCache = 16 << 20

// LoginFromCache returns a Login that initiates with the ticket-granting ticket in a cache, which is
// named as in KRB5CCNAME. If principal is not empty, the cache must be that principal's. The Login
// cannot accept.
func (s *Site) LoginFromCache(name, principal string) (*Login, error) {
	path := strings.TrimPrefix(name, "FILE:")
	if kind, _, ok := strings.Cut(path, ":"); ok && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("the ticket cache %s is not a file; set KRB5CCNAME=FILE:PATH, and run kinit", name)
	}
	cache, err := readCache(path)
	if err != nil {
		return nil, err
	}
	l := &Login{site: s, cache: path, tickets: map[string]*ticketSlot{}}
	l.name, l.realm, _ = strings.Cut(principal, "@")
	l.name = cmp.Or(l.name, cache.GetClientPrincipalName().PrincipalNameString())
	l.realm = cmp.Or(l.realm, cache.GetClientRealm())
	if _, err := l.cachedGrantingTicket(); err != nil {
		return nil, err
	}
	return l, nil
}

func readCache(path string) (_ *credentials.CCache, err error) {
	defer recoverMalformed(&err, "the ticket cache "+path)
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket: %w; run kinit, with KRB5CCNAME=FILE:PATH if it keeps tickets elsewhere", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxCache))
	if err != nil {
		return nil, err
	}
	// Only versions 3 and 4 are in use, and a keytab would pass for version 2. The library must not be
	// able to slice beyond the data, and its error is dropped because the file holds keys.
	cache := new(credentials.CCache)
	if !bytes.HasPrefix(data, []byte{5, 3}) && !bytes.HasPrefix(data, []byte{5, 4}) || cache.Unmarshal(data[:len(data):len(data)]) != nil {
		return nil, fmt.Errorf("%s is not a ticket cache; make one with kinit", path)
	}
	return cache, nil
}

// cachedGrantingTicket reads the cache afresh, because kinit may have replaced it. It refuses another
// principal's cache, so that a client keeps its identity when it reconnects.
func (l *Login) cachedGrantingTicket() (t ticket, err error) {
	defer recoverMalformed(&err, "the ticket cache "+l.cache)
	cache, err := readCache(l.cache)
	if err != nil {
		return t, err
	}
	own := l.name + "@" + l.realm
	if owner := principal(cache.GetClientPrincipalName(), cache.GetClientRealm()); owner != own {
		return t, fmt.Errorf("the ticket cache %s is that of %s; run kinit %s", l.cache, owner, own)
	}
	var latest *credentials.Credential
	for _, c := range cache.GetEntries() {
		if c.Server.PrincipalName.PrincipalNameString() == "krbtgt/"+l.realm && (latest == nil || c.EndTime.After(latest.EndTime)) {
			latest = c
		}
	}
	switch {
	case latest == nil:
		return t, fmt.Errorf("the ticket cache %s has no ticket-granting ticket; run kinit %s", l.cache, own)
	case !time.Now().Before(latest.EndTime):
		return t, fmt.Errorf("the Kerberos ticket of %s in %s expired at %s; run kinit", own, l.cache, latest.EndTime.UTC().Format(time.RFC3339))
	case t.Unmarshal(latest.Ticket) != nil:
		return t, fmt.Errorf("the ticket cache %s is malformed", l.cache)
	}
	t.key = latest.Key
	return t, nil
}
