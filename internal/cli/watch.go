package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
)

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch PATH", Short: "Print a node's events as they come", Args: cobra.ExactArgs(1),
		Long: `Print a node's events as they come. The node need not exist. The first line, "watching",
says that the watch is set. "missed" says that events may have been lost: read again.`,
	}
	recursive := cmd.Flags().BoolP("recursive", "R", false, "watch all nodes below too")
	count := cmd.Flags().Uint("count", 0, "end after so many `events`")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		return j.connect(ctx, func(reachable context.Context) error {
			set := j.c.WatchNode
			if *recursive {
				set = j.c.WatchSubtree
			}
			events, err := set(reachable, j.path())
			if err != nil {
				return err
			}
			defer events.Close()
			err = j.printEvent("watching", j.path())
			names := map[client.EventType]string{
				client.Missed: "missed", client.Created: "created", client.Deleted: "deleted", client.DataChanged: "changed", client.ChildrenChanged: "children",
			}
			for seen := uint(1); err == nil; seen++ {
				event, ended := events.Next(reachable)
				if ended != nil && ctx.Err() == nil {
					return cmp.Or(context.Cause(reachable), ended)
				}
				if ended != nil {
					break
				}
				err = j.printEvent(names[event.Type], cmp.Or(event.Path, j.path()))
				if seen == *count {
					break
				}
			}
			return err
		})
	})
}

func (j *job) printEvent(event, node string) error {
	err := j.print(struct {
		Event string `json:"event"`
		Path  string `json:"path"`
	}{event, node}, event+" "+node)
	if err == nil {
		err = j.buffer.Flush()
	}
	return err
}
