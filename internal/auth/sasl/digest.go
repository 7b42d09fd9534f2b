package sasl

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Service is the digest-uri of a DIGEST-MD5 exchange, which names what the client logs in to.
// It has the form protocol/realm.
type Service string

// These are the services that ZooKeeper uses for clients and between servers.
const (
	Clients Service = "zookeeper/zk-sasl-md5"
	Quorum  Service = "zookeeper-quorum/zk-quorum-sasl-md5"
)

func (s Service) realm() string {
	_, realm, _ := strings.Cut(string(s), "/")
	return realm
}

// nonceCount is the value of the nc directive. It is always 1, because no nonce is used twice.
const nonceCount = "00000001"

func newNonce() string {
	var b [30]byte
	rand.Read(b[:])
	return base64.StdEncoding.EncodeToString(b[:])
}

// A digest holds the inputs of the response and rspauth values (RFC 2831, section 2.1.2.1).
type digest struct {
	user, realm, password string
	nonce, cnonce         string
	uri, authzid          string
}

func (d *digest) response() string { return d.proof("AUTHENTICATE:") }
func (d *digest) rspauth() string  { return d.proof(":") }

func (d *digest) proof(method string) string {
	secret := md5.Sum([]byte(toLatin1(d.user) + ":" + toLatin1(d.realm) + ":" + toLatin1(d.password)))
	a1 := string(secret[:]) + ":" + d.nonce + ":" + d.cnonce
	if d.authzid != "" {
		a1 += ":" + d.authzid
	}
	return hexMD5(hexMD5(a1) + ":" + d.nonce + ":" + nonceCount + ":" + d.cnonce + ":auth:" + hexMD5(method+d.uri))
}

func hexMD5(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

// toLatin1 encodes s in ISO-8859-1 if all of its characters fit, and otherwise returns s
// unchanged. RFC 2831 requires this conversion before hashing.
func toLatin1(s string) string {
	var b []byte
	for _, r := range s {
		if r > unicode.MaxLatin1 {
			return s
		}
		b = append(b, byte(r))
	}
	return string(b)
}

func fromLatin1(latin1 string) string {
	var runes []rune
	for _, b := range []byte(latin1) {
		runes = append(runes, rune(b))
	}
	return string(runes)
}

func constantTimeEqual(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

type digestServer struct {
	Steps
	service   Service
	passwords map[string]string
	nonce     string
	user      string
}

// AcceptDigest returns the server side of a DIGEST-MD5 exchange. passwords maps each user to its password.
func AcceptDigest(service Service, passwords map[string]string) Acceptor {
	s := &digestServer{service: service, passwords: passwords, nonce: newNonce()}
	s.Next = s.challenge
	return s
}

func (s *digestServer) User() string { return s.user }

func (s *digestServer) challenge(in []byte) ([]byte, error) {
	if len(in) > 0 {
		return nil, errors.New("the caller uses another mechanism than DIGEST-MD5, which this server's JAAS file selects")
	}
	s.Next = s.verify
	return fmt.Appendf(nil, "realm=%s,nonce=%s,charset=utf-8,algorithm=md5-sess", quote(s.service.realm()), quote(s.nonce)), nil
}

func (s *digestServer) verify(in []byte) ([]byte, error) {
	got, err := parseDirectives(in)
	if err != nil {
		return nil, err
	}
	d := digest{
		user: got["username"], realm: got["realm"], nonce: got["nonce"], cnonce: got["cnonce"],
		uri: got["digest-uri"], authzid: got["authzid"],
	}
	if got["charset"] == "" {
		d.user = fromLatin1(d.user)
	}
	switch {
	case d.realm != s.service.realm(), !strings.EqualFold(d.uri, string(s.service)):
		return nil, fmt.Errorf("the response must have the realm %s and the digest-uri %s", s.service.realm(), s.service)
	case d.nonce != s.nonce, got["nc"] != nonceCount, d.cnonce == "":
		return nil, errors.New("the response does not answer this challenge")
	case cmp.Or(got["qop"], "auth") != "auth":
		return nil, errors.New("the response asks for another qop than auth; use TLS to protect traffic")
	}
	// Compute the digest even for an unknown user, so that timing does not reveal which users
	// exist. Keep an unknown name out of the error, because it may be a password typed in the
	// wrong place.
	var known bool
	d.password, known = s.passwords[d.user]
	switch proved := constantTimeEqual(got["response"], d.response()); {
	case !known:
		return nil, errors.New("the user is not in the JAAS file")
	case !proved:
		return nil, fmt.Errorf("wrong password for the user %q", d.user)
	}
	s.user = d.user
	return []byte("rspauth=" + d.rspauth()), nil
}

type digestClient struct {
	Steps
	digest
}

// InitiateDigest returns the client side of a DIGEST-MD5 exchange. The exchange is done only
// when the server has proved that it knows the password too.
func InitiateDigest(service Service, user, password string) Exchange {
	c := &digestClient{digest: digest{user: user, password: password, uri: string(service), cnonce: newNonce()}}
	c.Next = func([]byte) ([]byte, error) {
		c.Next = c.respond
		return []byte{}, nil
	}
	return c
}

func (c *digestClient) respond(in []byte) ([]byte, error) {
	got, err := parseDirectives(in)
	if err != nil {
		return nil, err
	}
	offered := strings.Split(strings.ReplaceAll(cmp.Or(got["qop"], "auth"), " ", ""), ",")
	if got["nonce"] == "" || got["algorithm"] != "md5-sess" || got["charset"] != "utf-8" || !slices.Contains(offered, "auth") {
		return nil, errors.New("the server did not offer DIGEST-MD5; check its JAAS file")
	}
	c.realm, c.nonce, c.Next = got["realm"], got["nonce"], c.verify
	return fmt.Appendf(nil, "charset=utf-8,username=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=auth",
		quote(c.user), quote(c.realm), quote(c.nonce), nonceCount, quote(c.cnonce), quote(c.uri), c.response()), nil
}

func (c *digestClient) verify(in []byte) ([]byte, error) {
	got, err := parseDirectives(in)
	if err == nil && !constantTimeEqual(got["rspauth"], c.rspauth()) {
		err = errors.New("the server refused the password, or does not know it")
	}
	return nil, err
}
