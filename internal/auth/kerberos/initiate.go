package kerberos

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zooid/zooid/internal/auth/sasl"
)

// kdcPatience is how long an exchange waits for a ticket. The request goes on
// after that, so the next exchange may find its result.
const kdcPatience = 4 * time.Second

type ticket struct {
	messages.Ticket
	key            types.EncryptionKey
	stale, expires time.Time
}

// A ticketSlot holds the ticket for one service, under the Login's lock.
type ticketSlot struct {
	ticket
	err      error
	fetching chan struct{} // nil unless the KDC is being asked
}

type initiator struct {
	sasl.Steps
	security
	login   *Login
	service string
}

// Initiate returns the client's side of an exchange with a service, given as name/host.
func (l *Login) Initiate(service string) sasl.Exchange {
	i := &initiator{login: l, service: service}
	i.Next = i.request
	return i
}

func (i *initiator) request([]byte) ([]byte, error) {
	t, err := i.login.ticket(i.service)
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket for %s: %w", i.service, err)
	}
	proof, err := types.NewAuthenticator(i.login.realm, types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, i.login.name))
	if err != nil {
		return nil, err
	}
	// The server proves itself by signing with this key, which is new.
	if err := proof.GenerateSeqNumberAndSubKey(t.key.KeyType, len(t.key.KeyValue)); err != nil {
		return nil, err
	}
	// RFC 4121, section 4.1.1: a length, no channel bindings, and the flags.
	checksum := append([]byte{16, 0, 0, 0}, make([]byte, 16)...)
	proof.Cksum = types.Checksum{
		CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32(checksum, gssapi.ContextFlagInteg),
	}
	req, err := messages.NewAPReq(t.Ticket, t.key, proof)
	if err != nil {
		return nil, err
	}
	message, err := req.Marshal()
	if err != nil {
		return nil, err
	}
	i.security, i.Next = security{key: proof.SubKey, sequence: proof.SeqNumber}, i.finish
	return frame(apRequest, message)
}

func (i *initiator) finish(in []byte) ([]byte, error) {
	if err := i.check(in); err != nil {
		return nil, err
	}
	return i.offer()
}

// Refused notes that a service did not take its ticket, as after a change of
// its key. The next exchange asks for a new one.
func (l *Login) Refused(service string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slot := l.tickets[service]; slot != nil {
		slot.stale = time.Time{}
	}
}

// ticket returns a valid ticket. A stale one serves while the next is fetched,
// so an election waits for the KDC only when it must.
func (l *Login) ticket(service string) (ticket, error) {
	l.mu.Lock()
	slot := l.tickets[service]
	if slot == nil {
		slot = &ticketSlot{}
		l.tickets[service] = slot
	}
	now := time.Now()
	if slot.fetching == nil && !now.Before(slot.stale) {
		slot.fetching = make(chan struct{})
		go l.refill(slot, service)
	}
	t, fetching := slot.ticket, slot.fetching
	l.mu.Unlock()
	if fetching == nil || now.Before(t.expires) {
		return t, nil
	}
	select {
	case <-fetching:
	case <-time.After(kdcPatience):
		return ticket{}, fmt.Errorf("no KDC of %s answered within %v", l.realm, kdcPatience)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slot.ticket, slot.err
}

func (l *Login) refill(slot *ticketSlot, service string) {
	t, err := l.fetch(service)
	l.mu.Lock()
	defer l.mu.Unlock()
	if slot.err = err; err == nil {
		slot.ticket = t
	}
	close(slot.fetching)
	slot.fetching = nil
}

// fetch logs in afresh, so no ticket-granting ticket has to be kept alive.
func (l *Login) fetch(service string) (_ ticket, err error) {
	defer survive(&err, "the KDC's answer")
	keys, conf := l.keys(true), *l.site.conf
	conf.LibDefaults.DefaultTktEnctypeIDs, conf.LibDefaults.DefaultTGSEnctypeIDs = l.keyTypes(keys), aes()
	// The library shuffles a realm's KDCs in place.
	conf.Realms = slices.Clone(conf.Realms)
	for i := range conf.Realms {
		conf.Realms[i].KDC = slices.Clone(conf.Realms[i].KDC)
	}
	c := client.NewWithKeytab(l.name, l.realm, keys, &conf, client.DisablePAFXFAST(true))
	defer c.Destroy()
	req, err := messages.NewASReqForTGT(l.realm, &conf, c.Credentials.CName())
	if err != nil {
		return ticket{}, err
	}
	login, err := c.ASExchange(l.realm, req, 0)
	if err != nil {
		return ticket{}, err
	}
	granting, key := login.Ticket, login.DecryptedEncPart.Key
	_, host, _ := strings.Cut(service, "/")
	realm := cmp.Or(conf.ResolveRealm(host), l.realm)
	if realm != l.realm {
		other := types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
		_, rep, err := c.TGSREQGenerateAndExchange(other, l.realm, granting, key, false)
		if err != nil {
			return ticket{}, err
		}
		granting, key = rep.Ticket, rep.DecryptedEncPart.Key
	}
	_, rep, err := c.TGSREQGenerateAndExchange(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, service), realm, granting, key, false)
	if err != nil {
		return ticket{}, err
	}
	now, end := time.Now(), rep.DecryptedEncPart.EndTime
	return ticket{Ticket: rep.Ticket, key: rep.DecryptedEncPart.Key, stale: now.Add(end.Sub(now) / 2), expires: end}, nil
}
