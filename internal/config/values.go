package config

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

func path(set func(*loader, string)) action {
	return func(l *loader, s *Setting) {
		if s.value == "" {
			l.fail(s.Origin, "%s is empty; give a path, or remove the line", s.Key)
		} else if strings.ContainsFunc(s.value, func(r rune) bool { return r < ' ' }) {
			l.warn(s.Origin, `%s is %s, with a control character; write a backslash as \\`, s.Key, s.Shown())
		}
		set(l, s.value)
	}
}

func number(least, most int64, set func(*loader, int64)) action {
	return func(l *loader, s *Setting) {
		n, err := strconv.ParseInt(s.value, 10, 64)
		if err != nil || n < least || n > most {
			l.failRange(s, least, most)
			return
		}
		set(l, n)
	}
}

// size parses a number of bytes with a unit, such as 512m or 4GiB. Each unit is 1,024 times the one
// before, as in Java's -Xmx. Only 0 may have no unit, because a bare number could be meant as any.
func size(set func(*Config, int64)) action {
	return func(l *loader, s *Setting) {
		digits := strings.TrimRightFunc(s.value, unicode.IsLetter)
		unit := strings.ToLower(s.value[len(digits):])
		power := slices.IndexFunc([]string{"k", "m", "g", "t"}, func(u string) bool { return unit == u || unit == u+"b" || unit == u+"ib" })
		n, err := strconv.ParseUint(trim(digits), 10, 63)
		shift := 10 * (power + 1)
		if err != nil || power < 0 && s.value != "0" || n > math.MaxInt64>>shift {
			l.fail(s.Origin, "%s is %s; write a whole number with k, m, g or t after it, such as 512m, or 0 for no limit", s.Key, s.Shown())
			return
		}
		set(l.Config, int64(n)<<shift)
	}
}

// laxNumber parses a number as Java's Integer.getInteger does: 0x means hex, a leading 0 means
// octal, and a value that cannot be parsed leaves the default.
func laxNumber(least, most int64, set func(*Config, int64)) action {
	return func(l *loader, s *Setting) {
		n, err := strconv.ParseInt(s.value, 0, 64)
		switch {
		case err != nil || strings.ContainsAny(s.value, "_oO"):
			l.keepDefault(s, "a whole number without a unit")
		case n < least || n > most:
			l.failRange(s, least, most)
		default:
			set(l.Config, n)
		}
	}
}

func (l *loader) failRange(s *Setting, least, most int64) {
	if least < -1 {
		// Negative values are accepted, as in Apache, but are of no use, so do not suggest them.
		least = 0
	}
	l.fail(s.Origin, "%s is %s; write a whole number from %d to %d, and nothing after it", s.Key, s.Shown(), least, most)
}

func (l *loader) keepDefault(s *Setting, want string) {
	s.Treatment, s.Reason = Ignored, "the value is not "+want
	l.warn(s.Origin, "%s is %s, so the default applies; write %s", s.Key, s.Shown(), want)
}

func oneOf(choices ...string) action {
	return func(l *loader, s *Setting) {
		if !slices.Contains(choices, strings.ToLower(s.value)) {
			l.fail(s.Origin, "%s is %s; write %s", s.Key, s.Shown(), strings.Join(choices, " or "))
		}
	}
}

func boolean(set func(*loader, bool)) action {
	return func(l *loader, s *Setting) {
		oneOf("true", "false")(l, s)
		set(l, strings.EqualFold(s.value, "true"))
	}
}

// laxBoolean parses a value as Java's Boolean.parseBoolean does: "true" in upper or lower case
// is true, and anything else is false.
func laxBoolean(set func(*loader, bool)) action {
	return func(l *loader, s *Setting) {
		on := strings.EqualFold(s.value, "true")
		if !on && !strings.EqualFold(s.value, "false") {
			l.warn(s.Origin, "%s is %s, which counts as false; write true or false", s.Key, s.Shown())
		}
		set(l, on)
	}
}

func yesOrNo(field func(*Config) *bool) action {
	return func(l *loader, s *Setting) {
		if s.value != "yes" && s.value != "no" {
			l.keepDefault(s, "yes or no")
			return
		}
		*field(l.Config) = s.value == "yes"
	}
}

func setClientHost(l *loader, s *Setting) {
	host := s.value
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	if host == "" {
		// Java resolves the empty host name to localhost.
		host = "localhost"
	}
	if !isHost(host) {
		l.fail(s.Origin, "%s is %s; write a host name or an IP address, without a port", s.Key, s.Shown())
		return
	}
	l.clientHost = host
}

// setPurgeInterval parses a number of hours, or a number with a unit, which Apache accepts in
// releases after 3.9.
func setPurgeInterval(l *loader, s *Setting) {
	units := map[string]time.Duration{"": time.Hour, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
	digits := strings.TrimRightFunc(s.value, unicode.IsLetter)
	unit, known := units[strings.ToLower(s.value[len(digits):])]
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || !known {
		l.fail(s.Origin, "%s is %s; write a whole number of hours, or one with ms, s, m, h or d after it", s.Key, s.Shown())
		return
	}
	l.Config.PurgeInterval = min(time.Duration(max(n, 0)), math.MaxInt64/2/unit) * unit
}

func setWhitelist(l *loader, s *Setting) {
	for word := range strings.SplitSeq(s.value, ",") {
		word = trim(word)
		if word == "" || slices.Contains(l.Config.FourLetterWords, word) {
			continue
		}
		if word != "*" && (len(word) != 4 || word != strings.ToLower(word)) {
			l.warn(s.Origin, "%s is %s, where an entry is no four-letter word; "+
				"write * or lower-case words with commas between them", s.Key, s.Shown())
			continue
		}
		l.Config.FourLetterWords = append(l.Config.FourLetterWords, word)
	}
}

func setCompression(l *loader, s *Setting) {
	if !slices.Contains([]string{"", "gz", "snappy"}, s.value) {
		l.keepDefault(s, "gz, snappy or nothing")
		return
	}
	l.Config.SnapshotCompression = s.value
}

func setDigestAlg(l *loader, s *Setting) {
	names := []string{"SHA1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA3-224", "SHA3-256", "SHA3-384", "SHA3-512"}
	plain := func(name string) string { return strings.ReplaceAll(strings.ToUpper(name), "-", "") }
	i := slices.IndexFunc(names, func(name string) bool { return plain(name) == plain(s.value) })
	if strings.EqualFold(s.value, "SHA") {
		i = 0
	}
	if i < 0 {
		l.fail(s.Origin, "%s is %s; write one of %s", s.Key, s.Shown(), strings.Join(names, ", "))
		return
	}
	l.Config.DigestAlg = names[i]
}

func setSuperDigest(l *loader, s *Setting) {
	_, hash, _ := strings.Cut(s.value, ":")
	const shortestHash = 20 // SHA-1
	if sum, err := base64.StdEncoding.DecodeString(hash); err != nil || len(sum) < shortestHash {
		l.warn(s.Origin, "%s can match no password; write user:HASH, where HASH is the digest of user:password in base64", s.Key)
	}
	l.Config.SuperDigest = s.value
}
