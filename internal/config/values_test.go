package config

import (
	"testing"
	"time"
)

func TestPurgeIntervalTakesAUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2": 2 * time.Hour, "30m": 30 * time.Minute, "1D": 24 * time.Hour, "90s": 90 * time.Second, "500ms": time.Second / 2, "-1": 0, "0h": 0,
	} {
		t.Run(text, func(t *testing.T) {
			r := loadText(t, ensemble+"autopurge.purgeInterval="+text)
			wantProblems(t, r.Errors)
			if r.Config.PurgeInterval != want {
				t.Errorf("got %v", r.Config.PurgeInterval)
			}
		})
	}
	for _, text := range []string{"1w", "1.5h", "m", "", "1 h"} {
		t.Run(text, func(t *testing.T) {
			wantProblems(t, loadText(t, ensemble+"autopurge.purgeInterval="+text).Errors, "ms, s, m, h or d")
		})
	}
}

func TestMemoryLimitNeedsAUnit(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{
		"0": 0, "512m": 512 << 20, "4G": 4 << 30, "2 GiB": 2 << 30, "64KB": 64 << 10, "1t": 1 << 40,
		"512": refused, "1.5g": refused, "-1m": refused, "m": refused, "": refused, "4x": refused, "9999999999t": refused,
	} {
		t.Run(text, func(t *testing.T) {
			r := loadText(t, ensemble+"zooid.memoryLimit="+text)
			if want == refused {
				wantProblems(t, r.Errors, "such as 512m")
			} else if r.Config.MemoryLimit != want {
				t.Errorf("it is %d bytes, want %d", r.Config.MemoryLimit, want)
			}
		})
	}
}
