package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/config"
)

// settingsFlags gives a command the ways in which a server is configured, and
// returns what reads them. The command's one optional argument is zoo.cfg.
func settingsFlags(cmd *cobra.Command) func(args []string) (config.Sources, error) {
	defines := cmd.Flags().StringArrayP("define", "D", nil, "a switch as Java takes it, -D`key=value`; may be repeated")
	cmd.Args = cobra.MaximumNArgs(1)
	return func(args []string) (config.Sources, error) {
		src := config.Sources{Defines: *defines, Getenv: os.Getenv}
		if len(args) == 1 {
			// An unset variable in a unit file must not mean an empty local server.
			src.File = args[0]
			if src.File == "" {
				return src, exitError{exitConfig, errors.New("the path of zoo.cfg is empty; give one, or no argument at all")}
			}
		}
		return src, nil
	}
}

// configFlags is settingsFlags for a command that needs only the resulting
// configuration, and does not report its warnings.
func configFlags(cmd *cobra.Command) func(args []string) (*config.Config, error) {
	sources := settingsFlags(cmd)
	return func(args []string) (*config.Config, error) {
		src, err := sources(args)
		if err != nil {
			return nil, err
		}
		report, err := config.Load(src)
		if err != nil {
			return nil, exitError{exitConfig, err}
		}
		return report.Config, nil
	}
}
