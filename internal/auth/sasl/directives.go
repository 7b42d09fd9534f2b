package sasl

import (
	"errors"
	"strings"
)

// maxDirectives is RFC 2831's limit on the size of a response, in bytes.
const maxDirectives = 4096

const blanks = " \t\r\n"

var errDirectives = errors.New("a DIGEST-MD5 token must be name=value pairs, each name once, in 4 KiB at most")

func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"`
}

// parseDirectives parses the comma-separated name=value pairs of a DIGEST-MD5 token. The names
// in the result are in lower case.
func parseDirectives(token []byte) (map[string]string, error) {
	if len(token) > maxDirectives {
		return nil, errDirectives
	}
	got := map[string]string{}
	for rest := string(token); ; {
		rest = strings.TrimLeft(rest, blanks+",")
		if rest == "" {
			return got, nil
		}
		name, after, ok := strings.Cut(rest, "=")
		name = strings.ToLower(strings.TrimRight(name, blanks))
		if _, repeated := got[name]; !ok || repeated || name == "" || strings.ContainsAny(name, blanks+`,"`) {
			return nil, errDirectives
		}
		got[name], rest, ok = cutValue(strings.TrimLeft(after, blanks))
		if !ok {
			return nil, errDirectives
		}
	}
}

func cutValue(s string) (value, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		value, rest, _ = strings.Cut(s, ",")
		return strings.TrimRight(value, blanks), rest, true
	}
	var b []byte
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			rest = strings.TrimLeft(s[i+1:], blanks)
			return string(b), rest, rest == "" || rest[0] == ','
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b = append(b, s[i])
	}
	return "", "", false
}
