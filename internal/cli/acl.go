package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func aclCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "acl PATH [ACL]", Short: "Print or replace a node's ACL", Args: cobra.RangeArgs(1, 2),
		Long: `Print or replace a node's ACL. An entry is scheme:id:permissions, with commas or line
ends between entries. The permissions are letters from cdrwa: create, delete, read,
write, admin. The scheme auth stands for the caller. - reads the ACL from standard input.`,
		Example: "  zooid acl /app auth::cdrwa,world:anyone:r --digest-file app.secret",
	}
	recursive := cmd.Flags().BoolP("recursive", "R", false, "replace the ACLs of all nodes below too")
	version := versionFlag(cmd, "ACL")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		conditional := *version != client.AnyVersion
		if len(j.args) == 1 && !*recursive && !conditional {
			return j.connect(ctx, j.printACL)
		}
		if len(j.args) == 1 || *recursive && conditional {
			return exitError{exitConfig, errors.New("-R and --if-version need an ACL to set, and do not go together")}
		}
		text, err := j.value()
		if err != nil {
			return err
		}
		acl, err := acltext.Parse(string(text))
		if err != nil {
			return err
		}
		return j.connect(ctx, func(ctx context.Context) (err error) {
			result := struct {
				Path    string `json:"path"`
				Changed int    `json:"changed"`
			}{Path: j.path()}
			if *recursive {
				bar := newProgress("setting", unknownTotal)
				err = subtree.SetACL(ctx, j.c, j.path(), acl, func() { result.Changed++; bar.step() })
				bar.clear()
			} else {
				result.Changed++
				_, err = j.c.SetACL(ctx, j.path(), acl, *version)
			}
			if err != nil {
				return err
			}
			return j.print(result)
		})
	})
}

func (j *job) printACL(ctx context.Context) error {
	acl, stat, err := j.c.GetACL(ctx, j.path())
	if err != nil {
		return err
	}
	entries := acltext.Entries(acl)
	var lines []string
	for _, entry := range entries {
		lines = append(lines, entry.String())
	}
	return j.print(nodeJSON{Path: j.path(), ACL: entries, Stat: statOf(stat)}, lines...)
}
