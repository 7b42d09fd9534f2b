package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/auth/keystore"
	"github.com/zooid/zooid/internal/cli/shell"
	"github.com/zooid/zooid/internal/config"
)

func shellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "shell [COMMAND...]", Short: "Run the commands of zkCli.sh, typed or from a pipe",
		Long: `Run the commands of zkCli.sh: the one given, or those typed or piped in. "help" lists them.
It also takes zkCli.sh's flags: -server, -timeout MS, -r, -waitforconnection and
-client-configuration FILE. The exit code is that of the last command, 0, 1 or 127.`,
		Example:            "  zooid shell -server zk1:2181 < runbook.txt",
		DisableFlagParsing: true, // cobra cannot parse zkCli.sh's flags, such as -server
	}
	conn, flags := connectionFlags(cmd), cmd.Flags()
	javaFile := flags.String("client-configuration", "", "a Java client's properties `file`, for its TLS settings")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.SetInterspersed(false)
		if err := flags.Parse(translateFlags(cmd, args)); err != nil {
			return exitError{exitConfig, err}
		}
		if flags.Changed("help") {
			return cmd.Help()
		}
		if *javaFile != "" {
			if err := conn.takeJavaSettings(*javaFile); err != nil {
				return exitError{exitConfig, err}
			}
		}
		return runShell(cmd.Context(), conn, flags.Args())
	}
	return cmd
}

// translateFlags rewrites the zkCli.sh flags at the start of args as zooid's own flags. It
// leaves the shell command and its arguments unchanged.
func translateFlags(cmd *cobra.Command, args []string) (own []string) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "--"; args = args[1:] {
		switch flag := cmd.Flags().Lookup(strings.TrimLeft(args[0], "-")); {
		case args[0] == "-r":
			own = append(own, "--read-only")
		case args[0] == "-waitforconnection": // zooid shell always waits, so drop the flag
		case args[0] == "-timeout" && len(args) > 1:
			own, args = append(own, "--session-timeout="+args[1]+"ms"), args[1:]
		case flag != nil && flag.NoOptDefVal == "" && len(args) > 1:
			own, args = append(own, "--"+flag.Name, args[1]), args[1:]
		default:
			own = append(own, args[0])
		}
	}
	return append(own, args...)
}

func (conn *connection) takeJavaSettings(file string) error {
	settings, err := config.ReadProperties(file)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if size := settings["jute.maxbuffer"]; size != "" {
		n, err := strconv.ParseInt(size, 0, 32)
		conn.maxRequest = int(n)
		if err != nil {
			return fmt.Errorf("%s: jute.maxbuffer is %q, which is no number of bytes", file, size)
		}
	}
	if !strings.EqualFold(settings["zookeeper.client.secure"], "true") {
		return nil
	}
	conn.tls = true
	for prefix, store := range map[string]*keystore.File{"zookeeper.ssl.keyStore.": &conn.cert, "zookeeper.ssl.trustStore.": &conn.trust} {
		if location := settings[prefix+"location"]; location != "" {
			*store = keystore.File{Path: location, Password: settings[prefix+"password"], PasswordPath: settings[prefix+"passwordPath"]}
		}
	}
	return nil
}

func runShell(ctx context.Context, conn *connection, words []string) error {
	if len(words) > 0 && words[0] == "addauth" {
		return exitError{exitConfig, errors.New("other users can read a command's arguments; use --digest-file or ZOOID_DIGEST")}
	}
	s, err := shell.Open(ctx, shell.Options{
		Server: conn.server, Connect: conn.open, CommandContext: conn.whileReachable,
		Out: escapedOn(os.Stdout, os.Stdout), Err: escapedOn(os.Stderr, os.Stderr),
	})
	if err != nil {
		return err
	}
	defer s.Close()
	switch {
	case len(words) > 0:
		s.Run(ctx, words)
	case isTerminal(os.Stdin) && isTerminal(os.Stdout):
		history := ""
		if home, err := os.UserHomeDir(); err == nil {
			history = filepath.Join(home, ".zooid_history")
		}
		err = s.Interact(ctx, history)
	default:
		err = s.Script(ctx, os.Stdin)
	}
	if err != nil {
		return err
	}
	return exitWith(s.ExitCode())
}
