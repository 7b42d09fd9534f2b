package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/console"
	"github.com/zooid/zooid/internal/tools/probe"
)

const minToken, maxToken = 16, 1024

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve a web page that shows an ensemble, its tree and its sessions",
		Long: `Serve a web page that shows an ensemble, its tree and its sessions, until Ctrl-C.
It works on Apache ZooKeeper too, with the rights of its credentials. History, top, slow
requests and limits come from the admin ports of zooid servers.`,
		Example: "  zooid console --server zk1:2181,zk2:2181,zk3:2181",
		Args:    cobra.NoArgs,
	}
	conn, flags := connectionFlags(cmd), cmd.Flags()
	ports := addAdminFlag(cmd, conn)
	var opts console.Options
	listen := flags.String("listen", console.DefaultAddr, "the page's `host:port`; any but loopback needs a token")
	tokenFile := flags.String("token-file", "", "a `file` with the token that the page asks for; or put that in ZOOID_CONSOLE_TOKEN")
	flags.BoolVar(&opts.Write, "write", false, "let the page change nodes, kill sessions and set limits")
	flags.StringSliceVar(&opts.Hosts, "allow-host", nil, "another host `name` by which the page is reached; needs a token")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if opts.Token, err = readToken(*tokenFile); err != nil {
			return exitError{exitConfig, err}
		}
		if opts.Client, err = conn.options(); err != nil {
			return err
		}
		opts.Addrs, opts.Chroot = serverAddresses(conn.server), conn.chroot()
		if len(opts.Addrs) == 0 {
			return exitError{exitConfig, errors.New("--server names no server")}
		}
		// The console is of use without admin ports, so only a wrong --admin stops it.
		if opts.Admins, err = ports.givenBesideSASL(opts.Client); err != nil {
			if flags.Changed("admin") {
				return err
			}
			warn(err.Error() + "; the console starts without admin ports")
		}
		l, err := listenForConsole(*listen, &opts)
		if err != nil {
			return err
		}
		defer l.Close()
		// Connect once to check the credentials, and exit if they are refused. If the
		// ensemble is merely down, start anyway, because the console can show that.
		if c, err := conn.open(ctx, conn.server); err == nil {
			c.Close()
		} else if errors.Is(err, client.ErrConnectionLost) {
			warn(whyNoSession(ctx, opts) + "; the console starts anyway, and keeps trying")
		} else {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Console: http://%s/\n", l.Addr())
		return console.Serve(ctx, l, opts)
	}
	return cmd
}

// whyNoSession says what to check when no server has opened a session.
func whyNoSession(ctx context.Context, opts console.Options) string {
	e := probe.Survey(ctx, opts.Addrs, opts.Client)
	if e.Health() == probe.NoAnswer {
		return fmt.Sprintf("no server answers; %s: %s", e.Members[0].Address, e.Members[0].Hint)
	}
	return "no server opens a session; zooid status shows whether there is a quorum"
}

// listenForConsole opens the console's listener. It fails if other machines could reach the
// console and no access token is set. It also adds the host from the address `listen` to
// opts.Hosts, so that the page can be opened by that name.
func listenForConsole(listen string, opts *console.Options) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, exitError{exitConfig, fmt.Errorf("--listen: %w; write it as %s", err, console.DefaultAddr)}
	}
	if opts.Token == "" && (!addr.IP.IsLoopback() || len(opts.Hosts) > 0) {
		return nil, exitError{exitConfig, errors.New("a console that other machines can reach needs a token; give --token-file, or set ZOOID_CONSOLE_TOKEN")}
	}
	if host, _, _ := net.SplitHostPort(listen); host != "" {
		opts.Hosts = append(opts.Hosts, host)
	}
	l, err := net.Listen("tcp", addr.String())
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return l, nil
}

// readToken returns the console's access token from the named file or from the environment,
// or "" if none is given. Its errors show neither the token nor the file's name, because the
// user may have passed the token as the name.
func readToken(file string) (string, error) {
	source, token := "ZOOID_CONSOLE_TOKEN", os.Getenv("ZOOID_CONSOLE_TOKEN")
	if file != "" {
		var data []byte
		f, err := os.Open(file)
		if err == nil {
			defer f.Close()
			data, err = io.ReadAll(io.LimitReader(f, 2*maxToken))
		}
		if err != nil {
			return "", fmt.Errorf("--token-file: %w; it takes the name of a file", errors.Unwrap(err))
		}
		source, token = "--token-file", strings.TrimPrefix(string(data), "\ufeff")
	} else if token == "" {
		return "", nil
	}
	token = strings.TrimSpace(token)
	if len(token) < minToken || len(token) > maxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: a token is %d to %d ASCII characters with no blank; openssl rand -hex 16 makes one", source, minToken, maxToken)
	}
	return token, nil
}
