package subtree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/export"
)

// ExportOptions say what Export leaves out.
type ExportOptions struct {
	NoACL bool
	// Skip is the path of a subtree to leave out.
	Skip string
	// FromKeeper is the result of IsKeeper. It leaves out /keeper, and changes how counters are found.
	FromKeeper bool
	// Progress is called for each node written.
	Progress func()
}

// Export writes the subtree at root in the export format, and returns how many ephemeral
// nodes it left out. If a node cannot be read in full, Export fails without writing the line
// that marks an export as complete, so the partial output cannot be imported.
func Export(ctx context.Context, c *client.Client, root string, to io.Writer, opts ExportOptions) (ephemerals int, err error) {
	sequence, keeperPath := sequenceOf, ""
	if opts.FromKeeper {
		sequence, keeperPath = keeperSequenceOf, wire.KeeperPath
	}
	w := export.NewWriter(to, root)
	// The variable `gone` holds the path, plus a slash, of the last node that was left out.
	// Its descendants must be left out too, because they would have no parent in the export.
	gone := ""
	contents := Reader{Client: c, WithACL: !opts.NoACL, Visit: func(n Contents) error {
		switch {
		case gone != "" && strings.HasPrefix(n.Path, gone):
			return nil
		case errors.Is(n.Err, client.ErrNoNode) && n.Depth > 0:
			gone = n.Path + "/"
			return nil
		case n.Err != nil:
			return n.Err
		case n.Stat.EphemeralOwner != 0 && n.Depth == 0:
			return fmt.Errorf("%q is ephemeral, and an export holds no ephemeral nodes", n.Path)
		case n.Stat.EphemeralOwner != 0:
			gone = n.Path + "/"
			ephemerals++
			return nil
		case acltext.Masked(n.ACL):
			return fmt.Errorf("get ACL %q: %w: its digests are hidden without the admin permission; log in, or use --no-acl", n.Path, client.ErrNoAuth)
		}
		opts.Progress()
		return w.Write(export.Node{Path: Join("/", n.Path[len(root):]), Data: n.Data, ACL: n.ACL, Sequence: sequence(n.Stat)})
	}}
	err = Walk(ctx, c, root, AnyDepth, func(n Node) error {
		if (n.Path == opts.Skip || n.Path == keeperPath) && n.Depth > 0 {
			return fs.SkipDir
		}
		if n.Denied != nil {
			return n.Denied
		}
		return contents.Add(ctx, n)
	})
	if err == nil {
		err = contents.Flush(ctx)
	}
	if err == nil {
		err = w.Finish()
	}
	return ephemerals, err
}
