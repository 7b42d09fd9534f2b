package limit

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"
)

func TestATargetHasOneSpelling(t *testing.T) {
	for _, c := range []struct {
		kind         Kind
		typed, plain string
	}{
		{Address, "10.1.2.3/32", "10.1.2.3"}, {Address, "::ffff:10.1.2.3", "10.1.2.3"}, {Address, "10.1.2.3/16", "10.1.0.0/16"},
		{Address, "[0:0::1]", "::1"}, {Subtree, "/jobs/", "/jobs"}, {Subtree, "/", "/"},
	} {
		rules, err := Put([]Rule{{Kind: c.kind, Target: c.plain, Requests: 1}}, Rule{Kind: c.kind, Target: c.typed, Requests: 2})
		if err != nil || !slices.Equal(rules, []Rule{{Kind: c.kind, Target: c.plain, Requests: 2}}) {
			t.Errorf("%q gives %v, %v", c.typed, rules, err)
		}
		if rules, err = Lift(rules, Rule{Kind: c.kind, Target: c.typed}); err != nil || len(rules) != 0 {
			t.Errorf("lifting %q gives %v, %v", c.typed, rules, err)
		}
	}
	if _, err := Lift(nil, Rule{Kind: User, Target: "bob"}); !errors.Is(err, ErrNotSet) {
		t.Errorf("lifting nothing gives %v", err)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, r := range []Rule{
		{Kind: User, Requests: 1}, {Kind: User, Target: "a"}, {Kind: User, Target: "a", Requests: -1}, {Kind: User, Target: "a", Bytes: math.NaN()},
		{Kind: Address, Target: "zk1", Ban: true}, {Kind: Subtree, Target: "jobs", Requests: 1}, {Kind: Subtree, Target: "/a", Ban: true},
		{Kind: "session", Target: "0x1", Requests: 1},
	} {
		if _, err := Put(nil, r); err == nil {
			t.Errorf("%+v is accepted", r)
		}
	}
}

func TestVersion1OfTheFormatIsRead(t *testing.T) {
	want := []Rule{{User, "batch", 100, 0, false}, {Address, "10.1.0.0/16", 0, 0, true}, {Subtree, "/jobs", 0.5, 1e6, false}}
	sample, err := os.ReadFile("testdata/limits-1")
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{sample, Encode(want)} {
		if got, err := Decode(data); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
		for n := range len(data) {
			if got, err := Decode(data[:n]); err == nil {
				t.Errorf("the first %d bytes give %v", n, got)
			}
		}
	}
}
