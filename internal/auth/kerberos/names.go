package kerberos

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Naming turns principals into the names that ACLs use.
type Naming struct {
	RemoveHost, RemoveRealm bool

	defaultRealm string
	rules        []rule
}

// A rule is one auth_to_local rule, of the form RULE:[components:format](match)s/from/to/g. The
// zero rule stands for DEFAULT.
type rule struct {
	components  int
	format      string
	match, from *regexp.Regexp
	to          string
	everywhere  bool
}

// NewNaming parses auth_to_local rules. An empty string means the single rule DEFAULT.
func NewNaming(rules, defaultRealm string) (*Naming, error) {
	n := &Naming{defaultRealm: defaultRealm}
	syntax := regexp.MustCompile(`^(?:DEFAULT|RULE:\[([12]):([^\]]*)\](\([^)]*\))?(s/([^/]*)/([^/]*)/(g)?)?)\s*`)
	group := regexp.MustCompile(`\$(\d)`)
	for rest := cmp.Or(strings.TrimSpace(rules), "DEFAULT"); rest != ""; {
		m := syntax.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("cannot read the rule at %q; write DEFAULT or RULE:[1:format](regexp)s/from/to/, with 1 or 2", rest)
		}
		rest = rest[len(m[0]):]
		// Rewrite $1 as ${1}, because Go would read $1x as a group named "1x".
		r := rule{format: m[2], to: group.ReplaceAllString(m[6], `$${$1}`), everywhere: m[7] != ""}
		r.components, _ = strconv.Atoi(m[1])
		var err error
		if m[3] != "" {
			r.match, err = regexp.Compile("^(?:" + m[3][1:] + "$")
		}
		if m[4] != "" && err == nil {
			r.from, err = regexp.Compile(m[5])
		}
		if err != nil {
			return nil, fmt.Errorf("in the rule %q: %w", strings.TrimSpace(m[0]), err)
		}
		n.rules = append(n.rules, r)
	}
	return n, nil
}

// Name returns the name that ACLs use for principal: its short name, then its host unless
// n.RemoveHost is set, then its realm unless n.RemoveRealm is set. A principal that matches no
// rule is returned unchanged, so that a user of another realm cannot pass for a local one.
func (n *Naming) Name(principal string) string {
	name, realm, hasRealm := strings.Cut(principal, "@")
	if !hasRealm {
		return principal
	}
	parts := strings.Split(name, "/")
	short, ok := n.shorten(parts, realm)
	if !ok || len(parts) > 2 || strings.ContainsAny(short+realm, "/@") {
		return principal
	}
	if len(parts) == 2 && !n.RemoveHost {
		short += "/" + parts[1]
	}
	if !n.RemoveRealm {
		short += "@" + realm
	}
	return short
}

func (n *Naming) shorten(parts []string, realm string) (string, bool) {
	for _, r := range n.rules {
		if r.components == 0 && realm == n.defaultRealm {
			return parts[0], true
		}
		if r.components != len(parts) {
			continue
		}
		values := []string{"$0", realm}
		for i, part := range parts {
			values = append(values, "$"+strconv.Itoa(i+1), part)
		}
		if base := strings.NewReplacer(values...).Replace(r.format); r.match == nil || r.match.MatchString(base) {
			return r.substitute(base), true
		}
	}
	return "", false
}

func (r *rule) substitute(base string) string {
	if r.from == nil {
		return base
	}
	if r.everywhere {
		return r.from.ReplaceAllString(base, r.to)
	}
	at := r.from.FindStringSubmatchIndex(base)
	if at == nil {
		return base
	}
	return base[:at[0]] + string(r.from.ExpandString(nil, r.to, base, at)) + base[at[1]:]
}
