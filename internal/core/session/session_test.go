package session

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestPasswordsAreApaches(t *testing.T) {
	for id, want := range map[uint64]string{
		0x010000206eae0000: "9004b3f7dd82a72eee11a24eeebe2798",
		0x01000020749b0000: "474ab2bcc89bae5efdcfaee451252a26",
		0x0000000000000001: "054cc74a37327db215e702e20c73f005",
		0x8100000000000001: "054cc74a37327db215e702e20c73f005",
	} {
		if got := hex.EncodeToString(Password(int64(id))); got != want {
			t.Errorf("%#x has %s, want %s", id, got, want)
		}
	}
}

func TestFirstID(t *testing.T) {
	for _, tc := range []struct {
		server, now int64
		want        uint64
	}{
		{1, 0x206eae, 0x010000206eae0000},
		{2, math.MaxInt64, 0x02ffffffffff0000},
		{0, 0, 1},
		{128, 0, 0x8000000000000001},
	} {
		if got := uint64(FirstID(tc.server, tc.now)); got != tc.want {
			t.Errorf("server %d at %d starts from %#x, want %#x", tc.server, tc.now, got, tc.want)
		}
	}
}

const (
	sec     = time.Second
	tick    = 2 * sec
	timeout = 5 * sec
)

// wantExpired checks which sessions expire at the time `now`, given that every
// server has reported its clients' activity up to the time `reported`. It then
// removes those sessions.
func wantExpired(t *testing.T, tracker *Tracker, now, reported time.Duration, want ...int64) {
	t.Helper()
	got := tracker.Expired(now, func(int64) time.Duration { return reported })
	if !slices.Equal(got, want) {
		t.Errorf("at %v, %v expired; want %v", now, got, want)
	}
	for _, id := range got {
		tracker.Remove(id)
	}
}

func TestSessionExpiresAtTheTickAfterItsTimeout(t *testing.T) {
	tracker := NewTracker(tick)
	for _, id := range []int64{3, 2, 1} {
		tracker.Add(id, timeout, 1, 0)
	}
	tracker.Touch(2, timeout, 1, 3*sec)
	wantExpired(t, tracker, 6*sec-1, time.Hour)
	wantExpired(t, tracker, 6*sec, time.Hour, 1, 3)
	wantExpired(t, tracker, 8*sec, time.Hour)
	wantExpired(t, tracker, 10*sec, time.Hour, 2)

	tracker.Touch(2, timeout, 1, 10*sec)
	if tracker.Resume(2, timeout, 1, 10*sec) || tracker.Check(2, 1) != wire.SessionExpired {
		t.Error("an expired session came back")
	}
}

func TestSessionIsSparedUntilItsServerHasReported(t *testing.T) {
	tracker := NewTracker(tick)
	tracker.Add(1, timeout, 1, 0)
	wantExpired(t, tracker, 6*sec, 4*sec)
	wantExpired(t, tracker, 6*sec+1, 6*sec, 1)
}

func TestLostServerRenewsASessionOnlyOnce(t *testing.T) {
	tracker := NewTracker(tick)
	tracker.Add(1, timeout, 1, 0)
	tracker.Add(2, timeout, 2, 0)
	tracker.Add(3, timeout, 1, 0)
	tracker.RenewForLostServer(1, 4*sec)
	tracker.Touch(3, timeout, 1, 4*sec)
	wantExpired(t, tracker, 6*sec, time.Hour, 2)
	tracker.RenewForLostServer(1, 8*sec)
	wantExpired(t, tracker, 10*sec, time.Hour, 1)
	wantExpired(t, tracker, 14*sec, time.Hour, 3)
}

func TestOnlyAResumeMovesAClaimedSession(t *testing.T) {
	tracker := NewTracker(tick)
	wantOwner := func(id, owner, other int64) {
		t.Helper()
		if own, foreign := tracker.Check(id, owner), tracker.Check(id, other); own != wire.OK || foreign != wire.SessionMoved {
			t.Errorf("session %d gets %d through server %d and %d through %d", id, own, owner, foreign, other)
		}
	}
	tracker.Add(7, timeout, NoOwner, 0)
	wantOwner(7, 1, 2)
	tracker.Touch(7, timeout, 2, sec)
	wantOwner(7, 1, 2)
	if !tracker.Resume(7, timeout, 2, sec) {
		t.Error("a live session does not resume")
	}
	wantOwner(7, 2, 1)
}
