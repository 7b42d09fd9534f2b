// Package console tests the web console in headless Chromium.
//
// It is a module of its own, so that programs that import zooid's client do not get
// the browser library in their module graph. Run it from the repository's root with:
//
//	go test -C test/console -tags interop -count=1 ./...
//
// If ZOOID_SCREENSHOTS names a directory, the tests save a screenshot of each view
// there: in the light theme, in the dark theme, and at the width of a phone.
package console
