// Package kerberos lets a client log in with Kerberos (SASL's GSSAPI mechanism), to zooid or to Apache
// ZooKeeper. It is apart from package client so that only its users link Kerberos.
//
// Keys must be AES keys. The login proves who both sides are, and does not encrypt the connection.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/auth/kerberos"
	"github.com/zooid/zooid/internal/auth/sasl"
)

// Options say whom to log in as. The zero value uses the ticket that kinit has left.
type Options struct {
	// Keytab is a file with the keys of Principal. With it, the client gets its own tickets for as
	// long as it runs.
	Keytab string
	// Cache is the ticket cache to use if there is no Keytab. It must be a file, and something else must
	// keep it fresh. The default is $KRB5CCNAME, or else /tmp/krb5cc_UID.
	Cache string
	// Principal is the client's name, with or without @REALM. A Keytab needs it. If it is given with a
	// cache, the cache must be that principal's.
	Principal string
	// Service is the servers' principal, with or without @REALM. _HOST stands for a server's host as the
	// connect string spells it, in lower case and with no DNS lookup. The default is zookeeper/_HOST.
	Service string
	// Config is the path of krb5.conf. The default is $KRB5_CONFIG, or else /etc/krb5.conf.
	Config string
}

// New returns a value for client.Options.SASLMechanism, which several clients may share. It checks the
// files, and does not contact a KDC. They are read again whenever a new ticket is needed, except krb5.conf.
//
// The error matches client.ErrAuthFailed if the cache has no valid ticket, and otherwise
// client.ErrBadArguments.
func New(opts Options) (client.SASLMechanism, error) {
	login, err := opts.login()
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
		service := strings.ReplaceAll(cmp.Or(opts.Service, "zookeeper/_HOST"), "_HOST", strings.ToLower(host))
		if err := login.AwaitTicket(ctx, service); err != nil {
			return err
		}
		err := sasl.Run(login.Initiate(service), exchange)
		if err == nil {
			return nil
		}
		// The server's key may have changed, and some servers then just hang up.
		login.Refused(service)
		return fmt.Errorf("%w; check that the server uses Kerberos, and that its principal is %s", err, service)
	}, nil
}

func (opts Options) login() (login *kerberos.Login, err error) {
	site, err := kerberos.LoadSite(cmp.Or(opts.Config, os.Getenv("KRB5_CONFIG")), "", "")
	switch {
	case err != nil:
	case opts.Keytab == "":
		cache := cmp.Or(opts.Cache, os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
		if login, err = site.LoginFromCache(cache, opts.Principal); err != nil {
			return nil, fmt.Errorf("%w: %w", client.ErrAuthFailed, err)
		}
	case opts.Cache != "":
		err = errors.New("give a keytab or a ticket cache, and not both")
	case opts.Principal == "" || strings.HasPrefix(opts.Principal, kerberos.AnyPrincipal):
		err = errors.New("a keytab needs the principal to log in as; see what it has with klist -k")
	default:
		login, err = site.Login(opts.Keytab, opts.Principal)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrBadArguments, err)
	}
	return login, nil
}
