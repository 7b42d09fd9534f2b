package faults

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

type verb string

const (
	write    verb = "write"
	swap     verb = "compare-and-set"
	syncRead verb = "sync and read"
)

// A register is the state of one znode in the model that Porcupine checks against.
type register struct {
	value   string
	version int32
}

// A call is one operation on the znode whose path is in the field `key`. The embedded register
// holds the value to write and, for a compare-and-set, the expected version.
type call struct {
	verb verb
	key  string
	register
}

type outcome string

const (
	done    outcome = "done"
	refused outcome = "bad version"
	// `unknown` is the outcome of a call that got no answer. Such a write may take effect at any
	// later time, or never.
	unknown outcome = "unknown"
)

// A result is the outcome of a call. If the outcome is `done`, the embedded register holds the
// state that the call wrote or read.
type result struct {
	outcome outcome
	register
}

// The constant `never` is the return time of a call with an unknown outcome. It lets the
// checker place the call at any point after its start.
const never = math.MaxInt64

func step(before register, c call, r result) (legal bool, after register) {
	switch {
	case c.verb == syncRead:
		return r.register == before, before
	case c.verb == swap && c.version != before.version:
		return r.outcome != done, before
	}
	after = register{c.value, before.version + 1}
	return r.outcome == unknown || r == result{done, after}, after
}

var model = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, in, out any) (bool, any) { return step(state.(register), in.(call), out.(result)) },
}

// verify returns an error unless the calls on every key are shown to be linearizable.
func verify(history []porcupine.Operation) error {
	byKey := map[string][]porcupine.Operation{}
	for _, op := range history {
		key := op.Input.(call).key
		byKey[key] = append(byKey[key], op)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if verdict, info := porcupine.CheckOperationsVerbose(model, byKey[key], time.Minute); verdict != porcupine.Ok {
			return fmt.Errorf("the %d calls on %s are %s:\n%s", len(byKey[key]), key, verdict, explain(byKey[key], info))
		}
	}
	return nil
}

// explain describes a history that is not linearizable. It shows the end of the longest
// valid order that the checker found, and the calls that could not come next.
func explain(ops []porcupine.Operation, info porcupine.LinearizationInfo) string {
	const show = 10
	var longest []porcupine.Operation
	for _, order := range info.PartialLinearizationsOperations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	rest := slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool { return slices.Contains(longest, op) })
	slices.SortFunc(rest, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	list := func(ops []porcupine.Operation) (text string) {
		for _, op := range ops {
			text += fmt.Sprintf("  client %d, %v to %v: %v gave %v\n",
				op.ClientId, time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
		}
		return text
	}
	return list(longest[max(0, len(longest)-show):]) + "cannot be followed by\n" + list(rest[:min(show, len(rest))])
}

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	op := func(from, to int64, v verb, arg register, o outcome, saw register) porcupine.Operation {
		return porcupine.Operation{Call: from, Return: to, Input: call{v, "/k", arg}, Output: result{o, saw}}
	}
	read := func(from, to int64, saw register) porcupine.Operation {
		return op(from, to, syncRead, register{}, done, saw)
	}
	var empty register
	a0, a1, b0, b1, b2 := register{"a", 0}, register{"a", 1}, register{"b", 0}, register{"b", 1}, register{"b", 2}
	writeA, maybeA := op(1, 4, write, a0, done, a1), op(1, never, write, a0, unknown, empty)
	type history = []porcupine.Operation

	for name, h := range map[string]history{
		"an old read beside a write":    {writeA, read(2, 3, empty), read(5, 6, a1)},
		"an unanswered write, late":     {maybeA, read(2, 3, empty), read(5, 6, a1)},
		"an unanswered write, never":    {maybeA, op(2, 3, write, b0, done, b1), read(5, 6, b1)},
		"a swap that lost to its rival": {writeA, op(2, 3, swap, b0, refused, empty)},
	} {
		if err := verify(h); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for name, h := range map[string]history{
		"a stale read":                {writeA, read(5, 6, empty)},
		"a lost write":                {writeA, op(5, 6, write, b0, done, b1)},
		"a read from the future":      {read(-2, -1, a1), writeA},
		"two swaps that both won":     {op(1, 4, swap, a0, done, a1), op(2, 3, swap, b0, done, b2)},
		"a swap refused for nothing":  {op(1, 2, swap, a0, refused, empty)},
		"a write that was undone":     {maybeA, read(2, 3, a1), read(5, 6, empty)},
		"a write that was made twice": {maybeA, read(5, 6, register{"a", 2})},
	} {
		if verify(h) == nil {
			t.Errorf("%s passed", name)
		}
	}
}
