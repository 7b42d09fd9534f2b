package config

import (
	"slices"
	"strings"
)

// Auth holds the settings of SASL and of the optional authentication schemes.
type Auth struct {
	// SASL, X509 and Ensemble say which of these optional schemes are enabled.
	SASL, X509, Ensemble bool
	// EnsembleNames is the setting ensembleAuthName: the names by which clients may ask for this
	// ensemble.
	EnsembleNames []string
	// SuperUsers lists the SASL user names that bypass ACLs.
	SuperUsers []string
	// SuperSubject is the subject of the client certificate that bypasses ACLs.
	SuperSubject string
	// AnySASLUser is the setting letAnySaslUserDoX. A sasl ACL entry with this id matches every
	// SASL user.
	AnySASLUser string
	// Required lists authentication schemes. If it is not empty, each client must authenticate
	// with one of them.
	Required []string
	// AllowFailedClients keeps a client connected after its SASL exchange has failed, unless
	// SASL is required.
	AllowFailedClients bool

	JAASFile string
	// Properties holds the values that replace ${name} in the JAAS file. Some may be secrets.
	Properties map[string]string
	// ClientSection names the JAAS section that authenticates clients. Empty means "Server".
	ClientSection string
	// SuperPassword replaces the password that the JAAS file gives for the user "super".
	SuperPassword string

	Krb5File, Krb5Realm, Krb5KDC string
	// RemoveHost and RemoveRealm strip the host and the realm from a Kerberos principal before
	// ACLs see it.
	RemoveHost, RemoveRealm bool
	// NameRules is the setting security.auth_to_local: the rules that map Kerberos principals to
	// short names.
	NameRules string

	// QuorumSASL enables SASL between servers.
	QuorumSASL bool
	// LearnerRequires makes this server authenticate itself to the peers that it dials.
	LearnerRequires bool
	// ServerRequires makes this server reject peers that connect without authenticating.
	ServerRequires bool
	// LearnerSection and ServerSection name the JAAS sections for dialling peers and for
	// accepting them. Empty means "QuorumLearner" and "QuorumServer".
	LearnerSection, ServerSection string
	// ServicePrincipal is the Kerberos principal of the peers. _HOST in it stands for a peer's host.
	ServicePrincipal string
}

const providerPackage = "org.apache.zookeeper.server.auth."

func authKeys() []key {
	text := func(name string, p place, field func(*Auth) *string) key {
		return key{name: name, place: p, apply: func(l *loader, s *Setting) { *field(&l.Config.Auth) = s.value }}
	}
	flag := func(name string, p place, field func(*Auth) *bool) key {
		read := laxBoolean
		if p == fileOnly {
			read = boolean
		}
		return key{name: name, place: p, apply: read(func(l *loader, on bool) { *field(&l.Config.Auth) = on })}
	}
	// Apache accepts only a lower-case "true" for these settings. zooid must read them the same
	// way, because they decide the name under which ACLs see a Kerberos client.
	exact := func(name string, field func(*Auth) *bool) key {
		return key{name: name, place: fileOrSwitch, apply: func(l *loader, s *Setting) {
			*field(&l.Config.Auth) = s.value == "true"
			if s.value != "true" && s.value != "false" {
				l.keepDefault(s, "true or false, in lower case")
			}
		}}
	}
	row := func(name string, apply action) key { return key{name: name, place: fileOrSwitch, apply: apply} }
	finalizedLater := func(*loader, bool) {}
	superPassword := text("SASLAuthenticationProvider.superPassword", fileOrSwitch, func(a *Auth) *string { return &a.SuperPassword })
	superPassword.secret = true
	return []key{
		row("authProvider.*", addProvider),
		row("ensembleAuthName", func(l *loader, s *Setting) { l.Config.Auth.EnsembleNames = commaList(s.value) }),
		row("superUser", addSuperUser),
		row("superUser.*", addSuperUser),
		superPassword,
		text("X509AuthenticationProvider.superUser", fileOrSwitch, func(a *Auth) *string { return &a.SuperSubject }),
		text("letAnySaslUserDoX", fileOrSwitch, func(a *Auth) *string { return &a.AnySASLUser }),
		row("sessionRequireClientSASLAuth", laxBoolean(finalizedLater)),
		row("enforce.auth.enabled", laxBoolean(finalizedLater)),
		row("enforce.auth.schemes", func(l *loader, s *Setting) { l.Config.Auth.Required = commaList(s.value) }),
		flag("allowSaslFailedClients", fileOrSwitch, func(a *Auth) *bool { return &a.AllowFailedClients }),

		{name: "java.security.auth.login.config", place: bareSwitch, apply: path(setJAASFile)},
		text("sasl.serverconfig", fileOrSwitch, func(a *Auth) *string { return &a.ClientSection }),

		text("java.security.krb5.conf", bareSwitch, func(a *Auth) *string { return &a.Krb5File }),
		text("java.security.krb5.realm", bareSwitch, func(a *Auth) *string { return &a.Krb5Realm }),
		text("java.security.krb5.kdc", bareSwitch, func(a *Auth) *string { return &a.Krb5KDC }),
		exact("kerberos.removeHostFromPrincipal", func(a *Auth) *bool { return &a.RemoveHost }),
		exact("kerberos.removeRealmFromPrincipal", func(a *Auth) *bool { return &a.RemoveRealm }),
		text("security.auth_to_local", fileOrSwitch, func(a *Auth) *string { return &a.NameRules }),

		flag("quorum.auth.enableSasl", fileOnly, func(a *Auth) *bool { return &a.QuorumSASL }),
		flag("quorum.auth.learnerRequireSasl", fileOnly, func(a *Auth) *bool { return &a.LearnerRequires }),
		flag("quorum.auth.serverRequireSasl", fileOnly, func(a *Auth) *bool { return &a.ServerRequires }),
		text("quorum.auth.learner.saslLoginContext", fileOnly, func(a *Auth) *string { return &a.LearnerSection }),
		text("quorum.auth.server.saslLoginContext", fileOnly, func(a *Auth) *string { return &a.ServerSection }),
		text("quorum.auth.kerberos.servicePrincipal", fileOnly, func(a *Auth) *string { return &a.ServicePrincipal }),
	}
}

func commaList(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		item = trim(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func addSuperUser(l *loader, s *Setting) {
	if s.value != "" {
		l.Config.Auth.SuperUsers = append(l.Config.Auth.SuperUsers, s.value)
	}
}

// setJAASFile accepts a plain path, and also the forms =PATH and file:PATH, as Java does.
func setJAASFile(l *loader, value string) {
	for _, prefix := range []string{"=", "file://", "file:"} {
		value = strings.TrimPrefix(value, prefix)
	}
	l.Config.Auth.JAASFile = value
}

func addProvider(l *loader, s *Setting) {
	switch a := &l.Config.Auth; s.value {
	case providerPackage + "SASLAuthenticationProvider":
		a.SASL = true
	case providerPackage + "X509AuthenticationProvider":
		a.X509 = true
	case providerPackage + "EnsembleAuthenticationProvider":
		a.Ensemble = true
	case providerPackage + "DigestAuthenticationProvider", providerPackage + "IPAuthenticationProvider", "":
	default:
		l.refuse(s, "custom Java classes (it has "+providerPackage+
			"SASLAuthenticationProvider, X509AuthenticationProvider and EnsembleAuthenticationProvider)")
	}
}

func (l *loader) isOn(key string) bool {
	s, _ := l.given(key)
	return strings.EqualFold(s.value, "true")
}

func (l *loader) finalizeAuth() {
	a := &l.Config.Auth
	a.X509 = a.X509 || l.Config.TLS.SecureClientAddr != "" || l.isOn("client.portUnification")
	l.finalizeRequiredSchemes()
	const enable, learner, server = "quorum.auth.enableSasl", "quorum.auth.learnerRequireSasl", "quorum.auth.serverRequireSasl"
	switch {
	case a.ServerRequires && !a.LearnerRequires:
		l.fail(l.origin(server), "%s needs %s=true", server, learner)
	case a.LearnerRequires && !a.QuorumSASL:
		l.fail(l.origin(learner), "%s needs %s=true", learner, enable)
	case a.QuorumSASL && a.JAASFile == "" && len(l.Config.Members) > 0:
		l.fail(l.origin(enable), "%s needs a JAAS file; pass -Djava.security.auth.login.config=PATH", enable)
	}
	if a.JAASFile != "" {
		a.Properties = map[string]string{}
		for _, s := range l.Settings {
			a.Properties[s.Key], a.Properties[switchPrefix+s.Key] = s.value, s.value
		}
	}
}

func (l *loader) finalizeRequiredSchemes() {
	a := &l.Config.Auth
	cause := "enforce.auth.enabled"
	switch {
	case l.isOn("sessionRequireClientSASLAuth"):
		cause, a.Required = "sessionRequireClientSASLAuth", []string{"sasl"}
	case !l.isOn(cause):
		a.Required = nil
	case len(a.Required) == 0:
		l.fail(l.origin(cause), "%s needs enforce.auth.schemes; list the schemes of which a client must use one", cause)
	}
	if slices.Contains(a.Required, "sasl") && !a.SASL {
		l.fail(l.origin(cause), "%s needs the sasl scheme; add authProvider.1=%sSASLAuthenticationProvider", cause, providerPackage)
	}
	usable := map[string]bool{"sasl": true, "ip": true, "digest": l.Config.DigestAuth, "x509": a.X509, "ensemble": a.Ensemble}
	for _, scheme := range a.Required {
		if !usable[scheme] {
			l.fail(l.origin("enforce.auth.schemes"), "enforce.auth.schemes names %q, which has no provider here; "+
				"use digest, ip, or sasl or x509 with their authProvider", scheme)
		}
	}
}
