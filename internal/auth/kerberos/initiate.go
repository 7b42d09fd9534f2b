package kerberos

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zooid/zooid/internal/auth/sasl"
)

// kdcTimeout is how long an exchange waits for a ticket from the KDC. The request continues in
// the background after that, so a later exchange may use its result.
const kdcTimeout = 4 * time.Second

// A ticket is a service ticket with its session key. The field `stale` says when to fetch a
// replacement, and the field `expires` says when the ticket stops being valid.
type ticket struct {
	messages.Ticket
	key            types.EncryptionKey
	stale, expires time.Time
}

// A ticketSlot caches the ticket for one service. It is guarded by Login.mu.
type ticketSlot struct {
	ticket
	err error
	// fetching is not nil while a request to the KDC is running, and is closed when that request ends.
	fetching chan struct{}
}

type initiator struct {
	sasl.Steps
	securityContext
	login   *Login
	service string
}

// Initiate returns the client side of a GSSAPI exchange with a service, which is given as name/host.
func (l *Login) Initiate(service string) sasl.Exchange {
	i := &initiator{login: l, service: service}
	i.Next = i.request
	return i
}

func (i *initiator) request([]byte) ([]byte, error) {
	t, err := i.login.ticket(context.Background(), i.service)
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket for %s: %w", i.service, err)
	}
	proof, err := types.NewAuthenticator(i.login.realm, types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, i.login.name))
	if err != nil {
		return nil, err
	}
	// Generate a new subkey. The server authenticates itself by signing its token with that key.
	if err := proof.GenerateSeqNumberAndSubKey(t.key.KeyType, len(t.key.KeyValue)); err != nil {
		return nil, err
	}
	// Build the checksum field of RFC 4121, section 4.1.1: the length 16, then 16 zero bytes for
	// "no channel bindings", then the context flags.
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
	i.securityContext, i.Next = securityContext{key: proof.SubKey, sequence: proof.SeqNumber}, i.finish
	return frame(apRequest, message)
}

func (i *initiator) finish(in []byte) ([]byte, error) {
	if err := i.checkLayerToken(in); err != nil {
		return nil, err
	}
	return i.layerToken()
}

// Refused records that the given service rejected the cached ticket, as happens after the
// service's key has changed. The next exchange then asks the KDC for a new ticket.
func (l *Login) Refused(service string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slot := l.tickets[service]; slot != nil {
		slot.stale = time.Time{}
	}
}

// AwaitTicket returns once an exchange with the service need not wait for the KDC.
func (l *Login) AwaitTicket(ctx context.Context, service string) error {
	if _, err := l.ticket(ctx, service); err != nil {
		return fmt.Errorf("no Kerberos ticket for %s: %w", service, err)
	}
	return nil
}

// ticket returns a valid ticket for the given service. If the cached ticket is due for replacement
// but has not expired, it is returned while the new one is fetched. So a connection to a peer waits
// for the KDC only if there is no valid ticket. That matters because elections wait for such
// connections.
func (l *Login) ticket(ctx context.Context, service string) (ticket, error) {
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
	case <-ctx.Done():
		return ticket{}, fmt.Errorf("no KDC of %s answered in time", l.realm)
	case <-time.After(kdcTimeout):
		return ticket{}, fmt.Errorf("no KDC of %s answered within %v", l.realm, kdcTimeout)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slot.ticket, slot.err
}

func (l *Login) refill(slot *ticketSlot, service string) {
	t, err := l.fetch(service)
	l.mu.Lock()
	defer l.mu.Unlock()
	slot.err = err
	if err == nil {
		slot.ticket = t
	}
	close(slot.fetching)
	slot.fetching = nil
}

// grantingTicket reads the cache or logs in from the keytab every time, so that no ticket-granting
// ticket has to be kept and renewed.
func (l *Login) grantingTicket(c *client.Client) (ticket, error) {
	if l.cache != "" {
		return l.cachedGrantingTicket()
	}
	req, err := messages.NewASReqForTGT(l.realm, c.Config, c.Credentials.CName())
	if err != nil {
		return ticket{}, err
	}
	login, err := c.ASExchange(l.realm, req, 0)
	return ticket{Ticket: login.Ticket, key: login.DecryptedEncPart.Key}, err
}

// fetch gets a ticket for the given service from the KDC.
func (l *Login) fetch(service string) (_ ticket, err error) {
	defer recoverMalformed(&err, "the KDC's answer")
	keys, conf := keytab.New(), *l.site.conf
	if l.cache == "" {
		keys = l.keys(true)
	}
	conf.LibDefaults.DefaultTktEnctypeIDs, conf.LibDefaults.DefaultTGSEnctypeIDs = l.keyTypes(keys), aes()
	// Copy the lists of KDCs, because the library shuffles them in place and other goroutines share them.
	conf.Realms = slices.Clone(conf.Realms)
	for i := range conf.Realms {
		conf.Realms[i].KDC = slices.Clone(conf.Realms[i].KDC)
	}
	c := client.NewWithKeytab(l.name, l.realm, keys, &conf, client.DisablePAFXFAST(true))
	defer c.Destroy()
	login, err := l.grantingTicket(c)
	if err != nil {
		return ticket{}, err
	}
	granting, key := login.Ticket, login.key
	service, realm, _ := strings.Cut(service, "@")
	_, host, _ := strings.Cut(service, "/")
	realm = cmp.Or(realm, conf.ResolveRealm(host), l.realm)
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
