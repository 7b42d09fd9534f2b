package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/zooid/zooid/internal/auth/keystore/pkcs12"
)

const pemBegin = "-----BEGIN "

type pemFormat struct{}

func (pemFormat) keys(data []byte, password string) ([]tls.Certificate, error) {
	blocks, err := splitPEM(data)
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	for _, block := range blocks {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		key, err := decryptKey(block, password)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return pairAll(keys, blocksOf("CERTIFICATE", blocks))
}

func (pemFormat) trusted(data []byte, _ string) ([][]byte, error) {
	blocks, err := splitPEM(data)
	return blocksOf("CERTIFICATE", blocks), err
}

func splitPEM(data []byte) (blocks []*pem.Block, err error) {
	// Remove byte-order marks everywhere, because a concatenation of files may have one before each part.
	data = bytes.ReplaceAll(data, []byte(byteOrderMark), nil)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	// pem.Decode skips a block that it cannot parse. Count the blocks, so that a file that is
	// half-way through being rewritten is rejected.
	if len(blocks) != bytes.Count(data, []byte(pemBegin)) {
		return nil, errors.New("a PEM block is cut short or damaged; each BEGIN and END needs a line of its own")
	}
	return blocks, nil
}

func blocksOf(kind string, blocks []*pem.Block) (contents [][]byte) {
	for _, block := range blocks {
		if block.Type == kind {
			contents = append(contents, block.Bytes)
		}
	}
	return contents
}

func decryptKey(block *pem.Block, password string) ([]byte, error) {
	const convert = "convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc"
	switch {
	case block.Headers["DEK-Info"] != "":
		return nil, errors.New("its private key has OpenSSL's old encryption; " + convert)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return block.Bytes, nil
	case password == "":
		return nil, errors.New("its private key is encrypted, and no password is set")
	}
	der, err := pkcs12.DecryptKey(block.Bytes, password)
	if err == nil {
		return der, nil
	}
	// Try the pkcs8 library too. It supports schemes that PKCS#12 stores do not use, such as scrypt.
	if !errors.Is(err, pkcs12.ErrPassword) {
		if key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password)); err == nil {
			return x509.MarshalPKCS8PrivateKey(key)
		}
	}
	return nil, fmt.Errorf("cannot decrypt its private key (%w); if the password is right, %s", err, convert)
}
