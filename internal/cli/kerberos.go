package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/client/kerberos"
)

// A kerberosLogin holds the flags for Kerberos.
type kerberosLogin struct {
	on   bool
	opts kerberos.Options
}

func (k *kerberosLogin) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&k.on, "kerberos", isSet("ZOOID_KERBEROS"), "log in with the ticket from kinit; the other Kerberos flags imply it; also ZOOID_KERBEROS=1")
	text := func(value *string, name, variable, usage string) {
		flags.StringVar(value, name, os.Getenv(variable), usage+"; also "+variable)
	}
	text(&k.opts.Cache, "kerberos-cache", "ZOOID_KERBEROS_CACHE", "the ticket cache, a `file`, in place of KRB5CCNAME")
	text(&k.opts.Keytab, "kerberos-keytab", "ZOOID_KERBEROS_KEYTAB", "a keytab `file` to log in with, in place of a ticket cache")
	text(&k.opts.Principal, "kerberos-principal", "ZOOID_KERBEROS_PRINCIPAL", "the `principal` to log in as")
	text(&k.opts.Service, "kerberos-service", "ZOOID_KERBEROS_SERVICE", "the servers' `principal`, if not zookeeper/_HOST")
	text(&k.opts.Config, "kerberos-config", "ZOOID_KERBEROS_CONFIG", "the krb5.conf `file`, in place of KRB5_CONFIG or /etc/krb5.conf")
}

func (k *kerberosLogin) wanted() bool { return k.on || k.opts != kerberos.Options{} }

// addTo makes opts log in with Kerberos, if the flags ask for that.
func (k *kerberosLogin) addTo(opts *client.Options) (err error) {
	switch {
	case !k.wanted():
	case opts.SASL != nil:
		err = exitError{exitConfig, errors.New("SASL logs in as one user; use Kerberos or else --sasl-file or ZOOID_SASL")}
	default:
		opts.SASLMechanism, err = kerberos.New(k.opts)
	}
	return err
}
