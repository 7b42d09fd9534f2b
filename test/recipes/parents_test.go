package recipes

import (
	"context"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/recipes"
	"github.com/zooid/zooid/zooidtest"
)

// awaitReaper returns once the servers have looked at every container that was empty at the call.
func awaitReaper(t *testing.T, c *client.Client) {
	for range 2 {
		harness.Must(c.Multi(t.Context(), client.CreateOp("/bait", nil, client.Container()),
			client.CreateOp("/bait/child", nil), client.DeleteOp("/bait/child", client.AnyVersion)))
		harness.Eventually(t, "an empty container is deleted", func() bool {
			exists, _, err := c.Exists(t.Context(), "/bait")
			return err == nil && !exists
		})
	}
}

func TestParentThatAUserChangedStays(t *testing.T) {
	c, ctx := zooidtest.NewServer(t).Client(t), t.Context()
	holding := func(a func(string) acquirer) func(string, func()) error {
		return func(path string, meanwhile func()) error {
			hold := harness.Must(a(path).Acquire(ctx))
			meanwhile()
			return hold.Release(ctx)
		}
	}
	uses := map[string]func(path string, meanwhile func()) error{
		"lock":      holding(func(path string) acquirer { return recipes.NewLock(c, path) }),
		"semaphore": holding(func(path string) acquirer { return recipes.NewSemaphore(c, path, 2) }),
		"group": func(path string, meanwhile func()) error {
			member := harness.Must(recipes.NewGroup(c, path).Join(ctx, "id", nil))
			meanwhile()
			return member.Leave(ctx)
		},
		"barrier": func(path string, meanwhile func()) error {
			barrier := recipes.NewBarrier(c, path+"/barrier")
			harness.Check(t, barrier.Raise(ctx))
			meanwhile()
			return barrier.Lower(ctx)
		},
		"queue": func(path string, meanwhile func()) error {
			queue := recipes.NewQueue(c, path)
			harness.Check(t, queue.Put(ctx, nil))
			meanwhile()
			return harness.Must(queue.Take(ctx)).Done(ctx)
		},
		"once": func(path string, meanwhile func()) error {
			_, err := recipes.NewOnce[int](c, path).Do(ctx, "key", miss, func(context.Context) (int, error) { meanwhile(); return 1, nil })
			return err
		},
	}
	var kept []string
	for name, use := range uses {
		setValue := func(node string) { harness.Must(c.Set(ctx, node, []byte("important"), client.AnyVersion)) }
		setACL := func(node string) {
			acl := []client.ACL{{Scheme: "world", ID: "anyone", Perms: client.PermAll &^ client.PermAdmin}}
			harness.Must(c.SetACL(ctx, node, acl, client.AnyVersion))
		}
		top, own, closed := "/top-"+name, "/own-"+name, "/acl-"+name
		harness.Check(t, use(top+"/of/recipe", func() { setValue(top) }))
		harness.Check(t, use(own, func() { setValue(own) }))
		harness.Check(t, use(closed, func() { setACL(closed) }))
		kept = append(kept, top, own, closed)
	}
	awaitReaper(t, c)
	for _, node := range kept {
		if _, _, err := c.Get(ctx, node); err != nil {
			t.Error(err)
		}
	}
}

func miss(context.Context) (int, bool, error) { return 0, false, nil }

func TestKeyOfACrashedOnceIsRemoved(t *testing.T) {
	servers := zooidtest.NewServer(t)
	crashing, c := servers.Client(t), servers.Client(t)
	harness.Must(recipes.NewOnce[int](crashing, "/once").Do(t.Context(), "key", miss, func(context.Context) (int, error) { return 1, crashing.Close() }))
	awaitReaper(t, c)
	if keys, _, err := c.Children(t.Context(), "/once"); len(keys) > 0 || err != nil {
		t.Errorf("left %v: %v", keys, err)
	}
}
