package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/auth/keystore"
)

// A connection holds the flags that say which servers to connect to, and with which
// credentials.
type connection struct {
	server               string
	digestFile, saslFile string
	tls                  bool
	trust, cert          keystore.File
	keyFile              string
	kerberos             kerberosLogin
	// anonymous withholds the passwords and the certificate, which are meant for other servers.
	anonymous bool

	connectTimeout, sessionTimeout time.Duration
	readOnly                       bool
	maxRequest                     int
}

// serverFlags adds the flags for the connect string and the credentials to cmd.
func serverFlags(cmd *cobra.Command) *connection {
	conn := flagsBesideKerberos(cmd)
	conn.kerberos.addFlags(cmd)
	return conn
}

// isSet reports whether an environment variable turns a switch on.
func isSet(variable string) bool {
	return !slices.Contains([]string{"", "0", "false"}, os.Getenv(variable))
}

// flagsBesideKerberos is serverFlags for a command that opens no session.
func flagsBesideKerberos(cmd *cobra.Command) *connection {
	conn, flags := new(connection), cmd.Flags()
	conn.trust.Password, conn.cert.Password = os.Getenv("ZOOID_TLS_CA_PASSWORD"), os.Getenv("ZOOID_TLS_PASSWORD")
	flags.StringVar(&conn.server, "server", cmp.Or(os.Getenv("ZOOID_SERVER"), "127.0.0.1:2181"), "`host:port,...[/chroot]`; also ZOOID_SERVER")
	flags.StringVar(&conn.digestFile, "digest-file", "", "a `file` with user:password for digest; or put that in ZOOID_DIGEST")
	flags.StringVar(&conn.saslFile, "sasl-file", "", "a `file` with user:password for SASL; or put that in ZOOID_SASL")
	flags.BoolVar(&conn.tls, "tls", isSet("ZOOID_TLS"), "use TLS, which the other TLS flags imply; also ZOOID_TLS=1")
	flags.StringVar(&conn.trust.Path, "tls-ca", os.Getenv("ZOOID_TLS_CA"), "a PEM, JKS or PKCS#12 `file` to trust; also ZOOID_TLS_CA")
	flags.StringVar(&conn.trust.PasswordPath, "tls-ca-password-file", "", "a `file` with its password; or put that in ZOOID_TLS_CA_PASSWORD")
	flags.StringVar(&conn.cert.Path, "tls-cert", os.Getenv("ZOOID_TLS_CERT"), "a `file` with the client's certificate and key; also ZOOID_TLS_CERT")
	flags.StringVar(&conn.keyFile, "tls-key", os.Getenv("ZOOID_TLS_KEY"), "a PEM `file` with the key, if that is apart; also ZOOID_TLS_KEY")
	flags.StringVar(&conn.cert.PasswordPath, "tls-password-file", "", "a `file` with the key's password; or put that in ZOOID_TLS_PASSWORD")
	return conn
}

// connectionFlags adds the flags that a command needs to open a session: those of
// serverFlags, and the timeouts, --read-only and --max-request.
func connectionFlags(cmd *cobra.Command) *connection {
	conn, flags := serverFlags(cmd), cmd.Flags()
	flags.DurationVar(&conn.connectTimeout, "connect-timeout", 5*time.Second, "give up after so long without a connection; 0 is never")
	flags.DurationVar(&conn.sessionTimeout, "session-timeout", 10*time.Second, "what to ask the servers for")
	flags.BoolVar(&conn.readOnly, "read-only", false, "accept a server without a quorum, whose data may be stale")
	flags.IntVar(&conn.maxRequest, "max-request", 0xfffff, "the servers' jute.maxbuffer, in `bytes`")
	return conn
}

// chroot returns the chroot of the connect string, or "" if it has none.
func (conn *connection) chroot() string {
	_, root, _ := strings.Cut(strings.TrimSpace(conn.server), "/")
	return strings.TrimSuffix("/"+root, "/")
}

// options returns the client options that the flags describe. It reads the credential and
// TLS files.
func (conn *connection) options() (client.Options, error) {
	opts := client.Options{SessionTimeout: conn.sessionTimeout, ReadOnly: conn.readOnly, MaxRequest: conn.maxRequest}
	digest, badDigest := readCredentials("--digest-file", conn.digestFile, "ZOOID_DIGEST")
	sasl, badSASL := readCredentials("--sasl-file", conn.saslFile, "ZOOID_SASL")
	secure, badTLS := conn.tlsConfig()
	if err := cmp.Or(badDigest, badSASL, badTLS); err != nil {
		return opts, exitError{exitConfig, err}
	}
	if len(sasl) > 1 {
		return opts, exitError{exitConfig, errors.New("SASL logs in as one user, and more are given")}
	}
	opts.Digest, opts.TLS = digest, secure
	if len(sasl) == 1 {
		opts.SASL = &sasl[0]
	}
	if conn.anonymous {
		opts.Digest, opts.SASL = nil, nil
		if secure != nil {
			secure.Certificates = nil
		}
		return opts, nil
	}
	err := conn.kerberos.addTo(&opts)
	return opts, err
}

// readCredentials reads one user:password from each line of the named file. If no file is
// named, it reads the environment variable instead. Its errors never show a credential. They
// also omit the name of a file that cannot be opened, because the user may have passed a
// password as the name.
func readCredentials(flag, file, variable string) (all []client.Credentials, err error) {
	const maxFile = 64 << 10
	source, text := variable, os.Getenv(variable)
	if file != "" {
		f, err := os.Open(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; it takes the name of a file", flag, errors.Unwrap(err))
		}
		defer f.Close()
		data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
		if err == nil && len(data) > maxFile {
			err = fmt.Errorf("%s is larger than %d KiB", file, maxFile>>10)
		}
		if err != nil {
			return nil, err
		}
		source, text = file, strings.TrimPrefix(string(data), "\ufeff")
	} else if text == "" {
		return nil, nil
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", source)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		user, password, ok := strings.Cut(line, ":")
		if !ok || user == "" {
			return nil, fmt.Errorf("%s: line %d is not user:password", source, i+1)
		}
		all = append(all, client.Credentials{User: user, Password: password})
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s is empty; write user:password in it", source)
	}
	return all, nil
}

func (conn *connection) tlsConfig() (secure *tls.Config, err error) {
	if !conn.tls && conn.trust.Path+conn.cert.Path+conn.keyFile == "" {
		return nil, nil
	}
	secure = new(tls.Config)
	if conn.trust.Path != "" {
		trust, err := conn.trust.Trusted()
		if err != nil {
			return nil, err
		}
		secure.RootCAs = trust.Pool()
	}
	if conn.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(conn.cert.Path, conn.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert with --tls-key: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	} else if conn.cert.Path != "" {
		secure.Certificates, err = conn.cert.Keys()
		if errors.Is(err, keystore.ErrNoKey) {
			err = fmt.Errorf("%w; add the key to that file, or name its own with --tls-key", err)
		}
	}
	return secure, err
}

// open opens a session with the servers of a connect string.
func (conn *connection) open(ctx context.Context, server string) (*client.Client, error) {
	opts, err := conn.options()
	if err != nil {
		return nil, err
	}
	if conn.connectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, conn.connectTimeout)
		defer cancel()
	}
	return client.Connect(ctx, server, opts)
}

// whileReachable returns a context that is cancelled when c has been disconnected for
// --connect-timeout. A long command thus needs no overall deadline, and yet does not hang if
// the ensemble is down.
func (conn *connection) whileReachable(ctx context.Context, c *client.Client) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		statuses := c.WatchStatus()
		defer statuses.Close()
		var late *time.Timer
		for conn.connectTimeout > 0 {
			status, err := statuses.Next(ctx)
			if late != nil && (err != nil || status.Server != "") {
				late.Stop()
				late = nil
			}
			if err != nil {
				return
			}
			if late == nil && status.Server == "" {
				late = time.AfterFunc(conn.connectTimeout, func() {
					cancel(fmt.Errorf("%w for %v", client.ErrConnectionLost, conn.connectTimeout))
				})
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// session opens a session, passes it to the callback `work`, and then closes the session.
// The callback's context is cancelled if the servers stay unreachable.
func (conn *connection) session(ctx context.Context, work func(context.Context, *client.Client) error) error {
	c, err := conn.open(ctx, conn.server)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := conn.whileReachable(ctx, c)
	defer cancel()
	err = work(ctx, c)
	if errors.Is(err, context.Canceled) && !errors.Is(err, client.ErrConnectionLost) {
		err = fmt.Errorf("%w (%w)", err, context.Cause(ctx))
	}
	return err
}
