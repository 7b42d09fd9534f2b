package cli

import (
	"testing"
	"time"
)

func TestTimeIsAnAgeADayOrAnInstant(t *testing.T) {
	now := time.Date(2026, 12, 31, 5, 0, 0, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]string{
		"24h": "2026-12-30T04:00:00Z", "2d": "2026-12-29T04:00:00Z", "2026-12-28": "2026-12-28T00:00:00Z",
		"2026-12-28 10:15:00+01:00": "2026-12-28T09:15:00Z",
	} {
		if at, err := parseTime(text, now); err != nil || at.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q is %v, %v; want %s", text, at, err, want)
		}
	}
	for _, text := range []string{"", "24", "-2d", "0d", "2026-12-28T10:15:00", "01/02/2026"} {
		if at, err := parseTime(text, now); err == nil {
			t.Errorf("%q is accepted as %v", text, at)
		}
	}
}
