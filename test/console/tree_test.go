//go:build interop

package console

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestBrowseAndEditByKeyboard(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	servers, c := standalone(t, cluster.Zooid, "*")
	create(t, c, "/app", "")
	create(t, c, "/app/"+markup, markup)
	create(t, c, "/app/binary", "\x00\xff\x01 and then some more bytes")
	create(t, c, "/app/config", `{"id":9007199254740993,"replicas":["a","b"],"limits":{}}`)
	create(t, c, "/app/crlf", "\ufeffone\r\ntwo\r\n")
	create(t, c, "/app/secret", "x", client.WithACL(client.ACL{Scheme: "ip", ID: "192.0.2.1", Perms: client.PermAll}))
	address, _ := startConsole(t, servers, "--write")
	p := open(t, address+"#tree")
	p.see("#children", "app")
	p.eval("document.querySelector('#children').focus()")
	p.keys(kb.ArrowDown + kb.ArrowRight)
	p.see("#children", markup)
	p.keys(kb.ArrowDown + "\r")
	p.see("#value", markup)
	p.await("!document.querySelector('main img')")
	p.keys(kb.ArrowDown + "\r")
	p.see("#value", "00 ff 01")
	p.checkView("hex")
	p.keys(kb.ArrowDown + "\r")
	p.see("#value", `"id": 9007199254740993,`)
	create(t, c, "/app/worker", "", client.Ephemeral())
	p.see("#children", "worker", "ephemeral")
	p.checkView("tree")

	p.press("Edit the value")
	p.keys("mine")
	harness.Must(c.Set(t.Context(), "/app/config", []byte("theirs"), 0))
	p.see("#value", "theirs")
	p.press("Save")
	p.see("dialog", "not valid JSON")
	p.press("Save anyway")
	p.see("dialog", "nothing was written")
	p.see("#theirs", "theirs")
	p.checkView("conflict")
	p.await("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
	p.keys(kb.Escape + kb.Escape)
	p.see("dialog", "Discard what you typed?")
	p.press("Discard")

	p.visit("tree?path=/app/crlf")
	p.see("#value", "two")
	p.press("Edit the value")
	p.eval("document.querySelector('textarea').value += 'three\\n'")
	p.press("Save")
	p.see("#value", "three")
	for path, want := range map[string]string{"/app/config": "theirs", "/app/crlf": "\ufeffone\r\ntwo\r\nthree\r\n"} {
		if data, _, err := c.Get(t.Context(), path); string(data) != want {
			t.Errorf("%s holds %q, %v; want %q", path, data, err, want)
		}
	}
	p.press("Edit the ACL")
	p.eval("document.querySelector('textarea').value += '\\nip:192.0.2.7:r'")
	p.press("Save")
	p.see("main table", "192.0.2.7")
	p.press("Add child")
	p.keys("new\tborn")
	p.press("Create")
	p.see("#value", "born")
	p.see("#children a:focus", "new")
	p.press("Delete")
	p.see("dialog", "cannot be undone")
	p.press("Delete")
	p.see("#value", "three")
	if exists, _, err := c.Exists(t.Context(), "/app/crlf/new"); exists || err != nil {
		t.Errorf("the deleted node exists: %v, %v", exists, err)
	}

	p.visit("tree?path=/app/secret&in=/app")
	p.see("main", "Permission denied")
	p.checkView("denied")
	// The page handles "/" as a shortcut, but chromedp also types it into the field, which
	// a real keyboard would not. The backspace removes it.
	p.keys("/" + kb.Backspace + "IMG\r")
	p.see("main", "1 match", markup, "1 node may not be read")
	p.checkView("search")
	create(t, c, "/app/img2", "")
	p.press("Search")
	p.see("main", "2 matches")
	p.visit("sizes?path=/app")
	p.see("#sizes", "unreadable", "unknown", "at least")
	p.checkView("unreadable")
	p.eval(`document.querySelector('[aria-label="Open /app/config in Tree"]').click()`)
	p.see("#value", "theirs")
	p.visit("tree?path=" + url.QueryEscape("/gone"))
	p.see("main", "No such node")
}

func TestAParentWith100000Children(t *testing.T) {
	servers, c := standalone(t, cluster.Zooid, "*")
	create(t, c, "/wide", "")
	for batch := range 20 {
		var ops []client.Op
		for i := range 5000 {
			ops = append(ops, client.CreateOp(fmt.Sprintf("/wide/n%06d", batch*5000+i), []byte("value")))
		}
		harness.Must(c.Multi(t.Context(), ops...))
	}
	address, _ := startConsole(t, servers)
	p := open(t, address+"#tree?path=/wide/n054321")
	p.see("#pager", "54,301–54,400 of 100,000")
	p.see("#children [aria-current]", "n054321")
	p.checkView("wide")
	p.eval("document.querySelector('#children a:last-child').focus()")
	p.keys(kb.ArrowDown)
	p.see("#children a:focus", "n054400")
	p.keys(kb.ArrowUp)
	p.see("#children a:focus", "n054399")
	p.press("Last page")
	p.see("#children", "n099999")
	p.await("document.querySelectorAll('#children a').length === 100")
	p.press("Filter the children")
	p.keys("77777")
	p.see("#pager", "1 of 100,000 children")
	p.visit("sizes")
	p.see("#sizes tbody tr", "wide", "100,001", "488.3 KiB")
	p.checkView("sizes")
}
