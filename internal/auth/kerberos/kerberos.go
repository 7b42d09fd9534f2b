// Package kerberos implements both sides of SASL's GSSAPI mechanism (RFC 4752), using a keytab
// or a ticket cache with AES keys. It also has the rules that map a principal to the name that ACLs use.
//
// The accepting side never contacts a KDC. No error contains a key. The caller carries the
// tokens between the two sides.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
)

const (
	systemFile      = "/etc/krb5.conf"
	maxIncludeDepth = 8
)

// A Site holds the Kerberos configuration from krb5.conf, and the replay cache that is shared by
// every Login made from the Site.
type Site struct {
	conf    *config.Config
	replays replayCache
}

// LoadSite reads the krb5.conf at path, or /etc/krb5.conf if path is empty. The parameters
// `realm` and `kdcs` are the values of java.security.krb5.realm and java.security.krb5.kdc, and
// take precedence over the file.
func LoadSite(path, realm, kdcs string) (*Site, error) {
	s := &Site{conf: config.New()}
	s.conf.LibDefaults.DNSLookupKDC = true
	if (realm == "") != (kdcs == "") {
		return nil, errors.New("java.security.krb5.realm and java.security.krb5.kdc go together; pass both or neither")
	}
	if realm != "" {
		s.conf.LibDefaults.DefaultRealm = realm
		for host := range strings.SplitSeq(kdcs, ":") {
			if _, err := strconv.Atoi(host); err == nil {
				return nil, errors.New("java.security.krb5.kdc takes host names only; give a KDC's port in krb5.conf")
			}
			s.addKDC(realm, host)
		}
	}
	if _, err := os.Stat(systemFile); path == "" && errors.Is(err, os.ErrNotExist) {
		return s, nil
	}
	return s, s.read(cmp.Or(path, systemFile), 0)
}

// DefaultRealm returns the realm that is assumed for a principal without one. It may be empty.
func (s *Site) DefaultRealm() string { return s.conf.LibDefaults.DefaultRealm }

// read parses a krb5.conf for the few settings that zooid needs. gokrb5's own parser is not
// used, because it skips includes and fails on values that Linux distributions ship.
func (s *Site) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested more than %d deep; remove the cycle", path, maxIncludeDepth)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the Kerberos configuration: %w", err)
	}
	// scope holds the current section, followed by the name of each open { block.
	var scope []string
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		name, value, assigns := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `"`)
		switch {
		case line == "", line[0] == '#', line[0] == ';':
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			scope = []string{section}
		case line[0] == '}' && len(scope) > 1:
			scope = scope[:len(scope)-1]
		case assigns && value == "{":
			scope = append(scope, name)
		case assigns:
			err = s.set(scope, name, value)
		case strings.HasPrefix(line, "include"):
			err = s.include(line, depth+1)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}

func (s *Site) include(line string, depth int) error {
	dir, isDir := strings.CutPrefix(line, "includedir")
	if !isDir {
		return s.read(strings.TrimSpace(strings.TrimPrefix(line, "include")), depth)
	}
	dir = strings.TrimSpace(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	wanted := regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	for _, e := range entries {
		if !e.IsDir() && wanted.MatchString(e.Name()) {
			err = errors.Join(err, s.read(filepath.Join(dir, e.Name()), depth))
		}
	}
	return err
}

func (s *Site) set(scope []string, name, value string) error {
	defaults := &s.conf.LibDefaults
	if len(scope) == 2 && scope[0] == "realms" && name == "kdc" {
		s.addKDC(scope[1], value)
	}
	if len(scope) != 1 {
		return nil
	}
	switch scope[0] + " " + name {
	case "libdefaults default_realm":
		defaults.DefaultRealm = cmp.Or(defaults.DefaultRealm, value)
	case "libdefaults dns_lookup_kdc":
		defaults.DNSLookupKDC = !strings.EqualFold(value, "false") && !strings.EqualFold(value, "no")
	case "libdefaults udp_preference_limit":
		n, err := strconv.Atoi(value)
		if err != nil {
			return errors.New("udp_preference_limit must be a number of bytes")
		}
		defaults.UDPPreferenceLimit = max(n, 1)
	case "libdefaults clockskew":
		skew, err := time.ParseDuration(value)
		if seconds, notNumber := strconv.Atoi(value); notNumber == nil {
			skew, err = time.Duration(seconds)*time.Second, nil
		}
		if err != nil || skew <= 0 {
			return errors.New("clockskew must be a positive number of seconds")
		}
		defaults.Clockskew = skew
	case "domain_realm " + name:
		s.conf.DomainRealm[strings.ToLower(name)] = value
	}
	return nil
}

func (s *Site) addKDC(realm, addr string) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		addr = net.JoinHostPort(strings.Trim(addr, "[]"), "88")
	}
	for i := range s.conf.Realms {
		if r := &s.conf.Realms[i]; r.Realm == realm {
			r.KDC = append(r.KDC, addr)
			return
		}
	}
	s.conf.Realms = append(s.conf.Realms, config.Realm{Realm: realm, KDC: []string{addr}})
}

// recoverMalformed, when deferred, turns a panic into an error in *err, which says that the
// input named by `what` is malformed. gokrb5 indexes some of its input without checking the
// length.
func recoverMalformed(err *error, what string) {
	if recover() != nil {
		*err = errors.New(what + " is malformed")
	}
}
