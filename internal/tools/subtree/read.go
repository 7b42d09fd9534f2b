package subtree

import (
	"context"
	"errors"
	"sync"

	"github.com/zooid/zooid/client"
)

// Contents are a node's data and ACL, or the error that prevented reading them.
type Contents struct {
	Node
	Data []byte
	ACL  []client.ACL
	Err  error
}

// A Reader fetches the contents of nodes in batches, and calls Visit for each node in the
// order in which the nodes were added.
type Reader struct {
	Client  *client.Client
	WithACL bool
	Visit   func(Contents) error

	batch []Contents
	bytes int
}

// Add queues a node, and flushes the batch if it is full. Call Flush after adding the last
// node.
func (r *Reader) Add(ctx context.Context, n Node) error {
	r.batch = append(r.batch, Contents{Node: n})
	r.bytes += int(n.Stat.DataLength)
	if len(r.batch) < window && r.bytes < windowBytes {
		return nil
	}
	return r.Flush(ctx)
}

// Flush fetches the contents of the queued nodes and calls Visit for each.
func (r *Reader) Flush(ctx context.Context) error {
	batch := r.batch
	r.batch, r.bytes = nil, 0
	var replies sync.WaitGroup
	for i := range batch {
		n := &batch[i]
		replies.Add(1)
		r.Client.GetAsync(ctx, n.Path, func(data []byte, stat client.Stat, err error) {
			n.Data, n.Stat, n.Err = data, stat, err
			replies.Done()
		})
		if r.WithACL {
			replies.Add(1)
			r.Client.GetACLAsync(ctx, n.Path, func(acl []client.ACL, _ client.Stat, err error) {
				if n.Err == nil {
					n.ACL, n.Err = acl, err
				}
				replies.Done()
			})
		}
	}
	replies.Wait()
	for _, n := range batch {
		// Asynchronous reads fail when the connection is lost. Retry with blocking reads,
		// which the client resends after reconnecting.
		if errors.Is(n.Err, client.ErrConnectionLost) {
			n.Data, n.Stat, n.Err = r.Client.Get(ctx, n.Path)
			if n.Err == nil && r.WithACL {
				n.ACL, _, n.Err = r.Client.GetACL(ctx, n.Path)
			}
		}
		if err := r.Visit(n); err != nil {
			return err
		}
	}
	return nil
}
