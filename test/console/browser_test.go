//go:build interop

package console

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const chromium = "/usr/bin/chromium"

// browser is the one Chromium process that all tests share. Each test opens its own tab.
var browser context.Context

func TestMain(m *testing.M) {
	if err := cluster.Require(chromium, "chromium"); err != nil {
		log.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	browser, stop = chromedp.NewContext(allocator)
	defer stop()
	if err := chromedp.Do(browser); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// A tab is one page in the browser. Its test fails if the page throws an exception or
// violates the content security policy.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string) tab {
	ctx, closeTab := chromedp.NewContext(browser)
	p, messages, read := tab{t, ctx}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("the page logged: %v", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-read })
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 30*time.Second)
	defer cancel()
	harness.Check(p.t, chromedp.Do(ctx, steps...))
}

func (p tab) eval(format string, args ...any) string {
	return harness.Must(chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")")))
}

func (p tab) await(format string, args ...any) {
	p.t.Helper()
	if err := cluster.Await(fmt.Sprintf(format, args...), func() bool { return p.eval("!!("+format+")", args...) == "true" }); err != nil {
		p.t.Fatalf("%v; the page says:\n%s", err, p.eval("document.body.innerText"))
	}
}

// see waits until the element that matches the CSS selector contains each of the texts.
func (p tab) see(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await("document.querySelector(%q)?.innerText.includes(%q)", selector, text)
	}
}

func (p tab) visit(hash string) { p.eval("location.hash = %q", hash) }
func (p tab) keys(keys string)  { p.do(chromedp.KeyEvent(keys)) }

// fill replaces the text of the dialog's last text area.
func (p tab) fill(text string) {
	p.eval("(e => { e.value = %q; e.dispatchEvent(new Event('input', {bubbles: true})) })([...document.querySelectorAll('textarea')].at(-1))", text)
}

func (p tab) awaitClosedDialog() {
	p.t.Helper()
	p.await("!document.querySelector('dialog')")
}

// press focuses the button or field with that label, and presses Enter.
func (p tab) press(label string) {
	p.t.Helper()
	p.await(`[...(document.querySelector('dialog[open]') ?? document).querySelectorAll('button, input')].find(
		e => (e.ariaLabel ?? e.textContent) === %q && e.ariaDisabled !== 'true' && (e.focus(), true))`, label)
	p.keys("\r")
}

// checkView checks that the current view fits the width of a phone. If ZOOID_SCREENSHOTS
// is set, it also saves screenshots under the given name.
func (p tab) checkView(name string) {
	p.t.Helper()
	save := func(variant, theme string) {
		if dir := os.Getenv("ZOOID_SCREENSHOTS"); dir != "" {
			harness.Must(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}))
			harness.Check(p.t, os.WriteFile(filepath.Join(dir, name+"-"+variant+".png"), harness.Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot())), 0o644))
		}
	}
	save("light", "light")
	save("dark", "dark")
	p.do(chromedp.EmulateViewport(375, 800))
	p.await("innerWidth === 375 && [document.documentElement, ...document.querySelectorAll('.scroll, dialog')].every(e => e.scrollWidth <= e.clientWidth)")
	p.await("[...document.querySelectorAll('button')].every(e => e.offsetHeight >= 44)")
	p.await("[...document.querySelectorAll('input, textarea')].every(e => e.getAttribute('autocorrect') === 'off')")
	save("narrow", "light")
	p.do(chromedp.EmulateViewport(1280, 800))
}
