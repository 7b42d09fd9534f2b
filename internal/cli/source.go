package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/offline"
)

// sources holds the flags of a command that reads a data directory, a backup or an archive.
type sources struct{ logDir string }

func sourceFlags(cmd *cobra.Command) *sources {
	s := new(sources)
	cmd.Flags().StringVar(&s.logDir, "log-dir", "", "the dataLogDir of the `directory` that is read, or logs to replay over a backup")
	return s
}

func (s *sources) at(path string, bar progress) offline.Source {
	return offline.Source{Path: path, LogDir: s.logDir, Progress: bar.add}
}

// load builds the tree as the source at path has it for the given point, and prints any warnings.
func (s *sources) load(_ context.Context, path string, to offline.Target, bar progress) (*offline.State, error) {
	st, err := s.at(path, bar).Load(to)
	bar.clear()
	if err == nil {
		warnAll(st.Warnings)
	}
	return st, dataError(err)
}
