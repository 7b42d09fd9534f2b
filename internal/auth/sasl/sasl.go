// Package sasl defines the interface for an exchange of SASL tokens, and implements both sides
// of DIGEST-MD5. It only authenticates: later traffic is neither signed nor encrypted.
//
// No error contains a password or any part of a token. The caller carries the tokens between the
// two sides.
package sasl

import "errors"

var errOver = errors.New("a token came after the end of the exchange")

// MaxToken limits the size of a token of any mechanism. A Kerberos ticket from Active Directory
// can be almost 48 KiB.
const MaxToken = 64 << 10

// An Exchange is one side of one authentication.
type Exchange interface {
	// Step takes the other side's token, and returns the next token to send. A client starts
	// with Step(nil). When `done` is true, a server still sends the token `out`, even a nil one,
	// while a client sends that token only if it is not nil. Once Step has returned an error or
	// `done`, every further call fails.
	Step(in []byte) (out []byte, done bool, err error)
}

// Run takes the client side of an exchange to its end. The function `send` carries a token to the
// server, and returns the answer.
func Run(client Exchange, send func([]byte) ([]byte, error)) error {
	for in := []byte(nil); ; {
		out, done, err := client.Step(in)
		if err == nil && (!done || out != nil) {
			in, err = send(out)
		}
		if err != nil || done {
			return err
		}
	}
}

// An Acceptor is the server side of an exchange.
type Acceptor interface {
	Exchange
	// User returns the name that the client authenticated as, once Step has reported that the
	// exchange is done. If the client asked to act under another name (a SASL authorization id),
	// that name is ignored.
	User() string
}

// Steps implements Exchange as a chain of functions, for a mechanism to embed. The function in
// the field Next handles the next token. Step clears that field before the call. The function
// sets the field again to continue the exchange, or leaves it nil to finish.
type Steps struct {
	Next func(in []byte) ([]byte, error)
}

// Step implements Exchange.
func (s *Steps) Step(in []byte) (out []byte, done bool, err error) {
	step := s.Next
	s.Next = nil
	if step == nil {
		return nil, false, errOver
	}
	if out, err = step(in); err != nil {
		s.Next = nil
		return nil, false, err
	}
	return out, s.Next == nil, nil
}
