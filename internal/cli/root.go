// Package cli is zooid's command line: flags, output and exit codes. Each command is in the
// file of the same name, and leaves most of its work to the server, the client and the
// packages under internal/tools.
package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "zooid",
		Short:         "A server for Apache ZooKeeper's clients, data and peers",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Servers:", serveCommand(), devCommand(), checkCommand(), purgeCommand(), rescueCommand(), discardCommand())
	group("Ensembles:", statusCommand(), consoleCommand(), memberCommand(), leaderCommand(), drainCommand(), syncCommand())
	group("Incidents:", topCommand(), slowCommand(), historyCommand(), sessionCommand(), limitCommand())
	group("Nodes:", lsCommand(), getCommand(), setCommand(), createCommand(), rmCommand(), txnCommand(), statCommand(), aclCommand(), watchCommand(), waitCommand())
	group("Subtrees:", treeCommand(), findCommand(), duCommand(), quotaCommand(), exportCommand(), importCommand(), diffCommand())
	group("Backup and history:", backupCommand(), restoreCommand(), undoCommand(), changesCommand(), inspectCommand())
	group("Tools:", lockCommand(), shellCommand(), benchCommand())
	root.AddCommand(versionCommand(), watchdogCommand())
	return root
}

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	accepted := false // whether the command line was understood
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	// Write only if there is text. If the reader of standard error has stalled, a write of
	// the server's log is still blocked, and even an empty write would wait behind it.
	if text := errorText(err); text != "" {
		fmt.Fprint(os.Stderr, text)
	}
	if !accepted {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitConfig
	}
	return exitCode(err)
}

// errorText returns the lines that report err on standard error.
func errorText(err error) string {
	var text strings.Builder
	for line := range strings.Lines(err.Error()) {
		line = strings.TrimSpace(line)
		if line != "" {
			fmt.Fprintln(&text, "zooid:", printable(line))
		}
	}
	return text.String()
}

// printable returns text unchanged if all its characters are printable. Otherwise it returns
// text quoted, so that control characters cannot affect a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
