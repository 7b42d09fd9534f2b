package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/control"
)

func memberCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "member", Short: "List, add or remove an ensemble's servers"}
	list := &cobra.Command{Use: "list", Short: "List the servers", Args: cobra.NoArgs}
	add := &cobra.Command{
		Use: "add LINE...", Short: "Add servers, or change their lines", Args: cobra.MinimumNArgs(1),
		Example: "  zooid member add 'server.4=zk4:2888:3888;2181'",
	}
	remove := &cobra.Command{Use: "remove ID...", Short: "Remove servers", Args: cobra.MinimumNArgs(1)}
	return needsSubcommand(cmd,
		clientCommand(list, func(ctx context.Context, j *job) error {
			m, err := readMembership(j.c.Membership(ctx))
			if err != nil {
				return err
			}
			return j.printMembership(m)
		}),
		reconfigCommand(add, func(lines []string, _ *quorum.Membership) (client.MembershipChange, error) {
			for _, line := range lines {
				if !strings.Contains(line, "=") {
					return client.MembershipChange{}, exitError{exitConfig, fmt.Errorf("%q is no server line; write 'server.4=zk4:2888:3888;2181'", line)}
				}
			}
			return client.MembershipChange{Add: lines}, nil
		}),
		reconfigCommand(remove, func(ids []string, m *quorum.Membership) (change client.MembershipChange, err error) {
			for _, text := range ids {
				id, err := strconv.ParseInt(strings.TrimPrefix(text, "server."), 10, 64)
				if _, member := m.Find(id); err != nil || !member {
					return change, exitError{exitConfig, fmt.Errorf("%q is not the id of a member; see zooid member list", text)}
				}
				change.Remove = append(change.Remove, id)
			}
			return change, nil
		}))
}

func reconfigCommand(cmd *cobra.Command, plan func([]string, *quorum.Membership) (client.MembershipChange, error)) *cobra.Command {
	version := cmd.Flags().Int64("if-version", client.AnyVersion, "fail unless the membership has this `version`, such as 0x100000000")
	force := cmd.Flags().Bool("force", false, "make the change even if servers are down and no failure could then be survived")
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		m, err := readMembership(j.c.Membership(ctx))
		if err != nil {
			return err
		}
		change, err := plan(j.args, m)
		// If --if-version does not match, skip the check that enough voters are up, so that
		// the user gets the version conflict from the server.
		if err == nil && !*force && (*version == client.AnyVersion || *version == m.Version) {
			err = j.checkRisk(ctx, m, change)
		}
		if err != nil {
			return err
		}
		m, err = readMembership(j.c.Reconfig(ctx, change, *version))
		switch {
		case errors.Is(err, client.ErrOutcomeUnknown):
			return fmt.Errorf("%w; zooid member list tells", err)
		case errors.Is(err, client.ErrReconfigDisabled):
			return fmt.Errorf("%w; the servers need reconfigEnabled=true", err)
		case errors.Is(err, client.ErrNoAuth):
			return fmt.Errorf("%w; it takes the permission to write /zookeeper/config", err)
		case err != nil:
			return err
		}
		return j.printMembership(m)
	})
}

func readMembership(text string, _ client.Stat, err error) (*quorum.Membership, error) {
	if err != nil {
		return nil, err
	}
	if text == "" {
		return nil, errors.New("the server stands alone, and has no membership")
	}
	return config.ParseMembership(text)
}

func (j *job) printMembership(m *quorum.Membership) error {
	type member struct {
		ID       int64  `json:"id"`
		Role     string `json:"role"`
		Quorum   string `json:"quorum"`
		Election string `json:"election"`
		Client   string `json:"client,omitempty"`
	}
	result := struct {
		Version string   `json:"version"`
		Members []member `json:"members"`
	}{Version: control.FormatID(m.Version)}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tROLE\tQUORUM\tELECTION\tCLIENT")
	for _, s := range m.Members {
		role := "participant"
		if s.Observer {
			role = "observer"
		}
		result.Members = append(result.Members, member{s.ID, role, s.QuorumAddr, s.ElectionAddr, s.ClientAddr})
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", s.ID, role, s.QuorumAddr, s.ElectionAddr, cmp.Or(s.ClientAddr, "-"))
	}
	table.Flush()
	return j.print(result, text.String()+"version "+result.Version)
}
