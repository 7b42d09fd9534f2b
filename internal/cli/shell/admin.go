package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/tools/quota"
)

func (s *Shell) needNoChroot() error {
	if _, chroot, _ := strings.Cut(s.Server, "/"); chroot != "" {
		return errors.New("/zookeeper is outside the chroot; connect without one")
	}
	return nil
}

// changeLimits returns a function that edits a quota. For each of the flags -n, -b, -N and
// -B that the user gave, the function sets the matching limit to the given value.
func changeLimits(a arguments, value int64) func(*quota.Limits) {
	return func(l *quota.Limits) {
		for flag, limit := range map[string]*int64{"n": &l.Count, "b": &l.Bytes, "N": &l.HardCount, "B": &l.HardBytes} {
			if a.has(flag) {
				*limit = value
			}
		}
	}
}

func (s *Shell) setQuota(ctx context.Context, a arguments) error {
	if err := s.needNoChroot(); err != nil {
		return err
	}
	for flag := range a.flags {
		value, err := a.number(flag, 10, 64)
		if err == nil && len(a.flags) == 1 && (value > 0 || value == 0 && strings.EqualFold(flag, "b")) {
			return quota.Set(ctx, s.c, a.word(0), changeLimits(a, value))
		}
	}
	return errors.New("setquota takes one limit: -n or -N with at least 1 node, or -b or -B with at least 0 bytes")
}

// quota returns the quota of path. If there is none, it prints a message and returns no
// error, because zkCli.sh does not treat that as a failure.
func (s *Shell) quota(ctx context.Context, path string) (q quota.Quota, found bool, err error) {
	if err := s.needNoChroot(); err != nil {
		return q, false, err
	}
	q, err = quota.Get(ctx, s.c, path)
	if errors.Is(err, client.ErrNoNode) {
		fmt.Fprintf(s.Err, "quota for %s does not exist.\n", path)
		return q, false, nil
	}
	return q, err == nil, err
}

func (s *Shell) listQuota(ctx context.Context, a arguments) error {
	path := a.word(0)
	fmt.Fprintln(s.Err, "absolute path is", quota.Root+path+quota.LimitsNode)
	q, found, err := s.quota(ctx, path)
	if found {
		fmt.Fprintf(s.Out, "Output quota for %s %s\nOutput stat for %s count=%d,bytes=%d\n", path, q.Limits, path, q.UsedCount, q.UsedBytes)
	}
	return err
}

func (s *Shell) deleteQuota(ctx context.Context, a arguments) error {
	if _, found, err := s.quota(ctx, a.word(0)); !found {
		return err
	}
	if len(a.flags) == 0 {
		return quota.Remove(ctx, s.c, a.word(0))
	}
	return quota.Set(ctx, s.c, a.word(0), changeLimits(a, quota.None))
}

func (s *Shell) config(ctx context.Context, a arguments) error {
	if a.has("w") {
		if err := s.needNoChroot(); err != nil {
			return err
		}
		if _, _, err := s.read(ctx, "/zookeeper/config", true); err != nil {
			return err
		}
	}
	text, stat, err := s.c.Membership(ctx)
	if err != nil {
		return err
	}
	if a.has("c") && text != "" {
		m, err := config.ParseMembership(text)
		if err != nil {
			return err
		}
		var addrs []string
		for _, member := range m.Members {
			if member.ClientAddr != "" {
				host := member.QuorumAddrs()[0]
				host = host[:strings.LastIndex(host, ":")]
				addrs = append(addrs, strings.Replace(member.ClientAddr, "0.0.0.0:", host+":", 1))
			}
		}
		text = fmt.Sprintf("%x %s", m.Version, strings.Join(addrs, ","))
	}
	s.println(text)
	return s.printStatIfAsked(a, stat, nil)
}

func (s *Shell) reconfig(ctx context.Context, a arguments) error {
	version, err := a.number("v", 16, 64)
	if err != nil {
		return err
	}
	list := func(flag string) []string {
		return strings.FieldsFunc(a.flags[flag], func(r rune) bool { return r == ',' })
	}
	change := client.MembershipChange{Add: list("add"), Replace: list("members")}
	for _, text := range list("remove") {
		id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return fmt.Errorf("-remove takes servers' numbers, not %q", text)
		}
		change.Remove = append(change.Remove, id)
	}
	if a.has("file") {
		if a.has("members") {
			return errors.New("give -file or -members, not both")
		}
		if change.Replace, err = readMembers(a.flags["file"]); err != nil {
			return err
		}
	}
	text, stat, err := s.c.Reconfig(ctx, change, version)
	if err == nil {
		s.println("Committed new configuration:\n" + text)
	}
	return s.printStatIfAsked(a, stat, err)
}

func readMembers(file string) (lines []string, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	m, err := config.ParseMembership(strings.TrimPrefix(string(text), "\ufeff"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for line := range strings.Lines(m.Text()) {
		if !strings.HasPrefix(line, "version") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines, nil
}
