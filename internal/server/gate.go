package server

import "runtime"

// A gate lets a limited number of goroutines work at once, in the order in which they came.
//
// Go's scheduler looks at the network only when a core has nothing to run, or every 10 ms, and
// then puts the goroutines that got input behind all that are ready. So a hundred busy connections
// would each get a turn before a quiet one is noticed. Waiting at a gate keeps them off the
// scheduler's queues, and leaves a core for everybody else.
type gate chan struct{}

func newGate() gate { return make(gate, max(1, runtime.GOMAXPROCS(0)-1)) }

func (g gate) enter() { g <- struct{}{} }

func (g gate) leave() { <-g }
