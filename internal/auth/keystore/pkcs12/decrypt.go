package pkcs12

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/x509/pkix"
	"encoding/asn1"
)

const oidPBES2 = "1.2.840.113549.1.5.13"

// decrypt decrypts data, which must hold exactly one DER value, and returns that value. It
// returns ErrPassword if the result is not such a value. In a file without a MAC, that is the
// only sign of a wrong password.
func (p password) decrypt(scheme pkix.AlgorithmIdentifier, data []byte) ([]byte, error) {
	newCipher := p.olderCipher
	if scheme.Algorithm.String() == oidPBES2 {
		newCipher = p.modernCipher
	}
	block, iv, err := newCipher(scheme)
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(data)%len(iv) != 0 {
		return nil, ErrPassword
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	var value asn1.RawValue
	padding, err := asn1.Unmarshal(plain, &value)
	if n := len(padding); err != nil || n == 0 || n > len(iv) || bytes.Count(padding, []byte{byte(n)}) != n {
		return nil, ErrPassword
	}
	return value.FullBytes, nil
}

type blockCipher struct {
	keySize int
	withKey func(key []byte) (cipher.Block, error)
}

func (p password) modernCipher(scheme pkix.AlgorithmIdentifier) (block cipher.Block, iv []byte, err error) {
	var params modernScheme
	if err := decode(scheme.Parameters.FullBytes, &params); err != nil {
		return nil, nil, err
	}
	kind, known := map[string]blockCipher{
		"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
		"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
		"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
		"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
	}[params.Algorithm.Algorithm.String()]
	if !known {
		return nil, nil, unsupported("cipher", params.Algorithm.Algorithm)
	}
	key, err := p.deriveModern(params.Derivation, kind.keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = kind.withKey(key)
	return block, params.Algorithm.Parameters.Bytes, err
}

// olderCipher sets up one of PKCS#12's original 3DES and RC2 schemes, which Java 8 and OpenSSL 1 write.
func (p password) olderCipher(scheme pkix.AlgorithmIdentifier) (block cipher.Block, iv []byte, err error) {
	kind, known := map[string]blockCipher{
		"1.2.840.113549.1.12.1.3": {24, des.NewTripleDESCipher},
		"1.2.840.113549.1.12.1.5": {16, newRC2},
		"1.2.840.113549.1.12.1.6": {5, newRC2},
	}[scheme.Algorithm.String()]
	if !known {
		return nil, nil, unsupported("cipher", scheme.Algorithm)
	}
	var s pbeParams
	if err := decode(scheme.Parameters.FullBytes, &s); err != nil {
		return nil, nil, err
	}
	if err := checkIterations(s.Iterations); err != nil {
		return nil, nil, err
	}
	block, err = kind.withKey(p.derive(crypto.SHA1, s, forKey, kind.keySize))
	return block, p.derive(crypto.SHA1, s, forIV, des.BlockSize), err
}
