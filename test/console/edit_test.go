//go:build interop

package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestRiskyChangesAskFirst(t *testing.T) {
	servers, c := standalone(t, cluster.Zooid, "*")
	create(t, c, "/top", "old")
	address, _ := startConsole(t, servers, "--write")
	p := open(t, address+"#tree?path=/top&in=/")
	p.see("#value", "old")

	// The page moves from a leaf's empty list to its siblings, which must not cost the focus.
	p.eval(`document.querySelector('[aria-label="Edit the value"]').focus()`)
	p.visit("tree?path=/top")
	p.await("location.hash.includes('in=') && document.querySelector('#children [aria-current]')")
	p.keys("\r")
	p.see("dialog", "Edit /top")
	p.fill("mine")
	harness.Must(c.Set(t.Context(), "/top", []byte("theirs"), 0))
	p.press("Save")
	p.press("Overwrite")
	p.see("#value", "mine")

	p.press("Add child")
	p.keys("app/config/db\tdeep")
	p.press("Create")
	p.see("#value", "deep")
	p.press("Edit the ACL")
	p.fill("digest:bob:hunter2:cdrwa")
	p.press("Save")
	p.see("dialog", "locks the console out", "looks like a password")
	p.checkView("acl")
	p.press("Hash the passwords")
	p.await("document.querySelector('textarea').value === %q", "digest:"+harness.Digest("bob:hunter2")+":cdrwa")
	p.press("Save")
	p.press("Save anyway")
	p.see("main", "Permission denied")

	p.visit("tree?path=/top")
	p.press("Delete")
	p.see("dialog", "4 nodes")
	create(t, c, "/top/late", "")
	p.press("Delete")
	p.see("dialog", "nothing was deleted", "5 nodes")
	p.press("Delete anyway")
	p.awaitClosedDialog()
	if exists, _, err := c.Exists(t.Context(), "/top"); exists || err != nil {
		t.Errorf("the deleted subtree exists: %v, %v", exists, err)
	}
}

func TestAChangeWaitsForItsOutcome(t *testing.T) {
	servers, c := standalone(t, cluster.Zooid, "*")
	create(t, c, "/n", "old")
	address, _ := startConsole(t, servers, "--write")
	p := open(t, address+"#tree?path=/n")
	p.press("Edit the value")
	p.fill("new")
	harness.Check(t, servers.Servers[0].Pause())
	p.press("Save")
	p.see("dialog", "Waiting for the servers")
	p.keys(kb.Escape + kb.Escape)
	p.see("dialog[open]", "No server answered in time. Nothing was written.")
	harness.Check(t, servers.Servers[0].Resume())
	p.see("#value", "old")
	p.press("Save")
	p.see("#value", "new")
	p.awaitClosedDialog()
}
