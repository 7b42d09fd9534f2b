package pkcs12

import (
	"bytes"
	"crypto"
	"crypto/hmac"
	"crypto/pbkdf2"
	// These three imports register the hashes that a file may use.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf16"
)

const (
	// maxIterations limits the rounds of key derivation that a file may ask for. Java has the same limit.
	maxIterations = 5_000_000
	maxKeyLength  = 64

	oidPBKDF2 = "1.2.840.113549.1.5.12"
	oidPBMAC1 = "1.2.840.113549.1.5.14"
)

// A password holds a password in two encodings. PBKDF2 uses the field `text`. The older PKCS#12
// schemes use the field `wide`, which is big-endian UTF-16 with a terminating zero.
type password struct {
	text string
	wide []byte
}

func newPassword(text string) password {
	p := password{text: text}
	for _, unit := range utf16.Encode([]rune(text + "\x00")) {
		p.wide = binary.BigEndian.AppendUint16(p.wide, unit)
	}
	return p
}

// hashOf returns the hash that oid names. oid may identify the hash itself, or the HMAC that uses it.
func hashOf(oid asn1.ObjectIdentifier) (crypto.Hash, error) {
	const sha2, hmacs = "2.16.840.1.101.3.4.2.", "1.2.840.113549.2."
	switch oid.String() {
	// An empty OID means that PBKDF2's parameters omit the hash, which defaults to SHA-1.
	case "1.3.14.3.2.26", hmacs + "7", "":
		return crypto.SHA1, nil
	case sha2 + "4", hmacs + "8":
		return crypto.SHA224, nil
	case sha2 + "1", hmacs + "9":
		return crypto.SHA256, nil
	case sha2 + "2", hmacs + "10":
		return crypto.SHA384, nil
	case sha2 + "3", hmacs + "11":
		return crypto.SHA512, nil
	case sha2 + "5", hmacs + "12":
		return crypto.SHA512_224, nil
	case sha2 + "6", hmacs + "13":
		return crypto.SHA512_256, nil
	}
	return 0, unsupported("hash", oid)
}

// pbeParams holds the parameters with which the older PKCS#12 schemes derive keys from a password.
type pbeParams struct {
	Salt       []byte
	Iterations int
}

func checkIterations(n int) error {
	if n < 1 || n > maxIterations {
		return fmt.Errorf("it asks for %d rounds on its password, and the limit is %d", n, maxIterations)
	}
	return nil
}

// A purpose is the ID byte of RFC 7292, appendix B.3. It is an input to the key derivation, so
// that one password gives different values for the key, the IV and the MAC key.
type purpose byte

const (
	forKey purpose = iota + 1
	forIV
	forMAC
)

// derive derives `size` bytes of key material from the password, by the algorithm in RFC 7292,
// appendix B.2.
func (p password) derive(hash crypto.Hash, s pbeParams, use purpose, size int) (key []byte) {
	h := hash.New()
	width := h.BlockSize()
	fill := func(b []byte) []byte {
		return bytes.Repeat(b, width/max(len(b), 1)+2)[:(len(b)+width-1)/width*width]
	}
	input := slices.Concat(fill(s.Salt), fill(p.wide))
	for len(key) < size {
		sum := slices.Concat(fill([]byte{byte(use)}), input)
		for range s.Iterations {
			h.Reset()
			h.Write(sum)
			sum = h.Sum(sum[:0])
		}
		key = append(key, sum...)
		addend := fill(sum)
		for block := range slices.Chunk(input, width) {
			for i, carry := width-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return key[:size]
}

// A modernScheme holds the parameters of PBES2 or PBMAC1 (RFC 8018).
type modernScheme struct {
	Derivation, Algorithm pkix.AlgorithmIdentifier
}

// deriveModern derives a key of `size` bytes with PBKDF2. If size is 0, it uses the key length
// in the file's parameters.
func (p password) deriveModern(derivation pkix.AlgorithmIdentifier, size int) ([]byte, error) {
	if derivation.Algorithm.String() != oidPBKDF2 {
		return nil, unsupported("key derivation", derivation.Algorithm)
	}
	var params struct {
		Salt       []byte
		Iterations int
		Size       int                      `asn1:"optional"`
		HMAC       pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if err := decode(derivation.Parameters.FullBytes, &params); err != nil {
		return nil, err
	}
	if err := checkIterations(params.Iterations); err != nil {
		return nil, err
	}
	if size == 0 {
		// Reject a very short MAC key, because a wrong password could produce the same one by chance.
		size = params.Size
		if size < crypto.SHA1.Size() || size > maxKeyLength {
			return nil, fmt.Errorf("the key of its MAC has %d bytes, and must have %d to %d", size, crypto.SHA1.Size(), maxKeyLength)
		}
	}
	hash, err := hashOf(params.HMAC.Algorithm)
	if err != nil {
		return nil, err
	}
	return pbkdf2.Key(hash.New, p.text, params.Salt, params.Iterations, size)
}

type macData struct {
	Digest struct {
		Scheme pkix.AlgorithmIdentifier
		Sum    []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

func (p password) checkMAC(der, body []byte) error {
	var m macData
	if err := decode(der, &m); err != nil {
		return err
	}
	hash, key, err := p.macKey(m)
	if err != nil {
		return err
	}
	mac := hmac.New(hash.New, key)
	mac.Write(body)
	if !hmac.Equal(mac.Sum(nil), m.Digest.Sum) {
		return ErrPassword
	}
	return nil
}

func (p password) macKey(m macData) (hash crypto.Hash, key []byte, err error) {
	if m.Digest.Scheme.Algorithm.String() == oidPBMAC1 {
		var scheme modernScheme
		if err := decode(m.Digest.Scheme.Parameters.FullBytes, &scheme); err != nil {
			return 0, nil, err
		}
		if hash, err = hashOf(scheme.Algorithm.Algorithm); err == nil {
			key, err = p.deriveModern(scheme.Derivation, 0)
		}
		return hash, key, err
	}
	if hash, err = hashOf(m.Digest.Scheme.Algorithm); err != nil {
		return 0, nil, err
	}
	if err := checkIterations(m.Iterations); err != nil {
		return 0, nil, err
	}
	return hash, p.derive(hash, pbeParams{m.Salt, m.Iterations}, forMAC, hash.Size()), nil
}
