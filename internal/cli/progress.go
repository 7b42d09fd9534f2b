package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// unknownTotal, given as the total, makes a progress bar show a plain count.
const unknownTotal = -1

// A progress is a progress bar on standard error. It does nothing if standard error is not a
// terminal.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress(what string, total int64) progress {
	if !isTerminal(os.Stderr) {
		return progress{}
	}
	return progress{progressbar.NewOptions64(total, progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(30))}
}

func (p progress) step() { p.add(1) }

// add advances the bar by n. It is safe to call from any goroutine.
func (p progress) add(n int) {
	if p.bar != nil {
		_ = p.bar.Add(n) // fails if the count exceeds the total, which may be an estimate
	}
}

// clear removes the bar.
func (p progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // a bar that stays on the screen does no harm
	}
}
