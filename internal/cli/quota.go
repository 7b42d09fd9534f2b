package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/quota"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func quotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "quota PATH", Short: "Print, set or remove a subtree's quota", Args: cobra.ExactArgs(1),
		Long: `Print, set or remove a subtree's quota. A limit that is not given stays, and -1 lifts one.
Past a soft limit the servers log a warning. Past a hard one they refuse the write,
if they have enforceQuota. A client cannot see that setting; zooid check on a server shows it.`,
		Example: "  zooid quota /app --soft-count 1000 --hard-bytes 10000000",
	}
	limits := func(l *quota.Limits) map[string]*int64 {
		return map[string]*int64{"soft-count": &l.Count, "soft-bytes": &l.Bytes, "hard-count": &l.HardCount, "hard-bytes": &l.HardBytes}
	}
	var wanted quota.Limits
	cmd.Flags().Int64Var(&wanted.Count, "soft-count", 0, "the soft `limit` on nodes")
	cmd.Flags().Int64Var(&wanted.Bytes, "soft-bytes", 0, "the soft `limit` on the size of their values")
	cmd.Flags().Int64Var(&wanted.HardCount, "hard-count", 0, "the hard `limit` on nodes")
	cmd.Flags().Int64Var(&wanted.HardBytes, "hard-bytes", 0, "the hard `limit` on the size of their values")
	formerName(cmd, "count", "soft-count")
	formerName(cmd, "bytes", "soft-bytes")
	remove := cmd.Flags().Bool("remove", false, "remove the quota")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		given := limits(&wanted)
		maps.DeleteFunc(given, func(flag string, _ *int64) bool { return !cmd.Flags().Changed(flag) })
		for flag, limit := range given {
			if *limit < quota.None || *remove {
				return exitError{exitConfig, fmt.Errorf("--%s must be -1 or more, and does not go with --remove", flag)}
			}
		}
		if !strings.HasPrefix(j.path(), "/") {
			return exitError{exitConfig, fmt.Errorf("the path %q does not start with a slash", j.path())}
		}
		// Quotas are stored under /zookeeper/quota by full path. So move the chroot into the
		// node's path, and connect without it.
		node := subtree.Join(cmp.Or(j.conn.chroot(), "/"), j.path())
		j.conn.server, _, _ = strings.Cut(j.conn.server, "/")
		return j.connect(ctx, func(ctx context.Context) (err error) {
			q := quota.Quota{Limits: quota.Limits{Count: quota.None, Bytes: quota.None, HardCount: quota.None, HardBytes: quota.None}}
			if *remove {
				if err := quota.Remove(ctx, j.c, node); err != nil {
					return err
				}
				return j.print(q.Limits)
			}
			if len(given) > 0 {
				err = quota.Set(ctx, j.c, node, func(l *quota.Limits) {
					for flag, limit := range given {
						*limits(l)[flag] = *limit
					}
				})
			}
			if err == nil {
				q, err = quota.Get(ctx, j.c, node)
			}
			if err != nil {
				return err
			}
			warnAboutHardLimits(q)
			return j.print(q, quotaRow("", "USED", "SOFT", "HARD"),
				quotaRow("count", q.UsedCount, q.Count, q.HardCount), quotaRow("bytes", q.UsedBytes, q.Bytes, q.HardBytes))
		})
	})
}

// warnAboutHardLimits keeps a hard limit from looking enforced. Neither zooid nor Apache tells
// a client whether it has enforceQuota.
func warnAboutHardLimits(q quota.Quota) {
	if q.HardCount < 0 && q.HardBytes < 0 {
		return
	}
	if q.HardCount >= 0 && q.UsedCount > q.HardCount || q.HardBytes >= 0 && q.UsedBytes > q.HardBytes {
		warn("the subtree is already above a hard limit: either that is not enforced, or it was set after the subtree grew")
	}
	warn("hard limits may not be enforced: they need enforceQuota=true, which is off by default and which a client cannot see; " +
		"run zooid check on each server to find out")
}

func quotaRow(name string, cells ...any) string {
	row := fmt.Sprintf("%-5s", name)
	for _, cell := range cells {
		if cell == int64(quota.None) {
			cell = "-"
		}
		row += fmt.Sprintf(" %12v", cell)
	}
	return row
}
