package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
)

// maxValue is the most bytes of a node's value that are sent to the page.
const maxValue = 1 << 20

type stat struct {
	Czxid    string `json:"czxid"`
	Mzxid    string `json:"mzxid"`
	Ctime    int64  `json:"ctime"`
	Mtime    int64  `json:"mtime"`
	Version  int32  `json:"version"`
	Aversion int32  `json:"aversion"`
	Owner    string `json:"owner,omitempty"`
	Bytes    int32  `json:"bytes"`
	Children int32  `json:"children"`
}

func statOf(s client.Stat) stat {
	spelled := stat{hex(s.Czxid), hex(s.Mzxid), s.Ctime, s.Mtime, s.Version, s.Aversion, "", s.DataLength, s.NumChildren}
	if s.EphemeralOwner != 0 {
		spelled.Owner = hex(s.EphemeralOwner)
	}
	return spelled
}

type node struct {
	Stat   stat            `json:"stat"`
	Data   []byte          `json:"data"`
	Denied bool            `json:"denied"` // whether the ACL forbids reading the value
	ACL    []acltext.Entry `json:"acl"`
}

// readNode returns a node's Stat, value and ACL. The query's "have" parameter describes the
// copy that the page already has, as "mzxid/aversion/children". If that copy is current,
// readNode returns nil.
func readNode(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	at := r.URL.Query().Get("path")
	acl, s, err := zk.GetACL(ctx, at)
	if err != nil {
		// A client that may not read the ACL may not read the value either, so there is
		// nothing to show.
		return nil, err
	}
	if r.URL.Query().Get("have") == fmt.Sprintf("%s/%d/%d", hex(s.Mzxid), s.Aversion, s.NumChildren) {
		return nil, nil
	}
	n := node{Stat: statOf(s), ACL: acltext.Entries(acl)}
	data, later, err := zk.Get(ctx, at)
	n.Denied = errors.Is(err, client.ErrNoAuth)
	if n.Denied {
		return n, nil
	}
	// Report the Aversion from the GetACL above, and not from the later Get. The page sends
	// that version back with an edit, so it must belong to the ACL that the user saw.
	later.Aversion = s.Aversion
	n.Stat, n.Data = statOf(later), data[:min(len(data), maxValue)]
	return n, err
}

// A change is the body of a request to modify a node. Czxid and Version identify the node as
// the user saw it.
type change struct {
	Path    string
	Czxid   string
	Version int32
	Data    []byte
	ACL     string
	// Nodes is the size of the subtree that the user agreed to delete.
	Nodes int
}

func changeNode(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	ch := change{Version: client.AnyVersion}
	if err := decode(r, &ch); err != nil {
		return nil, err
	}
	action := r.PathValue("action")
	if action == "create" {
		acl, err := acltext.Parse(ch.ACL)
		if err == nil {
			err = create(ctx, zk, ch.Path, ch.Data, client.WithACL(acl...))
		}
		return nil, err
	}
	if err := ch.check(ctx, zk); err != nil {
		return nil, err
	}
	switch action {
	case "set":
		_, err := zk.Set(ctx, ch.Path, ch.Data, ch.Version)
		return nil, err
	case "acl":
		acl, err := acltext.Parse(ch.ACL)
		if err == nil {
			_, err = zk.SetACL(ctx, ch.Path, acl, ch.Version)
		}
		return nil, err
	case "delete":
		err := zk.Delete(ctx, ch.Path, ch.Version)
		if errors.Is(err, client.ErrNotEmpty) {
			return nil, httpError{http.StatusConflict, "the node has gained children"}
		}
		return nil, err
	}
	return nil, httpError{http.StatusNotFound, "there is no such action"}
}

// create makes a node and its missing parents in one transaction. The parents get the node's
// ACL, so that they are no more open than it is.
func create(ctx context.Context, zk *client.Client, node string, data []byte, acl client.CreateOption) error {
	ops := []client.Op{client.CreateOp(node, data, acl)}
	for parent := path.Dir(node); parent != "/"; parent = path.Dir(parent) {
		exists, _, err := zk.Exists(ctx, parent)
		if exists || errors.Is(err, client.ErrNoAuth) {
			break
		} else if err != nil {
			return err
		}
		ops = append(ops, client.CreateOp(parent, []byte{}, acl))
	}
	slices.Reverse(ops)
	_, err := zk.Multi(ctx, ops...)
	return err
}

// check refuses a change that has no version, or whose node has been deleted and created
// again. The version alone cannot reveal a recreated node, because its version starts from 0
// again.
func (ch change) check(ctx context.Context, zk *client.Client) error {
	if ch.Version == client.AnyVersion {
		return errors.New("a change needs the version that it replaces")
	}
	_, s, err := zk.GetACL(ctx, ch.Path)
	if err == nil && hex(s.Czxid) != ch.Czxid {
		return fmt.Errorf("%w: the node was deleted and created again", client.ErrBadVersion)
	}
	return err
}
