package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/auth/jaas"
	"github.com/zooid/zooid/internal/auth/kerberos"
	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/server/peer"
)

// An authLoader builds the server's SASL setup from the settings and the JAAS file.
type authLoader struct {
	*config.Auth
	log  *slog.Logger
	file jaas.File
	site *kerberos.Site // nil until something needs Kerberos
}

// A jaasSection holds the credentials in one section of the JAAS file. A section with a
// keytab uses Kerberos, and any other uses DIGEST-MD5.
type jaasSection struct {
	keytab *kerberos.Login
	// passwords maps each user that may log in to this server to its password.
	passwords map[string]string
	// user and password are the credentials with which this server logs in to its peers. With a
	// keytab, the field `user` holds the principal.
	user, password string
}

// loadAuth builds the SASL setup for clients and for peers. The callback `members` must return
// the servers of both the committed and the proposed membership. It must be safe to call from
// any goroutine.
func loadAuth(cfg *config.Config, members func() []quorum.Member, log *slog.Logger) (clients conn.Auth, peers peer.Auth, err error) {
	l := &authLoader{Auth: &cfg.Auth, log: log}
	if l.JAASFile != "" {
		if l.file, err = jaas.Load(l.JAASFile, l.Properties); err != nil {
			return clients, peers, err
		}
	}
	if clients, err = l.forClients(); err != nil || !l.QuorumSASL || len(cfg.Members) == 0 {
		return clients, peers, err
	}
	peers.Required = l.ServerRequires
	if err = l.configureAcceptor(&peers, members); err == nil && l.LearnerRequires {
		err = l.configureInitiator(&peers)
	}
	return clients, peers, err
}

func (l *authLoader) forClients() (conn.Auth, error) {
	auth := conn.Auth{Required: l.Required, AllowFailed: l.AllowFailedClients}
	name := cmp.Or(l.ClientSection, "Server")
	if len(l.file[name]) == 0 {
		if slices.Equal(l.Required, []string{acl.SchemeSASL}) {
			return auth, fmt.Errorf("clients must use SASL, but %w", l.missing(name))
		}
		if l.SASL || l.ClientSection != "" {
			l.log.Warn("no client can authenticate with SASL", "because", l.missing(name))
		}
		return auth, nil
	}
	s, err := l.section(name)
	if err == nil && (l.Krb5File != "" || l.Krb5Realm != "") {
		err = l.loadSite()
	}
	if err != nil {
		return auth, err
	}
	if _, listed := s.passwords[acl.SASLSuper]; listed && l.SuperPassword != "" {
		s.passwords[acl.SASLSuper] = l.SuperPassword
	} else if l.SuperPassword != "" {
		l.log.Warn("SASLAuthenticationProvider.superPassword has no effect; add user_super to the JAAS file", "section", name)
	}
	var realm string
	if l.site != nil {
		realm = l.site.DefaultRealm()
	}
	naming, err := kerberos.NewNaming(l.NameRules, realm)
	if err != nil {
		return auth, fmt.Errorf("security.auth_to_local: %w", err)
	}
	naming.RemoveHost, naming.RemoveRealm = l.RemoveHost, l.RemoveRealm
	auth.Accept, auth.Name = s.acceptor(sasl.Clients), naming.Name
	return auth, nil
}

func (s *jaasSection) acceptor(service sasl.Service) func() sasl.Acceptor {
	if s.keytab != nil {
		return s.keytab.Accept
	}
	return func() sasl.Acceptor { return sasl.AcceptDigest(service, s.passwords) }
}

// configureAcceptor sets up how this server authenticates the peers that connect to it.
func (l *authLoader) configureAcceptor(auth *peer.Auth, members func() []quorum.Member) error {
	name := cmp.Or(l.ServerSection, "QuorumServer")
	s, err := l.section(name)
	if err != nil {
		return err
	}
	auth.Accept = s.acceptor(sasl.Quorum)
	if s.keytab != nil {
		auth.Authorize = onMemberHost(members)
	} else if len(s.passwords) == 0 {
		return fmt.Errorf(`%s: the section %q lets nobody in; add user_NAME="PASSWORD"`, l.JAASFile, name)
	}
	return nil
}

// onMemberHost returns a check that accepts the principal name/host@REALM only if host appears in a
// server.N line. Any user of the realm can get a Kerberos ticket, so a valid ticket does not prove
// that its holder is a member of the ensemble.
func onMemberHost(members func() []quorum.Member) func(string) error {
	return func(principal string) error {
		hosts := map[string]bool{}
		for _, m := range members() {
			for _, addr := range m.QuorumAddrs() {
				host, _, _ := net.SplitHostPort(addr)
				hosts[strings.ToLower(host)] = true
			}
		}
		name, _, _ := strings.Cut(principal, "@")
		if _, host, _ := strings.Cut(name, "/"); host == "" || !hosts[strings.ToLower(host)] {
			return fmt.Errorf("%q is not name/host@REALM with the host of a server line", principal)
		}
		return nil
	}
}

// configureInitiator sets up how this server authenticates itself to the peers that it dials.
func (l *authLoader) configureInitiator(auth *peer.Auth) error {
	name := cmp.Or(l.LearnerSection, "QuorumLearner")
	s, err := l.section(name)
	if err != nil {
		return err
	}
	switch {
	case s.keytab != nil && s.user == kerberos.AnyPrincipal:
		return fmt.Errorf("%s: the section %q needs one principal to log in as, not *", l.JAASFile, name)
	case s.keytab != nil:
		auth.Initiate = func(host string) sasl.Exchange { return s.keytab.Initiate(l.service(host)) }
	case s.user == "" || s.password == "":
		return fmt.Errorf(`%s: the section %q needs username="NAME" and password="PASSWORD"`, l.JAASFile, name)
	default:
		auth.Initiate = func(string) sasl.Exchange { return sasl.InitiateDigest(sasl.Quorum, s.user, s.password) }
	}
	var mu sync.Mutex
	// logged holds, for each host, when a failure was last logged.
	logged := map[string]time.Time{}
	auth.Failed = func(host string, err error) {
		if s.keytab != nil && errors.Is(err, peer.ErrRefused) {
			s.keytab.Refused(l.service(host))
		}
		mu.Lock()
		defer mu.Unlock()
		if time.Since(logged[host]) > refusalWindow {
			logged[host] = time.Now()
			l.log.Warn("cannot authenticate to a server", "host", host, "because", err)
		}
	}
	return nil
}

// service returns the Kerberos service principal, without its realm, of the peer at host.
func (l *authLoader) service(host string) string {
	service, _, _ := strings.Cut(cmp.Or(l.ServicePrincipal, "zkquorum/localhost"), "@")
	if name, ok := strings.CutSuffix(service, "/_HOST"); ok {
		return name + "/" + strings.ToLower(host)
	}
	return service
}

// missing returns the error for a JAAS section that is needed but absent.
func (l *authLoader) missing(name string) error {
	if l.JAASFile == "" {
		return errors.New("there is no JAAS file; pass -Djava.security.auth.login.config=PATH")
	}
	return fmt.Errorf("%s has no section %q with a login module; add one", l.JAASFile, name)
}

func (l *authLoader) section(name string) (*jaasSection, error) {
	if len(l.file[name]) == 0 {
		return nil, l.missing(name)
	}
	s := &jaasSection{passwords: map[string]string{}}
	for _, m := range l.file[name] {
		if err := l.addModule(s, m); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", l.JAASFile, m.Line, err)
		}
	}
	return s, nil
}

func (l *authLoader) addModule(s *jaasSection, m jaas.Module) (err error) {
	switch m.Class {
	case "org.apache.zookeeper.server.auth.DigestLoginModule", "org.apache.kafka.common.security.plain.PlainLoginModule":
		for option, password := range m.Options {
			if user, ok := strings.CutPrefix(option, "user_"); ok {
				s.passwords[user] = password
			}
		}
		s.user, s.password = cmp.Or(s.user, m.Options["username"]), cmp.Or(s.password, m.Options["password"])
		return nil
	case "com.sun.security.auth.module.Krb5LoginModule":
		if m.Options["keyTab"] == "" || m.Options["principal"] == "" {
			return errors.New(`zooid logs in to Kerberos from a keytab only; give keyTab="PATH" and principal="NAME"`)
		}
		if err := l.loadSite(); err != nil {
			return err
		}
		s.user = m.Options["principal"]
		s.keytab, err = l.site.Login(strings.TrimPrefix(strings.TrimPrefix(m.Options["keyTab"], "file:"), "FILE:"), s.user)
		return err
	}
	return errors.New("zooid cannot run custom Java classes; use org.apache.zookeeper.server.auth.DigestLoginModule " +
		"or com.sun.security.auth.module.Krb5LoginModule")
}

func (l *authLoader) loadSite() (err error) {
	if l.site == nil {
		l.site, err = kerberos.LoadSite(l.Krb5File, l.Krb5Realm, l.Krb5KDC)
	}
	return err
}
