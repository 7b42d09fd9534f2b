// Package sasl defines an exchange of SASL tokens, and has both sides of
// DIGEST-MD5. It authenticates only: later traffic is never wrapped.
//
// No error holds a password or any part of a token.
package sasl

import "errors"

var errOver = errors.New("a token came after the end of the exchange")

// MaxToken limits a token of any mechanism. A ticket from Active Directory may near 48 KiB.
const MaxToken = 64 << 10

// An Exchange is one side of one authentication.
type Exchange interface {
	// Step takes the other side's token and returns the next to send. A client
	// begins with Step(nil). Once done, a server still sends out, even if it is
	// nil, and a client sends it unless it is nil. After an error, or when done,
	// every Step fails.
	Step(in []byte) (out []byte, done bool, err error)
}

// An Acceptor is the server's side.
type Acceptor interface {
	Exchange
	// User returns the name that was proved, once Step is done. A name that the
	// client merely asked to act as is disregarded.
	User() string
}

// A Steps is an Exchange in the making: the function that takes the next token.
// That function sets its successor, or ends the exchange by setting none.
type Steps struct {
	Next func(in []byte) ([]byte, error)
}

// Step implements Exchange.
func (s *Steps) Step(in []byte) (out []byte, done bool, err error) {
	step := s.Next
	if s.Next = nil; step == nil {
		return nil, false, errOver
	}
	if out, err = step(in); err != nil {
		s.Next = nil
		return nil, false, err
	}
	return out, s.Next == nil, nil
}
