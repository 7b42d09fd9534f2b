package kerberos

import (
	"bytes"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The first token from each side starts with the OID of the Kerberos mechanism and a two-byte
// token type (RFC 4121, section 4.1).
const (
	mechanism = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	apRequest = mechanism + "\x01\x00"
	apReply   = mechanism + "\x02\x00"
)

// These are the flags of a GSSAPI wrap token (RFC 4121, section 4.2.2).
const (
	fromAcceptor = 1
	sealed       = 2
)

// noLayer is the bit for "no security layer" (RFC 4752), which means that traffic after the
// exchange is neither signed nor encrypted by SASL.
const noLayer = 1

func frame(kind string, message []byte) ([]byte, error) {
	return asn1.Marshal(asn1.RawValue{Class: asn1.ClassApplication, IsCompound: true, Bytes: append([]byte(kind), message...)})
}

func unframe(kind string, token []byte) ([]byte, bool) {
	var outer asn1.RawValue
	if _, err := asn1.Unmarshal(token, &outer); err != nil || outer.Class != asn1.ClassApplication || outer.Tag != 0 {
		return nil, false
	}
	return bytes.CutPrefix(outer.Bytes, []byte(kind))
}

// A securityContext is one side of an established GSSAPI context. It is used for just one
// message in each direction, in which both sides prove that they have the key and agree to use
// no security layer.
type securityContext struct {
	key      types.EncryptionKey
	sequence int64
	acceptor bool
}

func sealUsage(acceptor bool) uint32 {
	if acceptor {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

// layerToken returns this side's signed token, which offers or chooses "no security layer".
func (s *securityContext) layerToken() ([]byte, error) {
	kind, err := crypto.GetEtype(s.key.KeyType)
	if err != nil {
		return nil, err
	}
	t := gssapi.WrapToken{
		EC: uint16(kind.GetHMACBitLength() / 8), SndSeqNum: uint64(uint32(s.sequence)), Payload: []byte{noLayer, 0, 0, 0},
	}
	if s.acceptor {
		t.Flags = fromAcceptor
	}
	if err := t.SetCheckSum(s.key, sealUsage(s.acceptor)); err != nil {
		return nil, err
	}
	return t.Marshal()
}

// checkLayerToken verifies the other side's signed token, and checks that the token allows "no
// security layer".
func (s *securityContext) checkLayerToken(token []byte) error {
	if len(token) <= gssapi.HdrLen {
		return errors.New("the last GSSAPI token is missing or too short")
	}
	header, body := token[:gssapi.HdrLen], token[gssapi.HdrLen:]
	rotation := int(binary.BigEndian.Uint16(header[6:])) % len(body)
	var t gssapi.WrapToken
	if t.Unmarshal(slices.Concat(header, body[rotation:], body[:rotation]), !s.acceptor) != nil || t.Flags&sealed != 0 {
		return errors.New("the last GSSAPI token is malformed or encrypted")
	}
	// Discard the library's error, because its text would reveal the correct checksum.
	if ok, _ := t.Verify(s.key, sealUsage(!s.acceptor)); !ok {
		return errors.New("the last GSSAPI token has a wrong checksum")
	}
	if len(t.Payload) < 4 || t.Payload[0]&noLayer == 0 {
		return errors.New("the other side asks for another qop than auth; use TLS to protect traffic")
	}
	return nil
}
