package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/archive"
	"github.com/zooid/zooid/internal/tools/objects"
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

// load builds the tree as the source at a path or an S3 URL has it for the given point, and prints any
// warnings.
func (s *sources) load(ctx context.Context, location string, to offline.Target, bar progress) (st *offline.State, err error) {
	err = s.open(ctx, location, bar, func(a *archive.Archive) (err error) {
		st, err = a.Load(ctx, to)
		return err
	}, func(source offline.Source) (err error) {
		var logs *archive.Archive
		if info, unknown := os.Stat(source.Path); unknown == nil && !info.IsDir() && s.logDir != "" {
			logs, err = archive.Open(ctx, s.logDir, bar.add)
		}
		if logs != nil {
			st, err = logs.Replay(ctx, source.Path, to)
		} else if err == nil {
			st, err = source.Load(to)
		}
		return err
	})
	bar.clear()
	if err == nil {
		warnAll(st.Warnings)
	}
	return st, dataError(err)
}

// open calls the first callback if the location is an archive, and the second for anything else.
func (s *sources) open(ctx context.Context, location string, bar progress, useArchive func(*archive.Archive) error, use func(offline.Source) error) error {
	switch a, err := archive.Open(ctx, location, bar.add); {
	case err != nil:
		return err
	case a != nil && s.logDir != "":
		return fmt.Errorf("%s is an archive, which has its own logs; leave out --log-dir", location)
	case a != nil:
		return useArchive(a)
	case objects.IsURL(location):
		return archive.WithFile(ctx, location, bar.add, func(path string) error { return use(s.at(path, bar)) })
	}
	return use(s.at(location, bar))
}
