package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/auth/secure"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/server"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [zoo.cfg]",
		Short: "Tell whether zooid can take over a server's configuration and data",
		Long: `Tell whether zooid can take over a server's configuration and data. It runs the
steps of a start without their effects, so it can run beside the live server.
Run it on that machine, as the server's user.

With --pid it takes the -D switches, and zoo.cfg unless one is named, from a
running Java server, and prints the zooid serve line that keeps them.

Exit codes: 0 ready, 2 bad configuration, 3 bad data directory, 1 other.`,
		Example: "  zooid check /etc/zookeeper/conf/zoo.cfg\n  zooid check --pid 4242",
	}
	sources := settingsFlags(cmd)
	pid := cmd.Flags().Int("pid", 0, "the process id of the running Java server")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		src, err := sources(args)
		var dir string
		switch {
		case err != nil:
		case cmd.Flags().Changed("pid"):
			src, dir, err = readJavaProcess(*pid, src)
		case src.File == "":
			err = exitError{exitConfig, errors.New("name a zoo.cfg, or give --pid")}
		}
		if err != nil {
			return err
		}
		return check(cmd.OutOrStdout(), src, dir)
	}
	return cmd
}

// check prints whether zooid could start with the configuration in src, and with the data
// directories that this configuration names. dir is the working directory of the Java server
// given by --pid, or empty.
func check(out io.Writer, src config.Sources, dir string) error {
	report, configErr := config.Load(src)
	if whole := (config.Origin{Source: src.File}); configErr == nil {
		problems := server.DryRunSetup(report.Config)
		for _, err := range problems {
			report.Errors = append(report.Errors, config.Problem{Origin: whole, Text: err.Error()})
		}
		configErr = errors.Join(problems...)
		if !errors.Is(configErr, server.ErrCredentials) {
			configErr = errors.Join(configErr, secure.Check(report, whole))
		}
	}
	if configErr == nil && report.Config.PurgeInterval == 0 {
		report.Warnings = append(report.Warnings, config.Problem{Origin: config.Origin{Source: src.File},
			Text: "purging is off, so old logs and snapshots will fill the disk; set autopurge.purgeInterval=1, or run zooid purge on a schedule"})
	}
	printSettings(out, report)
	printProblems(out, "Warnings", report.Warnings)
	printProblems(out, "Errors", report.Errors)
	var dataErr error
	if report.Config.DataLogDir != "" {
		dataErr = checkData(out, report.Config)
	}
	fmt.Fprintln(out, "\nJMX and logback settings stop applying: zooid has no JMX, and logs to standard error.")
	if report.Config.EnforceQuota {
		fmt.Fprintln(out, "Hard quotas are enforced while this server leads.")
	} else if configErr == nil {
		fmt.Fprintln(out, "Hard quotas are not enforced while this server leads, because enforceQuota is off.")
	}
	if dir != "" {
		printServeLine(out, report, src.File, dir)
	}
	switch {
	case configErr != nil:
		fmt.Fprintln(out, "\nVerdict: NOT READY. zooid would refuse this configuration.")
		return exitWith(exitConfig)
	case dataErr != nil:
		fmt.Fprintln(out, "\nVerdict: NOT READY. The server would not start on this data, or would not vote with it.")
		return exitWith(exitDataDir)
	case len(report.Warnings) > 0:
		fmt.Fprintln(out, "\nVerdict: READY, but read the warnings.")
	default:
		fmt.Fprintln(out, "\nVerdict: READY.")
	}
	return nil
}

func printSettings(out io.Writer, report *config.Report) {
	all := slices.Concat(report.Settings, report.Defaults())
	for treatment, heading := range []string{config.Applied: "In effect", config.Ignored: "\nIgnored", config.Refused: "\nRefused"} {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		for _, s := range all {
			if s.Treatment != config.Treatment(treatment) {
				continue
			}
			if heading != "" {
				fmt.Fprintln(out, heading+":")
			}
			key, origin := printable(s.Key), printable(s.Origin.String())
			heading = ""
			if s.Treatment == config.Applied {
				fmt.Fprintf(table, "  %s\t%s\t%s\n", key, s.Shown(), origin)
			} else {
				fmt.Fprintf(table, "  %s\t%s\t%s\n", key, origin, printable(s.Reason))
			}
		}
		table.Flush()
	}
}

func printProblems(out io.Writer, heading string, problems []config.Problem) {
	if len(problems) > 0 {
		fmt.Fprintf(out, "\n%s:\n", heading)
	}
	for _, p := range problems {
		fmt.Fprintf(out, "  %s\n", printable(p.Error()))
	}
}

func checkData(out io.Writer, cfg *config.Config) error {
	s, err := server.DryRunLoad(cfg)
	fmt.Fprintf(out, "\nData in %s:\n", printable(cfg.DataDir))
	switch {
	case errors.Is(err, fs.ErrPermission):
		fmt.Fprintf(out, "  %s; run this as the server's user, or give that user the directory\n", printable(err.Error()))
	case err != nil:
		fmt.Fprintf(out, "  %s\n", printable(err.Error()))
	case s.Empty:
		fmt.Fprintln(out, "  There is none, so the server would start empty.")
	default:
		// Add one to match the node count that srvr shows, which counts the root twice.
		fmt.Fprintf(out, "  It loads: last zxid %v, node count %d, %d sessions, digest %d.\n", s.Zxid, s.Tree.Nodes+1, s.Tree.Sessions, int64(s.Digest))
	}
	if n := s.History.DigestMismatches; n > 0 {
		fmt.Fprintf(out, "  %d stored digests differ from the tree's. With non-ASCII paths, Java's charset can cause that.\n", n)
	}
	return err
}

func printServeLine(out io.Writer, report *config.Report, file, dir string) {
	words := slices.Concat([]string{"zooid", "serve"}, report.Switches(), []string{file})
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	line := strings.Join(words, " ")
	fmt.Fprintf(out, "\nTo keep that process's switches, run this in %s:\n  %s\n", printable(dir), line)
	if strings.Contains(line, config.Masked) {
		fmt.Fprintf(out, "Put the secrets back in place of %s.\n", config.Masked)
	}
}

// shellQuote quotes word so that a shell reads it as one argument. Control characters are
// escaped, so printing the result cannot affect the terminal.
func shellQuote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=./:,@+"
	if quoted := printable(word); quoted != word {
		return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
	}
	if strings.Trim(word, plain) != "" {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}
