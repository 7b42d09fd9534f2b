package kerberos

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zooid/zooid/internal/auth/sasl"
)

// An acceptor is the server side of one GSSAPI exchange.
type acceptor struct {
	sasl.Steps
	securityContext
	login *Login
	// claimed is the client principal in the Kerberos ticket, before the exchange has succeeded.
	claimed string
	// user is the authenticated principal. It is copied from the field `claimed` once the
	// exchange has succeeded.
	user string
}

// Accept returns the server side of a GSSAPI exchange. Its User method returns the client's full
// principal, including the realm.
func (l *Login) Accept() sasl.Acceptor {
	a := &acceptor{login: l}
	a.Next = a.request
	return a
}

func (a *acceptor) User() string { return a.user }

func (a *acceptor) request(in []byte) (_ []byte, err error) {
	defer recoverMalformed(&err, "the Kerberos request")
	message, ok := unframe(apRequest, in)
	if !ok {
		return nil, errors.New("the caller uses another mechanism than Kerberos, which this server's JAAS file selects")
	}
	var req messages.APReq
	if req.Unmarshal(message) != nil {
		return nil, errors.New("the Kerberos request is malformed")
	}
	if err := a.login.openTicket(&req.Ticket); err != nil {
		return nil, err
	}
	if a.claimed, err = a.login.site.verify(&req); err != nil {
		return nil, err
	}
	a.securityContext = securityContext{key: req.Ticket.DecryptedEncPart.Key, sequence: req.Authenticator.SeqNumber, acceptor: true}
	if len(req.Authenticator.SubKey.KeyValue) > 0 {
		a.key = req.Authenticator.SubKey
	}
	if !slices.Contains(aes(), a.key.KeyType) {
		return nil, fmt.Errorf("the session key of %q is not an AES key; enable AES for the caller and in the KDC", a.claimed)
	}
	if req.APOptions.At(flags.APOptionMutualRequired) == 0 {
		return a.negotiate(nil)
	}
	a.Next = a.negotiate
	return a.reply(&req)
}

func (a *acceptor) negotiate([]byte) ([]byte, error) {
	a.Next = a.finish
	return a.layerToken()
}

func (a *acceptor) finish(in []byte) ([]byte, error) {
	err := a.checkLayerToken(in)
	if err == nil {
		a.user = a.claimed
	}
	return nil, err
}

// reply returns the AP-REP message, by which the server authenticates itself to a client that
// asked for mutual authentication.
func (a *acceptor) reply(req *messages.APReq) ([]byte, error) {
	// The ASN.1 encoder would omit a sequence number of 0.
	a.sequence = 1
	part, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: req.Authenticator.CTime, Cusec: req.Authenticator.Cusec, SequenceNumber: a.sequence,
	})
	if err != nil {
		return nil, err
	}
	rep := messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP}
	part = asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart)
	if rep.EncPart, err = crypto.GetEncryptedData(part, req.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0); err != nil {
		return nil, err
	}
	message, err := asn1.Marshal(rep)
	if err != nil {
		return nil, err
	}
	return frame(apReply, asn1tools.AddASNAppTag(message, asnAppTag.APREP))
}

func (l *Login) openTicket(t *messages.Ticket) error {
	if !l.owns(t.SName.NameString, t.Realm) {
		return fmt.Errorf("the ticket is for %.200q, but this server is %s@%s", principal(t.SName, t.Realm), l.name, l.realm)
	}
	if !slices.Contains(aes(), t.EncPart.EType) {
		return errors.New("the ticket is not encrypted with AES; enable AES for this server's principal in the KDC")
	}
	// If decryption fails, read the keytab again: the ticket may be for a key that has just been added.
	if t.DecryptEncPart(l.keys(false), nil) != nil && t.DecryptEncPart(l.keys(true), nil) != nil {
		return fmt.Errorf("no key in %s opens the ticket, which has key version %d and type %d; compare with klist -ke",
			l.path, t.EncPart.KVNO, t.EncPart.EType)
	}
	return nil
}

func principal(name types.PrincipalName, realm string) string {
	return name.PrincipalNameString() + "@" + realm
}

// verify checks a request whose ticket has been decrypted, and returns the client's principal.
func (s *Site) verify(req *messages.APReq) (string, error) {
	ticket, proof, skew := &req.Ticket.DecryptedEncPart, &req.Authenticator, s.conf.LibDefaults.Clockskew
	client := principal(ticket.CName, ticket.CRealm)
	valid, _ := req.Ticket.Valid(skew)
	switch {
	case !valid:
		return "", fmt.Errorf("the ticket of %q has expired, or is not valid yet", client)
	case strings.ContainsAny(strings.Join(ticket.CName.NameString, "")+ticket.CRealm, "/@"):
		return "", fmt.Errorf("a part of the principal %q holds / or @, so it could pass for another", client)
	case req.DecryptAuthenticator(ticket.Key) != nil, !proof.CName.Equal(ticket.CName), proof.CRealm != ticket.CRealm:
		return "", fmt.Errorf("the caller does not hold the key to the ticket of %q", client)
	case time.Since(proof.CTime).Abs() > skew:
		return "", fmt.Errorf("the clock of %q is more than %v from this server's", client, skew)
	}
	return client, s.replays.add(req.EncryptedAuthenticator.Cipher, time.Now(), 2*skew)
}

// maxReplays limits how many logins the replay cache holds for one period, which is twice the
// allowed clock skew. Only logins with a valid ticket are added, so a stranger cannot fill it.
const maxReplays = 1 << 20

// A replayCache remembers each Kerberos authenticator for at least one period, which is twice
// the allowed clock skew. Without the cache, a recorded exchange could be replayed for as long
// as its timestamp is within the allowed clock skew.
type replayCache struct {
	mu            sync.Mutex
	began         time.Time
	recent, older map[[16]byte]struct{}
}

func (r *replayCache) add(authenticator []byte, now time.Time, period time.Duration) error {
	sum := sha256.Sum256(authenticator)
	key := [16]byte(sum[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil || now.Sub(r.began) > period {
		r.began, r.older, r.recent = now, r.recent, map[[16]byte]struct{}{}
	}
	_, recent := r.recent[key]
	if _, older := r.older[key]; recent || older {
		return errors.New("this Kerberos request has been used before")
	}
	if len(r.recent) == maxReplays {
		return fmt.Errorf("there were %d Kerberos logins within %v, which is the limit", maxReplays, period)
	}
	r.recent[key] = struct{}{}
	return nil
}
