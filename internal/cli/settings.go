package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/config"
)

// settingsFlags gives cmd the -D flag and an optional zoo.cfg argument. It returns a
// function that collects the flag, the argument and the environment as the sources of a
// server's configuration.
func settingsFlags(cmd *cobra.Command) func(args []string) (config.Sources, error) {
	defines := cmd.Flags().StringArrayP("define", "D", nil, "a switch as Java takes it, -D`key=value`; may be repeated")
	cmd.Args = cobra.MaximumNArgs(1)
	return func(args []string) (config.Sources, error) {
		src := config.Sources{Defines: *defines, Getenv: os.Getenv}
		if len(args) == 1 {
			// An empty argument probably comes from an unset variable, as in a systemd unit
			// file. Treating it as no argument would start a local server with no data.
			src.File = args[0]
			if src.File == "" {
				return src, exitError{exitConfig, errors.New("the path of zoo.cfg is empty; give one, or no argument at all")}
			}
		}
		return src, nil
	}
}

// configFlags gives cmd the -D flag and an optional zoo.cfg argument. It returns a function
// that loads the configuration and discards any warnings.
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
