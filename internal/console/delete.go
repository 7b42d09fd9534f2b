package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// A partlyDeleted is the error of a deletion that may have removed some of the nodes.
type partlyDeleted struct {
	cause   error
	deleted int
}

func (p partlyDeleted) Error() string { return p.cause.Error() }
func (p partlyDeleted) Unwrap() error { return p.cause }

// countNodes returns the number of nodes in a subtree, including its root.
func countNodes(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	below, err := zk.Descendants(ctx, r.URL.Query().Get("path"))
	return below + 1, err
}

// deleteSubtree deletes a node and all below it, unless the node has changed or the subtree
// has grown since the user agreed.
func (c *console) deleteSubtree(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	ch := change{Version: client.AnyVersion}
	if err := decode(r, &ch); err != nil {
		return nil, err
	}
	if ch.Path == "/" || strings.TrimSuffix(c.Chroot+ch.Path, "/") == "/zookeeper" {
		return nil, errors.New("the root and /zookeeper cannot be deleted")
	}
	if err := ch.checkSubtree(ctx, zk); err != nil {
		return nil, err
	}
	deleted := 0
	if err := subtree.Delete(ctx, zk, ch.Path, func() { deleted++ }); err != nil {
		return nil, partlyDeleted{err, deleted}
	}
	return nil, nil
}

func (ch change) checkSubtree(ctx context.Context, zk *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, s, err := zk.GetACL(ctx, ch.Path)
	if err != nil {
		return err
	}
	below, err := zk.Descendants(ctx, ch.Path)
	if err == nil && (hex(s.Czxid) != ch.Czxid || s.Version != ch.Version || below >= ch.Nodes) {
		return fmt.Errorf("%w: the subtree has changed", client.ErrBadVersion)
	}
	return err
}
