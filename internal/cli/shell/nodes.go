package shell

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func (s *Shell) printStat(st client.Stat) {
	date := func(ms int64) string { return time.UnixMilli(ms).Format("Mon Jan 02 15:04:05 MST 2006") }
	fmt.Fprintf(s.Out, "cZxid = %#x\nctime = %s\nmZxid = %#x\nmtime = %s\npZxid = %#x\ncversion = %d\ndataVersion = %d\n"+
		"aclVersion = %d\nephemeralOwner = %#x\ndataLength = %d\nnumChildren = %d\n",
		uint64(st.Czxid), date(st.Ctime), uint64(st.Mzxid), date(st.Mtime), uint64(st.Pzxid), st.Cversion, st.Version,
		st.Aversion, uint64(st.EphemeralOwner), st.DataLength, st.NumChildren)
}

// printStatIfAsked prints stat if the command succeeded and was given -s. It returns err
// unchanged.
func (s *Shell) printStatIfAsked(a arguments, stat client.Stat, err error) error {
	if err == nil && a.has("s") {
		s.printStat(stat)
	}
	return err
}

func (s *Shell) printList(names []string) {
	slices.Sort(names)
	s.println("[" + strings.Join(names, ", ") + "]")
}

func (s *Shell) children(ctx context.Context, path string, watched bool) (names []string, stat client.Stat, err error) {
	if !watched {
		return s.c.Children(ctx, path)
	}
	err = s.watch(watch{path, childWatch}, func() (events *client.Watcher, err error) {
		names, stat, events, err = s.c.ChildrenAndWatch(ctx, path)
		return events, err
	})
	return names, stat, err
}

func (s *Shell) list(ctx context.Context, a arguments) error {
	if a.has("R") {
		return s.listTree(ctx, a)
	}
	names, stat, err := s.children(ctx, a.word(0), a.watches())
	if err == nil {
		s.printList(names)
	}
	return s.printStatIfAsked(a, stat, err)
}

// listTree implements ls -R. Like zkCli.sh, it prints all of a node's children before it
// descends into any of them.
func (s *Shell) listTree(ctx context.Context, a arguments) error {
	return subtree.Walk(ctx, s.c, a.word(0), subtree.AnyDepth, func(n subtree.Node) (err error) {
		if n.Denied != nil {
			return errors.New(explain(n.Denied, n.Path))
		}
		if n.Depth == 0 {
			s.println(n.Path)
		}
		var names []string
		if n.Stat.NumChildren > 0 || a.watches() {
			names, _, err = s.children(ctx, n.Path, a.watches())
			if errors.Is(err, client.ErrNoNode) {
				return nil
			}
		}
		slices.Sort(names)
		for _, name := range names {
			s.println(subtree.Join(n.Path, name))
		}
		return err
	})
}

func (s *Shell) read(ctx context.Context, path string, watched bool) (data []byte, stat client.Stat, err error) {
	if !watched {
		return s.c.Get(ctx, path)
	}
	err = s.watch(watch{path, dataWatch}, func() (events *client.Watcher, err error) {
		data, stat, events, err = s.c.GetAndWatch(ctx, path)
		return events, err
	})
	return data, stat, err
}

func (s *Shell) get(ctx context.Context, a arguments) error {
	data, stat, err := s.read(ctx, a.word(0), a.watches())
	switch {
	case err != nil:
	case data == nil:
		s.println("null")
	case a.has("b"):
		s.println(base64.StdEncoding.EncodeToString(data))
	case a.has("x"):
		fmt.Fprint(s.Out, hex.Dump(data))
	default:
		s.println(string(data))
	}
	return s.printStatIfAsked(a, stat, err)
}

func (s *Shell) stat(ctx context.Context, a arguments) (err error) {
	var exists bool
	var stat client.Stat
	if a.watches() {
		err = s.watch(watch{a.word(0), dataWatch}, func() (events *client.Watcher, err error) {
			exists, stat, events, err = s.c.ExistsAndWatch(ctx, a.word(0))
			return events, err
		})
	} else {
		exists, stat, err = s.c.Exists(ctx, a.word(0))
	}
	if !exists {
		return cmp.Or(err, client.ErrNoNode)
	}
	s.printStat(stat)
	return err
}

func (s *Shell) set(ctx context.Context, a arguments) error {
	version, err := a.version()
	data := append([]byte{}, a.word(1)...)
	if err == nil && a.has("b") {
		data, err = base64.StdEncoding.DecodeString(a.word(1))
	}
	if err != nil {
		return err
	}
	stat, err := s.c.Set(ctx, a.word(0), data, version)
	return s.printStatIfAsked(a, stat, err)
}

// parseACL parses an ACL. Its error deliberately does not match client.ErrInvalidACL,
// because the function explain would then replace the detailed message with zkCli.sh's
// generic one.
func parseACL(text string) ([]client.ACL, error) {
	acl, err := acltext.Parse(text)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	return acl, nil
}

func (s *Shell) create(ctx context.Context, a arguments) error {
	ttl, err := a.number("t", 10, 44)
	if err != nil {
		return err
	}
	var options []client.CreateOption
	for flag, option := range map[string]client.CreateOption{
		"s": client.Sequential(), "e": client.Ephemeral(), "c": client.Container(), "t": client.TTL(time.Duration(ttl) * time.Millisecond),
	} {
		if a.has(flag) {
			options = append(options, option)
		}
	}
	var data []byte
	if len(a.words) > 1 {
		data = append([]byte{}, a.word(1)...)
	}
	if len(a.words) > 2 {
		acl, err := parseACL(a.word(2))
		if err != nil {
			return err
		}
		options = append(options, client.WithACL(acl...))
	}
	path, _, err := s.c.Create(ctx, a.word(0), data, options...)
	if err == nil {
		fmt.Fprintln(s.Err, "Created", path)
	}
	return err
}

func (s *Shell) delete(ctx context.Context, a arguments) error {
	version, err := a.version()
	if err != nil {
		return err
	}
	return s.c.Delete(ctx, a.word(0), version)
}

func (s *Shell) deleteAll(ctx context.Context, a arguments) error {
	return subtree.Delete(ctx, s.c, a.word(0), func() {})
}

func (s *Shell) sync(ctx context.Context, _ arguments) error {
	err := s.c.Sync(ctx)
	if err == nil {
		s.println("Sync is OK")
	}
	return err
}

func (s *Shell) count(ctx context.Context, a arguments) error {
	n, err := s.c.Descendants(ctx, a.word(0))
	if err == nil {
		s.println(n)
	}
	return err
}

func (s *Shell) ephemerals(ctx context.Context, a arguments) error {
	paths, err := s.c.Ephemerals(ctx, cmp.Or(a.word(0), "/"))
	if err == nil {
		s.printList(paths)
	}
	return err
}

func (s *Shell) getACL(ctx context.Context, a arguments) error {
	acl, stat, err := s.c.GetACL(ctx, a.word(0))
	for _, entry := range acltext.Entries(acl) {
		fmt.Fprintf(s.Out, "'%s,'%s\n: %s\n", entry.Scheme, entry.ID, entry.Perms)
	}
	return s.printStatIfAsked(a, stat, err)
}

func (s *Shell) setACL(ctx context.Context, a arguments) error {
	version, badVersion := a.version()
	acl, err := parseACL(a.word(1))
	switch {
	case err != nil || badVersion != nil:
		return cmp.Or(err, badVersion)
	case !a.has("R"):
		stat, err := s.c.SetACL(ctx, a.word(0), acl, version)
		return s.printStatIfAsked(a, stat, err)
	case version == client.AnyVersion:
		return subtree.SetACL(ctx, s.c, a.word(0), acl, func() {})
	}
	return subtree.Walk(ctx, s.c, a.word(0), subtree.AnyDepth, func(n subtree.Node) error {
		if _, err := s.c.SetACL(ctx, n.Path, acl, version); err != nil || n.Denied != nil {
			s.fail(exitFailed, explain(cmp.Or(err, n.Denied), n.Path))
		}
		return ctx.Err()
	})
}

func (s *Shell) addAuth(ctx context.Context, a arguments) error {
	return s.c.AddAuth(ctx, a.word(0), []byte(a.word(1)))
}

func (s *Shell) whoAmI(ctx context.Context, _ arguments) error {
	identities, err := s.c.WhoAmI(ctx)
	if err == nil {
		s.println("Auth scheme: User")
	}
	for _, id := range identities {
		s.println(id.Scheme + ": " + id.ID)
	}
	return err
}
