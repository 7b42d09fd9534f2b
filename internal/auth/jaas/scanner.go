package jaas

import (
	"fmt"
	"strings"
)

// These are the two special kinds of token: `end` for the end of the input, and `word`. Any
// other token is a single character, whose kind is its byte value.
const (
	end = -1
	// A word is a name or a value, with or without quotes.
	word = -2
)

// A scanner splits a JAAS file into tokens, and holds the current one. After an error, the
// current token always has the kind `end`, as at the end of the input.
type scanner struct {
	rest      string
	line      int
	kind      int
	text      string
	tokenLine int
	err       error
}

func newScanner(text string) *scanner {
	s := &scanner{rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), line: 1, tokenLine: 1}
	s.advance()
	return s
}

func (s *scanner) fail(why string) {
	if s.err == nil {
		s.err = fmt.Errorf("%d: %s", s.tokenLine, why)
	}
	s.kind, s.text, s.rest = end, "", ""
}

func (s *scanner) expect(kind int, what string) {
	if s.kind != kind {
		s.fail("expected " + what)
	}
	s.advance()
}

func (s *scanner) value(what string) string {
	text := s.text
	s.expect(word, what)
	return text
}

func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest, s.line = s.rest[n:], s.line+strings.Count(taken, "\n")
	return taken
}

func (s *scanner) takeWhile(in func(byte) bool) string {
	n := 0
	for n < len(s.rest) && in(s.rest[n]) {
		n++
	}
	return s.take(n)
}

func isWordByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c >= 0x80 || strings.IndexByte("$_-*.", c) >= 0
}

func (s *scanner) advance() {
	s.kind, s.text = end, ""
	for s.kind == end {
		s.takeWhile(func(c byte) bool { return c <= ' ' })
		if s.rest == "" {
			return
		}
		s.tokenLine = s.line
		switch c := s.rest[0]; {
		case strings.HasPrefix(s.rest, "//"):
			s.takeWhile(func(c byte) bool { return c != '\n' })
		case strings.HasPrefix(s.rest, "/*"):
			if n := strings.Index(s.rest[2:], "*/"); n >= 0 {
				s.take(n + 4)
			} else {
				s.fail("this comment has no end; add */")
			}
		case c == '#':
			s.fail("# starts no comment in a JAAS file; use //, or put the value in double quotes")
		case c == '"', c == '\'':
			s.scanQuoted(c)
		case isWordByte(c):
			s.kind, s.text = word, s.takeWhile(isWordByte)
		default:
			s.kind = int(s.take(1)[0])
		}
	}
}

func (s *scanner) scanQuoted(quote byte) {
	var b strings.Builder
	for s.take(1); s.rest != "" && s.rest[0] != '\n'; {
		switch c := s.take(1)[0]; {
		case c == quote:
			s.kind, s.text = word, b.String()
			return
		case c == '\\' && s.rest != "":
			b.WriteString(s.unescape())
		default:
			b.WriteByte(c)
		}
	}
	s.fail("this line lacks a closing quote")
}

// unescape consumes the escape sequence after a backslash and returns its value, following the
// rules of Java's StreamTokenizer.
func (s *scanner) unescape() string {
	code, digits := 0, 0
	for ; digits < min(3, len(s.rest)) && s.rest[digits] >= '0' && s.rest[digits] <= '7' && code < 0o40; digits++ {
		code = code*8 + int(s.rest[digits]-'0')
	}
	if digits > 0 {
		s.take(digits)
		return string(rune(code))
	}
	c := s.take(1)
	if i := strings.Index("abfnrtv", c); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return c
}
